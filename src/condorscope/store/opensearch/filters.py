"""Builds the clauses of OpenSearch queries."""

import math
from collections.abc import Iterable

from condorscope.opensearch_client.documents import Json, document_id


def all_of(*filters: Json) -> Json:
    return {"bool": {"filter": list(filters)}}


def any_of(*filters: Json) -> Json:
    return {"bool": {"should": list(filters), "minimum_should_match": 1}}


def none_of(*filters: Json) -> Json:
    return {"bool": {"must_not": list(filters)}}


def known(field: str) -> Json:
    return {"exists": {"field": field}}


def equal(field: str, value: object) -> Json:
    return {"term": {field: value}}


def one_of(field: str, values: Iterable[object]) -> Json:
    """Matches a field that has one of the values, where None stands for unknown."""
    wanted = set(values)
    listed = {"terms": {field: list(wanted - {None})}}
    return any_of(listed, none_of(known(field))) if None in wanted else listed


def with_ids(keys: Iterable[str]) -> Json:
    return {"ids": {"values": [document_id(key) for key in keys]}}


def bounded(field: str, **bounds: float | None) -> Json:
    """Matches a field within `bounds`, which are gt, gte, lt and lte. None is no bound."""
    given = {
        name: at if math.isfinite(at) else math.copysign(1e18, at)
        for name, at in bounds.items()
        if at is not None
    }
    return {"range": {field: given}} if given else all_of()
