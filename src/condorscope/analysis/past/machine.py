"""One machine as it was at a moment: its size, its jobs, its ad, and the day before."""

from dataclasses import dataclass, field
from datetime import datetime

from condorscope.analysis.machines.core_blocks import CoreBlock
from condorscope.analysis.machines.detail import (
    AdVersion,
    ad_versions,
    allocation_charts,
    stored_ad,
)
from condorscope.analysis.past.cores import NOT_KEPT, PastInputs, cores_at
from condorscope.analysis.past.overview import PastProblem
from condorscope.analysis.past.samples import PastRecord, PastSamples, RecordKind, Then
from condorscope.analysis.pool.capacity import ResourceUse
from condorscope.analysis.pool.trends import Chart
from condorscope.auth import policy
from condorscope.collect.trend_samples import BY_MACHINE
from condorscope.model.errors import NotFound
from condorscope.model.jobs.job import Job
from condorscope.model.rows import from_table
from condorscope.model.tables import rows_of
from condorscope.model.units.times import iso_time, moment
from condorscope.store.query import Order, Selection


@dataclass(frozen=True)
class PastMachine:
    """One machine at a moment in the past."""

    name: str
    at: datetime | None
    record: PastRecord
    # online, absent (it had been seen, and was not reporting) or unknown.
    presence: str
    # Both are by resource. One is set if the machine is in the record, whose kind says which.
    sizes: dict[str, ResourceUse] | None
    mean_sizes: dict[str, ResourceUse] | None
    blocks: list[CoreBlock]
    # What is kept of its ad, and the latest time by then at which it is taken to have held.
    ad: dict[str, str] | None
    ad_as_of: datetime | None
    # These three end at that moment.
    versions: list[AdVersion]
    charts: dict[str, Chart]
    recent: list[Job]
    # What this answer lacks, in sentences, and what is never stored.
    shortfalls: list[str]
    not_kept: list[str] = field(
        default_factory=lambda: [
            *NOT_KEPT,
            "the host's load",
            "GPU readings",
            "the slots' full ads",
        ]
    )
    problems: list[PastProblem] | None = None


def _sizes(samples: PastSamples, name: str) -> dict[str, ResourceUse] | None:
    sizes = {}
    for resource, topic in BY_MACHINE.items():
        # A machine that reports to several pools is in the sample of each.
        for values in samples.topics[topic].by_source.values():
            if capacity := values.get((name, "capacity")):
                sizes[resource] = ResourceUse(capacity, values.get((name, "allocated"), 0.0))
    return sizes or None


def past_machine(inputs: PastInputs, then: Then, name: str) -> PastMachine:
    """Describes one machine as it was. The caller fills in `problems`.

    It raises NotFound only if the machine is known neither from then nor from any other time.
    """
    name = name.lower()
    cores = cores_at(inputs, then, machine=name)
    blocks, record = from_table(CoreBlock, cores.blocks), cores.samples.record
    sizes = _sizes(cores.samples, name)
    with inputs.jobs.select(Selection({"machine": [name]}, until=then.at)) as selected:
        recent = from_table(Job, selected.page(Order(), 10))
    stored = rows_of(inputs.machines.versions(name))
    if not (blocks or sizes or recent or stored or name in inputs.jobs.snapshot.expected.machines):
        raise NotFound(f"No machine is named {name}. The list of machines can be searched.")
    earlier = [row for row in stored if row["since"] <= then.at]
    pool = blocks[0].pool if blocks else None
    return PastMachine(
        name=name,
        at=moment(then.at),
        record=record,
        presence=blocks[0].presence if blocks else "unknown",
        sizes=sizes if record.kind is RecordKind.SAMPLE else None,
        mean_sizes=sizes if record.kind is RecordKind.MEAN else None,
        blocks=blocks,
        ad=stored_ad(earlier[0]) if earlier else None,
        ad_as_of=moment(min(earlier[0]["until"], then.at)) if earlier else None,
        versions=ad_versions(earlier),
        charts=allocation_charts(inputs.trends, name, pool, None, iso_time(then.at)),
        recent=[policy.shown_job(inputs.viewer, job) for job in recent],
        shortfalls=cores.shortfalls,
    )
