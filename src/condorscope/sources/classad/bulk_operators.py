"""The ClassAd operators and the commonest functions, on the values of many ads at once.

Each decides the ordinary cases, and leaves any other undecided for HTCondor's library.
"""

import operator
import re
from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from condorscope.model.ads.texts import Mask, as_mask
from condorscope.model.ads.values import (
    BOOLEAN,
    COMPOSITE,
    ERROR,
    INTEGER,
    REAL,
    STRING,
    UNDECIDED,
    UNDEFINED,
    Values,
    filled,
    is_filled,
)
from condorscope.sources.classad.bulk_literals import exact

Kinds = NDArray[np.int8]
_COMPARISONS: dict[str, tuple[Callable[[Any, Any], Any], str]] = {
    "==": (operator.eq, "equal"),
    "!=": (operator.ne, "not_equal"),
    "<": (operator.lt, "less"),
    "<=": (operator.le, "less_equal"),
    ">": (operator.gt, "greater"),
    ">=": (operator.ge, "greater_equal"),
}
_ARITHMETIC = {"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide, "%": np.fmod}
_TYPE_TESTS = {
    "isundefined": UNDEFINED,
    "iserror": ERROR,
    "isstring": STRING,
    "isinteger": INTEGER,
    "isreal": REAL,
    "isboolean": BOOLEAN,
}
_ROUNDINGS = {"int": np.trunc, "floor": np.floor, "ceiling": np.ceil, "ceil": np.ceil}
FUNCTIONS_OF_ONE = frozenset({*_TYPE_TESTS, *_ROUNDINGS, "real"})
# The patterns that mean the same to Arrow's RE2 as to HTCondor's PCRE.
_ATOM = r"(?:[\w /:@=,#%&~<>'.-]|\\[dw./+*?()|$^-]|\[\^?(?:[\w./]-\w|[\w./ ])+\]|\))"
_PORTABLE = re.compile(rf"(?:{_ATOM}(?:[*+?]|\{{[0-9](?:,[0-9]?)?\}})?|[(|^$])*", re.ASCII)
_EVERY_KIND = range(UNDECIDED + 1)
_NUMBERS = (BOOLEAN, INTEGER, REAL)
_PLAIN = (*_NUMBERS, STRING, ERROR, UNDEFINED)


def _by_kind(rule: Callable[[int], int]) -> Callable[[Kinds], Kinds]:
    """Makes a rule for the kind of a result into a function of many operands' kinds."""
    table = np.array(list(map(rule, _EVERY_KIND)), np.int8)
    return lambda kinds: (
        filled(table[kinds[0]], len(kinds), np.int8) if is_filled(kinds) else table.take(kinds)
    )


def _by_kinds(rule: Callable[[int, int], int]) -> Callable[[Values, Values], Kinds]:
    """Does what `_by_kind` does, for an operator with two operands."""
    table = np.array([rule(a, b) for a in _EVERY_KIND for b in _EVERY_KIND], np.int8)

    def kinds(left: Values, right: Values) -> Kinds:
        if is_filled(left.kinds) and is_filled(right.kinds):
            return filled(rule(left.kinds[0], right.kinds[0]), len(left), np.int8)
        return table.take(left.kinds * np.int8(len(_EVERY_KIND)) + right.kinds)

    return kinds


def _strict(a: int, b: int) -> int | None:
    """The result of an operator that passes on an error or undefined. None if neither is there."""
    if a not in _PLAIN or b not in _PLAIN:
        return UNDECIDED
    return ERROR if ERROR in (a, b) else UNDEFINED if UNDEFINED in (a, b) else None


_compared = _by_kinds(
    lambda a, b: _strict(a, b) or (BOOLEAN if (a == STRING) == (b == STRING) else ERROR)
)
_identified = _by_kinds(lambda a, b: BOOLEAN if a in _PLAIN and b in _PLAIN else UNDECIDED)
_computed = _by_kinds(
    lambda a, b: _strict(a, b) or (ERROR if STRING in (a, b) else max(a, b, INTEGER))
)
_as_boolean = _by_kind(
    lambda a: BOOLEAN if a in _NUMBERS else a if a in (ERROR, UNDEFINED) else UNDECIDED
)
_negated = _by_kind(lambda a: a if a in (INTEGER, REAL, ERROR, UNDEFINED) else UNDECIDED)
_tested = _by_kind(lambda a: BOOLEAN if a in (*_PLAIN, COMPOSITE) else UNDECIDED)
_rounded = _by_kind(lambda a: INTEGER if a in (INTEGER, REAL) else UNDECIDED)
_as_real = _by_kind(lambda a: REAL if a in (INTEGER, REAL) else UNDECIDED)
_searched = _by_kind(lambda a: BOOLEAN if a == STRING else UNDECIDED)


def _booleans(kinds: Kinds, truths: Mask) -> Values:
    return Values.of_numbers(kinds, truths.astype(np.float64))


def _compare(sign: str, left: Values, right: Values, any_case: bool) -> Mask:
    of_numbers, of_texts = _COMPARISONS[sign]
    truths: Mask = of_numbers(left.numbers, right.numbers)
    if not (left.has_kind(STRING) and right.has_kind(STRING)):
        return truths
    a, b = (pc.ascii_lower(side.texts) if any_case else side.texts for side in (left, right))
    if len(b) == 1:
        by_text = as_mask(pc.call_function(of_texts, [a, b[0]])).take(left.codes)
    else:
        a, b = a.take(np.ascontiguousarray(left.codes)), b.take(np.ascontiguousarray(right.codes))
        by_text = as_mask(pc.call_function(of_texts, [a, b]))
    return np.where(left.kinds == STRING, by_text, truths)


def _arithmetic(sign: str, left: Values, right: Values) -> Values:
    kinds = _computed(left, right)
    with np.errstate(all="ignore"):
        numbers = _ARITHMETIC[sign](left.numbers, right.numbers)
    if sign == "/":
        numbers = np.where(kinds == INTEGER, np.trunc(numbers), numbers)
    if sign == "%":
        kinds = np.where(kinds == REAL, np.int8(ERROR), kinds)
    return exact(Values.of_numbers(kinds, numbers))


def _logic(sign: str, left: Values, right: Values) -> Values:
    settling = sign == "||"
    a, b = _as_boolean(left.kinds), _as_boolean(right.kinds)
    if is_filled(a) and is_filled(b) and a[0] == b[0] == BOOLEAN:
        return _booleans(
            a, (np.logical_or if settling else np.logical_and)(left.numbers, right.numbers)
        )
    by_left = settles(sign, left)
    by_right = (b == BOOLEAN) & ((right.numbers != 0) == settling)
    # After a boolean that does not settle it, the right side holds. After undefined it holds too,
    # unless it is such a boolean itself.
    follows_right = ~by_left & ((a == BOOLEAN) | ((a == UNDEFINED) & (by_right | (b != BOOLEAN))))
    return _booleans(np.where(follows_right, b, a), (by_left | by_right) == settling)


def settles(sign: str, left: Values) -> Mask:
    """Tells where the left operand alone decides, so that the right one is not evaluated."""
    if sign == "?:":
        return np.not_equal(left.kinds, UNDEFINED)
    if sign in ("&&", "||"):
        is_settling: Mask = (left.numbers != 0) == (sign == "||")
        return is_settling & left.is_plain_number
    return np.zeros(len(left), np.bool_)


def binary(sign: str, left: Values, right: Values) -> Values:
    if sign in _COMPARISONS:
        return _booleans(_compared(left, right), _compare(sign, left, right, any_case=True))
    if sign in ("=?=", "=!="):
        is_equal = (left.kinds >= ERROR) | _compare("==", left, right, any_case=False)
        is_same = (left.kinds == right.kinds) & is_equal
        return _booleans(_identified(left, right), is_same == (sign == "=?="))
    if sign in _ARITHMETIC:
        return _arithmetic(sign, left, right)
    if sign in ("&&", "||"):
        return _logic(sign, left, right)
    if sign == "?:":
        return left.replaced(left.kinds == UNDEFINED, right)
    return undecided(len(left))


def undecided(size: int) -> Values:
    return Values.repeated((UNDECIDED, 0.0, ""), size)


def unary(sign: str, operand: Values) -> Values:
    if sign == "!":
        return _booleans(_as_boolean(operand.kinds), operand.numbers == 0)
    if sign == "-":
        return Values.of_numbers(_negated(operand.kinds), -operand.numbers)
    return undecided(len(operand))


def choice(condition: Values, branch: Callable[[bool, Mask], Values]) -> Values:
    """Does `?:` with three operands. `branch` evaluates the true or the false one in some rows."""
    found = condition.with_kinds(_as_boolean(condition.kinds))
    is_boolean = found.kinds == BOOLEAN
    for truth in (True, False):
        rows = is_boolean & ((condition.numbers != 0) == truth)
        found = found.replaced(rows, branch(truth, rows))
    return found


def function_of_one(name: str, argument: Values) -> Values:
    """Calls one of `FUNCTIONS_OF_ONE`."""
    if name in _TYPE_TESTS:
        return _booleans(_tested(argument.kinds), argument.kinds == _TYPE_TESTS[name])
    if name == "real":
        return argument.with_kinds(_as_real(argument.kinds))
    return exact(Values.of_numbers(_rounded(argument.kinds), _ROUNDINGS[name](argument.numbers)))


def regexp(pattern: str, target: Values, options: str = "") -> Values:
    if options.lower() not in ("", "i") or not _PORTABLE.fullmatch(pattern):
        return undecided(len(target))
    try:
        # As bytes, which is how HTCondor matches.
        texts = target.texts.cast(pa.binary())
        found = pc.match_substring_regex(texts, pattern, ignore_case=bool(options))
    except pa.ArrowInvalid:
        return undecided(len(target))
    return _booleans(_searched(target.kinds), as_mask(found).take(target.codes))
