"""Reads queued and finished jobs together, so that a job that has just ended counts once."""

import threading
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace

import pyarrow as pa
import pyarrow.compute as pc

from condorscope.collect.freshness import Reading, clock, derived
from condorscope.collect.local_evaluation import LocalEvaluation
from condorscope.collect.on_demand import OnDemand
from condorscope.collect.schedd.reads import QueueDetail
from condorscope.collect.snapshot import ScheddState, Snapshot
from condorscope.model.causes import Cause, Failure
from condorscope.model.errors import SourceError, refuse_short_schedd
from condorscope.model.rows import with_column
from condorscope.model.tables import kept
from condorscope.runtime.parallel import side_by_side
from condorscope.store.jobs import JobStore, SelectedJobs
from condorscope.store.query import Selection

# The schedd's clock may be behind ours.
_CLOCK_SLACK = 3600
_HISTORY_IS_LATE = Failure(Cause.TIMED_OUT, "its history could not be read up to now")


class _StillQueued:
    """The jobs of one reading of a queue, less those that have reached the store since."""

    def __init__(self, pool: str, detail: QueueDetail) -> None:
        self._jobs = with_column(detail.jobs, "pool", pa.repeat(pool, len(detail.jobs)))
        self._schedds = detail.jobs["schedd"].unique().to_pylist()
        self._since = (detail.as_of or 0) - _CLOCK_SLACK
        self._revision: int | None = None
        self._lock = threading.Lock()

    def jobs(self, stored: JobStore) -> pa.Table:
        with self._lock:
            revision = stored.revision_of(self._schedds)
            if revision != self._revision and len(jobs := self._jobs):
                keys = jobs.select(["global_job_id"])
                gone = [stored.finished_among(keys, self._since)]
                # These may have ended long ago.
                if len(ended := keys.filter(jobs["finished_at"].is_valid())):
                    gone.append(stored.finished_among(ended))
                if len(found := pa.concat_arrays(gone)):
                    self._jobs = kept(jobs, pc.invert(pc.is_in(jobs["global_job_id"], found)))
            self._revision = revision
            return self._jobs


@dataclass(frozen=True)
class JobReader:
    """The stored jobs and the queues of one snapshot, for the length of one question."""

    stored: JobStore
    snapshot: Snapshot
    daemons: OnDemand
    # The longest that one query of the store may take.
    seconds: float

    @property
    def includes_queues(self) -> bool:
        """False for a command that has the store alone, since no server runs."""
        return bool(self.snapshot.pools)

    def require_whole_names(self, *schedds: str) -> None:
        """Refuses a schedd's short name, for which an answer would seem to be "no jobs"."""
        ledger = self.snapshot.store.ledger if self.snapshot.store else None
        stored = filter(None, ledger.extent.earliest if ledger else ())
        names = {*stored, *(schedd.name for schedd in self.snapshot.all_schedds)}
        for name in schedds:
            refuse_short_schedd(name, names)

    def of_schedd(self, name: str | None) -> "JobReader":
        """Narrows the queues to those of the schedds with this name, if one is given."""
        if not name:
            return self
        self.require_whole_names(name)
        schedds = tuple(s for s in self.snapshot.schedds if s.name == name)
        return replace(self, snapshot=replace(self.snapshot, schedds=schedds))

    def select(
        self, selection: Selection, queued: pa.Table | None = None, streams: bool = False
    ) -> AbstractContextManager[SelectedJobs]:
        """Opens the stored jobs of a selection, together with those of `queued` that are in it."""
        return self.stored.select(selection, queued, self.seconds, streams)

    def still_queued(self, pool: str, reading: Reading[QueueDetail]) -> pa.Table:
        """The jobs of a reading that have not been stored as finished since."""
        key = "still queued", pool
        return derived([reading], key, lambda: _StillQueued(pool, reading.value)).jobs(self.stored)

    def queues(
        self, constraint: str | None = None, local: LocalEvaluation | None = None
    ) -> list[tuple[ScheddState, Reading[QueueDetail] | Failure]]:
        """Each schedd's jobs, or why they are unknown.

        A constraint can name any attribute, so with one each schedd is asked now.
        """
        schedds, now = self.snapshot.schedds, clock()

        def latest(schedd: ScheddState) -> Reading[QueueDetail] | Failure:
            failure = schedd.counts.failure or schedd.detail.failure or Failure(Cause.OVERDUE)
            return schedd.fresh_detail(now) or failure

        def asked(schedd: ScheddState) -> Reading[QueueDetail] | Failure:
            try:
                return self.daemons.matching_jobs(schedd, constraint or "true", local)
            except SourceError as error:
                return error.failure

        if not constraint:
            return [(schedd, latest(schedd)) for schedd in schedds]
        answers = list(zip(schedds, side_by_side(asked, schedds), strict=True))
        # Otherwise a job that has just ended would be in neither the queue nor the store.
        late = self.daemons.await_histories(
            {schedd.name: it.received for schedd, it in answers if isinstance(it, Reading)}
        )
        return [(schedd, _HISTORY_IS_LATE if schedd.name in late else it) for schedd, it in answers]
