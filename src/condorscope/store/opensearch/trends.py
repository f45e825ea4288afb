"""Trends as packed rows, a document for each topic and sample, and later for each day.

A document a figure would make millions a day. The sums are done in memory, by the same code as
for the embedded store.
"""

import base64
import hashlib
import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import pyarrow as pa
import pyarrow.compute as pc

from condorscope.model.units.times import DAY
from condorscope.opensearch_client.client import composite_buckets
from condorscope.opensearch_client.documents import BulkAction, Json
from condorscope.store.opensearch.database import OpenSearchDatabase
from condorscope.store.opensearch.filters import all_of, bounded, one_of
from condorscope.store.opensearch.history import OpenSearchHistory
from condorscope.store.sql import trends
from condorscope.store.sql.session import Session, scratch_session
from condorscope.store.trends import EXPECTED, KNOWN, TrendQuery, TrendRows, TrendSample, TrendStore

ROWS = pa.schema(
    {"topic": "string", "pool": "string", "source": "string", "shared": "bool", "name": "string"}
    | {"series": "string", "start": "int64", "step": "int32", "amount": "float64"}
)
_WRITTEN_BY = ROWS.append(pa.field("writer", "string"))
_SPANS = pa.schema(
    dict.fromkeys(("topic", "writer", "pool", "source"), "string")
    | dict.fromkeys(("first", "last"), "float64")
)
# For so long after its last sample, a silent server's sources are missed.
_STILL_EXPECTED = 3600
_ONE_WRITER_EACH = f"""
    WITH stepped AS (
        SELECT *, start // max(step) OVER day * max(step) OVER day AS bucket,
            max(step) OVER day AS width
        FROM written WINDOW day AS (PARTITION BY topic, start // {DAY})),
    silent AS (
        SELECT topic, pool, source, false AS shared, '' AS name, '{EXPECTED}' AS series,
            bucket AS start, width AS step, width::DOUBLE AS amount, writer, bucket, width
        FROM (SELECT DISTINCT topic, bucket, width FROM stepped) JOIN spans USING (topic)
        ANTI JOIN stepped USING (topic, writer, bucket)
        WHERE bucket BETWEEN first AND last + {_STILL_EXPECTED}),
    everything AS (FROM stepped UNION ALL BY NAME FROM silent),
    chosen AS (
        SELECT topic, pool, source, bucket, first(writer ORDER BY known DESC, writer) AS writer
        FROM (SELECT topic, pool, source, bucket, writer,
                  coalesce(sum(amount) FILTER (series = '{KNOWN}'), 0) AS known
              FROM everything GROUP BY ALL)
        GROUP BY ALL)
    SELECT {", ".join(ROWS.names)} FROM everything
    SEMI JOIN chosen USING (topic, pool, source, bucket, writer)"""


def _packed(rows: pa.Table) -> str:
    sink, options = pa.BufferOutputStream(), pa.ipc.IpcWriteOptions(compression="zstd")
    with pa.ipc.new_stream(sink, ROWS, options=options) as stream:
        stream.write_table(rows.cast(ROWS).combine_chunks())
    return base64.b64encode(sink.getvalue()).decode()


def _current(hits: Sequence[Json]) -> list[Json]:
    """Returns the documents that no merged one replaces. For a moment, both are stored."""
    replaced = {old for hit in hits for old in hit["_source"].get("replaces", ())}
    return [hit["_source"] for hit in hits if hit["_id"] not in replaced]


def _rows(documents: Sequence[Json]) -> pa.Table:
    tables = [_WRITTEN_BY.empty_table()]
    for document in documents:
        rows = pa.ipc.open_stream(base64.b64decode(document["rows"])).read_all()
        tables.append(rows.append_column("writer", pa.repeat(document["writer"], len(rows))))
    return pa.concat_tables(tables).combine_chunks()


