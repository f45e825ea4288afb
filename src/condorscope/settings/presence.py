"""Finds whether anything is set at all, since checking the settings slows a command's start."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import platformdirs

if TYPE_CHECKING:
    from condorscope.settings.schema import Settings


PREFIX = "CONDORSCOPE_"
SYSTEM_FILE = Path("/etc/condorscope/config.toml")


def default_file(environment: Mapping[str, str]) -> Path | None:
    if named := environment.get(PREFIX + "CONFIG"):
        return Path(named)
    return next((path for path in (own_file(), SYSTEM_FILE) if os.path.exists(path)), None)


def own_file() -> Path:
    return platformdirs.user_config_path("condorscope") / "config.toml"


def _may_set_something(file: Path | None) -> bool:
    """False for no file, and for the one that a package installs, while it has only comments."""
    if file != SYSTEM_FILE:
        return file is not None
    try:
        lines = SYSTEM_FILE.read_bytes().splitlines()
    except OSError:
        # Loading it will say what is wrong.
        return True
    return any(line and not line.startswith(b"#") for line in lines)


def settings_if_any(flags: Mapping[str, object], file: Path | None) -> Settings | None:
    """Loads the settings, or returns None if no flag, variable or file gives any."""
    has_variables = any(name.startswith(PREFIX) and value for name, value in os.environ.items())
    has_flags = any(value not in (None, []) for value in flags.values())
    if not (file or has_flags or has_variables or _may_set_something(default_file(os.environ))):
        return None
    from condorscope.settings.load import load_settings

    return load_settings(flags, file)
