"""Writes documents to monthly indices of OpenSearch or Elasticsearch."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import datetime
from http import HTTPStatus

from condorscope.model.ads import adstash
from condorscope.model.errors import SourceError, StoreError
from condorscope.model.jobs.job import Job
from condorscope.model.rows import field_types
from condorscope.model.slots import Slot
from condorscope.opensearch_client.client import OpenSearchClient, tolerating
from condorscope.opensearch_client.documents import BulkAction, Json, document_id, month_of
from condorscope.opensearch_client.endpoint import Endpoint
from condorscope.outputs.feeds.documents import DERIVED_FIELDS, job_document_id

_DATE = {"type": "date", "format": "epoch_second"}
_KEYWORD = {"type": "keyword", "ignore_above": 256}
_TYPES: dict[object, Json] = {
    "date": _DATE,
    datetime: _DATE,
    adstash.KEYWORD: _KEYWORD,
    str: _KEYWORD,
}
_TYPES |= {kind: {"type": kind} for kind in ("long", "double", "boolean", "nested")}
_TYPES |= {int: _TYPES["long"], float: _TYPES["double"], bool: _TYPES["boolean"]}
_SETTINGS = {"mapping.total_fields.limit": 5000, "refresh_interval": "10s"}
_ANY_TEXT = {"text": {"match_mapping_type": "string", "mapping": _KEYWORD}}
_SECONDS, _PER_REQUEST = 60, 350


def _mapping(row_type: type, fields: Json, rules: list[Json]) -> Json:
    ours = {name: _TYPES[kind] for name, kind in field_types(row_type).items()}
    own = {
        DERIVED_FIELDS: {"properties": ours},
        "RecordTime": _DATE,
        "@timestamp": {"type": "date"},
    }
    return {"date_detection": False, "dynamic_templates": rules, "properties": fields | own}


def _job_mapping() -> Json:
    known = adstash.known_fields().values()
    fields = {name: _TYPES[kind] for name, kind in known if kind != adstash.LEFT_OUT}
    dates = {"dates": {"match": "*Date", "match_mapping_type": "long", "mapping": _DATE}}
    return _mapping(Job, fields, [dates, _ANY_TEXT])


def _slot_id(slot: Json) -> str:
    own = slot[DERIVED_FIELDS]
    return f"{own['pool']}#{own['startd']}#{own['name']}#{slot['RecordTime']}"


@dataclass(frozen=True)
class OpenSearchSink:
    """A `Sink` that is a set of monthly indices, of jobs or of slots."""

    endpoint: Endpoint
    # The month is added to it.
    name: str
    holds_slots: bool = False

    @contextmanager
    def _client(self) -> Iterator[OpenSearchClient]:
        try:
            with closing(OpenSearchClient(self.endpoint, _SECONDS)) as client:
                yield client
        except StoreError as error:
            raise SourceError(error.failure.cause, error.failure.detail) from None

    def room(self) -> int | None:
        with self._client() as client, tolerating("index_not_found"):
            client.api.indices.get_alias(index=f"{self.name}-{month_of(0)}")
        return None

    def send(self, documents: Sequence[Json]) -> None:
        mapping = _mapping(Slot, {}, [_ANY_TEXT]) if self.holds_slots else _job_mapping()
        key: Callable[[Json], str] = _slot_id if self.holds_slots else job_document_id
        writes = [
            BulkAction("index", f"{self.name}-{month_of(d['RecordTime'])}", document_id(key(d)), d)
            for d in documents
        ]
        # No template is installed, since it would also shape condor_adstash's own indices.
        index = {"mappings": mapping, "settings": _SETTINGS}
        with self._client() as client:
            for name in {write.index_name for write in writes}:
                client.create_index(name, index)
            # The server indexes one request on one core.
            parts = (writes[n : n + _PER_REQUEST] for n in range(0, len(writes), _PER_REQUEST))
            with ThreadPoolExecutor(3) as threads:
                answers = threads.map(lambda part: client.try_writes(part, refresh=False), parts)
                results = [result for answer in answers for result in answer]
            refused = [
                write._replace(document=_with_mapped_fields(write.document or {}, mapping))
                for write, result in zip(writes, results, strict=True)
                if result["status"] == HTTPStatus.BAD_REQUEST or not client.check(write, result)
            ]
            client.write(refused, refresh=False)


def _with_mapped_fields(document: Json, mapping: Json) -> Json:
    """Keeps only the mapped fields, which get in past the limit on fields or a clash of types."""
    fields = mapping["properties"]
    return {
        name: value
        for name, value in document.items()
        if name in fields and fields[name] != _TYPES["nested"]
    }
