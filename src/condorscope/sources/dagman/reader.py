"""Puts a DAG's files together into its present run."""

import os
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise

from condorscope.model.errors import Forbidden, NotFound
from condorscope.model.units.times import DAY
from condorscope.model.workflow import Node, NodeAttempt, WorkflowRun
from condorscope.runtime.memory import without_collection
from condorscope.sources.dagman.dag_file import Dag, find_moved, parse_dag
from condorscope.sources.dagman.join_nodes import JOIN_NODE, join_names, with_join_nodes
from condorscope.sources.dagman.lost_rescue import reconstruct_rescue
from condorscope.sources.dagman.node_status import Evidence, set_statuses
from condorscope.sources.dagman.run_files import LoggedDagRun, RunFiles
from condorscope.sources.dagman.run_section import RunSection
from condorscope.sources.dagman.statements import BadDag
from condorscope.sources.dagman.totals import check_totals
from condorscope.sources.dagman.watched_files import FileStamp
from condorscope.sources.files.user_files import Files

_MAX_DEPTH = 20
_NO_DAG_FILE = (
    "The DAG file is not there, so its dependencies, and nodes that never started, are unknown."
)
_EARLIER_RUN = (
    "The DAG has run again since. This run is read from dagman.out and the DAG file as it is now, "
    "without the nodes inside its sub-DAGs."
)
# The events of DAGMan's own job after which it writes no more.
_HELD, _REMOVED = "012", "009"


def _longest_silence(section: RunSection | None) -> float:
    """Returns how long a live run's logs may go unwritten.

    DAGMan writes at an interval, even with nothing to report. Jobs may be quiet for days.
    """
    if section is None:
        return 14 * DAY
    interval = section.launch.settings.get("DAGMAN_PENDING_REPORT_INTERVAL", "")
    return max(3600, 3 * int(interval[:10]) if interval.isdecimal() else 0)


