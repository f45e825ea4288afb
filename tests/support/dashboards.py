"""The shipped dashboards' queries, with variables filled in as Grafana does."""

import json
import re

from condorscope.outputs.monitoring.folder import SHIPPED

BOARDS = {path.stem: json.loads(path.read_text()) for path in SHIPPED.glob("dashboards/*.json")}


def queries(board, **chosen):
    """By panel title and legend."""
    values = {own["name"]: own.get("allValue") for own in BOARDS[board]["templating"]["list"]}
    values |= {"__rate_interval": "20s", **chosen}
    return {
        (panel["title"], target.get("legendFormat")): re.sub(
            r"\$(\w+)", lambda name: values[name[1]], target["expr"]
        )
        for panel in BOARDS[board]["panels"]
        for target in panel["targets"]
    }
