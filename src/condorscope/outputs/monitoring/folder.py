"""A folder that Prometheus and Grafana can be pointed at."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from urllib.parse import urlsplit

import yaml

from condorscope.model.errors import UserError
from condorscope.outputs.monitoring.alert_rules import rule_file
from condorscope.problems.rule import Rule

SHIPPED = Path(__file__).parent
USUAL_URL = "http://127.0.0.1:9888"


def _scrape_job(name: str, urls: Sequence[str]) -> dict[str, object]:
    groups: dict[tuple[str, str], list[str]] = {}
    for parts in map(urlsplit, urls):
        groups.setdefault((parts.scheme, parts.path), []).append(parts.netloc)
    targets = [
        {"targets": hosts, "labels": {"__scheme__": scheme, "__metrics_path__": path}}
        for (scheme, path), hosts in groups.items()
    ]
    return {"job_name": name, "static_configs": targets}


def monitoring_files(
    folder: Path, url: str, prometheus: str, nodes: Sequence[str], rules: Iterable[Rule]
) -> dict[str, str]:
    """Returns the text of each Prometheus and Grafana file, by its path within `folder`."""
    source = {"name": "Prometheus", "uid": "prometheus", "type": "prometheus", "access": "proxy"}
    provider = {"name": "condorscope", "folder": "HTCondor", "type": "file"}
    settings = {
        "prometheus.yml": {
            "global": {"scrape_interval": "15s", "evaluation_interval": "15s"},
            "rule_files": ["rules.yml"],
            "scrape_configs": [
                _scrape_job("htcondor", [f"{url}/metrics"]),
                _scrape_job("node", nodes),
            ],
        },
        "provisioning/datasources/condorscope.yml": {
            "apiVersion": 1,
            "datasources": [source | {"url": prometheus}],
        },
        "provisioning/dashboards/condorscope.yml": {
            "apiVersion": 1,
            "providers": [provider | {"options": {"path": str(folder / "dashboards")}}],
        },
    }
    files = {name: yaml.safe_dump(content, sort_keys=False) for name, content in settings.items()}
    files["rules.yml"] = yaml.safe_dump(rule_file(rules), sort_keys=False, width=100)
    for path in sorted(SHIPPED.glob("dashboards/*.json")):
        linked = path.read_text().replace(json.dumps(USUAL_URL), json.dumps(url))
        files[f"dashboards/{path.name}"] = linked
    return files


def write_folder(folder: Path, files: dict[str, str], overwrite: bool) -> None:
    """Writes the files. If one exists and differs, it writes none, unless `overwrite`."""
    try:
        for name, text in files.items():
            path = folder / name
            if not overwrite and path.exists() and path.read_bytes() != text.encode():
                raise UserError(
                    f"{path} is there already, and differs. Nothing was written. Name another "
                    "folder, or give --overwrite."
                )
        for name, text in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text)
    except OSError as error:
        raise UserError(f"Cannot write {error.filename}: {error.strerror}.") from None
