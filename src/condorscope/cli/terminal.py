"""Text for a terminal. What comes from an ad must not be able to steer it."""

import logging
import os
import re
import sys
from collections.abc import Collection, Iterable, Sequence
from typing import Literal

from condorscope.model.caveats import Caveat

# Control characters, line separators, and those that change the direction of text.
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069]")
_COLOURS = {"bold": 1, "dim": 2, "red": 31, "green": 32, "yellow": 33, "blue": 34}
Colour = Literal["bold", "dim", "red", "green", "yellow", "blue"]
_notes: list[str] = []
_caveats: list[Caveat] = []


def printable(text: str) -> str:
    return _CONTROL.sub(lambda match: repr(match[0])[1:-1], text)


def is_terminal() -> bool:
    """Whether the output goes to a terminal that can move its cursor."""
    return sys.stdout.isatty() and os.environ.get("TERM") != "dumb"


def has_unicode() -> bool:
    return (sys.stdout.encoding or "").lower().startswith("utf")


def coloured(text: str, colour: Colour | None) -> str:
    """Makes text printable, and colours it unless the output is piped or NO_COLOR is set."""
    if not (colour and text and is_terminal()) or os.environ.get("NO_COLOR"):
        return printable(text)
    return f"\x1b[{_COLOURS[colour]}m{printable(text)}\x1b[0m"


def note(text: str) -> None:
    _notes.append(text)
    print(printable(text), file=sys.stderr)


def keep_caveats(caveats: Iterable[Caveat]) -> None:
    """Keeps what a server said of its answer's data, for `note_caveats` at the command's end."""
    _caveats[:] = caveats


def note_caveats() -> None:
    """Says what the answer's data lacked, unless the command has named those sources itself."""
    named = {word.strip(".,:()") for text in _notes for word in text.split()}
    for caveat in _caveats:
        if caveat.state in ("old", "silent") or not named.issuperset(caveat.names):
            note(caveat.text)
    _notes.clear()
    _caveats.clear()


def print_json(result: object) -> None:
    from condorscope.outputs.exports import to_json

    print(to_json(result))


def width_of(text: str) -> int:
    """How many columns of a terminal the text takes."""
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def wrapped(text: str, width: int, indent: str = "", most: int | None = None) -> list[str]:
    """Breaks text into printable lines that fit a width, and cuts it after the `most` lines."""
    import textwrap

    text = printable(text)
    # Wide characters take two columns.
    width = max(20, width * len(text) // max(1, width_of(text)) if text else width)
    return textwrap.wrap(
        text,
        width,
        initial_indent=indent,
        subsequent_indent=indent and indent + "  ",
        max_lines=most,
        placeholder=" ...",
        break_on_hyphens=False,
    )


def print_section(title: str, lines: Sequence[str]) -> None:
    if lines:
        print("\n" + coloured(f"{title}:", "bold"))
        print(*(f"  {printable(line)}" for line in lines if line), sep="\n")


def print_table(
    header: Sequence[str], rows: Iterable[Sequence[str]], numbers: Collection[int] = ()
) -> None:
    """Prints rows under their titles. The columns in `numbers` are aligned on the right."""
    lines = [[printable(cell) for cell in row] for row in (header, *rows)]
    widths = [max(map(width_of, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        padding = (" " * (width - width_of(cell)) for cell, width in zip(line, widths, strict=True))
        cells = enumerate(zip(line, padding, strict=True))
        print("  ".join(pad + c if n in numbers else c + pad for n, (c, pad) in cells).rstrip())


class _OneLine(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:
        return printable(super().formatMessage(record))


def log_to_stderr(with_libraries: bool) -> None:
    """Sends our log to stderr. The libraries' lines and warnings belong only in a daemon's log."""
    handler = logging.StreamHandler()
    handler.setFormatter(_OneLine("%(asctime)s %(message)s", "%Y-%m-%d %H:%M:%S"))
    if not with_libraries:
        handler.addFilter(logging.Filter("condorscope"))
    logging.basicConfig(handlers=[handler], level=logging.WARNING)
    logging.captureWarnings(True)
    logging.getLogger("condorscope").setLevel(logging.INFO)
