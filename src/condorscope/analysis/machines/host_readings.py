"""Whether a machine's own readings are current, and if not, what has stopped."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum

from condorscope.collect.snapshot import Snapshot
from condorscope.model.gpus import TEXTFILE, Card
from condorscope.model.hosts import ScrapeTarget
from condorscope.model.units.times import moment

# Clocks that are kept by NTP agree within this.
_SKEW_SECONDS = 5


class ReadingState(StrEnum):
    """Whether the readings from a machine's exporter are fresh, or else why they are not."""

    FRESH = "fresh"
    WRITER_STOPPED = "writer_stopped"
    NOT_SCRAPED = "not_scraped"
    FUTURE = "future"
    UNDATED = "undated"
    TARGET_DOWN = "target_down"
    FILE_UNREADABLE = "file_unreadable"
    DRIVER_FAILED = "driver_failed"
    NO_FILE = "no_file"
    NO_TARGET = "no_target"
    AMBIGUOUS = "ambiguous"
    NO_SOURCE = "no_source"


STALE = (
    *(ReadingState.WRITER_STOPPED, ReadingState.NOT_SCRAPED),
    *(ReadingState.FUTURE, ReadingState.UNDATED),
)
ADVICE = {
    ReadingState.WRITER_STOPPED: (
        "The exporter answers, and its file is not renewed. See `systemctl status condorscope-gpu`."
    ),
    ReadingState.NOT_SCRAPED: "Its last scrape is old. Scrape more often than `hosts.stale_after`.",
    ReadingState.FUTURE: "The reading is dated in the future. Set the worker's clock, or this one.",
    ReadingState.UNDATED: f"The reading has no date. Name its file `{TEXTFILE}`.",
    ReadingState.TARGET_DOWN: "The exporter does not answer. Check the machine, and its exporter.",
    ReadingState.FILE_UNREADABLE: "Node Exporter cannot read a text file. Its log says why.",
    ReadingState.DRIVER_FAILED: "The driver gives no reading. Run `condorscope gpu` there.",
    ReadingState.NO_FILE: "Its exporter has no cards. Run `condorscope gpu --textfile` there.",
    ReadingState.NO_TARGET: "No target matches this machine. Add one, or name it in `hosts.names`.",
    ReadingState.AMBIGUOUS: (
        "Its ad numbers unlike cards, and gives no UUID. Drop `-by-index` from GPU discovery."
    ),
}


@dataclass(frozen=True)
class GpuReadingStatus:
    """A machine's latest GPU reading, with its state and age."""

    state: ReadingState
    age_seconds: float | None = None
    # The cards' figures are current only if the state is fresh.
    cards: list[Card] = field(default_factory=list)


@dataclass(frozen=True)
class HostLoad:
    """A machine's CPU and memory use, as its Node Exporter reports them."""

    target: str
    # fresh, target_down or not_scraped. The figures are null unless it is fresh.
    state: ReadingState
    as_of: datetime | None
    cpus: float | None = None
    cpu_busy: float | None = None
    memory_bytes: float | None = None
    available_memory_bytes: float | None = None


def _reading_by_age(target: ScrapeTarget, now: float, stale_after: float) -> GpuReadingStatus:
    if not target.gpu_dates:
        return GpuReadingStatus(ReadingState.UNDATED, None, target.cards)
    if max(target.gpu_dates) > now + _SKEW_SECONDS:
        return GpuReadingStatus(ReadingState.FUTURE, None, target.cards)
    age, state = max(0, now - min(target.gpu_dates)), ReadingState.FRESH
    if age > stale_after:
        stopped = now - (target.scraped_at or now) < age / 2
        state = ReadingState.WRITER_STOPPED if stopped else ReadingState.NOT_SCRAPED
    return GpuReadingStatus(state, round(age), target.cards)


def gpu_reading(
    targets: Sequence[ScrapeTarget], now: float, stale_after: float
) -> GpuReadingStatus:
    """Picks the freshest GPU reading among a machine's targets, or says why there is none."""
    readings = [
        _reading_by_age(t, now, stale_after) for t in targets if t.cards and not t.driver_failed
    ]
    if readings:
        return min(readings, key=lambda r: (r.state is not ReadingState.FRESH, r.age_seconds or 0))
    for state, holds in (
        (ReadingState.DRIVER_FAILED, any(target.driver_failed for target in targets)),
        (ReadingState.TARGET_DOWN, any(target.down for target in targets)),
        (ReadingState.FILE_UNREADABLE, any(target.file_error for target in targets)),
        (ReadingState.NO_FILE, bool(targets)),
    ):
        if holds:
            return GpuReadingStatus(state)
    return GpuReadingStatus(ReadingState.NO_TARGET)


def host_source_failure(snapshot: Snapshot, now: float) -> str | None:
    """Says what is wrong with the source of host metrics, or returns None if nothing is."""
    if snapshot.hosts is None:
        return None
    if reading := snapshot.hosts.fresh(now):
        return reading.value.trouble
    return str(snapshot.hosts.failure or "no recent answer")


def host_load(targets: Sequence[ScrapeTarget], now: float, stale_after: float) -> HostLoad | None:
    """Reads a machine's load from its targets, preferring one that reports CPU or memory."""
    for target in sorted(targets, key=lambda target: not (target.memory_bytes or target.cpus)):
        named = target.address, moment(target.scraped_at)
        if target.down:
            return HostLoad(named[0], ReadingState.TARGET_DOWN, named[1])
        if now - (target.scraped_at or 0) > stale_after:
            return HostLoad(named[0], ReadingState.NOT_SCRAPED, named[1])
        if target.memory_bytes or target.cpus:
            memory = target.memory_bytes, target.available_memory_bytes
            return HostLoad(
                named[0], ReadingState.FRESH, named[1], target.cpus, target.cpu_busy, *memory
            )
    return None
