"""Reads the literals among an attribute's unevaluated texts, all at once."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from condorscope.model.ads import values as kinds
from condorscope.model.ads.texts import Mask, as_indices, as_mask
from condorscope.model.ads.values import EXACT_INTEGERS, Values
from condorscope.sources.classad.literals import STRING

_PLAIN_NUMBER = r"-?(?:0|[1-9][0-9]{0,30})(?:\.[0-9]+)?(?:[eE][-+]?[0-9]{1,2})?"
_WORDS = pa.array(["false", "true", "undefined", "error"])
# The last is for any other text.
_KIND_OF_WORD = np.array(
    [kinds.BOOLEAN, kinds.BOOLEAN, kinds.UNDEFINED, kinds.ERROR, kinds.UNDECIDED], np.int8
)
_PLAIN_VALUE = rf'(?:{_PLAIN_NUMBER}|"[^"\\;\[\]]*"|true|false)'
_FLAT_RECORD = rf"^\[ *(?:\w+ = {_PLAIN_VALUE}(?:; *| *\]$))*\]?$"


def exact(values: Values) -> Values:
    """Leaves to HTCondor's library the numbers that a float may not hold as it does."""
    numbers = values.numbers
    if not len(numbers) or -EXACT_INTEGERS < numbers.min() <= numbers.max() < EXACT_INTEGERS:
        return values
    is_inexact = (values.kinds == kinds.INTEGER) & ~(np.abs(numbers) < EXACT_INTEGERS)
    is_inexact |= (values.kinds == kinds.REAL) & ~np.isfinite(numbers)
    return values.with_kinds(np.where(is_inexact, np.int8(kinds.UNDECIDED), values.kinds))


def _are_strings(texts: pa.Array) -> tuple[Mask, bool]:
    """Tells which texts are one string each, and whether any has a quote inside."""
    if not (found := as_mask(pc.starts_with(texts, '"'))).any():
        return found, False
    found &= as_mask(pc.ends_with(texts, '"'))
    if len(odd := np.flatnonzero(found & (np.asarray(pc.count_substring(texts, '"')) != 2))):
        found[odd] = as_mask(pc.match_substring_regex(texts.take(odd), f"^{STRING}$"))
    return found, bool(len(odd))


def literals(texts: pa.Array) -> Values:
    """Reads texts of the long format. All but plain literals are left undecided."""
    size, (is_string, has_quotes) = len(texts), _are_strings(texts)
    found, numbers = np.full(size, kinds.STRING, np.int8), np.zeros(size)
    if len(rest := np.flatnonzero(~is_string)):
        others = texts.take(rest)
        words = as_indices(pc.index_in(pc.ascii_lower(others), _WORDS))
        found[rest], numbers[rest] = _KIND_OF_WORD[words], words == 1
        is_number = as_mask(pc.match_substring_regex(others, f"^{_PLAIN_NUMBER}$"))
        written = others.filter(is_number)
        is_whole = as_mask(pc.ascii_is_decimal(pc.ascii_ltrim(written, "-")))
        found[rest[is_number]] = np.where(is_whole, kinds.INTEGER, kinds.REAL)
        numbers[rest[is_number]] = written.cast(pa.float64())
    if not is_string.any():
        return exact(Values.of_numbers(found, numbers))
    quoted = pc.if_else(is_string, texts, '""') if len(rest) else texts
    inner = pc.binary_slice(quoted.view(pa.binary()), 1, -1).view(pa.string())
    inner = pc.replace_substring(inner, '\\"', '"') if has_quotes else inner
    return exact(Values(found, numbers, np.arange(size, dtype=np.int32), inner))


def members(texts: pa.Array, name: str, otherwise: str) -> Values:
    """Reads one member of those texts that are nested ads of plain literals, such as `ToE`.

    `otherwise` is the text that stands in where such an ad lacks the member.
    """
    is_flat = pc.and_(pc.match_substring_regex(texts, _FLAT_RECORD), pc.ends_with(texts, "]"))
    found = pc.extract_regex(texts, rf"(?i)^.*[\[;] *{name} = (?P<it>{_PLAIN_VALUE})(?:;| *\])")
    return literals(pc.if_else(is_flat, pc.struct_field(found, "it").fill_null(otherwise), ""))
