"""The kinds of value that settings have, each with its check."""

import re
from typing import Annotated

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field

from condorscope.model.address import parse_address
from condorscope.model.errors import UsageError
from condorscope.model.units.periods import time_zone
from condorscope.sources.classad.expressions import parse_expression
from condorscope.sources.files.node_list import expand
from condorscope.sources.hosts.exporters import target_url


def as_list(value: object) -> object:
    return value.replace(",", " ").split() if isinstance(value, str) else value


def not_a_flag(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("give a number")
    return value


def _expression(written: str) -> str:
    parse_expression(written)
    return written


def host_and_port(written: str) -> str:
    if parse_address(written) is None:
        raise ValueError(f"{written!r} is not HOST[:PORT]; write an IPv6 address in brackets")
    return written


def _hosts(written: str) -> str:
    expand(written)
    return written


def as_words(value: object) -> object:
    return value.split() if isinstance(value, str) else value


def as_paths(value: object) -> object:
    """A path may have spaces and commas."""
    return value.split(":") if isinstance(value, str) else value


def known_zone(name: str) -> str:
    try:
        return time_zone(name).key
    except UsageError as error:
        raise ValueError(str(error).rstrip(".")) from None


def _url(written: str) -> str:
    url = written if "://" in written else f"http://{written}"
    target_url(url)
    return url


def expanded_target(target: str) -> list[str]:
    """Brackets hold a range, or an IPv6 address."""
    ranged = re.fullmatch(r"(\w+://)?([\w.-]*\[[0-9,-]+\][\w.-]*)(.*)", target)
    return (
        [f"{ranged[1] or ''}{host}{ranged[3]}" for host in expand(ranged[2])]
        if ranged
        else [target]
    )


def scrape_targets(written: str) -> str:
    target_url(expanded_target(written)[0])
    return written


def _attribute(written: str) -> str:
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", written):
        raise ValueError(f"{written!r} is not an attribute name")
    return written


Seconds = Annotated[float, Field(gt=0, le=10 * 365 * 86400), BeforeValidator(not_a_flag)]
Days = Annotated[float, Field(gt=0, le=36500), BeforeValidator(not_a_flag)]
Count = Annotated[int, Field(ge=0), BeforeValidator(not_a_flag)]
Names = Annotated[tuple[str, ...], BeforeValidator(as_list)]
Attributes = Annotated[
    tuple[Annotated[str, AfterValidator(_attribute)], ...], BeforeValidator(as_list)
]
Hosts = Annotated[
    tuple[Annotated[str, AfterValidator(_hosts)], ...],
    BeforeValidator(as_words),
]
Url = Annotated[str, AfterValidator(_url)]
Expression = Annotated[str, AfterValidator(_expression)]


class SettingsSection(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)
