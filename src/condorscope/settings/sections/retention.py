"""`[retention]`: how long the store keeps jobs and trends."""

from pydantic import Field

from condorscope.settings.kinds import Days, SettingsSection


class RetentionSettings(SettingsSection):
    """The ages at which stored data is deleted."""

    job_days: Days | None = Field(
        None,
        description="Delete jobs that finished more than this many days ago. By default, no job "
        "is deleted.",
    )
    trend_days: Days | None = Field(
        None,
        description="Delete trends and machine ads that are older than this many days. By "
        "default, none is deleted.",
    )
    curve_days: Days = Field(
        90, description="Delete the curves of jobs that ended more than this many days ago."
    )
    problem_days: Days = Field(
        400, description="Delete problems that ended more than this many days ago."
    )
