"""The rules that have a PromQL twin, as Prometheus reads them."""

from collections.abc import Iterable
from string import Template

from condorscope.problems.rule import Rule, Twin


def _alert(rule: Rule, twin: Twin) -> dict[str, object]:
    limits = {name: f"{limit.value:.12g}" for name, limit in rule.limits.items()}
    minutes, seconds = divmod(round(rule.after_seconds), 60)
    return {
        "alert": rule.name,
        "expr": Template(twin.expression).substitute(limits),
        "for": f"{minutes}m{seconds}s" if seconds else f"{minutes}m",
        "labels": {"severity": rule.severity},
        # Prometheus would take braces in a site's own runbook for a template.
        "annotations": {"summary": twin.summary, "runbook": rule.runbook.replace("{{", "{ {")},
    }


def rule_file(rules: Iterable[Rule]) -> dict[str, object]:
    alerts = [_alert(rule, rule.twin) for rule in rules if rule.twin]
    return {"groups": [{"name": "condorscope", "rules": alerts}]}
