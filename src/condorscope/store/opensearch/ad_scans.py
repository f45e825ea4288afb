"""Evaluates expressions in the ads of jobs in OpenSearch, in a worker that can be stopped."""

from collections.abc import Callable, Iterator, Sequence

import pyarrow as pa

from condorscope.model.ads.texts import AdTexts
from condorscope.model.ads.values import AdExpression, Values
from condorscope.model.jobs.job import JOB_SCHEMA
from condorscope.opensearch_client.client import PAGE
from condorscope.opensearch_client.documents import Json
from condorscope.store.jobs import Runner, ScannedJobs
from condorscope.store.opensearch.attributes import KINDS, ads_from_fields, field_of, has_indexed
from condorscope.store.opensearch.constraints import is_decided_by_fields
from condorscope.store.opensearch.filters import all_of, none_of
from condorscope.store.query import column

_HITS_WITHOUT_ADS, _MOST_ATTRIBUTES = 10_000, 16
# Yields every hit of a query in pages of a size, with these options of a search.
Pages = Callable[[Json, int, Json], Iterator[list[Json]]]


def evaluate_in(ads: AdTexts | Sequence[str], expressions: Sequence[AdExpression]) -> list[Values]:
    """Evaluates in ads, or in their long texts."""
    parsed = ads if isinstance(ads, AdTexts) else AdTexts.from_long_texts(ads)
    return [expression.evaluate(parsed) for expression in expressions]


def _fields_of(hits: Sequence[Json], names: Sequence[str]) -> pa.Table:
    found = [hit.get("fields", {}) for hit in hits]
    columns = {
        name: pa.array([own.get(name, (None,))[0] for own in found], JOB_SCHEMA.field(name).type)
        for name in names
    }
    # A table with no column would have no rows either.
    return pa.table(columns or {"none": pa.nulls(len(hits))})


def scan_jobs(
    pages: Pages,
    query: Json,
    fields: Sequence[str],
    expressions: Sequence[AdExpression],
    run: Runner,
    seconds: float,
) -> Iterator[ScannedJobs]:
    """Yields the jobs of a query. It reads an ad only where the indexed attributes will not do."""
    names = {name for each in expressions for name in each.tree.attributes}
    own, needing_ads = list(map(column, fields)), query
    if len(names) <= _MOST_ATTRIBUTES and all(is_decided_by_fields(e.tree) for e in expressions):
        is_indexed = has_indexed(names) if names else all_of()
        wanted = [*own, *(field_of(name, kind) for name in names for kind in KINDS)]
        options = {"docvalue_fields": wanted, "stored_fields": "_none_"}
        for hits in pages(all_of(query, is_indexed), _HITS_WITHOUT_ADS, options):
            ads = ads_from_fields(hits, names)
            values = run(evaluate_in, ads, expressions, deadline=seconds) if expressions else []
            yield ScannedJobs(_fields_of(hits, fields), values)
        needing_ads = all_of(query, none_of(is_indexed))
    for hits in pages(needing_ads, PAGE, {"docvalue_fields": own, "_source": ["ad"]}):
        texts = [hit["_source"]["ad"] for hit in hits]
        yield ScannedJobs(
            _fields_of(hits, fields), run(evaluate_in, texts, expressions, deadline=seconds)
        )
