"""Figures as people read them. Unknown is a dash, never a zero."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import UTC, datetime, tzinfo

DASH = "\N{EN DASH}"
_SIZES = ("B", "KiB", "MiB", "GiB", "TiB", "PiB")
# The zone in which dates are written. None is this host's, which is what a command's reader wants.
reader_zone: ContextVar[tzinfo | None] = ContextVar("reader_zone", default=UTC)


def count(value: float | None) -> str:
    """Writes a number with thousands separators, and with one decimal only if it is below 100."""
    if value is None:
        return DASH
    return f"{value:,.0f}" if value == int(value) or abs(value) >= 100 else f"{value:,.1f}"


def plural(value: float | None, noun: str) -> str:
    """Writes a count with its noun, as in `1 job` and `2 jobs`."""
    return f"{count(value)} {noun}{'' if value == 1 else 's'}"


def short_list(names: Sequence[str], shown: int) -> str:
    """Lists the first `shown` names and counts the rest, as in `a, b and 3 more`."""
    more = f" and {len(names) - shown:,} more" if len(names) > shown else ""
    return ", ".join(names[:shown]) + more


def hours(value: float | None) -> str:
    """Writes hours, with two decimals below 10, so that little does not look like none."""
    if value is not None and 0 < value < 10:
        return "<0.01" if value < 0.005 else f"{value:.2f}"
    return count(value)


def lower_bound(written: str, is_part: object = True) -> str:
    """Puts ≥ before a figure if it `is_part`. For one too small to write, that gives `> 0`."""
    if not is_part:
        return written
    return "> 0" if written.startswith("<") else f"≥ {written}"


def size(value: float | None) -> str:
    """Writes a number of bytes in binary units, as in `1.5 GiB`."""
    if value is None:
        return DASH
    power = 0
    while abs(value) >= 1024 and power < len(_SIZES) - 1:
        value, power = value / 1024, power + 1
    return f"{count(round(value, 1))} {_SIZES[power]}"


def percent(ratio: float | None) -> str:
    if ratio is None:
        return DASH
    # Rounding must not turn "some" into "none", or "most" into "all".
    if 0 < ratio < 0.005:
        return "<1%"
    return ">99%" if 0.995 <= ratio < 1 else f"{ratio:.0%}"


def duration(seconds: float | None) -> str:
    """Writes seconds in their two largest units, as in `3 h 20 min`."""
    if seconds is None:
        return DASH
    if 0 < seconds < 1:
        return f"{max(1, round(seconds * 1000))} ms"
    minutes, rest = divmod(max(0, int(seconds)), 60)
    whole_hours, minutes = divmod(minutes, 60)
    days, whole_hours = divmod(whole_hours, 24)
    if days:
        return f"{days:,} d {whole_hours} h"
    if whole_hours:
        return f"{whole_hours} h {minutes} min"
    return f"{minutes} min {rest} s" if minutes else f"{rest} s"


def date(when: datetime | None) -> str:
    """Writes an instant in the `reader_zone`, and names that zone."""
    if when is None:
        return DASH
    try:
        return f"{when.astimezone(reader_zone.get()):%Y-%m-%d %H:%M:%S %Z}"
    except (OverflowError, ValueError):
        # In that zone it would fall outside the years 1 to 9999.
        return f"{when:%Y-%m-%d %H:%M:%S} UTC"


def minute(when: datetime | None) -> str:
    """Writes an instant as `date` does, without its seconds."""
    return re.sub(r":[0-9]{2} ", " ", date(when))


def label(code: str) -> str:
    """Turns a code such as `user_request` into words: `User request`."""
    return code.replace("_", " ").capitalize()


def span(seconds: float) -> str:
    """Writes a duration without a last part that is zero: `3 h` for `3 h 0 min`."""
    return re.sub(r" 0 \w+$", "", duration(seconds))


def resource(name: str) -> str:
    """Writes the name of a resource's column as a heading: `Memory` for `memory_bytes`."""
    return "GPUs" if name == "gpus" else label(name.removesuffix("_bytes"))


def amount(value: float | None, resource_name: str) -> str:
    """Writes an amount of a resource: as a size if it is in bytes, and else as a number."""
    return size(value) if resource_name.endswith("_bytes") else hours(value).removesuffix(".00")


@contextmanager
def dates_in(zone: tzinfo | None) -> Iterator[None]:
    """Has `date` write in a zone for the length of a block. None is this host's."""
    before = reader_zone.set(zone)
    try:
        yield
    finally:
        reader_zone.reset(before)


def number(value: float | None) -> str:
    """Writes a number of unknown unit: whole from 1,000 on, and else with four digits at most."""
    if value is None:
        return DASH
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e21 else f"{value + 0.0:.4g}"


def ad_value(value: bool | float | str | None) -> str:
    """Writes what an expression gave in an ad, exactly. Undefined is a dash."""
    if isinstance(value, str):
        is_marked = value.startswith("/Expr(") and value.endswith(")/")
        return value[len("/Expr(") : -len(")/")] if is_marked else value or '""'
    return DASH if value is None else str(value).lower()


def in_unit_of(field: str) -> Callable[[float | None], str]:
    """Returns the way to write the values of a field, whose name ends in its unit."""
    writers = {"_seconds": duration, "_bytes": size, "_hours": hours}
    writers |= dict.fromkeys(("_efficiency", "_efficiency_now", "_rate"), percent)
    return next((write for ending, write in writers.items() if field.endswith(ending)), number)
