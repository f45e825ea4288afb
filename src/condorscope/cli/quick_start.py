"""Runs the everyday commands without Typer, which takes a third of their time to load.

It understands only their plainest forms. Anything else, such as `--help` or a mistake, is Typer's.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple


class PlainForm(NamedTuple):
    """The parameters of a command's function that can be given without Typer."""

    argument: str
    needs_argument: bool = True


PLAIN_FORMS = {
    "status": PlainForm("who", needs_argument=False),
    "job": PlainForm("job_id"),
    "why": PlainForm("job_id"),
}


def plain_arguments(words: Sequence[str]) -> dict[str, Any] | None:
    """Parses a command line into the keyword arguments of its function, or returns None."""
    if not words or not (form := PLAIN_FORMS.get(words[0])):
        return None
    found: dict[str, Any] = {}
    rest = iter(words[1:])
    for word in rest:
        if word == "--json":
            found["as_json"] = True
        elif word in ("--schedd", "--pool") and not (value := next(rest, "-")).startswith("-"):
            found[word[2:]] = value if word == "--schedd" else [*found.get("pool", ()), value]
        elif word.startswith("-") or form.argument in found:
            return None
        else:
            found[form.argument] = word
    return found if form.argument in found or not form.needs_argument else None
