"""Puts a DAG's files together into its present run."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO, TypeVar

from condorscope.model.allocation import without_collection
from condorscope.model.failure import Forbidden, NotFound
from condorscope.model.workflow import Node, Run, Try
from condorscope.sources.dag.dag_file import BadDag, Dag, find_moved, parse_dag
from condorscope.sources.dag.logs import DagmanOut, NodesLog, Section
from condorscope.sources.dag.snapshots import Rescue, StatusFile, read_rescue, read_status_file
from condorscope.sources.dag.states import Evidence, settle_states
from condorscope.sources.files.decoding import DamagedFile
from condorscope.sources.user_files import Files, within

T = TypeVar("T")
_MOST_RESCUES, _DEEPEST = 999, 20
Stamp = tuple[int, int, int] | None


def _with_pre(tries: list[Try], scripts: list[Try], run: int | None) -> list[Try]:
    """A PRE script that passed belongs to the next job. One that failed is a try by itself."""
    jobs, joined = iter(tries), []
    for script in scripts:
        job = next(jobs, None) if script.pre_result == 0 else None
        if job:
            job.pre_started, job.pre_ended, job.pre_result = script.pre_started, script.pre_ended, 0
        joined.append(job or script)
    joined += jobs
    for each in joined:
        each.run = run
    return joined


class DagReader:
    """Keep it, and each `read` takes only what has changed."""

    def __init__(
        self, files: Files, path: str, folder: str | None = None, above: tuple[str, ...] = ()
    ) -> None:
        self._files, self.path, self._above = files, path, above
        self._folder = os.path.dirname(path) if folder is None else folder
        self._dag: Dag | None = None
        self._nodes_log, self._out = NodesLog(), DagmanOut()
        self._inner: dict[int, DagReader] = {}
        self._stamps: dict[str, Stamp] = {}
        self._dag_stamps: dict[str, Stamp] = {}
        self._notes: list[str] = []
        self._run: Run | None = None

    @contextmanager
    def _opened(self, path: str) -> Iterator[BinaryIO | None]:
        file = None
        try:
            file = self._files.open(path)
        except Forbidden as error:
            self._notes.append(str(error))
        except FileNotFoundError:
            pass
        facts = os.fstat(file.fileno()) if file else None
        self._stamps[path] = (facts.st_ino, facts.st_size, facts.st_mtime_ns) if facts else None
        try:
            yield file
        finally:
            if file:
                file.close()

    def _stamp(self, path: str) -> Stamp:
        with self._opened(path):
            return self._stamps[path]

    def _whole(self, path: str, read: Callable[[BinaryIO], T]) -> T | None:
        with self._opened(path) as file, suppress(DamagedFile):
            return read(file) if file else None
        return None

    def has_changed(self) -> bool:
        before = dict(self._stamps)
        own = any(self._stamp(path) != stamp for path, stamp in before.items())
        self._stamps = before
        return (
            own or self._run is None or any(inner.has_changed() for inner in self._inner.values())
        )

    def read(self) -> Run:
        if self._run is None or self.has_changed():
            self._run, self._notes = None, []
            self._run = self._read()
        return self._run

    def _read_dag(self) -> Dag:
        if self._dag is None or any(
            self._stamp(p) != stamp for p, stamp in self._dag_stamps.items()
        ):
            try:
                self._dag = parse_dag(self._files, self.path, self._folder)
            except FileNotFoundError:
                self._dag = Dag(files=[self.path])
            self._dag_stamps, self._inner = (
                {path: self._stamp(path) for path in self._dag.files},
                {},
            )
        return self._dag

    def _read_logs(self) -> tuple[list[Section], dict[str, list[Try]]]:
        """The present run comes last, after those that it rescues."""
        with self._opened(self.path + ".nodes.log") as file:
            if has_log := file is not None:
                self._nodes_log = (
                    NodesLog() if self._nodes_log.tail.is_replaced(file) else self._nodes_log
                )
                self._nodes_log.read(file)
        tries: dict[str, list[Try]] = {}
        with self._opened(self.path + ".dagman.out") as file:
            self._out = DagmanOut() if not file or self._out.tail.is_replaced(file) else self._out
            if file:
                self._out.read(file)
            sections = self._out.sections
            first = last = len(sections) - 1
            while first > 0 and sections[first].rescue:
                first -= 1
            for number in range(first, last + 1):
                section = sections[number] if sections else Section(0)
                jobs = self._nodes_log.tries.by_node if has_log else {}
                # For a moment after a new start, the nodes log is still that of the run before.
                newest = max((each[-1].submitted or 0 for each in jobs.values()), default=0)
                is_old = last > 0 and 0 < newest < (section.started or 0)
                if file and sections and (number < last or not has_log or is_old):
                    jobs = self._out.jobs_of(file, number).by_node
                for name in {*jobs, *section.pre}:
                    own = _with_pre(
                        jobs.get(name, []), section.pre.get(name, []), section.cluster_id
                    )
                    tries.setdefault(name, []).extend(own)
        return sections[max(first, 0) :], tries

    def _status_file(self, dag: Dag) -> StatusFile | None:
        named = [within(self._folder, dag.status_file)] if dag.status_file else []
        beside = [within(os.path.dirname(self.path), os.path.basename(path)) for path in named]
        for path in dict.fromkeys(
            [*named, *beside, self.path.removesuffix(".dag") + ".node_status"]
        ):
            if found := self._whole(path, read_status_file):
                return found
        return None

    def _rescue(self) -> Rescue | None:
        paths = (f"{self.path}.rescue{number:03}" for number in range(1, _MOST_RESCUES + 1))
        newest = None
        while (path := next(paths, None)) and self._stamp(path):
            newest = path
        return self._whole(newest, read_rescue) if newest else None

    @without_collection()
    def _read(self) -> Run:
        dag = self._read_dag()
        sections, tries = self._read_logs()
        section, status_file = sections[-1] if sections else None, self._status_file(dag)
        nodes = [
            Node(
                n.name,
                n.kind,
                n.category,
                n.retries,
                n.unless_exit,
                n.has_post,
                tries=tries.get(n.name, []),
            )
            for n in dag.nodes
        ]
        notes = [f"{warning}." for warning in dag.warnings[:20]]
        if self._stamps[self.path] is None:
            if not (sections or tries or status_file):
                raise NotFound(f"{self.path} is not there, and nor are its logs. Check the path.")
            names = [*(status_file.nodes if status_file else ()), *sorted(tries)]
            names += section.unsubmittable if section else ()
            nodes = [Node(name, tries=tries.get(name, [])) for name in dict.fromkeys(names)]
            notes.append(
                "The DAG file is not there, so its dependencies, and nodes that never "
                "started, are unknown."
            )
        elif not nodes:
            raise BadDag(f"{self.path}:1: this defines no node. Is it a DAG file?")
        run = Run(
            os.path.basename(self.path),
            "unknown",
            nodes,
            dag.links,
            cluster_id=section.cluster_id if section else None,
            started=sections[0].started if sections else None,
            ended=section.ended if section else None,
            rescued=[earlier.cluster_id for earlier in sections[:-1] if earlier.cluster_id],
            throttles=dag.throttles | (section.throttles if section else {}),
        )
        halted = self._stamp(self.path + ".halt") is not None
        settle_states(run, Evidence(section, status_file, self._rescue(), dag.done, halted))
        self._read_subdags(dag, run)
        run.notes = [*notes, *dict.fromkeys(self._notes)]
        return run

    def _read_subdags(self, dag: Dag, run: Run) -> None:
        above = (*self._above, os.path.realpath(self.path))
        for number, (path, folder) in dag.subdags.items():
            node = run.nodes[number]
            with suppress(FileNotFoundError, Forbidden):
                moved = find_moved(self._files, path, os.path.dirname(self.path))
                path, folder = moved, folder if moved == path else os.path.dirname(moved)
            if os.path.realpath(path) in above or len(above) > _DEEPEST:
                raise BadDag(
                    f"{dag.places[number]}: {path} runs itself as a sub-DAG. Remove this line."
                )
            try:
                if number not in self._inner:
                    self._files.open(path).close()
                    self._inner[number] = DagReader(self._files, path, folder, above)
                node.subdag = self._inner[number].read()
            except FileNotFoundError:
                # An earlier node may yet write it.
                self._stamp(path)
            except (Forbidden, NotFound) as error:
                self._notes.append(str(error))
            except BadDag as error:
                if "runs itself" in str(error):
                    raise
                self._notes.append(str(error))
            # Until this run starts it, a sub-DAG's logs are those of an earlier one.
            if node.subdag and node.status in ("waiting", "ready", "futile") and not node.tries:
                fresh = [
                    Node(inner.name, inner.kind, inner.category) for inner in node.subdag.nodes
                ]
                node.subdag = Run(node.subdag.name, "not_started", fresh, node.subdag.links)
