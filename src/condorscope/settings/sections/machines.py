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

    list: Path | None = Field(
        None, description="A file that lists the machines that should be in the pool."
    )
    retired: Hosts = Field(
        (),
        description="Machines that are no longer expected. Give names, or ranges such as n[01-20].",
    )
    maintenance: Hosts = Field(
        (),
        description="Machines that are shown as in maintenance, instead of missing, while they "
        "are away.",
    )
    forget_after_days: Days = Field(
        14, description="Days for which a machine is still expected after it was last seen."
    )
    update_interval: Seconds | None = Field(
        None,
        description="Seconds between a startd's updates to the collector. By default, the "
        "collector's UPDATE_INTERVAL.",
    )
