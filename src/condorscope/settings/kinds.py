"""The kinds of value that settings have, each with its check."""

import os
import re
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, field_validator

from condorscope.model.address import parse_address
from condorscope.model.units.times import parse_age


def as_list(value: object) -> object:
    """Splits a flag's or a variable's text at commas and spaces. A TOML list passes as it is."""
    return value.replace(",", " ").split() if isinstance(value, str) else value


def _refuse_boolean(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("give a number")
    return value


def host_and_port(written: str) -> str:
    if parse_address(written) is None:
        raise ValueError(f"{written!r} is not HOST[:PORT]; write an IPv6 address in brackets")
    return written


def as_words(value: object) -> object:
    """Splits text at spaces only, since a host range such as `n[1,3]` has commas."""
    return value.split() if isinstance(value, str) else value


def _attribute(written: str) -> str:
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", written):
        raise ValueError(f"{written!r} is not an attribute name")
    return written


def _seconds_of(value: object) -> object:
    is_age = isinstance(value, str) and not value.strip().replace(".", "", 1).isdecimal()
    return parse_age(str(value)) if is_age else _refuse_boolean(value)


# Written as `5m`, or as a number of seconds.
Age = Annotated[float, Field(ge=0, le=10 * 365 * 86400), BeforeValidator(_seconds_of)]
Seconds = Annotated[float, Field(gt=0, le=10 * 365 * 86400), BeforeValidator(_refuse_boolean)]
Days = Annotated[float, Field(gt=0, le=36500), BeforeValidator(_refuse_boolean)]
Count = Annotated[int, Field(ge=0), BeforeValidator(_refuse_boolean)]
Names = Annotated[tuple[str, ...], BeforeValidator(as_list)]
Attributes = Annotated[
    tuple[Annotated[str, AfterValidator(_attribute)], ...], BeforeValidator(as_list)
]


class SettingsSection(BaseModel):
    """A table of the settings file. It refuses unknown keys, and cannot be changed."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    @field_validator("*")
    @classmethod
    def _expand_home(cls, value: object) -> object:
        """No shell has expanded the `~` in a path that comes from the settings file."""
        if isinstance(value, Path):
            return Path(os.path.expanduser(value))
        if isinstance(value, tuple) and all(isinstance(item, Path) for item in value):
            return tuple(map(cls._expand_home, value))
        if isinstance(value, dict):
            return {key: cls._expand_home(item) for key, item in value.items()}
        return value