class OpenSearchTrends(TrendStore):
    """Implements `TrendStore`. Each server writes and thins only its own documents."""

    def __init__(self, database: OpenSearchDatabase, history: OpenSearchHistory) -> None:
        self._database, self._history = database, history
        self._client, self._index = database.client, database.indices.trends

    def add_samples(
        self, start: float, seconds: float, step: int, samples: Sequence[TrendSample]
    ) -> None:
        with scratch_session() as session:
            rows = trends.sample_rows(session, start, seconds, step, samples)
        # At this pace, too, the other servers' gaps and jobs are noticed.
        with self._history.updating_ledger():
            self.add(self._database.writer, rows)

    def means(self, query: TrendQuery) -> TrendRows:
        self._database.ready()
        with self._reading([query.topic], query.since, query.until) as session:
            return trends.read_means(session, query)

    def merged_samples(
        self,
        topics: Sequence[str],
        since: float,
        until: float,
        step: int,
        names: Sequence[str] = (),
    ) -> pa.Table:
        self._database.ready()
        with self._reading(topics, since, until) as session:
            return trends.read_merged(session, topics, since, until, step, names)

    def _action_for(self, writer: str, rows: pa.Table, replaces: Sequence[str] = ()) -> BulkAction:
        """Returns the write that stores rows of one topic as one document."""
        packed, starts = _packed(rows), pc.min_max(rows["start"]).as_py()
        key = hashlib.sha256((writer + packed).encode()).hexdigest()[:32]
        expected = rows.filter(pc.equal(rows["series"], EXPECTED))
        sources = zip(expected["pool"].to_pylist(), expected["source"].to_pylist(), strict=True)
        document = {
            "topic": rows["topic"][0].as_py(),
            "writer": writer,
            "first": starts["min"],
            "last": starts["max"],
            "step": pc.min(rows["step"]).as_py(),
            "sources": [json.dumps(source) for source in set(sources)],
            "replaces": [old for old in replaces if old != key],
            "rows": packed,
        }
        return BulkAction("index", self._index, key, document)

    def add(self, writer: str, rows: pa.Table) -> None:
        """Stores rows of `trends` as one writer's, with a document for each topic."""
        topics = pc.unique(rows["topic"])
        parts = (rows.filter(pc.equal(rows["topic"], topic)) for topic in topics)
        self._client.write([self._action_for(writer, part) for part in parts])

    def forget(self, writer: str) -> None:
        """Deletes all documents of one writer."""
        self._client.delete_matching(self._index, one_of("writer", [writer]))

    def _spans(self, topics: Sequence[str]) -> pa.Table:
        """Returns when each server first and last sampled each of its sources."""
        keys = [{name: {"terms": {"field": name}}} for name in ("topic", "writer", "sources")]
        ends = {"first": {"min": {"field": "first"}}, "last": {"max": {"field": "last"}}}
        body = {"size": 0, "query": one_of("topic", topics)}
        groups = composite_buckets(
            lambda aggs: self._client.search(self._index, body | {"aggs": aggs}), keys, ends
        )
        rows = [
            group["key"]
            | dict(zip(("pool", "source"), json.loads(group["key"]["sources"]), strict=True))
            | {end: group[end]["value"] for end in ends}
            for group in groups
        ]
        return pa.Table.from_pylist(rows, _SPANS)

    @contextmanager
    def _reading(self, topics: Sequence[str], since: float, until: float) -> Iterator[Session]:
        """Opens a session with a table `trends`, where a source of two servers stands once."""
        overlapping = bounded("last", gte=since), bounded("first", lt=until)
        hits = self._client.hits(self._index, all_of(one_of("topic", topics), *overlapping))
        rows, spans = _rows(_current(hits)), self._spans(topics)
        with scratch_session() as session:
            if len(pc.unique(spans["writer"])) > 1:
                rows = session.table(_ONE_WRITER_EACH, written=rows, spans=spans)
            session.register(trends=rows)
            yield session

    def thin(self, writers: Sequence[str], now: float, keep_seconds: float | None) -> None:
        """Applies retention, and merges these writers' documents into one a topic and day."""
        oldest = now - keep_seconds if keep_seconds else None
        if oldest is not None:
            self._client.delete_matching(self._index, bounded("last", lt=oldest))
        days: dict[tuple[str, str, int], list[Json]] = defaultdict(list)
        for hit in self._client.hits(
            self._index, one_of("writer", writers), {"excludes": ["rows"]}
        ):
            own = hit["_source"]
            days[own["writer"], own["topic"], own["first"] // DAY].append(hit)
        for (writer, topic, _), hits in days.items():
            own = hits[0]["_source"]
            expired = oldest is not None and own["first"] < oldest
            too_fine = any(
                own["step"] < step and own["first"] < now - age and topic.startswith(topics)
                for age, step, topics in trends.THINNING
            )
            if len(hits) > 1 or expired or too_fine:
                self._merge(writer, [hit["_id"] for hit in hits], now, keep_seconds)

    def _merge(self, writer: str, ids: list[str], now: float, keep_seconds: float | None) -> None:
        rows = _rows(_current(self._client.hits(self._index, {"ids": {"values": ids}})))
        with scratch_session() as session:
            session.run("CREATE TEMP TABLE trends AS FROM day", day=rows.select(ROWS.names))
            trends.thin(session, now, keep_seconds)
            rows = session.table("FROM trends ORDER BY ALL")
        if len(rows):
            self._client.write([merged := self._action_for(writer, rows, ids)])
            ids = [old for old in ids if old != merged.id]
        self._client.write([BulkAction("delete", self._index, old) for old in ids])
