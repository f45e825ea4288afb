"""The indices and their templates. A change here needs a new format version and a migration."""

from collections.abc import Iterable

import pyarrow as pa

from condorscope.model.errors import UserError
from condorscope.model.jobs.attempts import ATTEMPT_SCHEMA
from condorscope.model.jobs.job import JOB_SCHEMA
from condorscope.model.jobs.usage_intervals import STRETCH_SCHEMA
from condorscope.opensearch_client.client import OpenSearchClient
from condorscope.opensearch_client.documents import UNDATED, BulkAction, Json

FORMAT_VERSION = 2
MOST_TERMS, DEEPEST_HIT = 1_000_000, 120_000
# A longer text would pass Lucene's limit on a term, and be refused. It is still kept, whole.
_TEXT = {"type": "keyword", "ignore_above": 8191}
_NUMBER, _WHOLE, _FLAG = ({"type": kind} for kind in ("double", "long", "boolean"))
_TYPES = {pa.string(): _TEXT, pa.float64(): _NUMBER, pa.int64(): _WHOLE, pa.bool_(): _FLAG}


def _fields(schema: pa.Schema) -> Json:
    return {field.name: _TYPES[field.type] for field in schema}


# What is not listed is kept and not indexed. So is the ad, whatever attributes users invent.
_MONTHLY = {
    "jobs": _fields(JOB_SCHEMA)
    | {"writer": _TEXT, "seq": _WHOLE, "counted_for": _TEXT}
    | {"usage": {"type": "nested", "properties": _fields(STRETCH_SCHEMA)}},
    "attempts": _fields(ATTEMPT_SCHEMA),
}
_SINGLE = {
    "trends": dict.fromkeys(("topic", "writer", "sources"), _TEXT)
    | dict.fromkeys(("first", "last"), _WHOLE),
    "machines": dict.fromkeys(("pool", "machine"), _TEXT)
    | dict.fromkeys(("since", "until"), _NUMBER)
    | dict.fromkeys(("glidein", "latest"), _FLAG),
    "state": {"kind": _TEXT, "at": _NUMBER},
}
_SETTINGS = {
    "auto_expand_replicas": "0-1",
    "codec": "best_compression",
    "max_result_window": DEEPEST_HIT,
    "max_terms_count": MOST_TERMS,
    "mapping.nested_objects.limit": 1_000_000,
}


class NewerFormat(UserError):
    pass


class Indices:
    def __init__(self, client: OpenSearchClient, prefix: str) -> None:
        self._client, self._prefix = client, prefix
        # The first two are aliases.
        self.jobs, self.attempts, self.trends, self.machines, self.state = (
            f"{prefix}-{name}" for name in (*_MONTHLY, *_SINGLE)
        )
        self._made: set[str] = set()

    def version(self) -> int:
        """Their format, or 0 if there are none yet. Raises NewerFormat."""
        self._made.clear()
        marker = self._client.call("GET", f"/{self.state}/_doc/format", tolerate="found")
        if (version := marker.get("_source", {}).get("version", 0)) > FORMAT_VERSION:
            raise NewerFormat(
                f"The indices {self._prefix}-* have format {version}, and this Condorscope reads "
                f"up to {FORMAT_VERSION}. Nothing was changed. Upgrade Condorscope."
            )
        return int(version)

    def install(self) -> None:
        """Puts the templates, and gives the indices that are there the fields that they lack."""
        for kind, fields in (_MONTHLY | _SINGLE).items():
            name, monthly = f"{self._prefix}-{kind}", kind in _MONTHLY
            template: Json = {
                "settings": _SETTINGS,
                "mappings": {"dynamic": False, "properties": fields},
                "aliases": {name: {}} if monthly else {},
            }
            patterns = [f"{name}-*.*", f"{name}-{UNDATED}"] if monthly else [name]
            body = {"index_patterns": patterns, "template": template}
            # Templates that could match one name must differ in priority.
            self._client.call("PUT", f"/_index_template/{name}", body | {"priority": len(name)})
            self.make([f"{name}-{UNDATED}" if monthly else name])
            self._client.call("PUT", f"/{name}/_mapping", template["mappings"])

    def record_version(self) -> None:
        self._client.write([BulkAction("index", self.state, "format", {"version": FORMAT_VERSION})])

    def make(self, names: Iterable[str]) -> None:
        """A cluster may be set not to make an index on its first write."""
        for name in set(names) - self._made:
            self._client.call("PUT", f"/{name}", tolerate="resource_already_exists_exception")
            self._made.add(name)

    def refresh(self) -> None:
        self._client.call("POST", f"/{self.jobs},{self.attempts},{self.state}/_refresh")
