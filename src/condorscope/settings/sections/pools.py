"""`[[pools]]`: the pools to watch."""

import re
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from condorscope.settings.kinds import SettingsSection, as_list, host_and_port


class PoolSettings(SettingsSection):
    """One pool: its name, its collectors and its token."""

    name: str = Field(
        min_length=1,
        description="The pool's name on pages and in the `pool` label. By default, its first "
        "collector.",
    )
    collectors: Annotated[
        tuple[Annotated[str, AfterValidator(host_and_port)], ...], BeforeValidator(as_list)
    ] = Field(
        min_length=1,
        description="The `HOST[:PORT]` of each collector. One is read, and the others stand by.",
    )
    token_file: Path | None = Field(None, description="A file with this pool's HTCondor token.")

    @model_validator(mode="before")
    @classmethod
    def _short_form(cls, value: Any) -> Any:
        """Accepts `[NAME=]HOST,HOST` for a table, and supplies the default name."""
        if isinstance(value, str):
            named = re.fullmatch(r"([^=?<]+)=(.*)", value)
            value = {"name": named[1], "collectors": named[2]} if named else {"collectors": value}
        if isinstance(value, dict) and "name" not in value:
            collectors = as_list(value.get("collectors"))
            if isinstance(collectors, list) and collectors:
                return {"name": collectors[0], **value}
        return value
