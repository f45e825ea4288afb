"""`[machines]`: which machines are expected in the pool."""

from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field

from condorscope.settings.kinds import Days, Seconds, SettingsSection, as_words
from condorscope.sources.files.node_list import expand


def _hosts(written: str) -> str:
    expand(written)
    return written


Hosts = Annotated[
    tuple[Annotated[str, AfterValidator(_hosts)], ...],
    BeforeValidator(as_words),
]


class MachineSettings(SettingsSection):
    """The node list, and the exceptions to it."""

    list: Path | None = Field(None, description="The node list: the machines that should be there.")
    retired: Hosts = Field(
        (), description="Never expected again. Names, or ranges such as n[01-20]."
    )
    maintenance: Hosts = Field((), description="Shown as in maintenance while they are away.")
    forget_after_days: Days = Field(14, description="How long a machine seen before is expected.")
    update_interval: Seconds | None = Field(
        None, description="Between a startd's updates. By default, the collector's UPDATE_INTERVAL."
    )
