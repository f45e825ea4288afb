"""Rewrites the shipped dashboards: `uv run python -m monitoring.generate`."""

import json

from condorscope.outputs.monitoring.folder import SHIPPED
from monitoring.dashboards import dashboards


def generated() -> dict[str, str]:
    files = {}
    for name, dashboard in dashboards().items():
        files[f"dashboards/{name}.json"] = json.dumps(dashboard, indent=1, sort_keys=True) + "\n"
    return files


if __name__ == "__main__":
    for name, text in generated().items():
        (SHIPPED / name).write_text(text)
