"""Evaluates an expression in many ads. Arrow and NumPy work out the ordinary cases.

HTCondor's library decides the rest, once for each distinct combination of the attributes that
they depend on. Property tests hold the two equal.
"""

from functools import cached_property, lru_cache

import classad2
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from condorscope.model.ads import syntax
from condorscope.model.ads.secrets import is_hidden
from condorscope.model.ads.syntax import Form, Tree
from condorscope.model.ads.texts import Mask, as_indices, as_mask, numbers_as_texts
from condorscope.model.ads.values import (
    COMPOSITE,
    ERROR,
    FAILED,
    STRING,
    UNDECIDED,
    UNDEFINED,
    AdReader,
    Value,
    Values,
    distinct_rows,
    value_of,
)
from condorscope.sources.classad import bulk_operators as operators
from condorscope.sources.classad.bulk_literals import exact, literals, members
from condorscope.sources.classad.expressions import parse_expression
from condorscope.sources.classad.functions import REFUSED

# Past these, the library is the quicker way.
_DEEPEST, _MOST_EXPRESSIONS, _MOST_EXPANSIONS = 40, 8, 100
_CALLS_REFUSED = rf"(?i)\b(?:{'|'.join(REFUSED)})'?\s*[(/]"
_NAMES_WHOLE_AD = rf"(?i)\b(?:{'|'.join(syntax.SCOPES)})\b\s*(?:[^.\s]|$)"
_ABSENT = Values.listed([(UNDEFINED, 0.0, "")])
# The parser refuses an ad with no attribute.
_NOT_EMPTY = "_condorscope = 0\n"


def _library_value(expression: str, ad_text: str) -> Value:
    ad = classad2.parseOne(_NOT_EMPTY + ad_text, classad2.ParserType.Old)
    try:
        found = parse_expression(expression).eval(ad)
        # The bindings give a relative time as a float.
        if isinstance(found, float) and parse_expression(f"isReal({expression}\n)").eval(ad):
            return value_of(found)
        if isinstance(found, classad2.Value):
            return UNDEFINED if found == classad2.Value.Undefined else ERROR, 0.0, ""
        if isinstance(found, bool | int | str):
            return value_of(found)
        return COMPOSITE, 0.0, str(parse_expression(f"string({expression}\n)").eval(ad))
    except UnicodeDecodeError as error:
        return COMPOSITE, 0.0, error.object.decode(errors="backslashreplace")
    except (classad2.ClassAdException, OverflowError, ValueError):
        return FAILED, 0.0, ""


class Library:
    """Asks HTCondor's library, and remembers its answers for the length of one question."""

    def __init__(self) -> None:
        self.value = lru_cache(maxsize=50_000)(_library_value)


@lru_cache(maxsize=1024)
def _tree_of(value: str) -> Tree | None:
    """Parses an attribute's text. The library first rewrites its strings in the usual syntax."""
    try:
        ad = classad2.parseOne(f"A = {value}", classad2.ParserType.Old)
        tree = syntax.parse(str(ad.lookup("A")))
    except (KeyError, ValueError):
        return None
    # It prints a real with fewer digits than it may have had.
    has_real = any(
        n.form is Form.LITERAL and n.text[0].isdigit() and not n.text.isdigit() for n in tree.walk()
    )
    return None if has_real else tree


