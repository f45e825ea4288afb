"""Evaluates in many ads at once. Literals are read by Arrow, and the rest by HTCondor's library,
once for each distinct combination of the values that it depends on."""

import re
from collections.abc import Callable, Iterable, Mapping
from functools import cache, lru_cache, partial
from typing import NamedTuple

import classad2
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from condorscope.model.ads.ad import as_flag, as_number, as_text
from condorscope.model.ads.columns import Column
from condorscope.model.ads.texts import AdTexts, Indices, Mask, as_mask, picked
from condorscope.sources.classad.expressions import BoundAd, plain_value, referenced_attributes
from condorscope.sources.classad.literals import NUMBER, STRING

LITERAL = rf"^(?:{STRING}|{NUMBER}|(?i:true|false|undefined))$"
_IS_STRING, _IS_NUMBER = re.compile(STRING), re.compile(NUMBER)
# The parser refuses an ad with no attribute.
_NOT_EMPTY = "_condorscope = 0\n"


@lru_cache(maxsize=16384)
def _references(value: str) -> tuple[str, ...]:
    parsed = classad2.parseOne(f"A = {value}", classad2.ParserType.Old)
    return tuple(referenced_attributes(str(parsed.lookup("A")))) if len(parsed) else ()


def _matches(values: pa.Array, pattern: str) -> pa.Array:
    return pc.match_substring_regex(values, pattern)


def dependencies(names: Iterable[str], values_of: Callable[[str], pa.Array]) -> list[str]:
    """Returns these attributes, and all that their expressions lead to, in lower case."""
    found = list(dict.fromkeys(name.lower() for name in names))
    for name in found:
        values = values_of(name)
        for expression in values.filter(pc.invert(_matches(values, LITERAL))).to_pylist():
            found += {other.lower() for other in _references(expression)} - set(found)
    return found


def literal_numbers(values: pa.Array) -> pa.Array:
    """Converts the values that are written as finite numbers. The others become null."""
    try:
        numbers = values.cast(pa.float64())
    except pa.ArrowInvalid:
        numbers = pc.if_else(_matches(values, f"^{NUMBER}$"), values, None).cast(pa.float64())
    return pc.if_else(pc.is_finite(numbers), numbers, None)


def _texts(values: pa.Array) -> pa.Array:
    is_text = pc.and_(_matches(values, f"^{STRING}$"), pc.not_equal(values, '""'))
    inner = pc.replace_substring(pc.utf8_slice_codeunits(values, 1, -1), '\\"', '"')
    return pc.if_else(is_text, inner, None)


def _flags(values: pa.Array) -> pa.Array:
    word = pc.index_in(pc.ascii_lower(values), pa.array(["false", "true"]))
    return pc.coalesce(word.cast(pa.bool_()), pc.not_equal(literal_numbers(values), 0))


class Unevaluated(NamedTuple):
    """The text of an expression that evaluates to undefined or to an error."""

    written: str


def _literal(written: str) -> object:
    """Returns a simple literal's value, or None for what HTCondor's library must read."""
    if written.isascii() and written.isdigit() and len(written) < 19:
        return int(written)
    if _IS_STRING.fullmatch(written):
        return written[1:-1].replace('\\"', '"')
    if _IS_NUMBER.fullmatch(written) and len(written) < 40:
        return int(written) if written.lstrip("-").isdigit() else float(written)
    return {"true": True, "false": False}.get(written.lower())


def _plain(value: object) -> object:
    if isinstance(value, BoundAd):
        return {name: _plain(value.get(name)) for name in value.classad}
    if isinstance(value, list):
        return [_plain(plain_value(item, classad2.ClassAd())) for item in value]
    return value if isinstance(value, str | int | float | None) else str(value)


class EvaluatedAds:
    """Gives the evaluated attributes of `AdTexts` as columns. It implements `AdColumns`."""

    def __init__(self, ads: AdTexts) -> None:
        self._ads = ads
        # Not a cached method, whose cycle would keep the ads until the collector next runs.
        self._column = cache(partial(_column, ads))

    def __len__(self) -> int:
        return len(self._ads)

    def number(self, name: str) -> Column:
        return self._column(name, literal_numbers, as_number, pa.float64())

    def text(self, name: str) -> Column:
        return self._column(name, _texts, as_text, pa.string())

    def flag(self, name: str) -> Column:
        return self._column(name, _flags, as_flag, pa.bool_())

    def values(self, name: str) -> tuple[Indices, list[object]]:
        """Returns each ad's position among an attribute's Python values, or ABSENT, and those."""
        codes, texts = self._ads.codes(name)
        written = texts.to_pylist()
        values = list(map(_literal, written))
        computed = np.array([*(value is None for value in values), False])[codes]
        if computed.any():
            positions, outcomes = self.evaluate(name, computed)
            sources = codes[computed][np.unique(positions, return_index=True)[1]]
            codes[computed] = positions + len(values)
            for outcome, source in zip(map(_plain, outcomes), sources, strict=True):
                values.append(Unevaluated(written[source]) if outcome is None else outcome)
        return codes, values

    def evaluate(self, expression: str, rows: Mask) -> tuple[Indices, list[object]]:
        """Evaluates in `rows`. Returns each ad's position among the results, and those."""
        return _evaluate(self._ads, expression, rows)


def _column(
    ads: AdTexts,
    name: str,
    read_literals: Callable[[pa.Array], pa.Array],
    convert: Callable[[object], object],
    kind: pa.DataType,
) -> Column:
    if name.lower() not in ads.attributes:
        return Column(pa.nulls(len(ads), kind))
    codes, values = ads.codes(name)
    results = read_literals(values)
    if results.null_count:
        computed = as_mask(pc.invert(_matches(values, LITERAL)))
        if (rows := computed[codes] & (codes >= 0)).any():
            positions, outcomes = _evaluate(ads, name, rows)
            codes[rows] = positions + len(results)
            results = pa.concat_arrays([results, pa.array(list(map(convert, outcomes)), kind)])
    return Column(picked(results, codes))


def _evaluate(ads: AdTexts, expression: str, rows: Mask) -> tuple[Indices, list[object]]:
    names = dependencies(referenced_attributes(expression), lambda name: ads.codes(name)[1])
    columns = {name: ads.codes(name) for name in names if name in ads.attributes}
    positions, cases = combinations(columns, np.flatnonzero(rows).astype(np.int32))
    tree = classad2.ExprTree(expression)
    distinct = (BoundAd(classad2.parseOne(case, classad2.ParserType.Old)) for case in cases)
    return positions, [ad.evaluate(tree) for ad in distinct]


def combinations(
    columns: Mapping[str, tuple[Indices, pa.Array]], rows: Indices
) -> tuple[Indices, list[str]]:
    """Finds the distinct combinations of these attributes' values in `rows`.

    Returns each row's position among them, and each as the text of an ad.
    """
    positions, firsts = np.zeros(len(rows), np.int64), np.zeros(min(1, len(rows)), np.intp)
    for codes, values in columns.values():
        mixed = positions * (len(values) + 1) + codes[rows] + 1
        _, firsts, positions = np.unique(mixed, return_index=True, return_inverse=True)
    cases = [_NOT_EMPTY] * len(firsts)
    for name, (codes, values) in columns.items():
        pairs = zip(cases, picked(values, codes[rows[firsts]]).to_pylist(), strict=True)
        cases = [case if value is None else f"{case}{name} = {value}\n" for case, value in pairs]
    return positions.astype(np.int32), cases
