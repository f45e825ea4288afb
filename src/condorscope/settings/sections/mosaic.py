"""`[mosaic]`: how jobs are coloured in the picture of the pool."""

from pydantic import Field

from condorscope.settings.kinds import Seconds, SettingsSection


class MosaicSettings(SettingsSection):
    """The thresholds of the mosaic's colours."""

    efficient: float = Field(0.7, gt=0, le=1, description="The CPU use from which a job is green.")
    young: Seconds = Field(900, description="Seconds for which a job is drawn at its lightest.")
