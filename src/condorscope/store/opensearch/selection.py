"""Answers a selection: by OpenSearch for stored jobs, and by DuckDB in memory for queued ones."""

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from condorscope.model.ads.texts import as_indices
from condorscope.model.ads.values import AdExpression, Values, values_in, with_values
from condorscope.model.errors import LimitExceeded
from condorscope.model.jobs.job import JOB_SCHEMA
from condorscope.model.tables import kept
from condorscope.opensearch_client.client import PAGE, OpenSearchClient, composite_buckets
from condorscope.opensearch_client.documents import Json, as_table
from condorscope.store.jobs import Runner, ScannedJobs
from condorscope.store.opensearch.ad_scans import scan_jobs
from condorscope.store.opensearch.constraints import compile_constraint
from condorscope.store.opensearch.filters import all_of, any_of, bounded, known, one_of, with_ids
from condorscope.store.opensearch.schema import MOST_TERMS
from condorscope.store.query import Order, Selection, Sum, column
from condorscope.store.sql.expression_order import TIE_BREAKERS, sorted_handles
from condorscope.store.sql.selection import COUNTED_BY, SqlSelection
from condorscope.store.sql.session import scratch_session, spilling_session

KEEP_ALIVE = "10m"
# Longer than it takes a server to notice what it, or another server, has stored.
_LATELY_SECONDS = 180
_NO_COUNTS = pa.schema(
    {"day": "int64", "jobs": "int64"} | dict.fromkeys(COUNTED_BY, "string")
).empty_table()
_ANY_ORDER: list[Json] = [{"seq": "asc"}, {"global_job_id": "asc"}]
_KEY, _SORTING_MB, _HITS_PER_PART = "global_job_id", 200, 5000
_PRODUCT = "double p = 1; for (f in params.fields) { p *= doc[f].value } return p"


def _sort(order: Order) -> list[Json]:
    first = () if order.field == "job_id" else (column(order.field),)
    how = {"order": "desc" if order.descending else "asc", "missing": "_last"}
    orders = dict.fromkeys((*first, "cluster_id", "proc_id"), how)
    orders.setdefault("global_job_id", {"order": "asc"})
    return [{name: own} for name, own in orders.items()]


def _aggregation(part: Sum) -> Json:
    needed = [known(column(name)) for name in (*part.fields, *part.only_with)]
    needed += (bounded(column(name), gt=0) for name in part.positive)
    value: Json = {"script": {"source": _PRODUCT, "params": {"fields": part.fields}}}
    if len(part.fields) == 1:
        value = {"field": part.fields[0]}
    return {"filter": all_of(*needed), "aggs": {"it": {part.function: value}}}


