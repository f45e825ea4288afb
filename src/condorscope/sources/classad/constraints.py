"""Checks the ClassAd expressions that users type: constraints, columns, groups and measures."""

import difflib
import re
import time
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from condorscope.model.ads import syntax
from condorscope.model.ads.ad import PlainAd
from condorscope.model.ads.secrets import is_hidden
from condorscope.model.ads.syntax import BadSyntax, Form, Tree
from condorscope.model.ads.texts import Mask
from condorscope.model.ads.values import AdReader, Values
from condorscope.model.errors import UsageError
from condorscope.sources.classad import functions
from condorscope.sources.classad.bulk_evaluation import Evaluation, Library
from condorscope.sources.classad.expressions import evaluate, old_syntax, parse_expression
from condorscope.sources.classad.regex_cost import is_costly

LONGEST, DEEPEST = 10_000, 50
_COSTLY = (
    "this regular expression can take for ever; do not repeat a group that itself repeats, "
    "as in (a+)+, and use .* fewer times"
)
_ARGUMENT_COUNTS = {"regexp": (2, 3), "isundefined": (1,), "member": (2,), "ifthenelse": (3,)}


class BadConstraint(UsageError):
    """An expression that may not be used. Its message points at the place of the fault."""

    def __init__(self, written: str, position: int, reason: str, role: str = "constraint") -> None:
        super().__init__(written, position, reason, role)
        self.written, self.position, self.reason, self.role = written, position, reason, role

    def __str__(self) -> str:
        start = max(0, self.position - 60)
        line = re.sub(r"\s", " ", self.written[start : self.position + 40])
        pointer = " " * (self.position - start) + "^"
        return (
            f"In the {self.role}, at column {self.position + 1}: {self.reason}.\n{line}\n{pointer}"
        )


def _with_plain_backslashes(written: str) -> str:
    r"""Has a backslash stand for itself, as in `condor_history`, except in \" and \\."""

    def doubled(token: re.Match[str]) -> str:
        if token.lastgroup != "string":
            return token[0]
        return re.sub(r'\\([\\"])?', lambda it: it[0] if it[1] else "\\\\", token[0])

    return syntax.TOKEN.sub(doubled, written)


def _at_time(text: str, now: int) -> str:
    """Puts one moment in the place of the present time, so that all ads are judged by it."""
    for node in reversed(list(syntax.parse(text).walk())):
        is_call = (node.form, node.label, node.operands) == (Form.CALL, "time", ())
        if is_call or (node.form is Form.ATTRIBUTE and node.text.lower() == "currenttime"):
            text = f"{text[: node.position]}({now}){text[node.position + len(node.text) :]}"
    return text


def _suits_daemons(node: Tree) -> bool:
    """Whether any daemon can evaluate it cheaply. In a nested ad, a text can keep doubling."""
    patterns = (
        argument
        for call in node.walk()
        if call.form is Form.CALL and call.label in functions.WITH_PATTERN
        for argument in (*call.operands[:1], *call.operands[2:])
    )
    return (
        node.functions <= functions.FOR_DAEMONS
        and node.forms.isdisjoint({Form.RECORD, Form.WHOLE_AD})
        and all(argument.form is Form.LITERAL for argument in patterns)
    )


