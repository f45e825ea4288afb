"""The jobs now in the queues, with the schedds that could not be read."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

import pyarrow as pa

from condorscope.analysis.pool.health import NamedSource, SourceKind, SourceStatus, source_status
from condorscope.auth.viewer import Viewer
from condorscope.collect.freshness import Source, clock
from condorscope.collect.job_reader import JobReader
from condorscope.collect.local_evaluation import LocalEvaluation
from condorscope.collect.schedd.reads import QueueDetail
from condorscope.model.causes import Failure
from condorscope.model.errors import NotFound, Unavailable, UserError
from condorscope.model.jobs.job import JOB_SCHEMA
from condorscope.model.units.times import moment


@dataclass(frozen=True)
class QueuedJobs:
    """Rows of `Job` from every schedd that answers. `missing` names the others."""

    jobs: pa.Table
    # The time of the oldest queue reading.
    as_of: datetime | None
    missing: list[SourceStatus]


def queued_jobs(
    reader: JobReader,
    viewer: Viewer,
    constraint: str | None = None,
    local: LocalEvaluation | None = None,
) -> QueuedJobs:
    """Joins the queues. The rows are whole: the caller hides what the viewer may not see."""
    now = clock()
    lapsed = [
        NamedSource(pool.name, SourceKind.SLOTS, pool.name, pool.ads)
        for pool in reader.snapshot.pools
        if not pool.schedds_known and not pool.ads.fresh(now)
    ]
    tables, times = [JOB_SCHEMA.empty_table()], []
    for schedd, answer in reader.queues(constraint, local):
        if isinstance(answer, Failure):
            down: Source[QueueDetail] = Source(failure=answer)
            lapsed.append(NamedSource(schedd.pool, SourceKind.JOB_DETAILS, schedd.name, down))
        else:
            tables.append(reader.still_queued(schedd.pool, answer))
            times.append(answer.value.as_of)
    return QueuedJobs(
        pa.concat_tables(tables, promote_options="default"),
        moment(min(filter(None, times), default=None)),
        [source_status(named, now, viewer) for named in lapsed],
    )


def not_known(what: str, hint: str, missing: Sequence[SourceStatus]) -> UserError:
    """The error for a job or workflow that was not found. It may be in a queue that is missing."""
    if not missing:
        return NotFound(f"No {what} is known{hint}")
    sources = ", ".join(f"{source.name} ({source.reason})" for source in missing[:5])
    return Unavailable(
        f"No {what} was found, but it may be in a queue that cannot be read now: {sources}. "
        f"{missing[0].advice}"
    )
