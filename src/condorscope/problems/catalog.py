"""All rules, with the admin's changes and additions."""

import difflib
import math
import re
from collections.abc import Iterable
from dataclasses import replace
from importlib import import_module

from condorscope.model.errors import UsageError
from condorscope.model.units.times import parse_age
from condorscope.problems.own_rules import own_rule
from condorscope.problems.rule import Limit, Rule
from condorscope.settings.schema import Settings
from condorscope.settings.sections.rules import RuleSettings

# Each file in `rules/`, in the order in which their findings are listed.
_FILES = (
    "exporter_down",
    "collector_down",
    "schedd_down",
    "stale_data",
    "schedd_overloaded",
    "negotiator_stalled",
    "hold_surge",
    "idle_beside_free_cores",
    "black_hole",
    "machine_missing",
    "gpu_missing",
    "gpu_reading_old",
    "history_gap",
    "feed_lagging",
    "disk_filling",
    "store_failing",
    "notices_failing",
    "incident",
    "workflow_stuck",
    "workflow_failed",
    "job_held_long",
    "job_stalled",
    "job_memory_growing",
    "job_restarting",
    "job_overdue",
    "job_uses_one_core",
    "gpu_unused",
    "heavy_waste",
    "version_differs",
)
BUILT_IN: dict[str, Rule] = {
    rule.name: rule
    for rule in (import_module(f"condorscope.problems.rules.{name}").RULE for name in _FILES)
}
_MOST_OWN_RULES = 50


def nearest_rule(name: str, names: Iterable[str]) -> str:
    """The rule that a mistyped name most likely means."""
    by_key = {each.lower().removeprefix("htcondor"): each for each in names}
    key = name.lower().replace("_", "").removeprefix("htcondor")
    return by_key[difflib.get_close_matches(key, by_key, n=1, cutoff=0)[0]]


def _limit(rule: Rule, key: str, value: object) -> Limit:
    where = f"rules.{rule.name}.{key}"
    if key not in rule.limits:
        keys = ", ".join(["enabled", "after", "severity", "notify", "runbook", *rule.limits])
        raise UsageError(f"{where}: no such setting. This rule has: {keys}.")
    limit = rule.limits[key]
    if limit.is_age and isinstance(value, str):
        try:
            value = parse_age(value)
        except ValueError as error:
            raise UsageError(f"{where}: {error}.") from None
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value < math.inf:
        raise UsageError(f"{where}: give a number, 0 or more. It is {limit.meaning}.")
    return limit._replace(value=value)


def _changed(rule: Rule, given: RuleSettings) -> Rule:
    limits = {key: _limit(rule, key, value) for key, value in (given.model_extra or {}).items()}
    return replace(
        rule,
        after_seconds=rule.after_seconds if given.after is None else given.after,
        severity=given.severity or rule.severity,
        notifies=rule.notifies if given.notify is None else given.notify,
        runbook=given.runbook or rule.runbook,
        limits={**rule.limits, **limits},
    )


def configured_rules(settings: Settings) -> dict[str, Rule]:
    """The rules that are turned on, by name. A mistake in their settings raises UsageError."""
    rules = dict(BUILT_IN)
    for name, given in settings.rules.items():
        is_own = bool(given.jobs or given.machines)
        if name in BUILT_IN and (is_own or "count" in given.model_fields_set):
            raise UsageError(
                f"rules.{name}: this rule is built in, and takes no `jobs`, `machines` or `count`. "
                "Give your own rule another name."
            )
        if name not in BUILT_IN and not is_own:
            raise UsageError(
                f"rules.{name}: no such rule. Did you mean {nearest_rule(name, BUILT_IN)}? "
                "A rule of your own needs `jobs` or `machines`."
            )
        if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_-]{0,63}", name):
            raise UsageError(f"rules.{name!r}: name it with up to 64 letters, digits, - and _.")
        rules[name] = _changed(own_rule(name, given) if is_own else rules[name], given)
        if not given.enabled:
            del rules[name]
    if len(rules.keys() - BUILT_IN.keys()) > _MOST_OWN_RULES:
        raise UsageError(
            f"rules: each asks the daemons, so at most {_MOST_OWN_RULES} can be added."
        )
    return rules
