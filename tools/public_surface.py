"""Prints all that scripts can depend on, a name a line: uv run python -m tools.public_surface"""

import re
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import typer.main
from pydantic import TypeAdapter

from condorscope.cli.main import make_app
from condorscope.collect.doctor import DoctorReport
from condorscope.collect.history.importing import ImportResult
from condorscope.model.history import WriteCounts
from condorscope.node.gpu.metrics import CATALOG
from condorscope.node.gpu.reading import GpuReading
from condorscope.node.site_check.survey import Readiness
from condorscope.node.who.survey import Survey
from condorscope.outputs.metrics.catalog import SECTIONS
from condorscope.settings.schema import Settings
from condorscope.store.verification import Verification
from tests.support.command import Server, condorscope

Schema = dict[str, Any]
# What `--json` prints, for the commands whose result no route gives.
_PRINTED = {
    "doctor": DoctorReport,
    "gpu": GpuReading,
    "import": ImportResult,
    "migrate": WriteCounts,
    "site-check": Readiness,
    "verify": Verification,
    "who": Survey,
}


def _commands(command: Any, path: str) -> Iterator[str]:
    yield f"command {path}"
    for parameter in command.params:
        yield from (f"command {path} {flag}" for flag in parameter.opts if flag.startswith("-"))
    for name, inner in getattr(command, "commands", {}).items():
        yield from _commands(inner, f"{path} {name}")


def _fields(schema: Schema, named: Schema, path: str, above: tuple[str, ...] = ()) -> Iterator[str]:
    """By their paths, since the names of the classes behind them are free to change."""
    if name := schema.get("$ref", "").rpartition("/")[2]:
        if name not in above:
            yield from _fields(named[name], named, path, (*above, name))
        return
    for key, inner in schema.get("properties", {}).items():
        yield f"{path}.{key}"
        yield from _fields(inner, named, f"{path}.{key}", above)
    for inner in (
        *schema.get("anyOf", ()),
        schema.get("items"),
        schema.get("additionalProperties"),
    ):
        if isinstance(inner, dict):
            yield from _fields(inner, named, path, above)


def _routes(openapi: Schema) -> Iterator[str]:
    named = openapi["components"]["schemas"]
    for path, methods in openapi["paths"].items():
        for method, operation in methods.items():
            yield (route := f"route {method.upper()} {path}")
            yield from (f"{route} ?{each['name']}" for each in operation.get("parameters", ()))
            parts = {
                "body": operation.get("requestBody"),
                "answer": operation["responses"].get("200"),
            }
            for part, described in parts.items():
                for content in (described or {}).get("content", {}).values():
                    yield from _fields(content.get("schema", {}), named, f"{route} {part}")


def _printed() -> Iterator[str]:
    for command, kind in _PRINTED.items():
        schema = TypeAdapter(kind).json_schema(mode="serialization")
        yield from _fields(schema, schema.get("$defs", {}), f"json {command} ")


def surface(openapi: Schema) -> set[str]:
    settings = Settings.model_json_schema()
    labels = {metric.name: metric.labels for section in SECTIONS.values() for metric in section}
    labels |= {name: own.split() for name, (own, _) in CATALOG.items()}
    gpu_flags = re.findall(r"(?<![\w-])--[a-z-]+", condorscope("gpu", "--help").stdout)
    return {
        *_commands(typer.main.get_command(make_app()), "condorscope"),
        *(f"command condorscope gpu {flag}" for flag in gpu_flags),
        *_fields(settings, settings["$defs"], "setting "),
        *_routes(openapi),
        *_printed(),
        *(f"metric {name} {label}".strip() for name, own in labels.items() for label in ("", *own)),
    }


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        server = Server(Path(folder, "log"), "--demo", "--demo-cores", 0)
        try:
            print(*sorted(surface(server.api("openapi.json"))), sep="\n")
        finally:
            server.stop()
