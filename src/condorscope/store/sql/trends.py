"""Reads and thins a table `trends`, in which `amount` is a value times the seconds that it held."""

import math
from collections.abc import Sequence

import pyarrow as pa

from condorscope.model.rows import to_table
from condorscope.model.units.times import DAY
from condorscope.store.sql.session import Session, scratch_session
from condorscope.store.trends import EXPECTED, KNOWN, TrendQuery, TrendRows, TrendSample, step_for

# Older than so many seconds, a sample is merged into steps of so many, if its topic starts so.
# There are too many machines to keep an hour of each for long.
THINNING = ((2 * DAY, 900, ""), (30 * DAY, 3600, ""), (7 * DAY, DAY, "machine_"))


def sample_rows(
    session: Session, start: float, seconds: float, step: int, samples: Sequence[TrendSample]
) -> pa.Table:
    """Turns samples into rows of `trends`. A zero needs no row."""
    return session.table(
        "SELECT topic, pool, source, shared, name, series, ?::BIGINT AS start, ?::INT AS step, "
        "value * ? AS amount FROM samples WHERE value != 0",
        [int(start), step, seconds],
        samples=to_table(TrendSample, samples),
    )


def thin(session: Session, now: float, keep_seconds: float | None) -> None:
    """Deletes samples past their retention, and merges old ones into longer steps."""
    if keep_seconds:
        session.run("DELETE FROM trends WHERE start < ?", [now - keep_seconds])
    for age, step, topics in THINNING:
        due = f"step < {step} AND start < {int(now - age) // step * step}"
        due += f" AND starts_with(topic, '{topics}')"
        session.run(
            f"""INSERT INTO trends SELECT topic, pool, source, shared, name, series,
                start // {step} * {step} AS merged, {step}, sum(amount) FROM trends WHERE {due}
                GROUP BY ALL ORDER BY topic, merged"""
        )
        session.run(f"DELETE FROM trends WHERE {due}")


def read_merged(
    session: Session,
    topics: Sequence[str],
    since: float,
    until: float,
    step: int,
    names: Sequence[str],
) -> pa.Table:
    """Does the work of `TrendStore.merged_samples`."""
    named = f"AND name IN ({', '.join('?' * len(names))})" if names else ""
    return session.table(
        f"""SELECT topic, pool, source, shared, name, series, min(start) AS start,
                max(step) AS step, sum(amount) AS amount
            FROM trends WHERE start >= ? AND start < ? AND topic IN ({", ".join("?" * len(topics))})
            {named} GROUP BY topic, pool, source, shared, name, series, trends.start // ?""",
        [math.ceil(since), math.ceil(until), *topics, *names, step or 2**62],
    )


def trend_within(part: pa.Table, query: TrendQuery) -> TrendRows:
    """Answers a query from samples that `TrendStore.merged_samples` returned."""
    with scratch_session() as session:
        session.register(trends=part)
        return read_means(session, query)


def read_means(session: Session, query: TrendQuery) -> TrendRows:
    """Does the work of `TrendStore.means`."""
    scope = "topic = ? AND start >= ? AND start < ? AND " + (
        "pool = ?" if query.pool else "NOT shared"
    )
    values = [query.topic, query.since, query.until, *([query.pool] if query.pool else [])]
    stored = session.value(
        f"SELECT max(step) FROM trends WHERE {scope} AND series = ?", [*values, EXPECTED]
    )
    step = step_for(query, stored or 1)
    bucket = f"start // {step} * {step} AS bucket"
    sources = session.table(
        f"""SELECT *, max(expected) OVER (PARTITION BY bucket) AS watched FROM (
            SELECT {bucket}, pool, source, sum(amount) FILTER (series = '{EXPECTED}') AS expected,
                sum(amount) FILTER (series = '{KNOWN}') AS known
            FROM trends WHERE {scope} AND series IN ('{EXPECTED}', '{KNOWN}') GROUP BY ALL)""",
        values,
    )
    whole = session.rows(
        "SELECT bucket, bool_and(known IS NOT NULL) FROM sources GROUP BY bucket "
        "HAVING count(known) > 0",
        sources=sources,
    )
    names = query.names if query.name is None else [query.name]
    named = "" if names is None else "AND trends.name IN (SELECT unnest(?::TEXT[]))"
    # A source's mean while it was known stands for all the time that it was expected.
    means = session.table(
        f"""SELECT bucket AS start, name, series, sum(amount / known * expected / watched) AS mean
            FROM (SELECT {bucket}, pool, source, {"'' AS name" if query.names is None else "name"},
                    series, sum(amount) AS amount
                FROM trends WHERE {scope} AND series NOT IN ('{EXPECTED}', '{KNOWN}')
                    {named} GROUP BY ALL)
            JOIN sources USING (bucket, pool, source) GROUP BY ALL""",
        values if names is None else [*values, list(names)],
    )
    return TrendRows(step, dict(whole), means)
