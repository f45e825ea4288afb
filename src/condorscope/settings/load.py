"""Layers flags over variables over the file, and says which of them a bad value came from."""

import difflib
import logging
import os
import re
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, get_args

from pydantic import BaseModel, ValidationError

from condorscope.model.errors import UsageError
from condorscope.settings.presence import PREFIX, SYSTEM_FILE, default_file, own_file
from condorscope.settings.schema import Settings
from condorscope.sources.files.decoding import DamagedFile, clean_text

# Flags and variables name one pool or schedd at a time.
_SINGULAR = {"pool": "pools", "schedd": "schedds"}
KeyPath = tuple[str, ...]

log = logging.getLogger(__name__)


def load_settings(
    flags: Mapping[str, object],
    file: Path | None = None,
    environment: Mapping[str, str] = os.environ,
) -> Settings:
    """Reads and checks the settings. Raises UsageError with a line for each bad value."""
    file = file or default_file(environment)
    values = _read_file(file) if file else {}
    if file == own_file() and "server" not in values and os.access(SYSTEM_FILE, os.R_OK):
        site_wide = _read_file(SYSTEM_FILE)
        values = {key: site_wide[key] for key in ("server", "ca_file") if key in site_wide} | values
    origins: dict[KeyPath, str] = {}
    given = [
        *_variables(environment),
        *(
            (_BY_NAME[flag], value, "--" + flag.replace("_", "-"))
            for flag, value in flags.items()
            if value not in (None, [])
        ),
    ]
    for path, value, origin in given:
        section = values.setdefault(path[0], {}) if len(path) > 1 else values
        if isinstance(section, dict):
            section[path[-1]] = value
            origins[path] = origin
    try:
        return Settings.model_validate(values)
    except ValidationError as error:
        # Pydantic also calls a list too short when its only item is bad.
        faults = error.errors()
        faults = [fault for fault in faults if fault["type"] != "too_short"] or faults
        raise UsageError("\n".join(_explain(fault, origins, file) for fault in faults)) from None


def section_of(model: type[BaseModel], key: str) -> type[BaseModel] | None:
    """Returns the section that `key` holds, or holds a list of. A plain value gives None."""
    annotation = model.model_fields[key].annotation
    for candidate in (annotation, *get_args(annotation)):
        if isinstance(candidate, type) and issubclass(candidate, BaseModel):
            return candidate
    return None


def _key_paths() -> Iterator[KeyPath]:
    for key, field in Settings.model_fields.items():
        section = section_of(Settings, key)
        inner = list(section.model_fields) if section else []
        # A list of tables, such as the pools, is set as a whole.
        yield from [(key, name) for name in inner] if section is field.annotation else [(key,)]


_BY_NAME = {"_".join(path): path for path in _key_paths()} | {
    singular: (plural,) for singular, plural in _SINGULAR.items()
}
_BY_NAME |= {"nodes": ("machines", "list"), "names": ("accounting", "names")}


def _variables(environment: Mapping[str, str]) -> Iterator[tuple[KeyPath, object, str]]:
    for variable, value in sorted(environment.items()):
        if not variable.startswith(PREFIX) or not value or variable == PREFIX + "CONFIG":
            continue
        name = variable.removeprefix(PREFIX).lower().replace("__", "_")
        if name in _BY_NAME:
            yield _BY_NAME[name], value, variable
        else:
            nearest = PREFIX + _nearest(name, list(_BY_NAME)).upper()
            log.warning("%s is not a setting, and is ignored. Did you mean %s?", variable, nearest)


def _read_file(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as stream:
            text = clean_text(stream)
        # That is how `clean_text` writes a byte that is not UTF-8. In a comment it does no harm.
        if stray := re.search(r"(?m)^[^#\n]*\\x[89a-f][0-9a-f]", text):
            line = text.count("\n", 0, stray.end()) + 1
            raise UsageError(f"Line {line} of {path} is not UTF-8. Save the file as UTF-8.")
        return tomllib.loads(text)
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    except (ValueError, RecursionError, DamagedFile) as error:
        raise UsageError(
            f'{path} is not valid TOML: {error}. A line reads `interval = 15` or `key = "text"`.'
        ) from None


def _nearest(name: str, valid: Sequence[str]) -> str:
    return difflib.get_close_matches(name.lower(), valid, n=1, cutoff=0)[0]


def _valid_names(location: Sequence[int | str]) -> list[str]:
    model: type[BaseModel] = Settings
    for key in location[:-1]:
        if isinstance(key, str):
            model = section_of(model, key) or model
    # A key may be right and only stand in the wrong table.
    dotted = [".".join(path) for path in _key_paths() if len(path) > 1]
    return [*model.model_fields, *(dotted if model is Settings else ())]


def _explain(fault: Any, origins: Mapping[KeyPath, str], file: Path | None) -> str:
    """Words one of Pydantic's errors, naming the flag, variable or key that gave the value."""
    if not (location := fault["loc"]):
        # Settings of several tables do not go together, and the words name them.
        return f"{fault['ctx']['error']}."
    key = "".join(f"[{k + 1}]" if isinstance(k, int) else f".{k}" for k in location).lstrip(".")
    where = origins.get(location[:2]) or origins.get(location[:1]) or f"{file}: {key}"
    if fault["type"] == "extra_forbidden":
        if len(location) > 1 and location[-1] in Settings.model_fields:
            return f"{where}: no such setting here. Move `{location[-1]}` above the first [table]."
        nearest = _nearest(location[-1], _valid_names(location))
        return f"{where}: no such setting. Did you mean `{nearest}`?"
    if fault["type"] == "missing":
        return f"{where}: this key is required; add it."
    if fault["type"] == "value_error":
        return f"{where}: {fault['ctx']['error']}."
    message = fault["msg"].replace("Input should", "should").replace("valid tuple", "list")
    return f"{where}: {message}, not {fault['input']!r}."
