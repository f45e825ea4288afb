"""Rewrites the parts of the docs that come from the code: `uv run python docs/generate.py`."""

import json
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from condorscope.model.units.formatting import span
from condorscope.node.gpu.metrics import CATALOG
from condorscope.outputs.metrics.catalog import SECTIONS
from condorscope.problems.catalog import BUILT_IN
from condorscope.settings.load import section_of
from condorscope.settings.schema import Settings

_GENERATED = re.compile(r"(<!-- generated: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)


def metrics() -> Iterator[str]:
    for title, section in SECTIONS.items():
        yield from ("", f"### {title}", "", "| Metric | Labels | Meaning |", "|---|---|---|")
        for metric in section:
            yield f"| `{metric.name}` | {', '.join(metric.labels)} | {metric.help} |"
    yield ""


def gpu_metrics() -> Iterator[str]:
    yield from ("| Metric | Labels | Meaning |", "|---|---|---|")
    for name, (labels, meaning) in CATALOG.items():
        yield f"| `{name}` | {', '.join(labels.split())} | {meaning} |"


def rules() -> Iterator[str]:
    yield from ("| Rule | Holds when | Delay | Severity | What to do |", "|---|---|---|---|---|")
    for rule in BUILT_IN.values():
        marks = " ¹" * bool(rule.twin) + " ²" * (not rule.notifies)
        cells = rule.meaning, span(rule.after_seconds), rule.severity, rule.runbook
        yield f"| `{rule.name}`{marks} | {' | '.join(cells)} |"


def thresholds() -> Iterator[str]:
    yield from ("| Rule | Threshold | Default | Meaning |", "|---|---|---|---|")
    for rule in BUILT_IN.values():
        for key, limit in rule.limits.items():
            default = span(limit.value) if limit.is_age else limit.value
            meaning = limit.meaning[0].upper() + limit.meaning[1:]
            yield f"| `{rule.name}` | `{key}` | {default} | {meaning} |"


def settings() -> Iterator[str]:
    """A table for the top-level keys, and then one for each section of the file."""
    tables: dict[str, list[str]] = {"General": []}
    for key, field in Settings.model_fields.items():
        title = f"`{key}`" if section_of(Settings, key) else "General"
        tables.setdefault(title, []).extend(_setting_rows(Settings, "", key, field))
    for title, rows in tables.items():
        yield from ("", f"### {title}", "", "| Key | Default | Meaning |", "|---|---|---|", *rows)
    yield ""


def _setting_rows(model: type[BaseModel], prefix: str, key: str, field: FieldInfo) -> Iterator[str]:
    """The row of one setting, followed by those of the settings inside it."""
    if field.description:
        unset = field.is_required() or field.default in (None, (), {})
        default = "" if unset else f"`{json.dumps(field.default)}`"
        yield f"| `{prefix}{key}` | {default} | {field.description} |"
    if section := section_of(model, key):
        inner_prefix = f"{key}.NAME." if key == "rules" else f"{prefix}{key}."
        for inner_key, inner_field in section.model_fields.items():
            yield from _setting_rows(section, inner_prefix, inner_key, inner_field)


_PARTS: dict[str, Callable[[], Iterator[str]]] = {
    "metrics": metrics,
    "gpu_metrics": gpu_metrics,
    "settings": settings,
    "rules": rules,
    "thresholds": thresholds,
}


def regenerated(page: str) -> str:
    return _GENERATED.sub(lambda part: part[1] + "\n".join([*_PARTS[part[2]](), part[3]]), page)


if __name__ == "__main__":
    for path in Path(__file__).parent.glob("*.md"):
        path.write_text(regenerated(path.read_text()))
