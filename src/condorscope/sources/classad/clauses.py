"""The parts of a ClassAd expression, as far as its text shows them."""

import re
from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

_TOKEN = re.compile(
    r""""(?:[^"\\]|\\.)*" | '[^']*' | [\w.]+ | =\?= | =!= | [=!<>]= | && | \|\| | << | >>>? | \S""",
    re.VERBOSE,
)
_NAME = re.compile(r"(?:(my|target)\.)?([A-Za-z_]\w*)(?:\.[\w.]*)?", re.IGNORECASE)
_WORDS = {"true", "false", "undefined", "error", "is", "isnt"}
_COMPARISONS = ("==", "!=", "<", "<=", ">", ">=", "=?=", "=!=", "is", "isnt")
_WEAKER_THAN_AND = {"||", "?"}
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}


class Reference(NamedTuple):
    """An attribute that an expression names."""

    # "my", "target", or "" for whichever has it.
    scope: str
    name: str


class Comparison(NamedTuple):
    """A clause split at its one comparison operator."""

    left: str
    sign: str
    right: str

    @property
    def mirrored(self) -> "Comparison":
        return Comparison(self.right, _MIRRORED.get(self.sign, self.sign), self.left)


def _outer_tokens(expression: str) -> Iterator[re.Match[str]]:
    """Yields the tokens that are in no brackets, and each outermost opening bracket."""
    depth = 0
    for token in _TOKEN.finditer(expression):
        if depth == 0:
            yield token
        depth += (token[0] in "([{") - (token[0] in ")]}")


def with_usual_signs(expression: str) -> str:
    """Writes `is` and `isnt` as `=?=` and `=!=`, as people write them and condor_q prints them."""
    return _TOKEN.sub(
        lambda token: {"is": "=?=", "isnt": "=!="}.get(token[0], token[0]), expression
    )


def with_names_replaced(expression: str, replacement: Callable[[str], str]) -> str:
    """Replaces each attribute's name, with its scope as in `JOB.Owner`, by other text."""

    def replaced(token: re.Match[str]) -> str:
        is_function = expression[token.end() :].lstrip().startswith("(")
        is_name = _NAME.fullmatch(token[0]) and token[0].lower() not in _WORDS
        return replacement(token[0]) if is_name and not is_function else token[0]

    return _TOKEN.sub(replaced, expression)


def without_parentheses(expression: str) -> str:
    """Removes any parentheses around the whole expression."""
    while (text := expression.strip()).startswith("(") and len(list(_outer_tokens(text))) == 1:
        expression = text[1:-1]
    return text


@lru_cache(maxsize=8192)
def conjuncts(expression: str) -> tuple[str, ...]:
    """Returns the clauses that && joins, however they are bracketed."""
    text = without_parentheses(expression)
    outer = list(_outer_tokens(text))
    cuts = [token for token in outer if token[0] == "&&"]
    if not cuts or any(token[0] in _WEAKER_THAN_AND for token in outer):
        return (text,)
    starts, ends = [0, *(cut.end() for cut in cuts)], [*(cut.start() for cut in cuts), len(text)]
    return tuple(part for s, e in zip(starts, ends, strict=True) for part in conjuncts(text[s:e]))


@lru_cache(maxsize=8192)
def comparison(clause: str) -> Comparison | None:
    """Splits a clause that is one comparison. Any other clause gives None."""
    outer = list(_outer_tokens(clause))
    signs = [token for token in outer if token[0].lower() in _COMPARISONS]
    if len(signs) != 1 or any(token[0] in {*_WEAKER_THAN_AND, "&&", *"&|^"} for token in outer):
        return None
    sign = signs[0]
    return Comparison(
        without_parentheses(clause[: sign.start()]),
        sign[0].lower(),
        without_parentheses(clause[sign.end() :]),
    )


def sole_reference(expression: str) -> Reference | None:
    """Returns the attribute, if the expression is nothing but an attribute's name."""
    found = _NAME.fullmatch(expression)
    if not found or found.end(2) < len(expression) or expression.lower() in _WORDS:
        return None
    return Reference((found[1] or "").lower(), found[2])


@lru_cache(maxsize=65536)
def references(expression: str) -> tuple[Reference, ...]:
    """Returns each attribute that the expression names, once."""
    tokens = [token[0] for token in _TOKEN.finditer(expression)]
    found = (
        Reference((name[1] or "").lower(), name[2])
        for token, following in pairwise([*tokens, ""])
        # What comes before ( is a function, and before = a name in a nested ad.
        if following not in ("(", "=") and token.lower() not in _WORDS
        if (name := _NAME.fullmatch(token))
    )
    return tuple(dict.fromkeys(found))
