"""What a column, a sort key, a group or a measure names: a field of ours, or an expression."""

import difflib
import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from condorscope.model.ads.syntax import split_at_commas
from condorscope.model.errors import UsageError
from condorscope.sources.classad.constraints import Expression, parse_typed

MOST_EXPRESSIONS = 20


@dataclass(frozen=True)
class Term:
    """A field, if `expression` is None."""

    written: str
    expression: Expression | None = None


def parse_term(written: str, fields: Collection[str], with_environment: bool = False) -> Term:
    """Takes exactly the name of one of `fields` for that field, and all else for an expression."""
    if (text := written.strip()) in fields:
        return Term(text)
    # As an attribute it would be undefined everywhere, with no word of why.
    near = [name for name in fields if name.startswith(f"{text}_") and name.count("_") == 1]
    if re.fullmatch(r"[a-z]+(_[a-z]+)+", text):
        near += difflib.get_close_matches(text, fields, 1, 0.85)
    if near:
        raise UsageError(
            f"There is no field {text}. Did you mean {near[0]}? For an attribute, write MY.{text}."
        )
    return Term(text, parse_typed(text, with_environment))


def listed_terms(given: Iterable[str]) -> list[str]:
    """Splits each entry at its commas, and drops what comes twice."""
    return list(dict.fromkeys(name for some in given for name in split_at_commas(some)))


def expressions_of(terms: Iterable[Term]) -> list[Expression]:
    """Returns the expressions among some terms, each once."""
    found = {term.written: term.expression for term in terms if term.expression}
    if len(found) > MOST_EXPRESSIONS:
        raise UsageError(
            f"That is over {MOST_EXPRESSIONS} attributes or expressions. Ask for fewer."
        )
    return list(found.values())