@dataclass(frozen=True)
class Expression:
    """An expression that has passed the checks. It implements `AdExpression`."""

    written: str
    # In the syntax of HTCondor's library.
    text: str
    with_environment: bool = False
    now: int = field(default_factory=lambda: int(time.time()), compare=False)

    def __reduce__(self) -> tuple[object, ...]:
        return Expression, (self.written, self.text, self.with_environment, self.now)

    @cached_property
    def tree(self) -> Tree:
        return syntax.parse(_at_time(self.text, self.now))

    @cached_property
    def _library(self) -> Library:
        return Library()

    @property
    def canonical(self) -> str:
        """The expression in the old ClassAd syntax, which is how a daemon reads it."""
        return old_syntax(self.text)

    @property
    def suits_daemons(self) -> bool:
        """Whether a daemon may be asked to decide all of this constraint."""
        return _suits_daemons(syntax.parse(self.text))

    @property
    def for_daemons(self) -> str:
        """Those of this constraint's clauses that a daemon may decide, in its syntax."""
        if self.suits_daemons:
            return self.canonical
        clauses = filter(_suits_daemons, syntax.parse(self.text).joined_by("&&"))
        return old_syntax(" && ".join(f"({clause.text}\n)" for clause in clauses) or "true")

    def part(self, node: Tree) -> "Expression":
        return replace(self, written=node.text, text=node.text)

    def after(self, clause: str) -> "Expression":
        """Returns `clause && self`, in which this is evaluated only where `clause` holds."""
        return replace(self, text=f"({clause}) && ({self.text}\n)")

    def needed(self, ads: AdReader) -> set[str] | None:
        """Names the attributes that it may read in these ads. None if that may be any."""
        return Evaluation(ads, self._library, self.with_environment).needed(self.tree)

    def evaluate(self, ads: AdReader, rows: Mask | None = None) -> Values:
        everywhere = np.ones(len(ads), np.bool_) if rows is None else rows
        return Evaluation(ads, self._library, self.with_environment).values(self.tree, everywhere)


def _is_costly(call: Tree) -> bool:
    options = functions.WITH_PATTERN[call.label]
    given = [*call.operands[:1], *call.operands[options : options + 1]]
    if not given or given[0].form is not Form.LITERAL:
        # Such a one runs only in our own workers, which are stopped at a deadline.
        return False
    texts = (_with_plain_backslashes(node.text) for node in given if node.form is Form.LITERAL)
    return is_costly(*(evaluate(text, PlainAd({})) for text in texts))


def _faults_of_call(call: Tree) -> Iterator[tuple[Tree, str]]:
    name, spelt = call.label, call.text.partition("(")[0].strip()
    if name in functions.REFUSED:
        yield call, f"{spelt} {functions.REFUSED[name]}, so it is refused"
    if name not in functions.ALL:
        nearest = difflib.get_close_matches(
            name, sorted(functions.ALL - {*functions.REFUSED}), 1, 0
        )
        yield call, f"HTCondor has no function {spelt}; the nearest is {nearest[0]}"
    if (counts := _ARGUMENT_COUNTS.get(name)) and len(call.operands) not in counts:
        yield call, f"the number of arguments of {spelt} must be {' or '.join(map(str, counts))}"
    if name in functions.WITH_PATTERN and _is_costly(call):
        yield call.operands[0], _COSTLY


def _faults(tree: Tree, with_environment: bool) -> Iterator[tuple[Tree, str]]:
    for node in tree.walk():
        if node.form is Form.CALL:
            yield from _faults_of_call(node)
        elif node.form in (Form.ATTRIBUTE, Form.MEMBER) and is_hidden(node.label, with_environment):
            yield node, f"{node.text} can hold secrets, and cannot be searched"
        elif node.signs in (("==",), ("!=",), ("=?=",), ("=!=",)):
            # To HTCondor the single quotes name an attribute, so nothing would be found.
            left, right = node.operands
            if left.form is right.form is Form.ATTRIBUTE and right.text.startswith("'"):
                yield right, "put text in double quotes"


def parse_typed(
    written: str, with_environment: bool = False, role: str = "expression"
) -> Expression:
    """Checks an expression that a user typed. Raises BadConstraint, which calls it by its `role`.

    It may name no attribute that holds secrets, nor the environment unless `with_environment`.
    """
    if len(written) > LONGEST:
        raise BadConstraint(written, LONGEST, f"it is longer than {LONGEST:,} characters", role)
    try:
        tree = syntax.parse(written, DEEPEST)
        parse_expression(text := _with_plain_backslashes(written))
    except BadSyntax as fault:
        raise BadConstraint(written, fault.position, fault.reason, role) from None
    except ValueError:
        raise BadConstraint(written, 0, "HTCondor cannot read it", role) from None
    for node, reason in _faults(tree, with_environment):
        raise BadConstraint(written, node.position, reason, role)
    return Expression(written, text, with_environment)


def parse_constraint(written: str, with_environment: bool = False) -> Expression:
    """Does what `parse_typed` does, for a constraint."""
    return parse_typed(written, with_environment, "constraint")
