"""Results as JSON and CSV."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime

import pydantic_core

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
# JSON allows these as they are, but they would steer a terminal or turn its text around.
_STEERING = re.compile(r"[\x80-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069]")


def _escaped(json: str) -> str:
    return json if json.isascii() else _STEERING.sub(lambda it: f"\\u{ord(it[0]):04x}", json)


def to_json(result: object) -> str:
    return _escaped(pydantic_core.to_json(result, indent=2, inf_nan_mode="null").decode())


def compact_json(result: object) -> str:
    return _escaped(pydantic_core.to_json(result, inf_nan_mode="null").decode())


def _csv_cell(value: object) -> object:
    if isinstance(value, datetime):
        return f"{value:%Y-%m-%dT%H:%M:%SZ}"
    if isinstance(value, bool):
        return str(value).lower()
    # A spreadsheet would run such text as a formula.
    return f"'{value}" if isinstance(value, str) and value.startswith(FORMULA_STARTS) else value


def csv_lines(header: Sequence[str], rows: Iterable[Iterable[object]]) -> Iterator[str]:
    """Yields the header and each row as CSV lines, with spreadsheet formulas defused."""
    buffer = io.StringIO()
    writer = csv.writer(buffer)
    for row in (line for part in ([header], rows) for line in part):
        writer.writerow(map(_csv_cell, row))
        yield buffer.getvalue()
        buffer.seek(0)
        buffer.truncate()
