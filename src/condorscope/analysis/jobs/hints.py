"""Points out the slips in an expression that give a plausible answer to another question."""

import difflib
from collections.abc import Iterable, Iterator

from condorscope.model.ads.syntax import Form, Tree
from condorscope.model.jobs.job import JOB_ATTRIBUTES, JOB_SCHEMA
from condorscope.sources.classad.constraints import Expression

_KNOWN = {name.lower(): name for name in JOB_ATTRIBUTES}
_ROUNDING = {"int", "floor", "ceil", "ceiling"}


def _may_divide_integers(part: Tree) -> bool:
    if part.signs[:1] != ("/",):
        return False
    left, right = part.operands[:2]
    return left.form is Form.ATTRIBUTE and (right.form is Form.ATTRIBUTE or right.text.isdigit())


def _hints(tree: Tree, found_none: bool) -> Iterator[str]:
    for part in tree.walk():
        if _may_divide_integers(part) and tree.functions.isdisjoint(_ROUNDING):
            left, right = (operand.text for operand in part.operands[:2])
            yield (
                f"If {left} and {right} are integers, / drops the fraction. To keep it, write "
                f"`real({left}) / {right}`."
            )
        if part.form is not Form.ATTRIBUTE or part.label in _KNOWN:
            continue
        if part.text in JOB_SCHEMA.names:
            yield (
                f"{part.text} is a field, and an expression sees only the ad's attributes. A field "
                "stands by itself, as a column, a group, in a measure, or in a `where` test."
            )
        elif found_none and (near := difflib.get_close_matches(part.label, _KNOWN, 1, 0.8)):
            yield f"Is {part.text} a slip for {_KNOWN[near[0]]}?"


def hints_on(expressions: Iterable[Expression], found_none: bool) -> list[str]:
    """A name that is close to a usual one is questioned only if no job was found."""
    return list(
        dict.fromkeys(hint for each in expressions for hint in _hints(each.tree, found_none))
    )
