"""`[accounting]`: the names and the time zone of usage reports."""

from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field

from condorscope.model.errors import UsageError
from condorscope.model.units.periods import time_zone
from condorscope.settings.kinds import SettingsSection


def _as_paths(value: object) -> object:
    """Splits text at colons, since a path may have spaces and commas."""
    return value.split(":") if isinstance(value, str) else value


def _known_zone(name: str) -> str:
    try:
        return time_zone(name).key
    except UsageError as error:
        raise ValueError(str(error).rstrip(".")) from None


ZoneName = Annotated[str, AfterValidator(_known_zone)]


class AccountingSettings(SettingsSection):
    """The name tables and the time zone that reports use."""

    names: Annotated[tuple[Path, ...], BeforeValidator(_as_paths)] = Field(
        (),
        description="Files of names and places: CSV, TOML, or checkouts of OSG's Topology. A "
        "later file overrides an earlier one.",
    )
    time_zone: ZoneName = Field(
        "UTC", description="The time zone of the dates, days and months in reports."
    )
