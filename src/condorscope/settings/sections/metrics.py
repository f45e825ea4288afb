"""`[metrics]`: caps on the number of series."""

from pydantic import Field

from condorscope.settings.kinds import Count, SettingsSection


class MetricsSettings(SettingsSection):
    """The caps that keep a scrape's size bounded."""

    max_owners: Count = Field(
        200, description="Owners per schedd, or users per pool, with a series of their own."
    )
    max_machines: Count = Field(1000, description="Machines per pool with a series of their own.")
    max_groups: Count = Field(
        200, description="Series per source of a declared gauge, of platforms and of GPU models."
    )
    compatibility: bool = Field(
        True, description="Export the six gauges of older dashboards, which no cap limits."
    )
