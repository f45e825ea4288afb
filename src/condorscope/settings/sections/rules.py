"""`[rules.NAME]`: changes to a rule, or a rule of the admin's own."""

from typing import Literal, Self

from pydantic import ConfigDict, Field, model_validator

from condorscope.settings.kinds import Age, Count, SettingsSection


class RuleSettings(SettingsSection):
    """What is set for one rule. Any other key is one of its limits, which `problems` checks."""

    model_config = ConfigDict(extra="allow", frozen=True)

    enabled: bool = Field(True, description="Set it to false to turn the rule off.")
    after: Age | None = Field(None, description="How long it must hold, such as `5m`.")
    severity: Literal["critical", "warning", "info"] | None = Field(
        None, description="`critical`, `warning` or `info`."
    )
    notify: bool | None = Field(None, description="Whether the admin is sent notices of it.")
    jobs: str | None = Field(None, description="For your own rule, a constraint over queued jobs.")
    machines: str | None = Field(None, description="Or one over slots, whose machines are counted.")
    count: Count = Field(1, ge=1, description="How many must meet that constraint.")
    runbook: str | None = Field(None, description="What to do about it, for the notice.")

    @model_validator(mode="after")
    def _has_one_constraint(self) -> Self:
        if self.jobs and self.machines:
            raise ValueError("give `jobs` or `machines`, not both")
        return self
