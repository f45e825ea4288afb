"""Which versions of HTCondor, the OS and the GPU driver run where, and which machines differ."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from condorscope.analysis.machines.listing import MachineFilter, choose_machines
from condorscope.analysis.machines.peers import outliers
from condorscope.analysis.machines.presence import reporting_machines
from condorscope.analysis.pool.health import SourceStatus
from condorscope.analysis.stats.members import having_value
from condorscope.analysis.terms import Term, expressions_of, parse_term
from condorscope.auth.viewer import Viewer
from condorscope.collect.freshness import clock
from condorscope.collect.on_demand import OnDemand
from condorscope.collect.snapshot import Snapshot
from condorscope.model.ads.values import ERROR_IN_JSON, values_in
from condorscope.model.tables import rows_of
from condorscope.model.units.formatting import ad_value, plural
from condorscope.model.vocabulary import UNKNOWN_NAME
from condorscope.settings.sections.mosaic import MosaicSettings


class _Software(NamedTuple):
    """Something with a version, its expression in a slot's ad, and what peers have in common."""

    title: str
    version: str
    peers_share: tuple[str, ...] = ()


_SOFTWARE = (
    _Software("HTCondor", "split(CondorVersion)[1]"),
    _Software("OS", "OpSysAndVer", ("OpSys",)),
    _Software("Kernel", "UtsnameRelease", ("OpSysAndVer", "Arch")),
    _Software("NVIDIA driver", "GPUs_NvidiaDriver", ("GPUs_DeviceName",)),
    # This is the newest CUDA that the driver supports. Older startds give nothing else.
    _Software("CUDA", "GPUs_DriverVersion ?: CUDADriverVersion", ("GPUs_DeviceName",)),
)
Row = Mapping[str, Any]


@dataclass(frozen=True)
class VersionUse:
    """The machines that run one version of something."""

    software: str
    version: str
    machines: int
    # How many of them each site has.
    sites: dict[str, int]
    # With this, `/api/v1/machines` gives them. Null where a machine's slots differ.
    constraint: str | None


@dataclass(frozen=True)
class OddMachine:
    """A machine that runs another version than `usual_machines` of its `peers` do."""

    machine: str
    pool: str
    software: str
    version: str
    usual: str
    usual_machines: int
    # It is one of them.
    peers: int


@dataclass(frozen=True)
class Versions:
    """The versions on the machines that report now. A machine that names none is in no row."""

    summary: str
    machines: int
    odd_machines: list[OddMachine]
    versions: list[VersionUse]
    missing: list[SourceStatus]


def _uses(software: _Software, term: Term, machines: Sequence[Row]) -> Iterator[VersionUse]:
    sites: dict[Any, Counter[str]] = defaultdict(Counter)
    for row in machines:
        sites[row[software.version]][row["site"] or UNKNOWN_NAME] += 1
    assert term.expression
    for value, counts in sorted(sites.items(), key=lambda pair: -pair[1].total()):
        is_mixed = str(value).startswith("/Expr(")
        constraint = None if is_mixed else having_value(term.expression, value)
        by_site = dict(counts.most_common())
        yield VersionUse(software.title, ad_value(value), counts.total(), by_site, constraint)


def _odd(software: _Software, workers: Sequence[Row], least_share: float) -> Iterator[OddMachine]:
    groups: dict[tuple[Any, ...], dict[str, str]] = defaultdict(dict)
    for row in workers:
        key = row["pool"], *(row[name] for name in software.peers_share)
        groups[key][row["machine"]] = ad_value(row[software.version])
    for (pool, *_), peers in groups.items():
        for each in outliers(peers, least_share):
            yield OddMachine(each.machine, pool, software.title, *each[1:])


def _summary(machines: int, uses: list[VersionUse], odd: list[OddMachine], is_whole: bool) -> str:
    if not uses:
        return "No machine that reports names a version." if machines else "No machine is known."
    said = []
    if names := {each.machine for each in odd}:
        differ = "differs from its" if len(names) == 1 else "differ from their"
        first = odd[0]
        said.append(
            f"{plural(len(names), 'machine')} {differ} peers: {first.machine}"
            f"{', for one,' * (len(names) > 1)} has {first.software} {first.version}, where most "
            f"have {first.usual}."
        )
    else:
        said.append("No machine differs from a clear majority of its peers.")
    most = uses[0]
    said.append(
        f"{most.software} {most.version} runs on {most.machines:,} of "
        f"{plural(machines, 'machine')}."
    )
    return " ".join(said if is_whole else [*said, "Some machines are missing from this."])


def versions(
    snapshot: Snapshot,
    daemons: OnDemand,
    settings: MosaicSettings,
    viewer: Viewer,
    pool: str | None,
    least_share: float,
) -> Versions:
    """A version is usual if `least_share` of the peers have it. Glideins are nobody's peers."""
    terms = {n: parse_term(n, ()) for each in _SOFTWARE for n in (each.version, *each.peers_share)}
    asked, now = MachineFilter(pool), clock()
    chosen = choose_machines(snapshot, daemons, settings, viewer, asked, terms.values())
    rows = rows_of(chosen.table.select(["machine", "pool", "site"]))
    for name, values in zip(
        terms, values_in(chosen.table, expressions_of(terms.values())), strict=True
    ):
        for row, value in zip(rows, values.to_json(), strict=True):
            row[name] = None if value == ERROR_IN_JSON else value
    readings = [reading for each in snapshot.pools if (reading := each.fresh_slots(now))]
    reporting = {name for each in readings for name in reporting_machines(each)}
    workers = {name for each in readings for name in reporting_machines(each, glidein=False)}
    rows = [row for row in rows if row["machine"] in reporting]
    uses, odd = list[VersionUse](), list[OddMachine]()
    for software in _SOFTWARE:
        known = [row for row in rows if row[software.version] is not None]
        uses += _uses(software, terms[software.version], known)
        found = _odd(software, [row for row in known if row["machine"] in workers], least_share)
        odd += sorted(found, key=lambda each: each.machine)
    summary = _summary(len(rows), uses, odd, not chosen.missing)
    return Versions(summary, len(rows), odd, uses, chosen.missing)