class DagReader:
    """Reads a DAG and its logs. Each further `read` parses only what has changed.

    `folder` is where DAGMan runs, and `ancestors` are the DAGs that this is a sub-DAG of. With
    `earlier_run`, a DAGMan job's cluster, it reads that run from what later ones left of it.
    """

    def __init__(
        self,
        files: Files,
        path: str,
        folder: str | None = None,
        ancestors: tuple[str, ...] = (),
        earlier_run: int | None = None,
    ) -> None:
        self._files, self.path, self._ancestors = files, path, ancestors
        self._logs = RunFiles(files, path, folder, earlier_run)
        self._is_earlier_run = earlier_run is not None
        self._watched = self._logs.watched
        self._dag: Dag | None = None
        self._parsed_with: object = None
        self._dag_stamps: dict[str, FileStamp | None] = {}
        self._subdag_readers: dict[int, DagReader] = {}
        self._run: WorkflowRun | None = None

    def has_changed(self) -> bool:
        """Tells whether any file has changed since the last `read`."""
        own = self._run is None or self._watched.have_changed()
        return own or any(inner.has_changed() for inner in self._subdag_readers.values())

    def read(self) -> WorkflowRun:
        """Returns the run, with its sub-DAGs. Raises BadDag, NotFound or Forbidden."""
        if self._run is None or self.has_changed():
            self._run, self._watched.refusals = None, []
            self._run = self._read()
        return self._run

    def _read_dag(self, section: RunSection | None) -> Dag:
        settings = section.launch.settings if section else {}
        parse_options = self._logs.dag_files(), settings.get("DAGMAN_MUNGE_NODE_NAMES") != "False"
        is_same = all(self._watched.stamp(p) == stamp for p, stamp in self._dag_stamps.items())
        if self._dag is None or not is_same or parse_options != self._parsed_with:
            try:
                self._dag = parse_dag(self._files, *parse_options)
            except FileNotFoundError:
                self._dag = Dag(files=[self.path])
            self._parsed_with, self._subdag_readers = parse_options, {}
            self._dag_stamps = {path: self._watched.stamp(path) for path in self._dag.files}
        return self._dag

    def _evidence(self, dag: Dag, runs: list[LoggedDagRun]) -> Evidence:
        last, loaded = runs[-1], self._logs.loaded_rescue(runs) or reconstruct_rescue(dag, runs)
        marked = {dag.nodes[number].name for number in dag.done}
        return Evidence(
            section=last.section,
            logged=last.logged,
            tries=last.tries,
            status_file=None if self._is_earlier_run else self._logs.status_file(dag.status_file),
            loaded=replace(loaded, done=loaded.done | marked),
            written=self._logs.written_rescue(last.section),
            halt_file=self._watched.stamp(self.path + ".halt") is not None,
        )

    def _nodes(self, dag: Dag, runs: list[LoggedDagRun], evidence: Evidence) -> list[Node]:
        tries: dict[str, list[NodeAttempt]] = {}
        for run in runs:
            for name, own in run.tries.items():
                tries.setdefault(name, []).extend(own)
        if self._dag_stamps[self.path] is not None:
            if not dag.nodes:
                raise BadDag(f"{self.path}:1: this defines no node. Is it a DAG file?")
            return [node.with_attempts(tries.get(node.name, [])) for node in dag.nodes]
        if not (evidence.section or tries or evidence.status_file):
            raise NotFound(f"{self.path} is not there, and nor are its logs. Check the path.")
        listed = evidence.status_file.nodes if evidence.status_file else ()
        names = dict.fromkeys([*listed, *sorted({*tries, *evidence.loaded.done})])
        return [Node(n, "join" if JOIN_NODE in n else "job", tries=tries.get(n, [])) for n in names]

    @without_collection()
    def _read(self) -> WorkflowRun:
        runs = self._logs.read()
        sections = [run.section for run in runs if run.section]
        section = runs[-1].section
        dag = self._read_dag(section)
        evidence, has_dag_file = self._evidence(dag, runs), self._dag_stamps[self.path] is not None
        status_file, clusters = evidence.status_file, dict.fromkeys(r.cluster_id for r in runs)
        run = WorkflowRun(
            os.path.basename(self.path),
            "unknown",
            self._nodes(dag, runs, evidence),
            dag.links,
            weak_links=dag.weak_links,
            has_all_links=has_dag_file,
            cluster_id=runs[-1].cluster_id,
            started=sections[0].started if sections else None,
            ended=section.ended if section and section.has_ended else None,
            # A DAGMan that crashes as it exits is started again, and rescues itself.
            rescued=[own for own in clusters if own and own != runs[-1].cluster_id],
            pauses=[
                (before.ended, after.started)
                for before, after in pairwise(sections)
                if before.ended and after.started
            ],
            throttles=dag.throttles | (section.launch.throttles if section else {}),
            heard_at=self._logs.heard_at or (status_file.written_at if status_file else None),
            longest_silence=_longest_silence(section),
            notes=[f"{w}." for w in dag.warnings[:20]] + ([] if has_dag_file else [_NO_DAG_FILE]),
        )
        seen = [*evidence.tries, *evidence.loaded.done, *(status_file.nodes if status_file else ())]
        with with_join_nodes(run, dag, join_names(dag, section, seen)):
            set_statuses(run, evidence)
        if section:
            check_totals(run, section, evidence.logged)
        self._follow_dagmans_job(run, evidence)
        if self._is_earlier_run:
            run.notes.append(_EARLIER_RUN)
        else:
            self._read_subdags(dag, run)
        run.notes += dict.fromkeys(self._watched.refusals)
        return run

    def _follow_dagmans_job(self, run: WorkflowRun, evidence: Evidence) -> None:
        """Applies a hold of DAGMan's own job, or a removal while held, which dagman.out lacks."""
        event, when = self._logs.job_log.latest.get(run.cluster_id or 0, (None, None))
        if run.status == "halted":
            run.halt_file = evidence.halt_file
        if run.status in ("running", "halted") and event == _HELD:
            run.status, run.heard_at = "held", None
        elif run.status in ("running", "halted") and event == _REMOVED:
            run.status, run.ended = "removed", when

    def _read_subdags(self, dag: Dag, run: WorkflowRun) -> None:
        ancestors = (*self._ancestors, os.path.realpath(self.path))
        for number, (path, folder) in dag.subdags.items():
            node = run.nodes[number]
            with suppress(FileNotFoundError, Forbidden):
                moved = find_moved(self._files, path, os.path.dirname(self.path))
                path, folder = moved, folder if moved == path else os.path.dirname(moved)
            if os.path.realpath(path) in ancestors or len(ancestors) > _MAX_DEPTH:
                raise BadDag(
                    f"{dag.places[number]}: {path} runs itself as a sub-DAG. Remove this line."
                )
            try:
                if number not in self._subdag_readers:
                    self._files.open(path).close()
                    self._subdag_readers[number] = DagReader(self._files, path, folder, ancestors)
                node.subdag = self._subdag_readers[number].read()
            except FileNotFoundError:
                # An earlier node may yet write it.
                self._watched.stamp(path)
            except (Forbidden, NotFound) as error:
                self._watched.refusals.append(str(error))
            except BadDag as error:
                if "runs itself" in str(error):
                    raise
                self._watched.refusals.append(str(error))
            # Until this run starts it, a sub-DAG's logs are those of an earlier one.
            if node.subdag and node.status != "done" and not any(t.started for t in node.tries):
                fresh = [Node(n.name, n.kind, n.category) for n in node.subdag.nodes]
                node.subdag = WorkflowRun(node.subdag.name, "not_started", fresh, node.subdag.links)
