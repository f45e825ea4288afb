"""What was on each core at a moment: the blocks behind the mosaic and a machine with `at`."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from math import inf

import pyarrow as pa

from condorscope.analysis.machines.core_blocks import BLOCK_SCHEMA
from condorscope.analysis.machines.mosaic import Mosaic, MosaicView, laid_out
from condorscope.analysis.past.runs import runs_at
from condorscope.analysis.past.samples import PastRecord, PastSamples, RecordKind, Then, samples_at
from condorscope.auth.viewer import Viewer
from condorscope.collect.job_reader import JobReader
from condorscope.collect.trend_samples import BY_MACHINE
from condorscope.model.tables import Row, rows_of
from condorscope.model.units.formatting import short_list
from condorscope.model.units.times import DAY, moment
from condorscope.settings.schema import Settings
from condorscope.store.machines import MachineStore
from condorscope.store.trends import TrendStore

NOT_KEPT = (
    *("each job's CPU and memory use at that moment", "slot names"),
    *("whether unallocated cores were free, stranded or draining", "a glidein's unused cores"),
    "why a machine was absent",
)


@dataclass(frozen=True)
class PastInputs:
    """What is needed to tell what was on the machines."""

    jobs: JobReader
    trends: TrendStore
    machines: MachineStore
    settings: Settings
    viewer: Viewer


@dataclass(frozen=True)
class PastCores:
    """Rows of `CoreBlock` for a moment, with the samples behind them and what they lack."""

    blocks: pa.Table
    samples: PastSamples
    shortfalls: list[str]


@dataclass(frozen=True)
class PastMosaic(Mosaic):
    """Every core of the pools at a moment in the past."""

    at: datetime | None
    record: PastRecord
    # What this answer lacks, in sentences, and what is never stored.
    shortfalls: list[str]
    not_kept: list[str] = field(default_factory=lambda: list(NOT_KEPT))


@dataclass
class _Machine:
    """What is known of a machine at the moment. `allocated` is set only from a single sample."""

    pool: str
    site: str | None = None
    presence: str = "unknown"
    cores: float | None = None
    allocated: float | None = None


def _known_machines(
    inputs: PastInputs, samples: PastSamples, then: Then, pool: str | None
) -> dict[str, _Machine]:
    """Finds the machines that were expected or sampled then. Glideins are neither."""
    sample, is_single = (
        samples.topics[BY_MACHINE["cores"]],
        samples.record.kind is RecordKind.SAMPLE,
    )
    answered = {source.pool for source in sample.by_source} if is_single else set()
    seen_since = then.at - inputs.settings.machines.forget_after_days * DAY
    machines = {}
    for row in rows_of(inputs.machines.as_of(then.at, seen_since).sort_by("until")):
        if not row["glidein"] and pool in (None, row["pool"]):
            # One that was first seen after the sample's step began may have come after the sample.
            was_expected = samples.record.since and row["since"] < samples.record.since.timestamp()
            presence = "absent" if was_expected and row["pool"] in answered else "unknown"
            machines[row["machine"]] = _Machine(row["pool"], row["site"], presence, row["cores"])
    for source, values in sample.by_source.items() if is_single else ():
        for (name, series), cores in values.items():
            if series == "capacity":
                site = machines[name].site if name in machines else None
                allocated = values.get((name, "allocated"), 0)
                machines[name] = _Machine(source.pool, site, "online", cores, allocated)
    return machines


def _cores_of(runs: Sequence[Row]) -> float:
    return sum(run["cores"] or 0.0 for run in runs)


def _blocks_of(name: str, machine: _Machine, runs: Sequence[Row], at: float) -> Iterator[Row]:
    """Yields a block for each job, the largest first, and then the machine's other cores."""
    place = {
        "machine": name,
        "pool": machine.pool,
        "site": machine.site,
        "presence": machine.presence,
    }
    for run in sorted(runs, key=lambda run: (-(run["cores"] or 0), run["global_job_id"])):
        yield run | place | {"state": "ran", "wall_seconds": at - run["started_at"]}
    placed = _cores_of(runs)
    if machine.cores is None:
        return
    if machine.allocated is None:
        # It was absent, or it is unknown.
        rest = {machine.presence: machine.cores - placed}
    else:
        rest = {
            "unrecorded": machine.allocated - placed,
            "unallocated": machine.cores - max(machine.allocated, placed),
        }
    yield from (place | {"state": state, "cores": n} for state, n in rest.items() if n > 0)


def cores_at(
    inputs: PastInputs, then: Then, pool: str | None = None, machine: str | None = None
) -> PastCores:
    """Tells what was on the cores of one pool, of one machine, or of all."""
    pools = [each.name for each in inputs.jobs.snapshot.pools]
    samples = samples_at(inputs.trends, list(BY_MACHINE.values()), then, pool, pools, machine)
    machines = _known_machines(inputs, samples, then, pool)
    found = runs_at(inputs.jobs, inputs.viewer, then.at, machine)
    runs: dict[str, list[Row]] = defaultdict(list)
    for run in found.runs:
        # A job that flocked belongs to the pool of its machine, where that is known.
        if run["machine"] in machines or pool in (None, run["pool"]):
            own = machines.setdefault(run["machine"], _Machine(run["pool"] or ""))
            own.site = own.site or run["site"]
            runs[run["machine"]].append(run)
    names = sorted(name for name in machines if machine in (None, name))
    rows = [row for name in names for row in _blocks_of(name, machines[name], runs[name], then.at)]
    down = [
        f"The machines of {source.pool} were not known then, so only their jobs are."
        for source in samples.topics[BY_MACHINE["cores"]].missing
    ]
    if samples.record.kind is not RecordKind.SAMPLE and not machine:
        down = ["Only jobs are known for that moment, and machines that ran none may be missing."]
    shortfalls = [*samples.record.shortfalls, *down, *found.shortfalls]
    if overfull := [
        name for name in names if _cores_of(runs[name]) > (machines[name].cores or inf)
    ]:
        shortfalls.append(
            f"The jobs on record have more cores than {short_list(overfull, 5)} had. A parallel "
            "job is drawn whole on one machine, and a backfill job shares its cores."
        )
    return PastCores(pa.Table.from_pylist(rows, BLOCK_SCHEMA), samples, shortfalls)


def past_mosaic(inputs: PastInputs, then: Then, view: MosaicView) -> PastMosaic:
    """Lays out the cores as they were. Colours by efficiency and memory give only the state."""
    cores = cores_at(inputs, then, view.pool or None)
    view = replace(view, colour="efficiency") if view.colour == "memory" else view
    drawn = laid_out(cores.blocks, inputs.settings.mosaic, view, cores.samples.pools)
    return PastMosaic(
        **vars(drawn), at=moment(then.at), record=cores.samples.record, shortfalls=cores.shortfalls
    )
