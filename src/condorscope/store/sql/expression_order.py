"""Sorts jobs by what an expression gives in their ads, for both stores."""

from collections.abc import Iterable, Iterator

import pyarrow as pa

from condorscope.model.ads.values import FAILED
from condorscope.store.jobs import ScannedJobs
from condorscope.store.sql.session import Session

TIE_BREAKERS = ("cluster_id", "proc_id")


def sorted_handles(
    session: Session,
    parts: Iterable[ScannedJobs],
    handle: str,
    descending: bool,
    limit: int | None,
    at_once: int,
) -> Iterator[pa.Array]:
    """Yields the field `handle` of the first jobs, in order. `parts` also have the `TIE_BREAKERS`.

    The keys go into a table of `session`, which DuckDB moves to the disk if they are many.
    """
    direction = "DESC" if descending else "ASC"
    keys = ("text NOT NULL", "number", "lower(text)", "text")
    order = ", ".join(f"{key} {direction} NULLS LAST" for key in (*keys, *TIE_BREAKERS))
    first = (
        f"ORDER BY kind >= {FAILED}, {order}, {handle} LIMIT {'ALL' if limit is None else limit}"
    )
    adding = None
    for fields, (values,) in parts:
        kinds, numbers, texts = values.sort_keys()
        part = fields.append_column("kind", kinds).append_column("number", numbers)
        start = adding or "CREATE TEMP TABLE sort_keys AS"
        some = "" if limit is None else first
        session.run(f"{start} FROM part {some}", part=part.append_column("text", texts))
        adding = "INSERT INTO sort_keys"
    if adding:
        found = session.connection.sql(f"SELECT {handle} FROM sort_keys {first}")
        yield from (batch[handle] for batch in found.to_arrow_reader(at_once))
