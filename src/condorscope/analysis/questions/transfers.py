"""How much time and data go into file transfer, and which transfers fail."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from condorscope.analysis.jobs.field_tests import field_test
from condorscope.analysis.jobs.selecting import JobFilter, choose_jobs
from condorscope.analysis.pool.completeness import HistoryCompleteness, history_completeness
from condorscope.analysis.pool.health import SourceStatus
from condorscope.analysis.stats.groups import GroupTotals
from condorscope.analysis.stats.measures import Floats, Measure, Quantity, Read
from condorscope.analysis.stats.of_jobs import scan_terms
from condorscope.analysis.stats.result import Figure
from condorscope.analysis.terms import Term, parse_term
from condorscope.auth.viewer import Viewer
from condorscope.collect.job_reader import JobReader
from condorscope.model.ads.values import COMPOSITE, STRING, Values
from condorscope.model.jobs.job import JOB_SCHEMA
from condorscope.model.units.formatting import duration, percent, plural, size
from condorscope.model.units.times import iso_time
from condorscope.model.vocabulary import UNKNOWN_NAME
from condorscope.sources.classad.written_attribute import WrittenAttribute

# A member of TransferInputStats or TransferOutputStats, as in `HTTPSSizeBytesTotal = 12`.
_MEMBER = r"(?i)^[\s\[]*(?P<protocol>\w+)SizeBytesTotal *= *(?P<bytes>[0-9]{1,18})[\s\]]*$"


@dataclass(frozen=True)
class _Direction:
    """The attributes in which a job's ad tells of its input, or of its output."""

    name: str
    stats: str
    # Older ads have only this, which names no protocol.
    plain_bytes: str
    started: str
    finished: str
    hold_code: int

    @property
    def has_failed(self) -> str:
        """The constraint for jobs that such a transfer has ever held, or sent back to the queue."""
        reason, code = f"Transfer{self.name.title()}Error", self.hold_code
        return (
            f"(NumHoldsByReason.{reason} > 0 || NumVacatesByReason.{reason} > 0 || "
            f"HoldReasonCode == {code} || LastHoldReasonCode == {code}) =?= true"
        )

    @property
    def failed_protocol(self) -> str:
        """An expression for the protocol that failed. It is undefined if no transfer did."""
        said, failure = (
            '(HoldReason ?: LastHoldReason ?: "")',
            f"Transfer {self.name} files failure",
        )
        named = f'"{failure}.* using protocol ([a-zA-Z0-9]+)", {said}'
        counted = (
            f'"Transfer{self.name.title()}Error([a-zA-Z0-9]+)", string(NumVacatesByReason ?: "")'
        )
        return (
            f"{self.has_failed} ? toLower("
            f'regexp({named}) ? regexps({named}, "\\\\1") : '
            f'regexp("{failure} at .* while ", {said}) ? "cedar" : '
            f'regexp({counted}) ? regexps({counted}, "\\\\1") : "{UNKNOWN_NAME}") : undefined'
        )

    @property
    def terms(self) -> tuple[str, ...]:
        return self.plain_bytes, self.started, self.finished, self.failed_protocol


_DIRECTIONS = (
    _Direction(
        "input", "TransferInputStats", "BytesRecvd", "TransferInStarted", "TransferInFinished", 13
    ),
    _Direction(
        "output",
        "TransferOutputStats",
        "BytesSent",
        "TransferOutStarted",
        "TransferOutFinished",
        12,
    ),
)
ANY_FAILED = " || ".join(direction.has_failed for direction in _DIRECTIONS)
_FIELDS = ("owner", "site", "last_started_at", "last_wall_seconds")
_SUMS = {
    name: Measure(name, name, "sum", Quantity.of(Term(name)))
    for name in ("input_bytes", "output_bytes", "seconds", "timed", "wall", "failed")
}


@dataclass(frozen=True)
class TransferGroup:
    """The transfers of one user's jobs, of one site's, or of all."""

    # Null if it is unknown, and for all jobs.
    name: str | None
    jobs: int
    # Over all attempts. Each figure is of the `known` jobs whose ads have it.
    input_bytes: Figure
    output_bytes: Figure
    # Of each job's last attempt.
    seconds: Figure
    share_of_wall_time: float | None
    failed_jobs: int
    # The parameters with which `/api/v1/jobs` gives its jobs.
    search: dict[str, list[str]]


@dataclass(frozen=True)
class ProtocolUse:
    """The data that one protocol moved in one direction, and the jobs in which it failed."""

    # In lower case. `cedar` is HTCondor's own, to and from the access point.
    protocol: str
    direction: str
    jobs: int
    bytes: float | None
    failed_jobs: int
    # The constraints that give those jobs, among all. Null where no constraint can.
    constraint: str | None
    failed_constraint: str


