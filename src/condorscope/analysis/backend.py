"""Everything that a question can be answered from."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

from condorscope.auth.accounts import Accounts
from condorscope.collect.on_demand import OnDemand
from condorscope.collect.snapshot import Mode, Snapshot
from condorscope.model.agent_protocol import FILES, Question
from condorscope.model.errors import SourceError, Unavailable
from condorscope.model.vocabulary import UNKNOWN_NAME
from condorscope.runtime.workers import WorkerPool
from condorscope.settings.schema import Settings
from condorscope.sources.demo import names as demo_names
from condorscope.sources.files.user_files import OwnerFiles
from condorscope.sources.names.reader import DirectoryReader
from condorscope.store.store import Store

T = TypeVar("T")


@dataclass(frozen=True)
class Backend:
    settings: Settings
    store: Store
    workers: WorkerPool
    # For a command that runs with no server, the snapshot has no pool, and there is no one to ask.
    snapshot: Callable[[], Snapshot]
    on_demand: OnDemand | None = None

    @property
    def file_workers(self) -> WorkerPool:
        """One worker, so that it keeps what it has read of a DAG's files."""
        return self.workers.companion

    @cached_property
    def names(self) -> DirectoryReader:
        built_in = demo_names.ENTRIES if self.snapshot().mode is Mode.DEMO else ()
        return DirectoryReader(self.settings.accounting.names, built_in)

    @cached_property
    def accounts(self) -> Accounts:
        return Accounts(self.store, self.settings.sign_in)

    def has_agent(self, schedd: str | None) -> bool:
        """One that offers its access point's files."""
        is_live = self.snapshot().mode is Mode.LIVE
        return (
            is_live and self.on_demand is not None and self.on_demand.agents.offers(schedd, FILES)
        )

    def ask_agent(self, question: Question, kind: type[T]) -> T:
        assert self.on_demand
        try:
            return self.on_demand.agents.ask(question, kind, self.settings.search.seconds)
        except SourceError as error:
            raise Unavailable(f"The files are on an access point, and {error}.") from None

    def files_of(self, owner: str | None) -> OwnerFiles:
        files = self.settings.files
        # A dump or a simulated job names no real file.
        folders = files.folders if self.snapshot().mode is Mode.LIVE else ()
        return OwnerFiles(owner or UNKNOWN_NAME, folders, files.mounts, files.accounts)
