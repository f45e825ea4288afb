"""Opens a job's files for the server: through its access point's agent, or else on this host."""

import base64
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TypeVar

from condorscope.collect.files.agents import AgentRegistry
from condorscope.collect.files.dag_runs import DagPlace, RunSource, dag_place, pack_run
from condorscope.model.agent_protocol import FILES, DagQuestion, LogQuestion, PackedRun, Question
from condorscope.model.errors import SourceError, Unavailable
from condorscope.model.jobs.job import Job
from condorscope.model.tables import Row
from condorscope.model.vocabulary import UNKNOWN_NAME
from condorscope.runtime.workers import WorkerPool
from condorscope.settings.sections.files import FileSettings
from condorscope.sources.files.log_pages import LogPage, read_log
from condorscope.sources.files.user_files import Files, OwnerFiles

T = TypeVar("T")


@dataclass(frozen=True)
class AccessPointFiles:
    """Users' logs and DAG files, as far as the `files` settings and the agents offer them."""

    settings: FileSettings
    agents: AgentRegistry
    workers: WorkerPool
    seconds: float
    # A dump or a simulated job names no real file.
    are_real: bool
    # The `WatchPlan`'s, which then stand in for all others.
    owners_files: Callable[[str, str], Files] | None = None

    @property
    def any_offered(self) -> bool:
        are_named = self.are_real and bool(self.settings.folders or self.agents.any_offers(FILES))
        return are_named or self.owners_files is not None

    def _has_agent(self, schedd: str | None) -> bool:
        return self.are_real and self.agents.offers(schedd, FILES)

    def _of_owner(self, owner: str | None) -> OwnerFiles:
        own = self.settings
        folders = own.folders if self.are_real else ()
        return OwnerFiles(owner or UNKNOWN_NAME, folders, own.mounts, own.accounts)

    def _without_agent(self, schedd: str, owner: str | None) -> Files:
        """Returns the owner's files, or raises Forbidden if this server reads none."""
        if self.owners_files:
            return self.owners_files(schedd, owner or UNKNOWN_NAME)
        (files := self._of_owner(owner)).require_folders()
        return files

    def _ask_agent(self, question: Question, kind: type[T]) -> T:
        try:
            return self.agents.ask(question, kind, self.seconds)
        except SourceError as error:
            raise Unavailable(f"The files are on an access point, and {error}.") from None

    def log_page(self, job: Job, path: str, end: int | None, find: str | None) -> LogPage:
        """Reads a page of one of a job's logs, backwards from `end`."""
        return self.owners_page(job.schedd or "", job.owner, path, end, find)

    def owners_page(
        self, schedd: str, owner: str | None, path: str, end: int | None, find: str | None
    ) -> LogPage:
        """Reads a page of a file that a job of this owner names, backwards from `end`."""
        if self._has_agent(schedd):
            question = LogQuestion(schedd, owner or UNKNOWN_NAME, path, end, find)
            return self._ask_agent(question, LogPage)
        files = self._without_agent(schedd, owner)
        return self.workers.for_viewer(read_log, files, path, end, find, deadline=self.seconds)

    def _place(self, dagman: Row, ad: Callable[[], Mapping[str, str]]) -> DagPlace | None:
        schedd, owner = dagman["schedd"], dagman["owner"]
        has_agent = self._has_agent(schedd)
        files = self._of_owner(owner) if has_agent else self._without_agent(schedd, owner)
        return dag_place(files, ad())

    def _run_from_agent(self, dagman: Row, place: DagPlace) -> tuple[bytes, bool, dict[int, int]]:
        whose = dagman["schedd"], dagman["owner"] or UNKNOWN_NAME
        asked = DagQuestion(*whose, place.path, place.folder, place.cluster_id)
        packed = self._ask_agent(asked, PackedRun)
        try:
            return base64.b64decode(packed.run), packed.is_over, packed.post_results
        except ValueError:
            raise Unavailable("The agent's answer cannot be read.") from None

    def locate(self, dagman: Row, ad: Callable[[], Mapping[str, str]]) -> RunSource | None:
        """Where a DAGMan job's files are, or the run that its agent has read from them.

        `ad` is called only if the files are on offer, since it may have to ask the schedd.
        """
        place = self._place(dagman, ad)
        if place and self._has_agent(dagman["schedd"]):
            return self._run_from_agent(dagman, place)[0]
        return place

    def read(self, function: Callable[..., T], *arguments: object) -> T:
        """Calls a function in the one worker that keeps what it has read of DAGs' files."""
        return self.workers.companion.for_viewer(function, *arguments, deadline=self.seconds)

    def packed_run(
        self, dagman: Row, ad: Callable[[], Mapping[str, str]]
    ) -> tuple[bytes, bool, dict[int, int]] | None:
        """A DAGMan job's run, in the form of `pack_run`."""
        if (place := self._place(dagman, ad)) is None:
            return None
        if self._has_agent(dagman["schedd"]):
            return self._run_from_agent(dagman, place)
        return self.read(pack_run, place)
