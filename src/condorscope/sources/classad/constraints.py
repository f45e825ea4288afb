"""The part of the ClassAd language that a search may use. HTCondor's library evaluates it."""

import operator
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, NoReturn

import numpy as np
import pyarrow.compute as pc

from condorscope.model.ads.ad import as_flag
from condorscope.model.ads.secrets import is_hidden
from condorscope.model.ads.texts import AdTexts, Mask, as_mask
from condorscope.model.errors import UsageError
from condorscope.sources.classad.clauses import conjuncts
from condorscope.sources.classad.evaluated_ads import EvaluatedAds, dependencies
from condorscope.sources.classad.expressions import (
    old_syntax,
    parse_expression,
    referenced_attributes,
)
from condorscope.sources.classad.literals import NUMBER
from condorscope.sources.classad.regex_cost import is_costly

LONGEST, DEEPEST = 10_000, 50
_TOKEN = re.compile(
    r"""(?P<space>\s+) | (?P<string>"(?:[^"\\\n\0]|\\.)*")
      | (?P<number>\.?[0-9](?:[eE][-+]|[\w.])*) | (?P<name>[A-Za-z_][\w.]*)
      | (?P<sign>=\?=|=!=|[=!<>]=|&&|\|\||<<|>>|.)""",
    re.VERBOSE | re.ASCII | re.DOTALL,
)
_BINARY = {"||", "&&", "==", "!=", "=?=", "=!=", "is", "isnt", "<", "<=", ">", ">=", *"+-*/%"}
_CONSTANTS = {"true", "false", "undefined", "error"}
_FUNCTIONS = {"regexp": (2, 3), "isundefined": (1,), "member": (2,)}
_COSTLY = (
    "this regular expression can take for ever; do not repeat a group that itself repeats, "
    "as in (a+)+, and use .* fewer times"
)
_HINTS = {
    "=": "write == to compare",
    "&": "write && for and",
    "and": "write && for and",
    "|": "write || for or",
    "or": "write || for or",
    "'": "put text in double quotes",
    **dict.fromkeys("\u201c\u201d", "put text in plain double quotes"),
    '"': "this text has no closing quote",
}
_COMPARISON = re.compile(rf"\s*(\w+)\s*(==|!=|<=|>=|<|>)\s*({NUMBER})\s*")
_COMPARE = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


class BadConstraint(UsageError):
    """A constraint that may not be used. Its message points at the place of the fault."""

    def __init__(self, written: str, position: int, reason: str) -> None:
        super().__init__(written, position, reason)
        self.written, self.position, self.reason = written, position, reason

    def __str__(self) -> str:
        start = max(0, self.position - 60)
        line = re.sub(r"\s", " ", self.written[start : self.position + 40])
        pointer = " " * (self.position - start) + "^"
        return (
            f"In the constraint, at column {self.position + 1}: {self.reason}.\n{line}\n{pointer}"
        )


class _Token(NamedTuple):
    kind: str
    text: str
    position: int


