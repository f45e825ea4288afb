"""`[metrics]`: caps on the number of series."""

from pydantic import Field

from condorscope.settings.kinds import Count, SettingsSection


class MetricsSettings(SettingsSection):
    """The caps that keep a scrape's size bounded."""

    max_owners: Count = Field(
        200,
        description="The most owners per schedd, or users per pool, that get a series of their "
        "own.",
    )
    max_machines: Count = Field(
        1000, description="The most machines per pool that get a series of their own."
    )
    max_groups: Count = Field(
        200,
        description="The most series per schedd or pool for each declared gauge, for platforms, "
        "and for GPU models.",
    )
    compatibility: bool = Field(
        True,
        description="Export the six compatibility gauges that older dashboards use. No cap "
        "applies to them.",
    )
