"""Prints all that scripts can depend on, a name a line: uv run python -m tools.public_surface"""

import inspect
import re
import tempfile
from collections.abc import Iterator
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any, get_args, get_type_hints

import typer.main
from pydantic import TypeAdapter

from condorscope import client
from condorscope.cli.main import make_app
from condorscope.collect.history.importing import ImportResult
from condorscope.connection.doctor import DoctorReport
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


def _parameters(function: Any, path: str) -> Iterator[str]:
    """A caller depends on a parameter's name, its place if it has one, and its default."""
    yield f"{path}()"
    parameters = [p for p in inspect.signature(function).parameters.values() if p.name != "self"]
    for place, each in enumerate(parameters):
        yield f"{path}({each.name})"
        if each.kind is each.POSITIONAL_OR_KEYWORD:
            yield f"{path}({each.name} at {place})"
        if each.default is not each.empty:
            yield f"{path}({each.name}={each.default!r})"


def _attributes(hint: Any, path: str, above: tuple[type, ...] = ()) -> Iterator[str]:
    """The fields of a result, and of all that it holds, by their paths."""
    for inner in get_args(hint):
        yield from _attributes(inner, path, above)
    if isinstance(hint, type) and is_dataclass(hint) and hint not in above:
        hints = get_type_hints(hint)
        for name in (each.name for each in fields(hint) if not each.name.startswith("_")):
            yield f"{path}.{name}"
            yield from _attributes(hints[name], f"{path}.{name}", (*above, hint))


def _python() -> Iterator[str]:
    for name in client.__all__:
        yield (path := f"python {name}")
        offered = getattr(client, name)
        if inspect.isfunction(offered):
            yield from _parameters(offered, path)
        elif issubclass(offered, Exception):
            yield from (f"{path} is {base.__name__}" for base in offered.__mro__[1:-2])
        else:
            yield from _attributes(offered, path)
    yield from _parameters(client.Client, "python Client")
    for name in ("JobList.jobs", "CheckAnswer.is_sound", "WaitResult.exit_status"):
        if hasattr(getattr(client, name.partition(".")[0]), name.partition(".")[2]):
            yield f"python {name}"
    for kind in (client.Client, client.JobList):
        for name, method in inspect.getmembers(kind, inspect.isfunction):
            path = f"python {kind.__name__}.{name}"
            if not name.startswith("_"):
                yield from _parameters(method, path)
                yield f"{path} gives {get_type_hints(method)['return'].__name__}"
            elif name in ("__enter__", "__iter__", "__len__", "__getitem__"):
                yield path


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
        *_python(),
        *(f"metric {name} {label}".strip() for name, own in labels.items() for label in ("", *own)),
    }


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        server = Server(Path(folder, "log"), "--demo", "--demo-cores", 0)
        try:
            print(*sorted(surface(server.api("openapi.json"))), sep="\n")
        finally:
            server.stop()
