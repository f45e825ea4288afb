"""`[demo]`: the simulated pool."""

from pydantic import Field

from condorscope.settings.kinds import Count, SettingsSection


class DemoSettings(SettingsSection):
    """The size and seed of the simulated pool."""

    cores: Count = Field(2000, le=1_000_000, description="The size of the simulated pool.")
    seed: int = Field(1, description="The same seed and size give the same pool.")
