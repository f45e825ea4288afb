"""The jobs now in the queues, less those that have finished since their queue was read."""

import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import datetime

import pyarrow as pa
import pyarrow.compute as pc

from condorscope.analysis.backend import Backend
from condorscope.analysis.pool.health import NamedSource, SourceKind, SourceStatus, source_status
from condorscope.auth.viewer import Viewer
from condorscope.collect.freshness import Reading, Source, clock, derived
from condorscope.collect.schedd.reads import QueueDetail
from condorscope.collect.snapshot import ScheddState
from condorscope.model.causes import Cause, Failure
from condorscope.model.errors import SourceError
from condorscope.model.jobs.job import JOB_SCHEMA
from condorscope.model.rows import with_column
from condorscope.model.tables import kept
from condorscope.model.units.times import moment
from condorscope.store.store import Store

# The schedd's clock may be behind ours.
_CLOCK_SLACK = 3600


@dataclass(frozen=True)
class QueuedJobs:
    jobs: pa.Table
    as_of: datetime | None
    missing: list[SourceStatus]


class _StillQueued:
    """One reading's jobs, kept in step with the store."""

    def __init__(self, pool: str, detail: QueueDetail) -> None:
        self._jobs = with_column(detail.jobs, "pool", pa.repeat(pool, len(detail.jobs)))
        self._schedds = detail.jobs["schedd"].unique().to_pylist()
        self._since = (detail.as_of or 0) - _CLOCK_SLACK
        self._revision: int | None = None
        self._lock = threading.Lock()

    def jobs(self, store: Store) -> pa.Table:
        with self._lock:
            revision = store.jobs.revision_of(self._schedds)
            if revision != self._revision and len(jobs := self._jobs):
                keys = jobs.select(["global_job_id"])
                gone = [store.jobs.finished_among(keys, self._since)]
                # These may have ended long ago.
                if len(ended := keys.filter(jobs["finished_at"].is_valid())):
                    gone.append(store.jobs.finished_among(ended))
                if len(found := pa.concat_arrays(gone)):
                    self._jobs = kept(jobs, pc.invert(pc.is_in(jobs["global_job_id"], found)))
            self._revision = revision
            return self._jobs


def still_queued(backend: Backend, pool: str, reading: Reading[QueueDetail]) -> pa.Table:
    queue = derived([reading], ("still queued", pool), lambda: _StillQueued(pool, reading.value))
    return queue.jobs(backend.store)


def queued_jobs(backend: Backend, viewer: Viewer, constraint: str | None = None) -> QueuedJobs:
    """A constraint can name any attribute, so then each schedd is asked."""
    snapshot, now = backend.snapshot(), clock()

    def read(schedd: ScheddState) -> Reading[QueueDetail] | Failure:
        if constraint and backend.on_demand:
            try:
                return backend.on_demand.matching_jobs(schedd, constraint)
            except SourceError as error:
                return error.failure
        failure = schedd.counts.failure or schedd.detail.failure or Failure(Cause.OVERDUE)
        return schedd.fresh_detail(now) or failure

    lapsed = [
        NamedSource(pool.name, SourceKind.SLOTS, pool.name, pool.ads)
        for pool in snapshot.pools
        if not pool.schedds_known and not pool.ads.fresh(now)
    ]
    tables, times = [JOB_SCHEMA.empty_table()], []
    with ThreadPoolExecutor(8) as threads:
        answers = list((threads.map if constraint else map)(read, snapshot.schedds))
    for schedd, answer in zip(snapshot.schedds, answers, strict=True):
        if isinstance(answer, Failure):
            down: Source[QueueDetail] = Source(failure=answer)
            lapsed.append(NamedSource(schedd.pool, SourceKind.JOB_DETAILS, schedd.name, down))
        else:
            tables.append(still_queued(backend, schedd.pool, answer))
            times.append(answer.value.as_of)
    return QueuedJobs(
        pa.concat_tables(tables),
        moment(min(filter(None, times), default=None)),
        [source_status(named, now, viewer) for named in lapsed],
    )