@dataclass(frozen=True)
class Transfers:
    """File transfers by user, site and protocol, each with the most data first."""

    summary: str
    total: TransferGroup
    users: list[TransferGroup]
    sites: list[TransferGroup]
    protocols: list[ProtocolUse]
    # False if jobs are known to be missing. The next fields say why.
    is_whole: bool
    missing: list[SourceStatus]
    history: HistoryCompleteness
    only_own: bool
    unread_jobs: int


def _numbers(values: Values) -> Floats:
    """NaN stands for unknown."""
    return np.where(values.is_number & (values.numbers >= 0), values.numbers, np.nan)


def _sizes(read: Read, direction: _Direction) -> Iterator[tuple[str, np.ndarray, Floats]]:
    """Yields each protocol, with the jobs that used it and their bytes."""
    stats = read(direction.stats)
    nested = np.flatnonzero(stats.kinds == COMPOSITE)
    members = pc.split_pattern(stats.texts.take(stats.codes[nested]), ";")
    found = pc.extract_regex(members.flatten(), _MEMBER)
    rows = nested[pc.list_parent_indices(members).filter(found.is_valid()).to_numpy()]
    found = found.drop_null()
    protocols = pc.utf8_lower(found.field("protocol")).dictionary_encode()
    amounts, codes = (
        found.field("bytes").cast(pa.float64()).to_numpy(),
        protocols.indices.to_numpy(),
    )
    for code, protocol in enumerate(protocols.dictionary.to_pylist()):
        yield protocol, rows[codes == code], amounts[codes == code]
    plain = _numbers(read(direction.plain_bytes))
    plain[rows] = np.nan
    yield UNKNOWN_NAME, (rest := np.flatnonzero(~np.isnan(plain))), plain[rest]


def _seconds(read: Read, direction: _Direction) -> Floats:
    """An ad keeps an earlier attempt's times until they are overwritten, and those do not count."""
    started, finished = _numbers(read(direction.started)), _numbers(read(direction.finished))
    is_stale = started < _numbers(read("last_started_at"))
    return np.where((finished >= started) & ~is_stale, finished - started, np.nan)


class _Tally:
    """Sums up transfers, a part of the jobs at a time."""

    def __init__(self, stack: ExitStack) -> None:
        self.by = {key: GroupTotals(list(_SUMS.values()), stack) for key in ("owner", "site")}
        self._protocols: dict[tuple[str, _Direction], Counter[str]] = defaultdict(Counter)

    def add(self, jobs: int, read: Read) -> None:
        own = {"failed": np.zeros(jobs)}
        for direction in _DIRECTIONS:
            moved = own[f"{direction.name}_bytes"] = np.full(jobs, np.nan)
            for protocol, rows, amounts in _sizes(read, direction):
                moved[rows] = np.nan_to_num(moved[rows]) + amounts
                if amounts.any():
                    used = {"jobs": int(np.count_nonzero(amounts)), "bytes": int(amounts.sum())}
                    self._protocols[protocol, direction].update(used)
            protocols = read(direction.failed_protocol)
            failed = np.flatnonzero(protocols.kinds == STRING)
            own["failed"][failed] = 1
            for name, count in Counter(protocols.take(failed).to_json()).items():
                self._protocols[str(name), direction]["failed"] += count
        times = np.array([_seconds(read, direction) for direction in _DIRECTIONS])
        own["seconds"] = np.where(np.isnan(times).all(axis=0), np.nan, np.nansum(times, axis=0))
        # The share is of the jobs that have both times.
        wall = _numbers(read("last_wall_seconds"))
        own |= {"timed": own["seconds"] + 0 * wall, "wall": wall + 0 * own["seconds"]}
        values = {n: Values.of_field(pa.array(it, from_pandas=True)) for n, it in own.items()}
        for key, totals in self.by.items():
            totals.add(jobs, [read(key)], values.__getitem__)

    def protocols(self) -> list[ProtocolUse]:
        found = (
            ProtocolUse(
                protocol,
                direction.name,
                sums["jobs"],
                sums["bytes"] or None,
                sums["failed"],
                None
                if protocol == UNKNOWN_NAME
                else f"{direction.stats}.'{protocol}SizeBytesTotal' > 0",
                f'({direction.failed_protocol}) == "{protocol}"',
            )
            for (protocol, direction), sums in self._protocols.items()
        )
        return sorted(found, key=lambda use: (-(use.bytes or 0), use.protocol, use.direction))


