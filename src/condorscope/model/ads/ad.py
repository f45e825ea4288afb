"""An ad, and typed access to its values. A value of the wrong type is unknown, never zero."""

import sys
from collections.abc import Mapping
from functools import lru_cache
from typing import Protocol, runtime_checkable

_LARGEST = sys.float_info.max
KIB = 1024
MIB = 1024 * KIB
LAST_INSTANT = 253_402_214_400  # the last day that a datetime can hold


@runtime_checkable
class Ad(Protocol):
    """One ClassAd, whose attributes can be read as Python values."""

    def get(self, name: str) -> object:
        """Returns the value of an attribute, named in any case. Undefined and error give None."""


class PlainAd:
    """An ad of literal values."""

    __slots__ = ("_spellings", "values")

    def __init__(self, values: Mapping[str, object]) -> None:
        self.values = values
        self._spellings: dict[str, str] | None = None

    def get(self, name: str) -> object:
        value = self.values.get(name)
        if value is not None:
            return value
        if self._spellings is None:
            self._spellings = _spellings(tuple(self.values))
        spelling = self._spellings.get(name.lower())
        return None if spelling is None else self.values[spelling]


@lru_cache(maxsize=256)
def _spellings(names: tuple[str, ...]) -> dict[str, str]:
    return {name.lower(): name for name in names}


def as_number(value: object) -> float | None:
    """Returns a finite number as a float, and anything else, a boolean included, as None."""
    # A tuple, since `int | float` would be built anew for each of a pool's million values.
    if not isinstance(value, (int, float)) or isinstance(value, bool):
        return None
    return float(value) if -_LARGEST <= value <= _LARGEST else None


def as_text(value: object) -> str | None:
    """Returns a string that is not empty, and anything else as None."""
    return value if isinstance(value, str) and value else None


def as_flag(value: object) -> bool | None:
    """Returns a boolean or a number as a boolean, as ClassAds do, and anything else as None."""
    return bool(value) if isinstance(value, (int, float)) else None


def number(ad: Ad, name: str) -> float | None:
    return as_number(ad.get(name))


def text(ad: Ad, name: str) -> str | None:
    return as_text(ad.get(name))


def is_set(ad: Ad, name: str) -> bool:
    """Tells whether an attribute is true. One that is undefined is not."""
    return bool(as_flag(ad.get(name)))


def instant(ad: Ad, name: str) -> float | None:
    """Returns an attribute of epoch seconds, or None for HTCondor's 0, which means "never"."""
    value = number(ad, name)
    return value if value is not None and 0 < value < LAST_INSTANT else None
