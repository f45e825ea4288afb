"""Rewrites the shipped rules and dashboards: `uv run python -m monitoring.generate`."""

import json

import yaml

from condorscope.outputs.monitoring.folder import SHIPPED
from monitoring.dashboards import dashboards
from monitoring.rules import rule_file


def generated() -> dict[str, str]:
    files = {"rules.yml": yaml.safe_dump(rule_file(), sort_keys=False, width=100)}
    for name, dashboard in dashboards().items():
        files[f"dashboards/{name}.json"] = json.dumps(dashboard, indent=1, sort_keys=True) + "\n"
    return files


if __name__ == "__main__":
    for name, text in generated().items():
        (SHIPPED / name).write_text(text)
