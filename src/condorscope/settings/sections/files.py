"""`[files]`: which of the users' logs and DAG files the server may read."""

from pathlib import Path
from typing import Annotated

from pydantic import BeforeValidator, Field

from condorscope.settings.kinds import SettingsSection, as_list


class FileSettings(SettingsSection):
    """The folders that may be read, and how paths and owners map to this host."""

    folders: Annotated[tuple[Path, ...], BeforeValidator(as_list)] = Field(
        (),
        description="The server reads jobs' logs and DAG files only under these folders. By "
        "default it reads none.",
    )
    mounts: dict[str, Path] = Field(
        {}, description="Maps the start of a path in job ads to the same folder on this host."
    )
    accounts: dict[str, str] = Field(
        {},
        description=(
            "Maps a job owner, or `*` for all owners, to the account or uid that owns "
            "their files. By default, the account of the same name."
        ),
    )
