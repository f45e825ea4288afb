"""Writes the packages' settings file from the schema, with every setting commented out."""

import json
import re
import textwrap
from collections.abc import Iterator
from typing import get_origin

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from condorscope.settings.load import section_of
from condorscope.settings.schema import Settings

_HEADER = """\
## Condorscope's settings. With none, it watches the pool in this host's HTCondor configuration.
##
## To change a setting, remove the # before it, and before the [table] that it stands under.
## The value shown is the default. Where there is none, put yours in place of the dots.
## `condorscope doctor` checks this file, and `systemctl restart condorscope` applies it.
##
## Every user's commands on this host read this file, so keep passwords out of it. The manual,
## in /usr/share/doc/condorscope/docs, says where they go: see install.md.
"""


def commented_settings() -> str:
    return "\n".join([_HEADER.rstrip(), *_table(Settings, "")]) + "\n"


def _table(model: type[BaseModel], prefix: str) -> Iterator[str]:
    """Yields a table's own keys and then the tables within it, since TOML needs that order."""
    sections = {key: section_of(model, key) for key in model.model_fields}
    for key, field in model.model_fields.items():
        if not sections[key]:
            yield from ("", *_comment(field), f"#{key} = {_default(field)}")
    for key, field in model.model_fields.items():
        if section := sections[key]:
            name, holder = prefix + key, get_origin(field.annotation)
            heading = {tuple: f"[[{name}]]", dict: f"[{name}.NAME]"}.get(holder, f"[{name}]")
            yield from ("", "", *_comment(field), f"#{heading}")
            yield from _table(section, f"{name}.")


def _comment(field: FieldInfo) -> list[str]:
    text = re.sub(r"\[([^\]]+)\]\(([\w-]+\.md)[^)]*\)", r"\1 (see \2)", field.description or "")
    return textwrap.wrap(text, 100, initial_indent="## ", subsequent_indent="## ")


def _default(field: FieldInfo) -> str:
    if field.is_required() or field.default is None:
        return "..."
    # For numbers, booleans, texts, lists and empty tables, JSON is TOML.
    return json.dumps(field.default)
