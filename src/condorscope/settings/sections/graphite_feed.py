"""`[graphite_feed]`: sending the pool's figures to Graphite."""

import re
from typing import Annotated

from pydantic import AfterValidator, Field

from condorscope.settings.kinds import Seconds, SettingsSection, host_and_port


def _path_prefix(written: str) -> str:
    if not re.fullmatch(r"[\w-]+(\.[\w-]+)*", written, re.ASCII):
        raise ValueError(f"{written!r} is no Graphite path; join letters and digits with dots")
    return written


class GraphiteFeedSettings(SettingsSection):
    """The Carbon receiver to feed, and how often."""

    address: Annotated[str, AfterValidator(host_and_port)] | None = Field(
        None, description="`HOST[:PORT]` of Carbon's plaintext receiver; port 2003 by default."
    )
    prefix: Annotated[str, AfterValidator(_path_prefix)] = Field(
        "htcondor", description="The prefix of every path."
    )
    interval: Seconds = Field(60, ge=1, description="Seconds between points.")
