"""Writes the ClassAd clauses that pick out the members of one group."""

from collections.abc import Iterable

from condorscope.model.ads.syntax import Form
from condorscope.model.ads.values import ERROR_IN_JSON, JsonValue
from condorscope.model.units.formatting import ad_value
from condorscope.sources.classad.constraints import Expression


def _bracketed(written: str) -> str:
    # A comment would swallow the bracket.
    return f"({written}\n)" if "//" in written else f"({written})"


def _quoted(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'


def _operand(expression: Expression) -> str:
    is_name = expression.tree.form is Form.ATTRIBUTE and "/" not in expression.written
    return expression.written if is_name else _bracketed(expression.written)


def having_value(expression: Expression, value: JsonValue) -> str:
    it = _operand(expression)
    if value is None or value == ERROR_IN_JSON:
        return f"{it} =?= {'error' if value else 'undefined'}"
    if isinstance(value, str):
        if value == (text := ad_value(value)) or not value:
            return f"{it} =?= {_quoted(value)}"
        return (
            f"{it} =?= {text}" if text.startswith("real(") else f"string({it}) =?= {_quoted(text)}"
        )
    if isinstance(value, bool):
        return f"{it} =?= {ad_value(value)}"
    # To ClassAds true equals 1, but it is a group of its own.
    return f"{it} == {value!r}" + (f" && !isBoolean({it})" if value in (0, 1) else "")


def within_bin(expression: Expression, bounds: tuple[float, float] | None) -> str:
    it = _operand(expression)
    if bounds is None:
        return f"!(isInteger({it}) || isReal({it}) || isBoolean({it}))"
    low, end = (repr(edge).removesuffix(".0") for edge in bounds)
    return f"{it} >= {low} && {it} < {end}"


def all_of(constraint: str | None, clauses: Iterable[str]) -> list[str]:
    """Returns the constraint with these clauses added, or nothing if there is neither."""
    added, given = list(clauses), (constraint or "").strip()
    parts = [_bracketed(given) if added else given, *added] if given else added
    return [" && ".join(parts)] if parts else []
