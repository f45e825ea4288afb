"""Rewrites the parts of the docs that come from the code: `uv run python docs/generate.py`."""

import json
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from pydantic import BaseModel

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
    yield from ("| Rule | Holds when | After | Severity | What to do |", "|---|---|---|---|---|")
    for rule in BUILT_IN.values():
        limits = "".join(
            f" `{key}` ({span(limit.value) if limit.is_age else limit.value}) is {limit.meaning}."
            for key, limit in rule.limits.items()
        )
        marks = " ¹" * bool(rule.twin) + " ²" * (not rule.notifies)
        cells = rule.meaning + limits, span(rule.after_seconds), rule.severity, rule.runbook
        yield f"| `{rule.name}`{marks} | {' | '.join(cells)} |"


def settings() -> Iterator[str]:
    yield from ("| Key | Default | Meaning |", "|---|---|---|")
    yield from _setting_rows(Settings, "")


def _setting_rows(model: type[BaseModel], prefix: str) -> Iterator[str]:
    for key, field in model.model_fields.items():
        if field.description:
            unset = field.is_required() or field.default in (None, (), {})
            default = "" if unset else f"`{json.dumps(field.default)}`"
            yield f"| `{prefix}{key}` | {default} | {field.description} |"
        if section := section_of(model, key):
            yield from _setting_rows(
                section, f"{key}.NAME." if key == "rules" else f"{prefix}{key}."
            )


_PARTS: dict[str, Callable[[], Iterator[str]]] = {
    "metrics": metrics,
    "gpu_metrics": gpu_metrics,
    "settings": settings,
    "rules": rules,
}


def regenerated(page: str) -> str:
    return _GENERATED.sub(lambda part: part[1] + "\n".join([*_PARTS[part[2]](), part[3]]), page)


if __name__ == "__main__":
    for path in Path(__file__).parent.glob("*.md"):
        path.write_text(regenerated(path.read_text()))
