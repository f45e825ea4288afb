"""`[history]`: how the schedds' histories are followed."""

from pathlib import Path

from pydantic import Field

from condorscope.settings.kinds import Count, SettingsSection


class HistorySettings(SettingsSection):
    """Whether finished jobs are collected, and from which files."""

    enabled: bool = Field(True, description="Follow each schedd's history.")
    files: dict[str, Path] = Field(
        {}, description="By schedd name, its history file on this host. Rotated ones are found."
    )
    epoch_files: dict[str, Path] = Field({}, description="The same for epoch histories.")
    remote_only: bool = Field(
        False, description="Do not look for a local schedd's files in HTCondor's configuration."
    )
    max_remote_jobs: Count = Field(
        50_000, ge=1, description="The most that one remote pass reads, the first one included."
    )
    keep_environment: bool = Field(
        False, description="Store jobs' environments. Pages and the API never show them."
    )