def _group(
    totals: GroupTotals, number: int, name: str | None, search: dict[str, list[str]]
) -> TransferGroup:
    sums = {key: totals.figure(measure, number) for key, measure in _SUMS.items()}
    timed, wall = sums["timed"].value, sums["wall"].value
    return TransferGroup(
        name=name,
        jobs=totals.count(number),
        input_bytes=sums["input_bytes"],
        output_bytes=sums["output_bytes"],
        seconds=sums["seconds"],
        share_of_wall_time=timed / wall if wall and timed is not None else None,
        failed_jobs=int(sums["failed"].value or 0),
        search=search,
    )


def _bytes(group: TransferGroup) -> float:
    return (group.input_bytes.value or 0) + (group.output_bytes.value or 0)


def _groups(
    totals: GroupTotals, field: str, search: Mapping[str, list[str]]
) -> list[TransferGroup]:
    names = (None if name is None else str(name) for (name,) in totals.keys)
    found = (
        _group(totals, number, name, {**search, "where": [field_test(field, "==", name)]})
        for number, name in enumerate(names)
    )
    return sorted(found, key=lambda group: (-_bytes(group), -group.jobs, group.name or ""))


def _summary(
    total: TransferGroup, users: list[TransferGroup], protocols: list[ProtocolUse], is_whole: bool
) -> str:
    if not total.jobs:
        return "No job is known in this range."
    moved = [
        f"{size(figure.value)} {way}"
        for figure, way in ((total.input_bytes, "in"), (total.output_bytes, "out"))
        if figure.value is not None
    ]
    said = [
        f"Jobs moved {' and '.join(moved)}." if moved else "No ad says how much data was moved."
    ]
    if len(users) > 1 and users[0].name and _bytes(users[0]):
        said.append(
            f"The most, {percent(_bytes(users[0]) / _bytes(total))}, was for {users[0].name}."
        )
    if total.seconds.value is not None:
        share = total.share_of_wall_time
        of_wall = "" if share is None else f", or {percent(share)} of their wall time"
        said.append(
            f"In their last attempts, transfers took {duration(total.seconds.value)}{of_wall}."
        )
    if worst := max(
        (use for use in protocols if use.failed_jobs), key=lambda use: use.failed_jobs, default=None
    ):
        how = (
            "of an unrecorded protocol"
            if worst.protocol == UNKNOWN_NAME
            else f"by {worst.protocol}"
        )
        failed = plural(total.failed_jobs, "job")
        said.append(f"A transfer failed in {failed}, most often {worst.direction} {how}.")
    else:
        said.append("No ad tells of a failed transfer.")
    return " ".join(said if is_whole else [*said, "Some jobs are missing from this."])


def transfers(reader: JobReader, viewer: Viewer, asked: JobFilter) -> Transfers:
    """Sums the transfers of the queued and finished jobs in a range. It reads their ads."""
    written = [*_FIELDS, *(term for direction in _DIRECTIONS for term in direction.terms)]
    terms = [parse_term(each, JOB_SCHEMA.names) for each in written]
    terms += (Term(way.stats, WrittenAttribute(way.stats, way.stats)) for way in _DIRECTIONS)
    chosen = choose_jobs(reader, viewer, asked, terms, environment=False)
    with reader.select(chosen.selection, chosen.queued.jobs) as selected, ExitStack() as stack:
        tally = _Tally(stack)
        for jobs, read in scan_terms(selected, reader.seconds, terms):
            tally.add(jobs, read)
        for totals in tally.by.values():
            totals.finish()
    since, until = chosen.selection.since, chosen.selection.until
    search = {name: list(values) for name, values in asked.filters.items() if values}
    search |= {
        n: [iso_time(at)] for n, at in (("since", since), ("until", until)) if at is not None
    }
    search |= {} if chosen.owners is None else {"owner": chosen.owners}
    history = history_completeness(reader.snapshot, viewer, since, until)
    is_cut = history.is_cut and history.lacks_jobs
    is_whole = not (chosen.queued.missing or selected.unread_jobs or is_cut)
    total, protocols = _group(tally.by["owner"], -1, None, search), tally.protocols()
    users, sites = (_groups(totals, field, search) for field, totals in tally.by.items())
    return Transfers(
        summary=_summary(total, users, protocols, is_whole),
        total=total,
        users=users,
        sites=sites,
        protocols=protocols,
        is_whole=is_whole,
        missing=chosen.queued.missing,
        history=history,
        only_own=chosen.owners is not None,
        unread_jobs=selected.unread_jobs,
    )
