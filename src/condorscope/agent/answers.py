"""What an agent does on its access point. It only reads, and under its own host's rules."""

import base64
from contextlib import suppress
from pathlib import Path

from condorscope.collect.files.dag_runs import DagPlace, pack_run
from condorscope.model.ads.secrets import without_secrets
from condorscope.model.agent_protocol import (
    FILES,
    AgentAnswer,
    DagQuestion,
    HistoryQuestion,
    HistoryStretch,
    PackedRun,
    Question,
)
from condorscope.model.errors import Forbidden, NotFound, SourceError, UserError
from condorscope.model.history import HistoryKind
from condorscope.runtime.loop import ShuttingDown
from condorscope.runtime.workers import Lane, WorkerPool
from condorscope.settings.schema import Settings
from condorscope.sources.files.history_files import newest_schedd, read_history_chunk
from condorscope.sources.files.log_pages import read_log
from condorscope.sources.files.user_files import OwnerFiles
from condorscope.sources.htcondor.live import configured_histories


def history_stretch(path: Path, question: HistoryQuestion) -> HistoryStretch:
    """Reads on in a history file, in a worker. Secrets are taken out before they leave."""
    stretch = read_history_chunk(path, question.cursor)
    ads = without_secrets(stretch.block.ads, question.with_environment)
    return HistoryStretch(
        ads.long_format().decode() if len(ads) else "",
        list(map(str, stretch.problems)),
        *(stretch.banner, stretch.offset, stretch.continues, stretch.more),
    )


class AgentAnswerer:
    """Answers the server's questions about history files, DAG files and logs."""

    def __init__(self, settings: Settings, workers: WorkerPool) -> None:
        self._settings, self._workers = settings, workers
        self._configured: dict[HistoryKind, Path] = {}
        with suppress(SourceError):
            self._configured = workers.call(configured_histories, deadline=30).value
        self._histories: dict[str, dict[HistoryKind, Path]] = {}

    def offers(self, schedds: list[str]) -> dict[str, list[str]]:
        """For each schedd, which of its histories and files this host can read."""
        history, found = self._settings.history, dict[str, dict[HistoryKind, Path]]()
        named = {HistoryKind.JOBS: history.files, HistoryKind.EPOCHS: history.epoch_files}
        for schedd in schedds:
            own = {k: path for k, path in self._configured.items() if newest_schedd(path) == schedd}
            found[schedd] = own | {
                k: paths[schedd] for k, paths in named.items() if schedd in paths
            }
        self._histories = found
        files = [FILES] if self._settings.files.folders else []
        return {schedd: [*own, *files] for schedd, own in found.items()}

    def _value(self, question: Question) -> object:
        own, seconds = self._settings.files, self._settings.search.seconds
        if question.schedd not in self._histories:
            raise Forbidden(f"This agent does not speak for {question.schedd}.")
        if isinstance(question, HistoryQuestion):
            if (path := self._histories[question.schedd].get(question.history)) is None:
                raise NotFound("This agent has no such history.")
            return self._workers.call(
                history_stretch, path, question, deadline=seconds, lane=Lane.HISTORY
            ).value
        files = OwnerFiles(question.owner, own.folders, own.mounts, own.accounts)
        if isinstance(question, DagQuestion):
            place = DagPlace(files, question.path, question.folder, question.cluster_id)
            run, is_over, posts = self._workers.companion.for_viewer(
                pack_run, place, deadline=seconds
            )
            return PackedRun(base64.b64encode(run).decode(), is_over, posts)
        return self._workers.for_viewer(
            read_log, files, question.path, question.end, question.find, deadline=seconds
        )

    def answer(self, question: Question) -> AgentAnswer:
        try:
            return AgentAnswer(self._value(question))
        except Forbidden as error:
            return AgentAnswer(None, "forbidden", str(error))
        except NotFound as error:
            return AgentAnswer(None, "not_found", str(error))
        except (UserError, SourceError, ShuttingDown) as error:
            return AgentAnswer(None, "failed", str(error))
