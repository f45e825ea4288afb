"""The indices and their templates. A change here needs a step in `migrations/steps.py`."""

from collections.abc import Iterable

import pyarrow as pa

from condorscope.model.errors import UserError
from condorscope.model.jobs.attempts import ATTEMPT_SCHEMA
from condorscope.model.jobs.job import JOB_SCHEMA
from condorscope.model.jobs.usage_intervals import INTERVAL_SCHEMA
from condorscope.opensearch_client.client import OpenSearchClient, tolerating
from condorscope.opensearch_client.documents import UNDATED, BulkAction, Json
from condorscope.store.migrations.steps import FORMAT_VERSION
from condorscope.store.opensearch.attributes import FIELD_TEMPLATES, GROUP_MAPPING

MOST_TERMS, DEEPEST_HIT = 1_000_000, 120_000
# A longer text would pass Lucene's limit on a term, and be refused. It is still kept, whole.
_TEXT = {"type": "keyword", "ignore_above": 8191}
_NUMBER, _WHOLE, _FLAG = ({"type": kind} for kind in ("double", "long", "boolean"))
# It is only searched for, so it needs no column for sorts and sums.
_KEY = _WHOLE | {"doc_values": False}
_TYPES = {pa.string(): _TEXT, pa.float64(): _NUMBER, pa.int64(): _WHOLE, pa.bool_(): _FLAG}


def _fields(schema: pa.Schema) -> Json:
    return {field.name: _TYPES[field.type] for field in schema}


# What is not listed is kept and not indexed. So is the ad's text.
_MONTHLY = {
    "jobs": _fields(JOB_SCHEMA)
    | {"writer": _TEXT, "seq": _WHOLE, "format": _WHOLE, "counted_for": _TEXT}
    | GROUP_MAPPING
    | {"has_attributes": _FLAG, "unindexed": _TEXT}
    | {"usage": {"type": "nested", "properties": _fields(INTERVAL_SCHEMA)}},
    "attempts": _fields(ATTEMPT_SCHEMA),
}
_SINGLE = {
    "trends": dict.fromkeys(("topic", "writer", "sources"), _TEXT)
    | dict.fromkeys(("first", "last"), _WHOLE),
    "machines": dict.fromkeys(("pool", "machine"), _TEXT)
    | dict.fromkeys(("since", "until"), _NUMBER)
    | dict.fromkeys(("glidein", "latest"), _FLAG),
    "state": {"kind": _TEXT, "at": _NUMBER},
    "points": {"job": _KEY},
    "curves": {"job": _KEY, "ended_at": _KEY},
}
_SETTINGS = {
    "auto_expand_replicas": "0-1",
    "codec": "best_compression",
    "max_result_window": DEEPEST_HIT,
    "max_terms_count": MOST_TERMS,
    "mapping.nested_objects.limit": 1_000_000,
}


class NewerFormat(UserError):
    """The indices were written by a later release."""


class Indices:
    """Names the store's indices, and makes them."""

    def __init__(self, client: OpenSearchClient, prefix: str) -> None:
        self._client, self._prefix = client, prefix
        # The first two are aliases.
        self.jobs, self.attempts, self.trends, self.machines, self.state, *curves = (
            self.name_of(kind) for kind in (*_MONTHLY, *_SINGLE)
        )
        self.points, self.curves = curves
        self._made: set[str] = set()

    def name_of(self, kind: str) -> str:
        return f"{self._prefix}-{kind}"

    def version(self) -> int:
        """Returns the indices' format, or 0 if there are none yet. Raises NewerFormat."""
        self._made.clear()
        marker = {}
        # The answer is `index_not_found_exception` or `"found": false`.
        with tolerating("found"):
            marker = self._client.api.get(index=self.state, id="format")
        if (version := marker.get("_source", {}).get("version", 0)) > FORMAT_VERSION:
            raise NewerFormat(
                f"The indices {self._prefix}-* have format {version}, and this Condorscope reads "
                f"up to {FORMAT_VERSION}. Nothing was changed. Upgrade Condorscope."
            )
        return int(version)

    def install(self) -> None:
        """Puts the templates, and gives the indices that are there the fields that they lack."""
        for kind, fields in (_MONTHLY | _SINGLE).items():
            name, monthly = self.name_of(kind), kind in _MONTHLY
            mappings: Json = {"dynamic": False, "properties": fields}
            if kind == "jobs":
                mappings["dynamic_templates"] = FIELD_TEMPLATES
            template: Json = {
                "settings": _SETTINGS,
                "mappings": mappings,
                "aliases": {name: {}} if monthly else {},
            }
            patterns = [f"{name}-*.*", f"{name}-{UNDATED}"] if monthly else [name]
            body = {"index_patterns": patterns, "template": template}
            # Templates that could match one name must differ in priority.
            self._client.api.indices.put_index_template(
                name=name, body=body | {"priority": len(name)}
            )
            self.make([f"{name}-{UNDATED}" if monthly else name])
            self._client.api.indices.put_mapping(index=name, body=mappings)

    def record_version(self) -> None:
        self._client.write([BulkAction("index", self.state, "format", {"version": FORMAT_VERSION})])

    def make(self, names: Iterable[str]) -> None:
        """Makes the indices that are absent, since a server may be set not to on a first write."""
        for name in set(names) - self._made:
            self._client.create_index(name)
            self._made.add(name)

    def refresh(self) -> None:
        """Makes all that was written visible to searches."""
        self._client.api.indices.refresh(index=[self.jobs, self.attempts, self.state])
