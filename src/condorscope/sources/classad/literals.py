"""Values as the long format writes them. There, a backslash escapes only a quote."""

import math
import re
from collections.abc import Mapping
from functools import lru_cache

NAME = r"[A-Za-z_][A-Za-z0-9_.]*"
STRING = r'"(?:[^"]|\\")*"'
NUMBER = r"-?(?:[0-9]+(?:\.[0-9]+)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
_EXPRESSION = re.compile(r"/Expr\((.*)\)/", re.DOTALL)


def one_line(text: str) -> str:
    """Escapes line breaks and invalid Unicode, which the long format cannot hold. Drops NULs."""
    text = text.replace("\n", "\\n").replace("\r", "\\r").replace("\0", "")
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()


@lru_cache(maxsize=1024)
def _written_text(value: str) -> str:
    if value.startswith("/Expr(") and (expression := _EXPRESSION.fullmatch(value)):
        return one_line(expression[1].replace("\\\\", "\\").replace("\n", " "))
    return '"' + one_line(value).replace('"', '\\"') + '"'


def written(value: object) -> str:
    """Returns a Python value's text in the long format.

    A string `/Expr(...)/` is an expression, as in HTCondor's JSON.
    """
    if type(value) is int:
        return repr(value)
    if isinstance(value, str):
        return _written_text(value)
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, int | float):
        return repr(value) if isinstance(value, int) or math.isfinite(value) else f'real("{value}")'
    if isinstance(value, Mapping):
        return "[ " + "; ".join(f"{k} = {v}" for k, v in written_ad(value).items()) + " ]"
    if isinstance(value, list):
        return "{ " + ",".join(map(written, value)) + " }"
    return "undefined"


def written_ad(values: Mapping[str, object]) -> dict[str, str]:
    """Returns each value's text in the long format, under a name that is valid in an ad."""
    return {
        name if name.isascii() and name.isidentifier() else _as_name(name): written(value)
        for name, value in values.items()
    }


def _as_name(name: str) -> str:
    return name if re.fullmatch(NAME, name) else "_" + re.sub(r"[^A-Za-z0-9_]", "_", name)
