"""Writes finished jobs, and records how far each schedd's history has been read."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Protocol

from condorscope.model.history import (
    Cursor,
    Gap,
    GapCause,
    HistoryKind,
    JobBatch,
    Ledger,
    RecordMark,
    WriteCounts,
)
from condorscope.model.units.times import moment


@dataclass(frozen=True)
class HistoryStream:
    """The job history or the epoch history of one schedd in one pool."""

    pool: str
    schedd: str
    kind: HistoryKind


@dataclass(frozen=True)
class HistoryProgress:
    """Where a history's cursor moves to with a write, and any gap that was found before it."""

    stream: HistoryStream
    cursor: Cursor
    # From when on the history is stored. Only the first pass sets this.
    covered_since: float | None = None
    gap: Gap | None = None


# The kind and the key of the record that says up to when retention has deleted jobs.
RETENTION, DELETED_BEFORE = "retention", "deleted before"


def cursor_from(fields: dict[str, Any]) -> Cursor:
    """Makes a cursor from the JSON in which it is stored."""
    return replace(Cursor(**fields), marks=tuple(RecordMark(*mark) for mark in fields["marks"]))


def gap_row(gap: Gap) -> list[Any]:
    """Returns a gap as the list of values in which it is stored. `gap_from` reads it back."""
    since, until = (time.timestamp() if time else None for time in (gap.since, gap.until))
    return [gap.pool, gap.schedd, since, until, gap.after_job, gap.before_job, gap.cause.value]


def gap_from(row: Sequence[Any]) -> Gap:
    pool, schedd, since, until, after, before, cause = row
    return Gap(pool, schedd, moment(since), moment(until), after, before, GapCause(cause))


class JobWrite(NamedTuple):
    """The arguments of `HistoryStore.write`."""

    batch: JobBatch
    progress: HistoryProgress | None = None
    count_for: HistoryStream | None = None


class HistoryStore(Protocol):
    """Stores jobs together with the cursor of the history that they came from."""

    # Kept in memory, so that a scrape never waits for the store. None until it could be read.
    ledger: Ledger | None

    def write(
        self,
        batch: JobBatch,
        progress: HistoryProgress | None = None,
        count_for: HistoryStream | None = None,
    ) -> WriteCounts:
        """Stores a batch. The cursor moves only if all is stored, so a write can be repeated.

        New jobs add to the counters of the schedd in `count_for`.
        """

    def write_together(self, writes: Sequence[JobWrite]) -> None:
        """Makes several writes, in one transaction where the store has them."""

    def cursor(self, stream: HistoryStream) -> Cursor | None:
        """Returns how far a history has been read, or None if it never was."""

    def replace_gap(self, gap: Gap, rest: Gap | None) -> None:
        """Removes a gap, and records `rest` if a part of it is still missing."""
