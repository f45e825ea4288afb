"""`[search]`: limits on searches and exports."""

from pydantic import Field

from condorscope.settings.kinds import Count, Seconds, SettingsSection


class SearchSettings(SettingsSection):
    """The time and size that one search or export may take."""

    seconds: Seconds = Field(
        60, description="Seconds that a search or an analysis may spend reading ads."
    )
    max_export_jobs: Count = Field(
        1_000_000,
        description="The most jobs in one export over HTTP. The command has no such limit.",
    )
