"""Decides where a question goes. It loads little, since every command starts with it."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from condorscope.model.errors import Unavailable, UsageError
from condorscope.settings.presence import settings_if_any

if TYPE_CHECKING:
    from condorscope.server_client import ServerClient
    from condorscope.settings.schema import Settings


class Origin(Enum):
    """Where an answer comes from."""

    SERVER = auto()
    # Through the server that holds the folder, or from its store if none does.
    DATA_FOLDER = auto()
    POOL = auto()


@dataclass(frozen=True)
class Target:
    """The settings of a command or client, and what its caller named outright."""

    # None if nothing at all is set, which spares loading them.
    given: Settings | None
    named: Origin | None = None
    # The schedds that the caller asked about. A server's settings may list others to watch.
    schedds: tuple[str, ...] = ()
    # A connection to the settings' server that outlasts one question.
    server: ServerClient | None = None

    @classmethod
    def of(cls, flags: Mapping[str, object], config: Path | None) -> Target:
        """Loads the settings. `flags` may have `pool`, `data`, `server` and a list as `schedd`."""
        if flags.get("pool") and flags.get("data"):
            raise UsageError("--pool asks the pool, and --data a data folder. Give one.")
        origins = {"pool": Origin.POOL, "data": Origin.DATA_FOLDER, "server": Origin.SERVER}
        named = next((origin for flag, origin in origins.items() if flags.get(flag)), None)
        schedds = flags.get("schedd")
        asked = tuple(schedds) if isinstance(schedds, list) else ()
        return cls(settings_if_any(flags, config), named, asked)

    @cached_property
    def settings(self) -> Settings:
        from condorscope.settings.schema import Settings

        return self.given or Settings()

    @property
    def chosen(self) -> Origin | None:
        """What the caller named, or else the server that the settings name."""
        return self.named or (Origin.SERVER if self.given and self.given.server else None)

    def origin(self, narrows_to_schedds: bool = True) -> Origin:
        """Where a question about many jobs goes: as chosen, or else to a store, or to the pool.

        `narrows_to_schedds` is false for a question that a store answers only for all schedds.
        """
        if self.schedds and not narrows_to_schedds:
            if self.named in (Origin.SERVER, Origin.DATA_FOLDER):
                raise UsageError(
                    "A server or a data folder answers this for all its schedds. With --schedd, "
                    "leave out --server and --data, and that schedd is asked itself."
                )
            return Origin.POOL
        if self.chosen:
            return self.chosen
        if self.settings.data or self.settings.store.url:
            return Origin.DATA_FOLDER
        try:
            return Origin.POOL if is_empty(self.settings.data_folder) else Origin.DATA_FOLDER
        except PermissionError:
            # It is in another account's home, as after `su`.
            return Origin.POOL

    def reach(self, origin: Origin | None, stack: ExitStack) -> ServerClient | None:
        """Opens a server's or a data folder's routes until `stack` closes. Otherwise None."""
        if origin is Origin.SERVER:
            from condorscope.server_client import remote

            return self.server or stack.enter_context(remote(self.settings))
        if origin is Origin.DATA_FOLDER:
            from condorscope.connection.data_folder import as_owner

            return stack.enter_context(as_owner(self.settings))
        return None

    def chosen_routes(self, stack: ExitStack) -> ServerClient | None:
        """For a question about one job or user, which goes to the pool unless told otherwise."""
        return self.reach(self.chosen, stack)

    def stored_routes(self, stack: ExitStack) -> ServerClient:
        """For a question that the pool cannot answer: the chosen server, or the data folder."""
        client = self.reach(
            Origin.SERVER if self.chosen is Origin.SERVER else Origin.DATA_FOLDER, stack
        )
        assert client is not None
        return client

    def running_server(self, stack: ExitStack) -> ServerClient | None:
        """For a question about the present, which no store can answer. None means the pool."""
        if (origin := self.origin()) is not Origin.DATA_FOLDER:
            return self.reach(origin, stack)
        from condorscope.connection.data_folder import holder_of

        client = holder_of(self.settings.data_folder, stack)
        if client is None and self.named:
            raise Unavailable(
                f"No server runs on {self.settings.data_folder}, and a store alone does not know "
                "the present. Leave out --data to ask the pool."
            )
        return client


def is_empty(folder: Path) -> bool:
    """Whether nothing was ever stored in a data folder. It need not exist."""
    if not folder.exists():
        return True
    from condorscope.store.folder import FORMAT_FILE, stored_parts

    return not (folder / FORMAT_FILE).exists() and not stored_parts(folder)
