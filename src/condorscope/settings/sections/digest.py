"""`[digest]` and `[mailed_report]`: what is sent on a schedule, when and to whom."""

import re
from datetime import time
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, model_validator

from condorscope.settings.kinds import SettingsSection
from condorscope.settings.sections.accounting import ZoneName
from condorscope.settings.sections.notify import Addresses

Weekday = Literal["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"]


def _time_of_day(value: object) -> str:
    written = f"{value:%H:%M}" if isinstance(value, time) else str(value)
    if not re.fullmatch(r"([01]?[0-9]|2[0-3]):[0-5][0-9]", written):
        raise ValueError(f'{written!r} is not a time of day such as "07:00"')
    return written.zfill(5)


TimeOfDay = Annotated[str, BeforeValidator(_time_of_day)]


class ScheduleSettings(SettingsSection):
    """When something is sent, and where."""

    every: str | None = None
    at: TimeOfDay = Field("07:00", description="The time of day at which to send it.")
    weekday: Weekday = Field(
        "monday", description="The day of the week on which to send it, if `every` is `week`."
    )
    time_zone: ZoneName | None = Field(
        None, description="The time zone of the schedule. By default, `accounting.time_zone`."
    )
    urls: Addresses = Field(
        (), repr=False, description="The addresses to send it to. By default, `notify.urls`."
    )

    @model_validator(mode="before")
    @classmethod
    def _is_table(cls, value: object) -> object:
        # The usual error would quote the value, which may be an address with its password.
        if not isinstance(value, dict | cls):
            raise ValueError("this is a table, whose key `every` turns it on")
        return value


class DigestSettings(ScheduleSettings):
    """When the digest is sent."""

    every: Literal["day", "week"] | None = Field(
        None,
        description="Set it to `day` or `week` to have [the digest](digest.md) sent that often.",
    )


class MailedReportSettings(ScheduleSettings):
    """When the accounting report is sent, and by which kind of name."""

    every: Literal["day", "week", "month"] | None = Field(
        None,
        description="Set it to `day`, `week` or `month` to have the accounting report sent that "
        "often.",
    )
    by: Literal[
        "project", "owner", "site", "institution", "field", "contributor", "entry_point"
    ] = Field("project", description="What the report's rows are, as for `report --by`.")
