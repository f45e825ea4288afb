"""Indexes the values of jobs' attributes, so that the cluster can decide constraints on them.

An attribute has a field for each type. Users invent attributes freely, so an index takes only so
many fields. Each job lists the attributes that are left out, for which its ad must be read.
"""

import re
from collections.abc import Callable, Collection, Iterable, Sequence

import numpy as np
import pyarrow.compute as pc

from condorscope.model.ads.texts import AdTexts
from condorscope.model.ads.values import BOOLEAN, INTEGER, REAL, STRING, UNDEFINED, Values
from condorscope.opensearch_client.client import OpenSearchClient
from condorscope.opensearch_client.documents import Json
from condorscope.store.opensearch.filters import all_of, equal, none_of, one_of

_TYPES = {BOOLEAN: "boolean", INTEGER: "long", REAL: "double", STRING: "keyword"}
KINDS = tuple(_TYPES)
_GROUP = "attributes"
# OpenSearch allows 1,000 fields, and a job has about a hundred of its own.
_MOST_FIELDS, _LONGEST_TEXT = 750, 2000
_PLAIN_NAME = re.compile(r"[a-z0-9_]{1,80}")
HAS_ATTRIBUTES = equal("has_attributes", True)
# What each ad's attribute evaluates to, as far as that is plain and can never change.
Settler = Callable[[AdTexts, str], Values]
# Documents that are copied into a new index, as by `_reindex`, bring their fields with them.
# Without these, a constraint would take each of their attributes for undefined.
GROUP_MAPPING: Json = {_GROUP: {"type": "object", "dynamic": True}}
FIELD_TEMPLATES: list[Json] = [
    {name: {"path_match": f"{_GROUP}.{name[0]}_*", "mapping": {"type": name}}}
    for name in _TYPES.values()
]


def _own_name(name: str, kind: int) -> str:
    return f"{_TYPES[kind][0]}_{name}"


def field_of(name: str, kind: int) -> str:
    """Names the field that has an attribute's values of one kind."""
    return f"{_GROUP}.{_own_name(name, kind)}"


def can_be_indexed(names: Iterable[str]) -> bool:
    return all(map(_PLAIN_NAME.fullmatch, names))


def has_indexed(names: Collection[str]) -> Json:
    """Matches the jobs whose fields say all about these attributes."""
    return all_of(HAS_ATTRIBUTES, none_of(one_of("unindexed", names)))


def _kinds(values: Values) -> np.ndarray:
    """Returns the kinds, with -1 for a value that its field would not give back as it is."""
    is_long = np.asarray(pc.binary_length(values.texts)).take(values.codes) > _LONGEST_TEXT
    is_minus_zero = (values.kinds == REAL) & (values.numbers == 0) & np.signbit(values.numbers)
    return np.where(is_minus_zero | (is_long & (values.kinds == STRING)), -1, values.kinds)


def _map_fields(
    client: OpenSearchClient, index: str, wanted: Sequence[tuple[str, int]]
) -> set[str]:
    """Adds the first of these fields that there is room for. Returns all that the index has."""
    (found,) = client.api.indices.get_mapping(index=index).values()
    mapped = set(found["mappings"]["properties"].get(_GROUP, {}).get("properties", ()))
    lacking = [(_own_name(*pair), pair[1]) for pair in wanted if _own_name(*pair) not in mapped]
    if new := dict(lacking[: max(0, _MOST_FIELDS - len(mapped))]):
        fields = {name: {"type": _TYPES[kind]} for name, kind in new.items()}
        client.api.indices.put_mapping(
            index=index, body={"properties": {_GROUP: {"properties": fields}}}
        )
    return mapped | new.keys()


def indexed_attributes(
    client: OpenSearchClient, indices: Sequence[str], ads: AdTexts, settle: Settler
) -> list[Json]:
    """Returns what to add to each job's document, given its index, which must exist."""
    commonest = sorted(ads.attributes, key=lambda name: -len(ads.attributes[name].rows))
    values = {name: settle(ads, name) for name in commonest if can_be_indexed([name])}
    kinds = {name: _kinds(own) for name, own in values.items()}
    documents: list[Json] = [{_GROUP: {}, "unindexed": [], "has_attributes": True} for _ in indices]
    for index in set(indices):
        is_here = np.array(indices) == index
        pairs = [
            (n, int(k)) for n in values for k in np.unique(kinds[n][is_here]) if k != UNDEFINED
        ]
        mapped = _map_fields(client, index, [pair for pair in pairs if pair[1] in _TYPES])
        for name, kind in pairs:
            rows = np.flatnonzero(is_here & (kinds[name] == kind))
            if kind in _TYPES and (own := _own_name(name, kind)) in mapped:
                for row, value in zip(
                    rows.tolist(), values[name].take(rows).to_json(), strict=True
                ):
                    documents[row][_GROUP][own] = value
            else:
                for row in rows.tolist():
                    documents[row]["unindexed"].append(name)
    return documents


def as_written(value: object) -> str:
    """Writes a field's value as it would stand in an ad."""
    if isinstance(value, str):
        return '"' + value.replace('"', '\\"') + '"'
    return repr(value).lower()


def ads_from_fields(hits: Sequence[Json], names: Collection[str]) -> AdTexts:
    """Makes ads of these attributes from hits that have their fields as doc values."""
    name_of = {field_of(name, kind): name for name in names for kind in KINDS}
    found = (hit.get("fields", {}).items() for hit in hits)
    return AdTexts.from_dicts(
        [{name_of[f]: as_written(v[0]) for f, v in fields if f in name_of} for fields in found]
    )
