"""`[retention]`: how long the store keeps jobs and trends."""

from pydantic import Field

from condorscope.settings.kinds import Days, SettingsSection


class RetentionSettings(SettingsSection):
    """The ages at which stored data is deleted."""

    job_days: Days | None = Field(
        None, description="Delete jobs that finished longer ago. By default, none is deleted."
    )
    trend_days: Days | None = Field(None, description="The same for trends and machine ads.")
    curve_days: Days = Field(90, description="The same for the curves of jobs that have ended.")
    problem_days: Days = Field(400, description="The same for problems that have ended.")
