"""Ads as JSON documents: jobs as `condor_adstash` writes them, with the derived fields beside."""

import math
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

import pyarrow as pa

from condorscope.model.ads import adstash
from condorscope.model.ads.ad import LAST_INSTANT
from condorscope.model.ads.secrets import without_secrets
from condorscope.model.ads.texts import AdTexts, Indices
from condorscope.opensearch_client.documents import Json, as_documents
from condorscope.sources.classad.evaluated_ads import EvaluatedAds, Unevaluated

# The object in each document that holds the derived fields.
DERIVED_FIELDS = "condorscope"
_LONGEST_TEXT = 256
_KINDS = {bool: "boolean", int: "double", float: "double"}
# These are objects in the index, so an attribute of that name would be refused.
_TAKEN = (DERIVED_FIELDS, "metadata")


def _text(value: object) -> str:
    text = str(value)
    return text if len(text) <= _LONGEST_TEXT else text[: _LONGEST_TEXT - 3] + "..."


def _whole(value: Any) -> int:
    if abs(number := int(value)) >= 2**63:
        raise ValueError
    return number


def _real(value: Any) -> float:
    if not math.isfinite(number := float(value)):
        raise ValueError
    return number


def _date(value: Any) -> int | None:
    if not 0 <= (seconds := int(value)) <= LAST_INSTANT:
        raise ValueError
    return seconds or None


def _nested(value: Any) -> Json:
    if not isinstance(value, dict):
        raise ValueError
    finite = (p for p in value.items() if not isinstance(p[1], float) or math.isfinite(p[1]))
    return dict(finite)


_CONVERT: dict[str, Callable[[Any], object]] = {
    adstash.KEYWORD: _text,
    "long": _whole,
    "double": _real,
    "date": _date,
    "boolean": bool,
    "nested": _nested,
}


def _typed(field: str, kind: str, value: object) -> tuple[str, object]:
    """Returns a field's name and value. What does not fit its type gets a suffix, as text."""
    if value is None:
        return field, None
    if isinstance(value, Unevaluated):
        return f"{field}_EXPR", _text(value.written)
    if field not in _TAKEN:
        with suppress(ValueError, TypeError, OverflowError):
            return field, _CONVERT[kind](value)
    return f"{field}_STRING", _text(value)


def _fill(documents: list[Json], codes: Indices, fields: list[tuple[str, object]]) -> None:
    """Gives each document the field at its code in `fields`. Each value was converted once."""
    fields = [*fields, ("", None)]
    for document, code in zip(documents, codes.tolist(), strict=True):
        name, value = fields[code]
        if value is not None:
            document[name] = value


def _stamped(document: Json, moment: float) -> Json:
    document["RecordTime"] = int(moment)
    document["@timestamp"] = f"{datetime.fromtimestamp(int(moment), UTC):%Y-%m-%dT%H:%M:%SZ}"
    return document


def job_documents(ads: AdTexts, jobs: pa.Table, read_at: float | None = None) -> list[Json]:
    """Returns a document for each job. `read_at` is when they were read, if they are queued."""
    ads = without_secrets(ads)
    evaluated = EvaluatedAds(ads)
    documents: list[Json] = [{DERIVED_FIELDS: own} for own in as_documents(jobs)]
    for attribute in ads.attributes.values():
        # A dot would make an object of it.
        field, kind = adstash.field_of(attribute.name.replace(".", "_"))
        if kind == adstash.LEFT_OUT:
            continue
        codes, values = evaluated.values(attribute.name)
        _fill(documents, codes, [_typed(field, kind, value) for value in values])
    return [_with_derived(document, read_at) for document in documents]


def _with_derived(job: Json, read_at: float | None) -> Json:
    slot = job.get("RemoteHost") or job.get("LastRemoteHost") or "UNKNOWN@UNKNOWN"
    job |= {
        "ScheddName": job[DERIVED_FIELDS]["global_job_id"].partition("#")[0],
        "StartdSlot": slot.partition("@")[0],
        "StartdName": slot.rpartition("@")[2],
        "Status": adstash.STATUSES.get(job.get("JobStatus", -1), "Unknown"),
        "Universe": adstash.UNIVERSES.get(job.get("JobUniverse", -1), "Unknown"),
    }
    return _stamped(job, read_at or job.get("CompletionDate") or job.get("EnteredCurrentStatus", 0))


def job_document_id(job: Json) -> str:
    return f"{job[DERIVED_FIELDS]['global_job_id']}#{job['RecordTime']}"


def slot_documents(ads: AdTexts, slots: pa.Table, pool: str, read_at: float) -> list[Json]:
    """Returns a document for each slot, in which attributes keep their spelling and type."""
    ads = without_secrets(ads)
    evaluated = EvaluatedAds(ads)
    documents: list[Json] = [{DERIVED_FIELDS: own | {"pool": pool}} for own in as_documents(slots)]
    for attribute in ads.attributes.values():
        field = attribute.name.replace(".", "_")
        codes, values = evaluated.values(attribute.name)
        typed = [_typed(field, _KINDS.get(type(v), adstash.KEYWORD), v) for v in values]
        _fill(documents, codes, typed)
    return [_stamped(document, read_at) for document in documents]