class _Column:
    """One attribute of the ads: its literals, and the expressions that the others have."""

    def __init__(self, column: pa.Array) -> None:
        if not pa.types.is_dictionary(column.type):
            self._numbers, self.texts = column, pa.array([], pa.string())
            self.literals, self.expressions = exact(Values.of_field(column)), self.texts
            return
        self._numbers, self.texts = None, column.dictionary
        by_text = literals(self.texts)
        is_expression = by_text.kinds == UNDECIDED
        if is_expression.any():
            is_refused = is_expression & as_mask(
                pc.match_substring_regex(self.texts, _CALLS_REFUSED)
            )
            self.texts = pc.if_else(is_refused, "error", self.texts)
        self.expressions = self.texts.filter(is_expression)
        self.codes = as_indices(column.indices)
        self.literals = self.by_ad(by_text)

    def by_ad(self, by_text: Values) -> Values:
        """Spreads a value for each of `texts` over the ads. One that lacks it gets undefined."""
        if len(self.codes) and self.codes.min() < 0:
            by_text = Values.joined([by_text, _ABSENT])
        return by_text.take(self.codes)

    @cached_property
    def words(self) -> set[str]:
        """The words in its expressions, among which are all attributes and functions they name."""
        words = pc.split_pattern_regex(pc.ascii_lower(self.expressions), r"\W+").flatten().unique()
        return set(words.filter(pc.match_substring_regex(words, "^[a-z_]")).to_pylist())

    @cached_property
    def names_whole_ad(self) -> bool:
        outside_strings = pc.replace_substring_regex(self.expressions, r'"(?:[^"\\]|\\.)*"', "")
        return bool(pc.any(pc.match_substring_regex(outside_strings, _NAMES_WHOLE_AD)).as_py())

    def keys(self, rows: np.ndarray) -> np.ndarray:
        """Returns a number for each of these ads, which is equal where their texts are."""
        if self._numbers is None:
            return self.codes.take(rows) + np.int32(1)
        return as_indices(self._numbers.take(rows).dictionary_encode().indices) + np.int32(1)

    def written(self, rows: np.ndarray) -> pa.Array:
        if self._numbers is not None:
            return numbers_as_texts(self._numbers.take(rows))
        codes = self.codes.take(rows)
        return self.texts.take(pa.array(codes, mask=codes < 0))


