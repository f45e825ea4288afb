"""The jobs now in the queues, less those that have finished since their queue was read."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import datetime

import pyarrow as pa
import pyarrow.compute as pc

from condorscope.analysis.backend import Backend
from condorscope.analysis.health import NamedSource, SourceKind, SourceStatus, source_status
from condorscope.analysis.viewer import Viewer
from condorscope.collect.freshness import Reading, Source, clock
from condorscope.collect.readings import QueueDetail
from condorscope.collect.snapshot import ScheddState
from condorscope.model.failure import Cause, Failure, SourceError
from condorscope.model.job_rows import JOB_SCHEMA
from condorscope.model.rows import with_column
from condorscope.model.times import moment

# The schedd's clock may be behind ours.
_CLOCK_SLACK = 3600


@dataclass(frozen=True)
class QueuedJobs:
    jobs: pa.Table
    as_of: datetime | None
    missing: list[SourceStatus]


def still_queued(backend: Backend, pool: str, reading: Reading[QueueDetail]) -> pa.Table:
    store, revision = backend.store, backend.store.revision
    known = reading.derived.get("still queued")
    if known and known[0] == revision:
        return known[1]
    jobs = reading.value.jobs
    if len(jobs):
        keys = jobs.select(["global_job_id"])
        gone = [store.finished_among(keys, since=(reading.value.as_of or 0) - _CLOCK_SLACK)]
        # These may have ended long ago.
        if len(ended := keys.filter(jobs["finished_at"].is_valid())):
            gone.append(store.finished_among(ended))
        is_gone = pc.is_in(jobs["global_job_id"], pa.concat_arrays(gone))
        jobs = jobs.filter(pc.invert(is_gone)) if pc.any(is_gone).as_py() else jobs
    jobs = with_column(jobs, "pool", pa.repeat(pool, len(jobs)))
    reading.derived["still queued"] = revision, jobs
    return jobs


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
    with ThreadPoolExecutor(8 if constraint else 1) as threads:
        answers = list(threads.map(read, snapshot.schedds))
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