class OpenSearchSelection:
    """Implements `SelectedJobs` on a point in time of the indices of jobs."""

    unread_jobs = 0

    def __init__(
        self,
        client: OpenSearchClient,
        point_in_time: str,
        selection: Selection,
        queued: pa.Table | None,
        seconds: float | None,
        run: Runner,
        ad_seconds: float,
    ) -> None:
        """`seconds` limits each search, and `ad_seconds` each pass over the jobs' ads."""
        self._run, self._ad_seconds = run, ad_seconds
        self._client, self._point_in_time, self._seconds = client, point_in_time, seconds
        self._selection = selection
        self._queued = JOB_SCHEMA.empty_table() if queued is None else queued
        self._query = all_of(
            *(one_of(column(name), values) for name, values in selection.equal.items()),
            bounded("finished_at", gte=selection.since, lt=selection.until),
            *(
                bounded(column(name), gte=low, lt=end)
                for name, (low, end) in selection.within.items()
            ),
        )

    def _search(self, **body: Any) -> Json:
        point_in_time = {"id": self._point_in_time, "keep_alive": KEEP_ALIVE}
        usual = {"query": self._query, "size": 0, "pit": point_in_time, "track_total_hits": False}
        return self._client.search(None, usual | body, self._seconds)

    def _pages(
        self,
        sort: list[Json],
        source: object,
        size: int = PAGE,
        query: Json | None = None,
        options: Json | None = None,
    ) -> Iterator[list[Json]]:
        after: Json = {"query": query or self._query} | (options or {"_source": source})
        while hits := self._search(size=size, sort=sort, **after)["hits"]["hits"]:
            yield hits
            if len(hits) < size:
                return
            after["search_after"] = hits[-1]["sort"]

    def _unordered(self, source: Sequence[str], size: int = PAGE) -> Iterator[list[Json]]:
        for hits in self._pages(_ANY_ORDER, source, size):
            yield [hit["_source"] for hit in hits]

    @contextmanager
    def _in_memory(
        self, stored: pa.Table | None = None, queued: pa.Table | None = None
    ) -> Iterator[SqlSelection]:
        with scratch_session() as session:
            jobs = JOB_SCHEMA.empty_table() if stored is None else stored
            session.register(
                jobs=jobs.append_column("seq", pa.array(range(len(jobs)), pa.int64())),
                job_counts=_NO_COUNTS,
            )
            selection = replace(self._selection, constraint=None)
            yield SqlSelection(session, selection, self._queued if queued is None else queued)

    def drop_stored_from_queued(self) -> None:
        """Leaves out the queued jobs that have been stored lately, so that each counts once."""
        if not len(keys := self._queued["global_job_id"]):
            return
        # A job's sequence number is the time at which it was stored, in microseconds.
        lately = bounded("seq", gte=int((time.time() - _LATELY_SECONDS) * 1e6))
        if len(keys) <= PAGE:
            lately = all_of(lately, with_ids(keys.to_pylist()))
        pages = self._pages(_ANY_ORDER, ["global_job_id"], query=lately)
        if stored := [hit["_source"]["global_job_id"] for hits in pages for hit in hits]:
            self._queued = kept(self._queued, pc.invert(pc.is_in(keys, pa.array(stored))))

    def _in_any_order(self, query: Json, size: int, options: Json) -> Iterator[list[Json]]:
        return self._pages(_ANY_ORDER, None, size, query, options)

    def _scan_stored(
        self, query: Json, fields: Sequence[str], expressions: Sequence[AdExpression]
    ) -> Iterator[ScannedJobs]:
        """Yields the jobs of a query, and refuses as soon as its pace shows that it is too slow."""
        started, read, seconds = time.monotonic(), 0, self._ad_seconds
        if not (
            total := self._search(query=query, track_total_hits=True)["hits"]["total"]["value"]
        ):
            return
        for part in scan_jobs(self._in_any_order, query, fields, expressions, self._run, seconds):
            yield part
            read, spent = read + len(part.fields), time.monotonic() - started
            if read < total and spent > seconds / 5 and spent * total / read > seconds:
                raise LimitExceeded(
                    f"This would have to read {total:,} jobs from OpenSearch, which takes more "
                    f"than {seconds:.0f} s. Narrow it by time, owner or another filter, or raise "
                    "`search.seconds`."
                )

    def apply_constraint(self) -> None:
        """Narrows the selection. The cluster decides what it can, and the jobs' ads the rest."""
        if (constraint := self._selection.constraint) is None:
            return
        sure, undecided = compile_constraint(
            constraint, lambda aggs: self._search(aggs=aggs)["aggregations"]
        )
        keys: list[str] = []
        for jobs, (found,) in self._scan_stored(
            all_of(self._query, undecided), [_KEY], [constraint]
        ):
            keys += jobs[_KEY].filter(found.is_true).to_pylist()
            if len(keys) > MOST_TERMS:
                raise LimitExceeded(
                    f"Over {MOST_TERMS:,} jobs match a part of this constraint that OpenSearch "
                    "cannot decide. Narrow the search by time, owner or another filter."
                )
        self._query = all_of(self._query, any_of(sure, one_of(_KEY, keys)) if keys else sure)

    def _selected_queued(self) -> pa.Table:
        with self._in_memory() as local:
            return self._queued.take(local.queued_places())

    def scan(
        self, fields: Sequence[str], expressions: Sequence[AdExpression]
    ) -> Iterator[ScannedJobs]:
        if len(queued := self._selected_queued()):
            yield ScannedJobs(queued.select(fields or [_KEY]), values_in(queued, expressions))
        yield from self._scan_stored(self._query, fields, expressions)

    def _groups(self, keys: Sequence[str], sums: Json) -> Iterator[Json]:
        if not keys:
            everything = {"filter": all_of(), "aggs": sums}
            yield self._search(aggs={"all": everything})["aggregations"]["all"] | {"key": {}}
            return
        sources = [{key: {"terms": {"field": column(key), "missing_bucket": True}}} for key in keys]
        yield from composite_buckets(lambda aggs: self._search(aggs=aggs), sources, sums)

    def sums(self, keys: Sequence[str], sums: Mapping[str, Sum]) -> pa.Table:
        names = {f"sum{n}": name for n, name in enumerate(sums)}
        asked = {own: _aggregation(sums[name]) for own, name in names.items()}
        rows = [
            group["key"]
            | {"jobs": group["doc_count"]}
            | {n: group[own]["it"]["value"] for own, n in names.items() if group[own]["doc_count"]}
            for group in self._groups(keys, asked)
        ]
        with self._in_memory() as local:
            queued = local.sums(keys, sums)
        terms = [*keys, "sum(jobs)::BIGINT AS jobs"]
        terms += (f'{part.function}("{name}") AS "{name}"' for name, part in sums.items())
        with scratch_session() as session:
            parts = pa.concat_tables([as_table(rows, queued.schema), queued])
            return session.table(f"SELECT {', '.join(terms)} FROM parts GROUP BY ALL", parts=parts)

    def counts(self, keys: Sequence[str]) -> pa.Table:
        groups = self.sums(keys, {})
        return groups.filter(pc.greater(groups["jobs"], 0))

    def counts_by_each(self, keys: Sequence[str]) -> dict[str, pa.Table]:
        return {key: self.counts([key]) for key in keys}

    def counts_since(self, times: Sequence[float]) -> list[int]:
        if not times:
            return []
        each = {"filters": {"filters": [bounded("finished_at", gte=time) for time in times]}}
        stored = self._search(aggs={"each": each})["aggregations"]["each"]["buckets"]
        with self._in_memory() as local:
            queued = local.counts_since(times)
        return [bucket["doc_count"] + more for bucket, more in zip(stored, queued, strict=True)]

    def fields(self, names: Sequence[str], limit: int) -> pa.Table:
        with self._in_memory() as local:
            queued = local.fields(names, limit)
        jobs = (job for page in self._unordered(names, min(max(limit, 1), 10_000)) for job in page)
        stored = as_table(list(islice(jobs, limit)), queued.schema)
        return pa.concat_tables([stored, queued]).slice(0, limit)

    def _merged(
        self, order: Order, hits: list[Json], queued: pa.Table, most: int | None
    ) -> pa.Table:
        """Sorts stored and queued jobs into one table, cut off after `most` if any are queued."""
        stored = as_table([hit["_source"] for hit in hits], JOB_SCHEMA)
        if not len(queued):
            return stored
        with self._in_memory(stored, queued) as local:
            parts = (
                part.drop_columns("seq").cast(JOB_SCHEMA)
                for part in local.sorted_with_handles(order, most, "seq")
            )
            return pa.concat_tables([JOB_SCHEMA.empty_table(), *parts])

    def _stored_among(self, keys: Sequence[str]) -> Json:
        return all_of(self._query, with_ids(keys))

    def _in_order_of(self, order: Order, limit: int | None, offset: int = 0) -> Iterator[pa.Table]:
        """Yields the jobs in the order of an expression, which only their ads can give."""
        assert order.expression
        parts = self.scan([*TIE_BREAKERS, _KEY], [order.expression])
        with spilling_session(_SORTING_MB) as session:
            for some in sorted_handles(
                session, parts, _KEY, order.descending, limit, _HITS_PER_PART
            ):
                keys, offset = some[offset:].cast(pa.string()), max(0, offset - len(some))
                query = self._stored_among(keys.to_pylist())
                hits = self._search(query=query, size=len(keys), _source=JOB_SCHEMA.names)["hits"][
                    "hits"
                ]
                stored = as_table([hit["_source"] for hit in hits], JOB_SCHEMA)
                queued = kept(self._queued, pc.is_in(self._queued[_KEY], keys)).select(
                    JOB_SCHEMA.names
                )
                jobs = pa.concat_tables([stored, queued.cast(JOB_SCHEMA)])
                yield jobs.take(pc.index_in(keys, jobs[_KEY].combine_chunks()))

    def _with_values(self, jobs: pa.Table, expressions: Sequence[AdExpression]) -> pa.Table:
        if not expressions:
            return jobs
        keys = jobs[_KEY].combine_chunks()
        queued = kept(self._queued, pc.is_in(self._queued[_KEY], keys))
        parts = [ScannedJobs(queued.select([_KEY]), values_in(queued, expressions))]
        parts += self._scan_stored(self._stored_among(keys.to_pylist()), [_KEY], expressions)
        found = pa.concat_tables(part.fields for part in parts)[_KEY].combine_chunks()
        places = as_indices(pc.index_in(keys, found))
        by_expression = zip(*(part.values for part in parts), strict=True)
        return with_values(
            jobs, expressions, (Values.joined(own).take(places) for own in by_expression)
        )

    def page(
        self, order: Order, limit: int, offset: int = 0, expressions: Sequence[AdExpression] = ()
    ) -> pa.Table:
        jobs = JOB_SCHEMA.empty_table()
        if limit and order.expression:
            jobs = pa.concat_tables([jobs, *self._in_order_of(order, offset + limit, offset)])
        elif limit:
            jobs = self._page_by_field(order, limit, offset)
        return self._with_values(jobs, expressions)

    def _page_by_field(self, order: Order, limit: int, offset: int) -> pa.Table:
        # Wherever the queued jobs fall, these stored ones come before the page.
        skipped = max(0, offset - len(self._queued))
        wanted = offset + limit - skipped
        hits = self._search(
            size=wanted, sort=_sort(order), _source=JOB_SCHEMA.names, **{"from": skipped}
        )["hits"]["hits"]
        return self._merged(order, hits, self._queued, wanted).slice(offset - skipped, limit)

    def _parts(self, order: Order) -> Iterator[pa.Table]:
        waiting = self._queued.select(JOB_SCHEMA.names)
        for hits in self._pages(_sort(order), JOB_SCHEMA.names, _HITS_PER_PART):
            merged = self._merged(order, hits, waiting, None)
            last = hits[-1]["_source"]["global_job_id"]
            end = pc.index(merged["global_job_id"], last).as_py() + 1
            yield merged.slice(0, end)
            waiting = merged.slice(end)
        yield self._merged(order, [], waiting, None)

    def stream(
        self, order: Order, limit: int | None, expressions: Sequence[AdExpression] = ()
    ) -> Iterator[pa.Table]:
        for part in self._in_order_of(order, limit) if order.expression else self._parts(order):
            if len(part := part.slice(0, limit)):
                yield self._with_values(part, expressions)
            if limit is not None and (limit := limit - len(part)) <= 0:
                return
