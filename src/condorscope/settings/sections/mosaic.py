"""`[mosaic]`: how jobs are coloured in the picture of the pool."""

from pydantic import Field

from condorscope.settings.kinds import Seconds, SettingsSection


class MosaicSettings(SettingsSection):
    """The thresholds of the mosaic's colours."""

    efficient: float = Field(
        0.7,
        gt=0,
        le=1,
        description="The CPU efficiency from which the mosaic draws a job as efficient, in green.",
    )
    young: Seconds = Field(
        900,
        description="Seconds after its start for which the mosaic draws a job in the lightest "
        "shade.",
    )
