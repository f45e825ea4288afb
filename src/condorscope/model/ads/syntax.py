"""Parses a ClassAd expression into a tree. HTCondor's library still decides what it means."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import lru_cache
from typing import NamedTuple, NoReturn

# Python's own limit on recursion is not far above what this takes.
_DEEPEST = 60
TOKEN = re.compile(
    r"""(?P<space>\s+ | /\*.*?\*/ | //[^\n]*) | (?P<string>"(?:[^"\\\n\0]|\\[^\n\0])*")
      | (?P<number>\.?[0-9](?:[eE][-+]|[\w.])*) | (?P<name>[A-Za-z_]\w*|'[^'\\\n\0]+')
      | (?P<sign>=\?=|=!=|[=!<>]=|&&|\|\||<<|>>>?|\?:|.)""",
    re.VERBOSE | re.ASCII | re.DOTALL,
)
_NUMBER = re.compile(r"(?!0[0-9])(?:[0-9]+(?:\.[0-9]+)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?")
_WEAKEST_FIRST = ("||", "&&", "|", "^", "&", "== != =?= =!= is isnt", "< <= > >=", "<< >> >>>")
_STRENGTH = {
    sign: strength
    for strength, signs in enumerate((*_WEAKEST_FIRST, "+ -", "* / %"))
    for sign in signs.split()
}
_USUAL_SIGNS = {"is": "=?=", "isnt": "=!="}
_CONSTANTS = {"true", "false", "undefined", "error"}
# These name an ad rather than an attribute.
SCOPES = ("my", "self", "root", "toplevel", "parent")
_HINTS = {
    "=": "write == to compare",
    "and": "write && for and",
    "or": "write || for or",
    "'": "put text in double quotes",
    **dict.fromkeys("\u201c\u201d\u2018\u2019", "put text in plain double quotes"),
    '"': "this text has no closing quote",
}


class BadSyntax(ValueError):
    """A text that is no expression, with the place of the fault."""

    def __init__(self, position: int, reason: str) -> None:
        super().__init__(position, reason)
        self.position, self.reason = position, reason


class Form(Enum):
    """What a part of an expression is."""

    LITERAL = auto()
    # `label` is its name.
    ATTRIBUTE = auto()
    # `label` is the function.
    CALL = auto()
    # `label` is the sign.
    UNARY = auto()
    # Operands with `signs` of one strength between them, which apply from the left.
    CHAIN = auto()
    # a ? b : c
    CHOICE = auto()
    # a.label
    MEMBER = auto()
    # [ name = value; ... ]
    RECORD = auto()
    # MY or the like, by itself. Any attribute can be reached through it.
    WHOLE_AD = auto()
    # A list, a subscript, or an attribute of an enclosing ad.
    OTHER = auto()


@dataclass(frozen=True, eq=False)
class Tree:
    """A part of an expression. Names in `label` are in lower case."""

    form: Form
    text: str
    position: int
    label: str = ""
    operands: tuple["Tree", ...] = ()
    signs: tuple[str, ...] = ()
    # Of this part and all below it. A member counts as an attribute, since one that a nested ad
    # lacks is looked for in the ad around it.
    attributes: frozenset[str] = field(init=False)
    functions: frozenset[str] = field(init=False)
    forms: frozenset[Form] = field(init=False)

    def __post_init__(self) -> None:
        own: dict[str, set[object]] = {
            "attributes": {self.label} if self.form in (Form.ATTRIBUTE, Form.MEMBER) else set(),
            "functions": {self.label} if self.form is Form.CALL else set(),
            "forms": {self.form},
        }
        for name, found in own.items():
            below = (getattr(operand, name) for operand in self.operands)
            object.__setattr__(self, name, frozenset(found.union(*below)))

    @property
    def is_constant(self) -> bool:
        """Whether it has one value in all ads."""
        return not (self.attributes or Form.WHOLE_AD in self.forms or "random" in self.functions)

    def walk(self) -> Iterator["Tree"]:
        """Yields this part and all below it, from left to right."""
        waiting = [self]
        while waiting:
            yield (node := waiting.pop())
            waiting += reversed(node.operands)

    def joined_by(self, sign: str) -> list["Tree"]:
        """Returns the clauses that && or || joins, however they are bracketed."""
        if sign not in self.signs:
            return [self]
        return [clause for operand in self.operands for clause in operand.joined_by(sign)]


class _Token(NamedTuple):
    kind: str
    text: str
    position: int


class _Parser:
    def __init__(self, written: str, deepest: int) -> None:
        self._written, self._deepest, self._end = written, deepest, 0
        self._tokens = (
            _Token(str(found.lastgroup), found[0], found.start())
            for found in TOKEN.finditer(written)
            if found.lastgroup != "space"
        )
        self._next = _Token("", "", 0)
        self._take()

    def _take(self) -> _Token:
        token, self._next = self._next, next(self._tokens, _Token("end", "", len(self._written)))
        self._end = token.position + len(token.text)
        return token

    def _takes(self, sign: str) -> bool:
        return self._next.text == sign and bool(self._take())

    def _refuse(self, token: _Token, reason: str) -> NoReturn:
        raise BadSyntax(token.position, _HINTS.get(token.text.lower(), reason))

    def _expect(self, sign: str) -> None:
        if not self._takes(sign):
            self._refuse(
                self._next, f"expected a comparison, &&, ||, arithmetic or {sign or 'the end'}"
            )

    def _node(
        self, form: Form, start: int, *operands: Tree, label: str = "", signs: tuple[str, ...] = ()
    ) -> Tree:
        return Tree(form, self._written[start : self._end], start, label, operands, signs)

    def whole(self) -> Tree:
        tree = self._expression(0)
        self._expect("")
        return tree

    def _expression(self, depth: int) -> Tree:
        start = self._next.position
        condition = self._chain(0, depth)
        if not self._takes("?"):
            return condition
        then = self._expression(depth + 1)
        self._expect(":")
        return self._node(Form.CHOICE, start, condition, then, self._expression(depth + 1))

    def _strength(self) -> int:
        return _STRENGTH.get(self._next.text.lower(), -1)

    def _chain(self, weakest: int, depth: int) -> Tree:
        start = self._next.position
        node = self._unary(depth)
        while (strength := self._strength()) >= weakest:
            operands, signs = [node], []
            while self._strength() == strength:
                sign = self._take().text.lower()
                signs.append(_USUAL_SIGNS.get(sign, sign))
                operands.append(self._chain(strength + 1, depth))
            node = self._node(Form.CHAIN, start, *operands, signs=tuple(signs))
        return node

    def _unary(self, depth: int) -> Tree:
        if self._next.text not in ("!", "-", "+", "~") or depth > self._deepest:
            return self._postfix(depth)
        sign = self._take()
        return self._node(Form.UNARY, sign.position, self._unary(depth + 1), label=sign.text)

    def _postfix(self, depth: int) -> Tree:
        start = self._next.position
        self._require_shallow(depth)
        node = self._primary(depth)
        while self._next.text in ("[", ".", "?:"):
            self._require_shallow(depth := depth + 1)
            if (sign := self._take().text) == "[":
                index = self._expression(depth)
                self._expect("]")
                node = self._node(Form.OTHER, start, node, index)
            elif sign == ".":
                node = self._member(start, node)
            else:
                node = self._node(Form.CHAIN, start, node, self._postfix(depth), signs=(sign,))
        return node

    def _require_shallow(self, depth: int) -> None:
        if depth > self._deepest:
            raise BadSyntax(self._next.position, f"it is nested more than {self._deepest} deep")

    def _name(self) -> str:
        if (token := self._take()).kind != "name":
            self._refuse(token, "expected the name of an attribute")
        return token.text.strip("'").lower()

    def _member(self, start: int, of: Tree | None) -> Tree:
        if (name := self._name()) in SCOPES:
            return self._node(Form.WHOLE_AD, start, *filter(None, [of]))
        if of and (of.form is not Form.WHOLE_AD or of.operands):
            return self._node(Form.MEMBER, start, of, label=name)
        attribute = self._node(Form.ATTRIBUTE, start, label=name)
        return attribute if of and of.label == "my" else self._node(Form.OTHER, start, attribute)

    def _primary(self, depth: int) -> Tree:
        token = self._take()
        start = token.position
        if token.text == "(":
            inner = self._expression(depth + 1)
            self._expect(")")
            return inner
        if token.text == "{":
            return self._node(Form.OTHER, start, *self._items("}", depth))
        if token.text == "[":
            return self._node(Form.RECORD, start, *self._definitions(depth))
        if token.text == ".":
            return self._member(start, None)
        if token.kind == "name" and token.text.lower() not in _USUAL_SIGNS:
            return self._named(token, depth)
        if token.kind == "number":
            if not _NUMBER.fullmatch(token.text):
                self._refuse(token, "write a plain number, with no unit or leading zero")
            if token.text.isdigit() and (len(token.text) > 19 or int(token.text) >= 2**63):
                self._refuse(token, "this number is too large")
        elif token.kind != "string":
            self._refuse(token, "expected an attribute or a value")
        return self._node(Form.LITERAL, start)

    def _named(self, token: _Token, depth: int) -> Tree:
        start, name = token.position, token.text.strip("'").lower()
        if token.text.lower() in _CONSTANTS:
            return self._node(Form.LITERAL, start)
        if self._takes("("):
            return self._node(Form.CALL, start, *self._items(")", depth), label=name)
        return self._node(Form.WHOLE_AD if name in SCOPES else Form.ATTRIBUTE, start, label=name)

    def _items(self, closing: str, depth: int) -> list[Tree]:
        items: list[Tree] = []
        while not self._takes(closing):
            if items and not self._takes(","):
                self._refuse(self._next, f"expected a comma or {closing}")
            items.append(self._expression(depth + 1))
        return items

    def _definitions(self, depth: int) -> list[Tree]:
        values = []
        while not self._takes("]"):
            self._name()
            if not self._takes("="):
                self._refuse(self._next, "expected =")
            values.append(self._expression(depth + 1))
            if self._next.text != "]":
                self._expect(";")
        return values


@lru_cache(maxsize=1024)
def parse(written: str, deepest: int = _DEEPEST) -> Tree:
    """Parses exactly one whole expression, or raises BadSyntax."""
    return _Parser(written, deepest).whole()


def split_at_commas(written: str) -> list[str]:
    """Splits a list of expressions at the commas that are in no brackets or quotes."""
    parts, start, depth = [], 0, 0
    for token in TOKEN.finditer(written):
        depth += (token[0] in ("(", "[", "{")) - (token[0] in (")", "]", "}"))
        if token[0] == "," and not depth:
            parts.append(written[start : token.start()])
            start = token.end()
    return [part.strip() for part in (*parts, written[start:]) if part.strip()]
