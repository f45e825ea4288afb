"""Reads a schedd's queue. Each function here runs in a worker process."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any

import pyarrow as pa
import pyarrow.compute as pc

from condorscope.collect.gauges import Gauge, GaugeSums, sum_gauge
from condorscope.collect.intake import AdIntake
from condorscope.model.ads.ad import Ad
from condorscope.model.jobs.counts import JobCount, count_jobs, count_unmaterialized
from condorscope.model.jobs.job import JOB_ATTRIBUTES, have_started
from condorscope.model.tables import sharing_constants
from condorscope.sources.classad.to_texts import texts_of
from condorscope.sources.htcondor.pool_access import PoolAccess, ScheddAddress

if TYPE_CHECKING:
    from condorscope.collect.local_evaluation import LocalEvaluation

_USUAL = AdIntake()


@dataclass(frozen=True)
class QueueCounts:
    """A queue's jobs, counted by the schedd. This is cheap, and is read at every interval."""

    as_of: float | None
    counts: list[JobCount]
    unmaterialized: dict[str, int]
    # Not worked out lazily, since one thread may pickle the counts while another reads this.
    total: int = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "total", sum(count.jobs for count in self.counts))


@dataclass(frozen=True)
class QueueDetail:
    """A row of `Job` for each queued job. A large queue's is kept up by reading what changed."""

    # Up to then it has the right jobs, each with its status.
    as_of: float | None
    jobs: pa.Table
    gauges: dict[str, GaugeSums]
    # If changes were added: the last reading in full, which the gauges and the jobs' usage are of.
    full_as_of: float | None = None

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Shares memory on arrival. Of waiting jobs, most columns are empty or have one value."""
        vars(self).update(state, jobs=sharing_constants(state["jobs"]))


def read_counts(access: PoolAccess, schedd: ScheddAddress) -> QueueCounts:
    return QueueCounts(
        counts=count_jobs(access.job_groups(schedd)),
        unmaterialized=count_unmaterialized(access.factory_ads(schedd)),
        as_of=access.as_of(schedd),
    )


def queue_attributes(intake: AdIntake) -> tuple[str, ...]:
    """The attributes that a queued job's row is made from."""
    return (*JOB_ATTRIBUTES, *intake.naming.job_attributes)


def queued_rows(pages: Iterable[list[Ad]], intake: AdIntake) -> pa.Table:
    # With map, a page's ads are freed before the next page is read.
    return pa.concat_tables(map(intake.queued, map(texts_of, pages)))


def read_detail(
    access: PoolAccess,
    schedd: ScheddAddress,
    expected_jobs: int,
    gauges: Sequence[Gauge],
    intake: AdIntake = _USUAL,
    constraint: str = "true",
    local: "LocalEvaluation | None" = None,
) -> QueueDetail:
    """Reads a queue's jobs a page at a time. `expected_jobs` sizes the pages."""

    def matching(gauge: Gauge) -> Iterable[Ad]:
        for page in access.job_pages(schedd, gauge.attributes, gauge.constraint, expected_jobs):
            yield from page

    as_of = access.as_of(schedd)
    pages = partial(access.job_pages, schedd, constraint=constraint, expected_jobs=expected_jobs)
    if local and local.expressions:
        table = local.read(pages, queue_attributes(intake), intake.queued)
    else:
        table = queued_rows(pages(queue_attributes(intake)), intake)
    return QueueDetail(
        as_of, started_first(table), {g.name: sum_gauge(g, matching(g)) for g in gauges}
    )


def started_first(jobs: pa.Table) -> pa.Table:
    """Puts started jobs in batches of their own, so that dropping finished ones copies little."""
    started = have_started(jobs)
    return pa.concat_tables(
        [jobs.filter(started).combine_chunks(), jobs.filter(pc.invert(started))]
    )
