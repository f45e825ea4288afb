"""Finds the files that DAGMan wrote for a DAG, and reads what they say of its last run."""

import os
from contextlib import suppress
from dataclasses import dataclass
from typing import BinaryIO, TypeVar

from condorscope.model.errors import Forbidden
from condorscope.model.units.times import DAY
from condorscope.model.workflow import NodeAttempt
from condorscope.sources.dagman.arguments import read_arguments, values_of
from condorscope.sources.dagman.attempts import NodeAttempts
from condorscope.sources.dagman.dag_file import find_moved
from condorscope.sources.dagman.dagman_out import DagmanOut
from condorscope.sources.dagman.lineage import attempts_of_run, lineage, written_at
from condorscope.sources.dagman.nodes_log import DagmanJobLog, NodesLog
from condorscope.sources.dagman.rescue_file import Rescue, read_rescue
from condorscope.sources.dagman.run_section import RunSection
from condorscope.sources.dagman.status_file import StatusFile, read_status_file
from condorscope.sources.dagman.watched_files import WatchedFiles
from condorscope.sources.files.user_files import Files, within

Log = TypeVar("Log", DagmanOut, NodesLog, DagmanJobLog)
_MOST_RESCUES = 999


@dataclass(frozen=True)
class LoggedDagRun:
    """One run as the logs show it. `tries` is `logged` with the PRE scripts merged in."""

    # None where there is no dagman.out.
    section: RunSection | None
    cluster_id: int | None
    logged: NodeAttempts
    tries: dict[str, list[NodeAttempt]]


def _continue_reading(log: Log, file: BinaryIO | None) -> Log:
    """Reads on in a log, or from its start with a new reader if it was replaced or is gone."""
    log = log if file and not log.tail.is_replaced(file) else type(log)()
    if file:
        log.read(file)
    return log