class Evaluation:
    """Evaluates in one set of ads. To it, an attribute that may hold a secret is undefined."""

    def __init__(self, ads: AdReader, library: Library, with_environment: bool) -> None:
        self._ads, self._library, self._with_environment = ads, library, with_environment
        self._columns: dict[str, _Column | None] = {}
        self._expansions = 0

    def _column(self, name: str) -> _Column | None:
        if name not in self._columns:
            found = None if is_hidden(name, self._with_environment) else self._ads.column(name)
            self._columns[name] = None if found is None else _Column(found)
        return self._columns[name]

    def needed(self, node: Tree) -> set[str] | None:
        """Names what a part may read, also where these ads lack it. None is anything."""
        columns = [column for column in self._reached(node).values() if len(column.expressions)]
        if Form.WHOLE_AD in node.forms or any(column.names_whole_ad for column in columns):
            return None
        return set(node.attributes).union(*(column.words for column in columns))

    def _is_constant(self, node: Tree) -> bool:
        return node.is_constant

    def values(self, node: Tree, rows: Mask, depth: int = 0) -> Values:
        """Evaluates a part of an expression. Outside of `rows` the values mean nothing."""
        if self._is_constant(node):
            return Values.repeated(self._library.value(node.text, ""), len(rows))
        if not rows.any():
            return operators.undecided(len(rows))
        found = self._in_bulk(node, rows, depth + 1) if depth < _DEEPEST else None
        if found is None:
            return self._by_library(node, rows)
        if found.has_kind(UNDECIDED) and (undecided := rows & (found.kinds == UNDECIDED)).any():
            return found.replaced(undecided, self._by_library(node, undecided))
        return found

    def _in_bulk(self, node: Tree, rows: Mask, depth: int) -> Values | None:
        def operand(number: int, among: Mask = rows) -> Values:
            return self.values(node.operands[number], among, depth)

        call = (node.label, len(node.operands)) if node.form is Form.CALL else ("", 0)
        if node.form is Form.ATTRIBUTE:
            return self._attribute(node.label, rows, depth)
        if node.form is Form.MEMBER:
            return self._member(node)
        if node.form is Form.UNARY:
            return operators.unary(node.label, operand(0))
        if node.form is Form.CHAIN:
            found = operand(0)
            for number, sign in enumerate(node.signs, 1):
                right = operand(number, rows & ~operators.settles(sign, found))
                found = operators.binary(sign, found, right)
            return found
        if node.form is Form.CHOICE or call == ("ifthenelse", 3):
            return operators.choice(operand(0), lambda truth, own: operand(2 - truth, rows & own))
        if call[0] in operators.FUNCTIONS_OF_ONE and call[1] == 1:
            return operators.function_of_one(node.label, operand(0))
        if call in (("regexp", 2), ("regexp", 3)):
            given = [
                self._library.value(n.text, "") for n in node.operands[::2] if self._is_constant(n)
            ]
            if [kind for kind, _, _ in given] == [STRING] * (call[1] - 1):
                return operators.regexp(given[0][2], operand(1), *(text for *_, text in given[1:]))
        return None

    def _attribute(self, name: str, rows: Mask, depth: int) -> Values | None:
        if (column := self._column(name)) is None:
            # The library has a value of its own for this one.
            return None if name == "currenttime" else Values.repeated(value_of(None), len(rows))
        found = column.literals
        if not len(column.expressions) or not (computed := rows & (found.kinds == UNDECIDED)).any():
            return found
        codes = np.flatnonzero(np.bincount(column.codes[computed]))
        for code in codes if len(codes) <= _MOST_EXPRESSIONS else ():
            tree = _tree_of(column.texts[code].as_py())
            # What a circular reference gives depends on where the evaluation began.
            if tree and self._expansions < _MOST_EXPANSIONS and name not in self._reached(tree):
                self._expansions += 1
                own = computed & (column.codes == code)
                found = found.replaced(own, self.values(tree, own, depth))
        return found

    def _member(self, node: Tree) -> Values | None:
        (of,), name = node.operands, node.label
        if (
            of.form is not Form.ATTRIBUTE
            or not name.isidentifier()
            or "currenttime" in node.attributes
        ):
            return None
        if (column := self._column(of.label)) is None:
            return Values.repeated(value_of(None), len(self._ads))
        if not len(column.expressions):
            return None
        # A member that the nested ad lacks is looked for in the ad around it.
        otherwise = "undefined" if self._column(name) is None else ""
        return column.by_ad(members(column.texts, name, otherwise))

    def _reached(self, node: Tree, whole_ad: bool = False) -> dict[str, _Column]:
        """Returns the attributes that a part names, and all that their expressions lead to."""
        whole_ad = whole_ad or Form.WHOLE_AD in node.forms
        found: dict[str, _Column] = {}
        waiting = set(self._ads.names() if whole_ad else node.attributes)
        while waiting:
            if column := self._column(name := waiting.pop()):
                found[name] = column
                if len(column.expressions) and not whole_ad:
                    if column.names_whole_ad:
                        return self._reached(node, whole_ad=True)
                    waiting |= column.words - found.keys()
        return found

    def _by_library(self, node: Tree, rows: Mask) -> Values:
        columns = self._reached(node)
        wanted = np.flatnonzero(rows)
        keys = [column.keys(wanted) for column in columns.values()]
        words = (column.words for column in columns.values() if len(column.expressions))
        is_random = "random" in node.functions.union(*words)
        positions, examples = distinct_rows([wanted] if is_random else keys, len(wanted))
        lines = [
            pc.binary_join_element_wise(f"{name} = ", column.written(wanted[examples]), "\n", "")
            for name, column in sorted(columns.items())
        ]
        cases = [""] * len(examples)
        if lines:
            # Not skipped, since Arrow then drops the rows in which all are null.
            cases = pc.binary_join_element_wise(*lines, "", null_handling="replace").to_pylist()
        evaluate = _library_value if is_random else self._library.value
        by_row = np.zeros(len(rows), np.int32)
        by_row[wanted] = positions
        return Values.listed([evaluate(node.text, case) for case in cases]).take(by_row)


class _Settling(Evaluation):
    """Leaves undecided all that needs the library, which can take long and can ask for the time."""

    def _is_constant(self, node: Tree) -> bool:
        return node.is_constant and not node.functions

    def _attribute(self, name: str, rows: Mask, depth: int) -> Values | None:
        return None if is_hidden(name) else super()._attribute(name, rows, depth)

    def _by_library(self, node: Tree, rows: Mask) -> Values:
        return operators.undecided(len(rows))


def settled_values(ads: AdReader, name: str) -> Values:
    """Evaluates an attribute where that is quick and can never change. The rest is undecided."""
    node, everywhere = Tree(Form.ATTRIBUTE, name, 0, name), np.ones(len(ads), np.bool_)
    return _Settling(ads, Library(), with_environment=False).values(node, everywhere)
