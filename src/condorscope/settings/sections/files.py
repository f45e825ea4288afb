"""`[files]`: which of the users' logs and DAG files the server may read."""

from pathlib import Path
from typing import Annotated

from pydantic import BeforeValidator, Field

from condorscope.settings.kinds import SettingsSection, as_list


class FileSettings(SettingsSection):
    """The folders that may be read, and how paths and owners map to this host."""

    folders: Annotated[tuple[Path, ...], BeforeValidator(as_list)] = Field(
        (), description="Jobs' logs and DAG files are read only under these. By default, none is."
    )
    mounts: dict[str, Path] = Field(
        {}, description="By a path's start in job ads, its place on this host."
    )
    accounts: dict[str, str] = Field(
        {},
        description=(
            "By owner, or `*`, the account or uid that owns their files. By default, their own."
        ),
    )