class RunFiles:
    """The files that DAGMan wrote for one DAG. Each `read` takes only what the logs have gained."""

    def __init__(
        self, files: Files, path: str, folder: str | None, earlier_run: int | None = None
    ) -> None:
        self._earlier_run = earlier_run
        self._files, self.watched, self._path = files, WatchedFiles(files), path
        self._given_folder, self._dag_folder = folder, os.path.dirname(path)
        self._out, self._nodes_log, self.job_log = DagmanOut(), NodesLog(), DagmanJobLog()
        self.arguments: list[str] = []
        # When DAGMan, or else one of its jobs, last wrote anything.
        self.heard_at: float | None = None

    @property
    def folder(self) -> str:
        """The folder that DAGMan runs in, which the path in its `-dag` argument may reveal."""
        named = values_of("-dag", self.arguments)
        ending = "/" + os.path.normpath(named[0]) if named else None
        if ending and self._path.endswith(ending):
            return self._path.removesuffix(ending)
        return self._dag_folder if self._given_folder is None else self._given_folder

    def dag_files(self) -> list[tuple[str, str]]:
        """Returns the submitted DAG files, each with the folder that its own paths start from."""
        others = values_of("-dag", self.arguments)[1:]
        paths = [self._path, *(within(self.folder, path) for path in others)]
        in_own_folder = "-usedagdir" in map(str.lower, self.arguments)
        return [(path, os.path.dirname(path) if in_own_folder else self.folder) for path in paths]

    def _locate(self, named: str) -> str:
        """Returns the path of a file that DAGMan names, even if the folder was copied elsewhere."""
        with suppress(FileNotFoundError, Forbidden):
            return find_moved(self._files, within(self.folder, named), self._dag_folder)
        return within(self.folder, named)

    def read(self) -> list[LoggedDagRun]:
        """Returns the last run, after the earlier runs whose work it keeps."""
        self.arguments = self.watched.whole(f"{self._path}.condor.sub", read_arguments) or []
        out_path = f"{self._path}.dagman.out"
        for folder in values_of("-outfile_dir", self.arguments):
            out_path = self._locate(within(folder, os.path.basename(out_path)))
        with self.watched.opened(out_path) as out_file:
            self._out = out = _continue_reading(self._out, out_file)
            last = out.sections[-1] if out.sections else None
            self.arguments = (last and last.launch.arguments) or self.arguments
            # After dagman.out, so that these hold all that DAGMan is known to have read.
            with self.watched.opened(f"{self._path}.dagman.log") as file:
                self.job_log = _continue_reading(self.job_log, file)
            own_log = self._read_nodes_log(last)
            self.heard_at = max(out.latest or 0, self._nodes_log.latest or 0) or None
            if not out_file or not last:
                logged = own_log or NodeAttempts()
                return [LoggedDagRun(None, None, logged, attempts_of_run(None, logged, None))]
            # The reader's time zone may not be DAGMan's. A copy's date, though, says nothing.
            modified = os.fstat(out_file.fileno()).st_mtime
            if self.heard_at and abs(modified - self.heard_at) < DAY / 2 + 3600:
                self.heard_at = max(modified, self.heard_at)
            runs, sections = [], self._sections_up_to_wanted_run(out.sections)
            self.arguments = sections[-1].launch.arguments or self.arguments
            for number in lineage(sections):
                section = out.sections[number]
                logged = own_log if section is last and own_log else out.jobs_of(out_file, number)
                cluster = self._cluster_of(section)
                runs.append(
                    LoggedDagRun(
                        section, cluster, logged, attempts_of_run(section, logged, cluster)
                    )
                )
            return runs

    def _sections_up_to_wanted_run(self, sections: list[RunSection]) -> list[RunSection]:
        if not self._earlier_run:
            return sections
        own = [n for n, s in enumerate(sections) if self._cluster_of(s) == self._earlier_run]
        return sections[: own[-1] + 1] if own else sections

    def _read_nodes_log(self, last: RunSection | None) -> NodeAttempts | None:
        """Returns the attempts in the nodes log, or None if it is gone or not the last run's."""
        path, named = f"{self._path}.nodes.log", last.launch.nodes_log if last else None
        if named and not self.watched.stamp(path):
            path = self._locate(named)
        with self.watched.opened(path) as file:
            self._nodes_log = log = _continue_reading(self._nodes_log, file)
        if last and len(self._out.sections) > 1 and (log.latest or 0) < (last.started or 0):
            # Until DAGMan has parsed the DAG, the log is still that of the run before.
            return None
        # Where DAGMan has read events that the log lacks, the log was cut, or is another's.
        is_short = last is not None and log.tries.settling_events < last.events_read
        return None if file is None or is_short else log.tries

    def _cluster_of(self, section: RunSection) -> int | None:
        launch = section.launch
        by_batch = launch.batch_id if launch.is_top_level else None
        return launch.cluster_id or self.job_log.cluster_started_at(launch.started) or by_batch

    def status_file(self, named: str | None) -> StatusFile | None:
        """Reads the node status file that the DAG names, or else one beside the DAG file."""
        paths = (
            [within(self.folder, named), within(self._dag_folder, os.path.basename(named))]
            if named
            else []
        )
        for path in dict.fromkeys([*paths, self._path.removesuffix(".dag") + ".node_status"]):
            if found := self.watched.whole(path, read_status_file):
                return found
        return None

    def _newest_rescue(self) -> Rescue | None:
        stem = self._path + ("_multi" if len(self.dag_files()) > 1 else "")
        paths = (f"{stem}.rescue{number:03}" for number in range(1, _MOST_RESCUES + 1))
        newest = None
        while (path := next(paths, None)) and self.watched.stamp(path):
            newest = path
        return self.watched.whole(newest, read_rescue) if newest else None

    def written_rescue(self, section: RunSection | None) -> Rescue | None:
        """Returns the rescue file that the last run left as it ended."""
        if section is None:
            return self._newest_rescue()
        if not section.has_ended or section.exit_code == 0:
            return None
        if section.rescue_file:
            return self.watched.whole(self._locate(section.rescue_file), read_rescue)
        # With a table of totals but no word of a rescue file, any that is there is an older one.
        return None if section.totals or section.launch.settings else self._newest_rescue()

    def loaded_rescue(self, runs: list[LoggedDagRun]) -> Rescue | None:
        """Returns the rescue or save file that the last run started from, or None if it is gone."""
        launch = runs[-1].section.launch if runs[-1].section else None
        if not launch or (named := launch.loaded) is None:
            return Rescue()
        if launch.loaded_is_save_file and "/" not in named:
            named = within(self._dag_folder, f"save_files/{named}")
        # A run overwrites the save file that it started from, when it comes to that node.
        if launch.loaded_is_save_file and runs[-1].section and written_at(runs[-1].section, named):
            named += ".old"
        return (
            self.watched.whole(self._locate(named), read_rescue) if named else self._newest_rescue()
        )
