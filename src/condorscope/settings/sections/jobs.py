"""`[jobs]`: how running jobs are judged."""

from pydantic import Field

from condorscope.settings.kinds import Age, SettingsSection


class JobSettings(SettingsSection):
    """How long a job's curve is watched before a verdict."""

    stalled_after: Age = Field(
        1800,
        gt=0,
        description="How long a job must show no sign of life to be [stalled](curves.md#verdicts).",
    )
