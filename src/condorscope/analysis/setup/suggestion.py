"""A suggestion, and what the suggestions are worked out from."""

import json
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

from condorscope.collect.doctor import Findings
from condorscope.model.tables import rows_of
from condorscope.settings.schema import Settings

_MOST_NAMED = 3


@dataclass(frozen=True)
class SetupStep:
    """Lines to add or to run. `kind` is `settings`, `htcondor` or `shell`."""

    kind: str
    # A phrase that leads up to the lines, such as "On each worker, run".
    where: str
    lines: list[str]


@dataclass(frozen=True)
class Suggestion:
    """Something that is missing here, with the steps that add it and its page in the manual."""

    name: str
    message: str
    steps: list[SetupStep]
    manual: str


@dataclass(frozen=True)
class Install:
    """The settings, and what was found of the pools and the running server."""

    settings: Settings
    found: Findings
    # What each schedd's agent offers. None if no server runs here that could say.
    agents: Mapping[str, Collection[str]] | None

    @cached_property
    def slot_groups(self) -> list[dict[str, str]]:
        """A row for the slots of each machine, with the sum of their GPUs."""
        keys = ["machine", "ip", "glidein", "site"]
        tables = (t.group_by(keys).aggregate([("capacity_gpus", "sum")]) for t in self.found.slots)
        return [row for table in tables for row in rows_of(table)]

    @property
    def own_machines(self) -> list[str]:
        """The machines that the admin can install something on, which glideins are not."""
        return sorted({row["machine"] for row in self.slot_groups if not row["glidein"]})

    def add_settings(self, table: str, **values: object) -> SetupStep:
        """Words the lines so that they can be pasted. TOML allows a table's heading only once."""
        lines = [f"{key} = {json.dumps(value)}" for key, value in values.items()]
        if not table:
            return SetupStep("settings", "Add to the settings, above the first [table]", lines)
        if table in self.settings.model_fields_set:
            return SetupStep("settings", f"Add to the settings, under [{table}]", lines)
        return SetupStep("settings", "Add to the settings", [f"[{table}]", *lines])


def some_of(names: Iterable[str]) -> str:
    """Lists the first few names, and counts the rest."""
    listed = sorted(names)
    if len(listed) > _MOST_NAMED:
        listed[_MOST_NAMED:] = [f"{len(listed) - _MOST_NAMED:,} more"]
    return " and ".join(filter(None, [", ".join(listed[:-1]), listed[-1]]))
