"""Reads the jobs in an index that `condor_adstash` wrote, as ads again."""

import re
from collections.abc import Callable, Iterator
from contextlib import closing, suppress

import numpy as np

from condorscope.model.ads import adstash
from condorscope.model.ads.texts import AdTexts
from condorscope.model.errors import StoreError, UserError
from condorscope.opensearch_client.client import OpenSearchClient
from condorscope.opensearch_client.documents import Json
from condorscope.opensearch_client.endpoint import Endpoint
from condorscope.sources.classad.expressions import parse_expression
from condorscope.sources.classad.literals import NAME, NUMBER, one_line, written
from condorscope.sources.files.long_format import AdBlock

_NOT_OF_THE_AD = {*adstash.DERIVED, "metadata", "condorscope"}
_IS_NAME, _IS_NUMBER = re.compile(NAME), re.compile(NUMBER)
# It stores what it does not know as text, whatever it was. These are text in any case.
_NAMES_OF_THINGS = re.compile(r".*(name|site|group|user|owner|project|host|machine\d*|id)")


def _value(field: str, value: object) -> str:
    """Writes a field's value as a ClassAd literal, undoing `condor_adstash`'s cast to text."""
    is_unknown = field.islower() and not _NAMES_OF_THINGS.fullmatch(field)
    if is_unknown and isinstance(value, str):
        if _IS_NUMBER.fullmatch(value) and not re.match(r"-?0[0-9]", value):
            return value
        if value in ("True", "False"):
            return value.lower()
    return written(value)


def ad_of(document: Json) -> dict[str, str]:
    """Turns a document back into an ad, with each value as ClassAd text."""
    ad = {}
    for field, value in document.items():
        if field in _NOT_OF_THE_AD or value is None or not _IS_NAME.fullmatch(field):
            continue
        if not field.endswith("_EXPR"):
            ad[field.removesuffix("_STRING")] = _value(field, value)
        # One that was cut short is lost. "2" is how it prints the value undefined.
        elif isinstance(value, str) and not value.endswith("...") and not value.isdigit():
            with suppress(ValueError):
                parse_expression(value)
                ad[field.removesuffix("_EXPR")] = one_line(value)
    return ad


def _blocks(documents: list[Json], first: int) -> Iterator[AdBlock]:
    ads = [ad_of(document) for document in documents]
    is_attempt = np.array([any(name.lower() == "epochwritedate" for name in ad) for ad in ads])
    texts, numbers = AdTexts.from_dicts(ads), np.arange(first, first + len(ads), dtype=np.int32)
    for some, is_epochs in ((~is_attempt, False), (is_attempt, True)):
        if some.any():
            yield AdBlock(texts.filter(some), numbers[some], is_epochs=is_epochs)


def read_index(
    endpoint: Endpoint, index: str, report: Callable[[int, int], None]
) -> Iterator[AdBlock]:
    """Yields an index's ads. `report` gets how many documents are read, and of how many."""
    try:
        with closing(OpenSearchClient(endpoint)) as client:
            total, read = client.count(index), 0
            if not total:
                raise UserError(f"{endpoint.url} has no document in {index}. Check the name.")
            for hits in client.pages(index, {}):
                yield from _blocks([hit["_source"] for hit in hits], read + 1)
                report(read := read + len(hits), total)
    except StoreError as error:
        failure = error.failure
        raise UserError(f"Cannot read {index} ({failure}). {failure.advice}") from None
