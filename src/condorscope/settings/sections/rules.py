"""`[rules.NAME]`: changes to a rule, or a rule of the admin's own."""

from typing import Literal, Self

from pydantic import ConfigDict, Field, model_validator

from condorscope.settings.kinds import Age, Count, SettingsSection


class RuleSettings(SettingsSection):
    """What is set for one rule. Any other key is one of its limits, which `problems` checks."""

    model_config = ConfigDict(extra="allow", frozen=True)

    enabled: bool = Field(True, description="Set it to false to turn the rule off.")
    after: Age | None = Field(
        None, description="How long the rule must hold before it opens a problem, such as `5m`."
    )
    severity: Literal["critical", "warning", "info"] | None = Field(
        None, description="`critical`, `warning` or `info`."
    )
    notify: bool | None = Field(
        None, description="Whether the admin is sent notices of the rule's problems."
    )
    jobs: str | None = Field(
        None, description="For a rule of your own about jobs, a constraint over the queued jobs."
    )
    machines: str | None = Field(
        None, description="For a rule of your own about machines, a constraint over the slots."
    )
    count: Count = Field(
        1, ge=1, description="How many jobs or machines must meet that constraint."
    )
    runbook: str | None = Field(
        None, description="What to do about the problem. Notices include this text."
    )

    @model_validator(mode="after")
    def _has_one_constraint(self) -> Self:
        if self.jobs and self.machines:
            raise ValueError("give `jobs` or `machines`, not both")
        return self
