"""Checks each node of a DAG, parents first. It runs in a worker, in the folder of the submit."""

import os
import re
from contextlib import chdir

from condorscope.analysis.check.descriptions import (
    Description,
    DescriptionChecker,
    FileUse,
    words_in,
)
from condorscope.analysis.check.paths import PathFault, program_fault, shown, unreadable
from condorscope.model.errors import Forbidden
from condorscope.model.units.formatting import plural
from condorscope.model.workflow import NodeGraph
from condorscope.sources.dagman.dag_file import Dag
from condorscope.sources.dagman.node_jobs import NodeJob, read_node_jobs
from condorscope.sources.dagman.statements import BadDag, unquoted
from condorscope.sources.submit.lines import (
    Place,
    SubmitLine,
    SubmitRefusal,
    read_bounded,
    submit_lines,
)

# What an earlier node makes without naming it is data, or a DAG, rather than a program.
_MADE_UNNAMED = ("missing_input", "missing_dag_file")
_AT_LINE = re.compile(r"(.*?):(\d+): (.*)", re.DOTALL)
# The macros that DAGMan sets for each node, as they are at a first attempt.
_DAGMAN_MACROS = {"RETRY": "0", "DAG_STATUS": "0", "FAILED_COUNT": "0", "DAGManJobId": "1"}


