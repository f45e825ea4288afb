"""Decides where a question goes. It loads little, since every command starts with it."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path
from typing import TYPE_CHECKING

from condorscope.model.errors import Unavailable, UsageError
from condorscope.settings.load import load_settings
from condorscope.settings.schema import Settings

if TYPE_CHECKING:
    from condorscope.server_client import ServerClient


class Origin(Enum):
    """Where an answer comes from."""

    SERVER = auto()
    # Through the server that holds the folder, or from its store if none does.
    DATA_FOLDER = auto()
    POOL = auto()


@dataclass(frozen=True)
class Target:
    """The settings of a command or client, and what its caller named outright."""

    settings: Settings
    named: Origin | None = None
    # The schedds that the caller asked about. A server's settings may list others to watch.
    schedds: tuple[str, ...] = ()

    @classmethod
    def of(cls, flags: Mapping[str, object], config: Path | None) -> "Target":
        """Loads the settings. `flags` may have `pool`, `data`, `server` and `schedd`."""
        if flags.get("pool") and flags.get("data"):
            raise UsageError("--pool asks the pool, and --data a data folder. Give one.")
        origins = {"pool": Origin.POOL, "data": Origin.DATA_FOLDER, "server": Origin.SERVER}
        named = next((origin for flag, origin in origins.items() if flags.get(flag)), None)
        schedds = flags.get("schedd")
        asked = tuple(schedds) if isinstance(schedds, Sequence) else ()
        return cls(load_settings(flags, config), named, asked)

    def origin(self, narrows_to_schedds: bool = True) -> Origin:
        """What was named, or else the settings' server, a store if there is one, or the pool.

        `narrows_to_schedds` is false for a question that a store answers only for all schedds.
        """
        settings = self.settings
        if self.schedds and not narrows_to_schedds:
            if self.named in (Origin.SERVER, Origin.DATA_FOLDER):
                raise UsageError(
                    "A server or a data folder answers this for all its schedds. With --schedd, "
                    "leave out --server and --data, and that schedd is asked itself."
                )
            return Origin.POOL
        if self.named or settings.server:
            return self.named or Origin.SERVER
        if settings.data or settings.store.url:
            return Origin.DATA_FOLDER
        try:
            return Origin.POOL if is_empty(settings.data_folder) else Origin.DATA_FOLDER
        except PermissionError:
            # It is in another account's home, as after `su`.
            return Origin.POOL

    def running_server(self, stack: ExitStack) -> "ServerClient | None":
        """Connects to a server for a question about the present. None means to ask the pool."""
        if (origin := self.origin()) is Origin.POOL:
            return None
        if origin is Origin.SERVER:
            from condorscope.server_client import remote

            return stack.enter_context(remote(self.settings))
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
