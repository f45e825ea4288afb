"""Reads the words in a `--since` or `--until` here, since a server may be in another zone."""

import time
from datetime import datetime, tzinfo

from condorscope.cli.terminal import note
from condorscope.model.units.formatting import date, dates_in
from condorscope.model.units.times import pinned


def in_zone(written: str | None, zone: tzinfo | None) -> str | None:
    """Rewrites a time in words in ISO 8601, and tells the user what was understood."""
    if written is None or (exact := pinned(written, time.time(), zone)) == written:
        return written
    with dates_in(zone):
        note(f"{written!r} is taken as {date(datetime.fromisoformat(exact))}.")
    return exact


def in_own_zone(written: str | None) -> str | None:
    """Does what `in_zone` does in the user's own zone. It is the callback of a flag."""
    return in_zone(written, None)