class DagChecker:
    """Checks a DAG with its splices and sub-DAGs."""

    def __init__(self, checker: DescriptionChecker) -> None:
        self._checker, self._top = checker, os.getcwd()
        self._problems, self._notes = checker.findings.problems, checker.findings.notes
        self._lines: dict[str, list[SubmitLine]] = {}
        self._reading: list[str] = []
        # The words of the nodes so far that may be the names of files that they make.
        self._mentions: set[str] = set()
        # None once a sub-DAG has gone unread.
        self.nodes: int | None = 0

    def check(self, path: str, is_late: bool = False, prefix: str = "") -> None:
        """`is_late` is true for a sub-DAG that other nodes or scripts run before."""
        try:
            dag, jobs = read_node_jobs(path)
        except BadDag as error:
            self._problems.add(*self._located(path, str(error), "bad_dag"))
            self._leave_out("DAGMan would refuse it")
            return
        for warning in dag.warnings:
            text = re.sub(r"is not a keyword .*", "is no DAG command", warning)
            self._problems.add(*self._located(path, f"{text}.", "bad_dag"))
        if not dag.nodes:
            self._problems.add(self._from_top(Place(path)), "no_jobs", "It has no node.")
        self.nodes = None if self.nodes is None else self.nodes + len(dag.nodes)
        self._reading.append(os.path.realpath(path))
        self._check_nodes(path, dag, list(jobs), is_late, prefix)
        self._reading.pop()

    def _check_nodes(
        self, path: str, dag: Dag, jobs: list[NodeJob], is_late: bool, prefix: str
    ) -> None:
        graph = NodeGraph(len(dag.nodes), dag.links)
        order = sorted(graph.in_order(), key=lambda number: dag.nodes[number].kind == "final")
        # The links after which a file may exist that no node has named.
        open_links: set[int] = set()
        for checked, number in enumerate(order):
            if self._checker.is_spent:
                message = (
                    f"Only the first {checked:,} of its {plural(len(order), 'node')} were checked."
                )
                self._notes.add(self._from_top(Place(path)), "sample", message)
                self._checker.leave_out("it is too large to check in full")
                return
            node, job = dag.nodes[number], jobs[number]
            is_open = is_late or node.has_pre or node.kind == "final"
            has_earlier = is_open or bool(graph.into[number])
            is_open = is_open or not open_links.isdisjoint(graph.into[number])
            if number not in dag.done:
                name, is_dag = prefix + node.name, number in dag.subdags
                is_open |= self._check_node(name, job, is_dag, has_earlier, is_open)
            if is_open or node.has_post:
                open_links.update(graph.out_of[number])

    def _check_node(
        self, name: str, job: NodeJob, is_dag: bool, has_earlier: bool, is_open: bool
    ) -> bool:
        """Returns whether the node may make files that it does not name."""
        place = self._from_top(job.place)
        if not os.path.isdir(folder := job.folder or "."):
            message = f"The node's folder {folder} does not exist."
            fault = PathFault(place, "missing_folder", folder, message)
            self._report([fault], name, has_earlier, is_open)
            self._leave_out("a node's folder does not exist")
            return True
        # The lines of the DAG file are named from the folder that it was read in.
        job = self._placed(job)
        with chdir(folder):
            self._check_scripts(job, ("PRE",), name, has_earlier)
            use = FileUse() if job.is_noop else self._check_job(name, job, is_dag, has_earlier)
            self._report(use.faults, name, has_earlier, is_open)
            self._mentions |= use.mentions
            self._check_scripts(job, ("POST", "HOLD"), name, True)
        return use.makes_any_file

    def _check_scripts(
        self, job: NodeJob, kinds: tuple[str, ...], name: str, has_earlier: bool
    ) -> None:
        for script in (script for script in job.scripts if script.kind in kinds):
            path = os.path.abspath(unquoted(script.command[0]))
            if fault := program_fault(script.place, "script", path, runs_in_place=True):
                self._report([fault], name, has_earlier, is_open=False)
            self._mentions |= words_in(" ".join(script.command[1:]))
            self._mentions |= self._checker.words_of_script(path)

    def _check_job(self, name: str, job: NodeJob, is_dag: bool, has_earlier: bool) -> FileUse:
        file = job.file.removesuffix(".condor.sub") if is_dag else job.file
        path, role = os.path.abspath(file), "DAG file" if is_dag else "submit file"
        if job.description is None and (fault := unreadable(job.place, role, path)):
            self._checker.leave_out(f"a node's {role} cannot be read")
            self.nodes = None if is_dag else self.nodes
            return FileUse([fault], makes_any_file=True)
        try:
            if is_dag:
                if os.path.realpath(path) in self._reading:
                    raise SubmitRefusal(job.place, f"The sub-DAG {file} runs itself.")
                read_bounded(path)
                self.check(file, has_earlier, f"{name}/")
                return FileUse(makes_any_file=True)
            lines = self._submit_lines(path) if job.description is None else job.description
        except (SubmitRefusal, Forbidden) as error:
            place = error.place if isinstance(error, SubmitRefusal) else job.place
            self._problems.add(place, "refused", str(error), node=name)
            self._checker.leave_out("HTCondor would refuse it")
            return FileUse(makes_any_file=True)
        own_name = name.rpartition("/")[2]
        macros = {**_DAGMAN_MACROS, "JOB": own_name, "DAG_NODE_NAME": own_name, "SUBMIT_FILE": path}
        return self._checker.check(
            Description(
                lines,
                job.place,
                macros | job.prepended,
                job.appended,
                job.places,
                name,
                needs_queue=job.description is None,
            )
        )

    def _submit_lines(self, path: str) -> list[SubmitLine]:
        if path not in self._lines:
            self._lines[path] = submit_lines(self._from_top(Place(path)).file, read_bounded(path))
        return self._lines[path]

    def _report(self, faults: list[PathFault], node: str, has_earlier: bool, is_open: bool) -> None:
        for place, kind, path, message in faults:
            is_awaited = has_earlier and kind.startswith("missing")
            if is_awaited and os.path.basename(path.rstrip("/")) in self._mentions:
                continue
            if is_awaited and is_open and kind in _MADE_UNNAMED:
                said = f"{shown(path)} does not exist yet. An earlier node or script must make it."
                self._notes.add(place, "awaited", said, shown(path), node)
            elif kind == "on_machine":
                self._notes.add(place, kind, message, shown(path), node)
            else:
                more = " No earlier node or script names it." if is_awaited else ""
                self._problems.add(place, kind, message + more, shown(path), node)

    def _leave_out(self, reason: str) -> None:
        self.nodes = None
        self._checker.leave_out(reason)

    def _from_top(self, place: Place) -> Place:
        """Names a file as it is reached from the folder of the submit."""
        if os.getcwd() == self._top and not os.path.isabs(place.file):
            return place
        return place._replace(file=os.path.abspath(place.file).removeprefix(f"{self._top}/"))

    def _placed(self, job: NodeJob) -> NodeJob:
        if os.getcwd() != self._top:
            job.place = self._from_top(job.place)
            job.places = {name: self._from_top(place) for name, place in job.places.items()}
            job.scripts = [s._replace(place=self._from_top(s.place)) for s in job.scripts]
            job.description = job.description and [
                line._replace(place=self._from_top(line.place)) for line in job.description
            ]
        return job

    def _located(self, path: str, text: str, kind: str) -> tuple[Place, str, str]:
        """Takes a message of the form `file:line: text` apart."""
        found = _AT_LINE.fullmatch(text)
        place, said = (Place(found[1], int(found[2])), found[3]) if found else (Place(path), text)
        return self._from_top(place), kind, re.sub(r"^th", "Th", said)
