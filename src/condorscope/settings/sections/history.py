"""`[history]`: how the schedds' histories are followed."""

from pathlib import Path

from pydantic import Field

from condorscope.settings.kinds import Count, SettingsSection


class HistorySettings(SettingsSection):
    """Whether finished jobs are collected, and from which files."""

    enabled: bool = Field(
        True, description="Read each schedd's history, and store its finished jobs."
    )
    files: dict[str, Path] = Field(
        {},
        description="Maps a schedd's name to its history file on this host. Rotated files beside "
        "it are read too.",
    )
    epoch_files: dict[str, Path] = Field(
        {}, description="Maps a schedd's name to its epoch history file on this host."
    )
    remote_only: bool = Field(
        False, description="Do not look for a local schedd's files in HTCondor's configuration."
    )
    max_remote_jobs: Count = Field(
        50_000,
        ge=1,
        description="The most records that one remote reading of a history takes, including the "
        "first reading.",
    )
    keep_environment: bool = Field(
        False, description="Store jobs' environments. Pages and the API never show them."
    )
