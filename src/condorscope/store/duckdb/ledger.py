"""Each schedd's cursor, the gaps in its history, and its counts of finished jobs."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import pyarrow as pa

from condorscope.model.history import (
    Coverage,
    Cursor,
    Gap,
    GapCause,
    HistoryKind,
    Ledger,
    RecordMark,
)
from condorscope.model.units.times import moment
from condorscope.store.duckdb.database import Session


@dataclass(frozen=True)
class HistoryStream:
    """One of a schedd's histories. Namesakes in two pools have one each."""

    pool: str
    schedd: str
    kind: HistoryKind


@dataclass(frozen=True)
class HistoryProgress:
    stream: HistoryStream
    cursor: Cursor
    # Kept from the first pass only.
    covered_since: float | None = None
    gap: Gap | None = None


def read_cursor(session: Session, stream: HistoryStream) -> Cursor | None:
    text = session.value(
        "SELECT cursor FROM cursors WHERE (pool, schedd, kind) = (?, ?, ?)",
        [stream.pool, stream.schedd, stream.kind.value],
    )
    return None if text is None else cursor_from(json.loads(text))


def cursor_from(fields: dict[str, Any]) -> Cursor:
    return replace(Cursor(**fields), marks=tuple(RecordMark(*mark) for mark in fields["marks"]))


def write_progress(session: Session, progress: HistoryProgress) -> None:
    stream, cursor = progress.stream, json.dumps(asdict(progress.cursor))
    key = [stream.pool, stream.schedd, stream.kind.value]
    update = "UPDATE cursors SET cursor = ? WHERE (pool, schedd, kind) = (?, ?, ?)"
    if not session.value(update, [cursor, *key]):
        insert = "INSERT INTO cursors VALUES (?, ?, ?, ?, ?)"
        session.run(insert, [*key, progress.covered_since, cursor])
    if progress.gap:
        add_gap(session, progress.gap)


def gap_row(gap: Gap) -> list[Any]:
    since, until = (time.timestamp() if time else None for time in (gap.since, gap.until))
    return [gap.pool, gap.schedd, since, until, gap.after_job, gap.before_job, gap.cause.value]


def gap_from(row: Sequence[Any]) -> Gap:
    pool, schedd, since, until, after, before, cause = row
    return Gap(pool, schedd, moment(since), moment(until), after, before, GapCause(cause))


def add_gap(session: Session, gap: Gap) -> None:
    session.run("INSERT INTO gaps VALUES (?, ?, ?, ?, ?, ?, ?)", gap_row(gap))


def remove_gap(session: Session, gap: Gap) -> None:
    session.run("DELETE FROM gaps WHERE (pool, before_job) = (?, ?)", [gap.pool, gap.before_job])


def count_finished(
    session: Session, outcomes: Sequence[tuple[HistoryStream, pa.ChunkedArray]]
) -> None:
    ended = [
        {"pool": stream.pool, "schedd": stream.schedd, "outcome": outcome, "jobs": jobs}
        for stream, own in outcomes
        for outcome, jobs in Counter(own.to_pylist()).items()
    ]
    if ended:
        session.run(
            """MERGE INTO finished_counts c
               USING (SELECT pool, schedd, outcome, sum(jobs) AS jobs FROM ended GROUP BY ALL) e
               USING (pool, schedd, outcome)
               WHEN MATCHED THEN UPDATE SET jobs = c.jobs + e.jobs
               WHEN NOT MATCHED THEN INSERT""",
            ended=pa.Table.from_pylist(ended),
        )


def read_ledger(session: Session) -> Ledger:
    covered = "SELECT pool, schedd, covered_since FROM cursors WHERE kind = 'jobs' ORDER BY ALL"
    return Ledger(
        tuple(Coverage(pool, name, moment(since)) for pool, name, since in session.rows(covered)),
        tuple(map(gap_from, session.rows("FROM gaps ORDER BY until DESC, schedd"))),
        {row[:3]: row[3] for row in session.rows("FROM finished_counts")},
    )