class _Checker:
    """Checks a constraint's syntax, and gathers its attributes and regular expressions.

    It builds no tree, so it needs no precedence among the operators.
    """

    def __init__(self, written: str, with_environment: bool) -> None:
        self._written, self._with_environment = written, with_environment
        self._tokens = self._scan()
        self._next = next(self._tokens)
        self._taken: list[_Token] = []
        self.attributes: set[str] = set()
        # Where each stands, and its text with any options.
        self.patterns: list[tuple[int, list[str]]] = []

    def _scan(self) -> Iterator[_Token]:
        for found in _TOKEN.finditer(self._written):
            if found.lastgroup != "space":
                yield _Token(str(found.lastgroup), found[0], found.start())
        while True:
            yield _Token("end", "", len(self._written))

    def _take(self) -> _Token:
        token, self._next = self._next, next(self._tokens)
        self._taken.append(token)
        return token

    def _refuse(self, token: _Token, reason: str) -> NoReturn:
        raise BadConstraint(self._written, token.position, _HINTS.get(token.text.lower(), reason))

    def _expect(self, sign: str) -> None:
        if (token := self._take()).text != sign:
            self._refuse(token, f"expected a comparison, &&, ||, arithmetic or {sign or 'the end'}")

    def check(self) -> None:
        self._expression(0)
        self._expect("")

    def _expression(self, depth: int) -> None:
        self._operand(depth)
        while self._next.text.lower() in _BINARY:
            self._take()
            self._operand(depth)

    def _operand(self, depth: int) -> None:
        token = self._take()
        if depth > DEEPEST:
            self._refuse(token, f"it is nested more than {DEEPEST} deep")
        if token.text in ("!", "-", "+"):
            self._operand(depth + 1)
        elif token.text == "(":
            self._expression(depth + 1)
            self._expect(")")
        elif token.text == "{":
            self._items("}", depth)
        elif token.kind == "name":
            self._name(token, depth)
        elif token.kind == "number":
            if not re.fullmatch(rf"(?!0[0-9]){NUMBER}", token.text):
                self._refuse(token, "write a plain number, with no unit or leading zero")
            if token.text.isdigit() and (len(token.text) > 19 or int(token.text) >= 2**63):
                self._refuse(token, "this number is too large")
        elif token.kind != "string":
            self._refuse(token, "expected an attribute or a value")

    def _items(self, closing: str, depth: int) -> list[_Token]:
        """Checks a list up to `closing`. Returns each item's first token that is no parenthesis."""
        firsts: list[_Token] = []
        while self._next.text != closing:
            if firsts and (token := self._take()).text != ",":
                self._refuse(token, f"expected a comma or {closing}")
            start = len(self._taken)
            self._expression(depth + 1)
            firsts.append(next(token for token in self._taken[start:] if token.text != "("))
        self._take()
        return firsts

    def _name(self, token: _Token, depth: int) -> None:
        name = token.text.lower()
        if self._next.text == "(":
            if name not in _FUNCTIONS:
                self._refuse(token, "the functions are regexp, isUndefined and member")
            self._take()
            if len(arguments := self._items(")", depth)) not in _FUNCTIONS[name]:
                counts = " or ".join(map(str, _FUNCTIONS[name]))
                self._refuse(token, f"the number of arguments of {token.text} must be {counts}")
            if name == "regexp" and arguments[0].kind == "string":
                literals = [a.text for a in arguments[::2] if a.kind == "string"]
                self.patterns.append((arguments[0].position, literals))
        elif name not in _CONSTANTS:
            name = name.removeprefix("my.")
            if not name.isidentifier() or name in {*_BINARY, "my", "self", "parent", "root"}:
                self._refuse(token, "name an attribute of the ad itself")
            if is_hidden(name, self._with_environment):
                self._refuse(token, f"{token.text} can hold secrets, and cannot be searched")
            self.attributes.add(name)


@dataclass(frozen=True)
class Constraint:
    """A constraint that has passed the checks, with the attributes that it names."""

    written: str
    attributes: frozenset[str]
    # All must be true.
    clauses: tuple[str, ...]

    @property
    def canonical(self) -> str:
        """The constraint in the old ClassAd syntax, which is how a schedd reads it."""
        return old_syntax(self.written)

    def after(self, clause: str) -> "Constraint":
        """Returns `clause && self`, in which this is evaluated only where `clause` holds."""
        attributes = self.attributes | set(referenced_attributes(clause))
        return Constraint(f"({clause}) && ({self.written}\n)", attributes, (clause, *self.clauses))

    def needed(self, ads: AdTexts) -> list[str]:
        """Returns the attributes that it depends on, following the expressions in `ads`."""
        return dependencies(self.attributes, lambda name: ads.codes(name)[1])

    def matching(self, ads: AdTexts) -> Mask:
        """Returns a mask of the ads in which it is true."""
        evaluated, alive = EvaluatedAds(ads), np.ones(len(ads), np.bool_)
        for clause in self.clauses:
            undecided = alive.copy()
            if (simple := _COMPARISON.fullmatch(clause)) and abs(float(simple[3])) < 2**53:
                # Times and sizes differ from ad to ad, so there is little to evaluate only once.
                numbers = evaluated.number(simple[1]).array
                known = as_mask(pc.is_valid(numbers))
                alive &= ~known | _COMPARE[simple[2]](np.asarray(numbers), float(simple[3]))
                undecided &= ~known
            positions, outcomes = evaluated.evaluate(clause, undecided)
            alive[undecided] = np.array([bool(as_flag(o)) for o in outcomes], np.bool_)[positions]
        return alive


def parse_constraint(written: str, with_environment: bool = False) -> Constraint:
    """Checks a constraint that a user typed. Raises BadConstraint.

    It may name no attribute that holds secrets, nor the environment unless `with_environment`.
    """
    if len(written) > LONGEST:
        raise BadConstraint(written, LONGEST, f"it is longer than {LONGEST:,} characters")
    checker = _Checker(written, with_environment)
    checker.check()
    try:
        parse_expression(written)
    except ValueError:
        raise BadConstraint(written, 0, "HTCondor cannot read it; check its backslashes") from None
    for position, literals in checker.patterns:
        if is_costly(*literals):
            raise BadConstraint(written, position, _COSTLY)
    return Constraint(written, frozenset(checker.attributes), conjuncts(written))
