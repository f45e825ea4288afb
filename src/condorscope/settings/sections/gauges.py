"""`[[gauges]]`: gauges that the admin declares over job or slot ads."""

import re
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from condorscope.settings.kinds import Attributes, SettingsSection
from condorscope.sources.classad.expressions import parse_expression

_JOB_ID_ATTRIBUTES = {"clusterid", "procid", "globaljobid", "jobid", "dagmanjobid"}
_TAKEN_LABELS = {"job", "instance", "pool", "schedd", "le", "quantile"}


def _expression(written: str) -> str:
    parse_expression(written)
    return written


Expression = Annotated[str, AfterValidator(_expression)]


class GaugeSettings(SettingsSection):
    """One gauge: a sum over the ads that match a constraint, grouped by attributes."""

    name: str = Field(pattern=r"^[a-z_][a-z0-9_]*$", description="The metric's full name.")
    help: str = Field("Declared in the settings.", description="The metric's HELP text.")
    ads: Literal["jobs", "slots"] = Field(
        description="Which ads the metric sums over: `jobs` or `slots`."
    )
    constraint: Expression = Field("true", description="A ClassAd constraint that selects the ads.")
    sum: Expression = Field(
        "1", description="A ClassAd expression for the amount that each ad adds."
    )
    by: Attributes = Field(
        (), description="Attributes to group by. Each becomes a label, with its name in snake case."
    )

    @property
    def labels(self) -> tuple[str, ...]:
        return tuple(re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", name).lower() for name in self.by)

    @model_validator(mode="after")
    def _safe_labels(self) -> Self:
        for attribute, label in zip(self.by, self.labels, strict=True):
            if attribute.lower() in _JOB_ID_ATTRIBUTES:
                raise ValueError(
                    f"{attribute} would make a series per job; group by something else"
                )
            if label in _TAKEN_LABELS or self.labels.count(label) > 1:
                raise ValueError(f"the label {label} is taken; remove {attribute} from `by`")
        return self
