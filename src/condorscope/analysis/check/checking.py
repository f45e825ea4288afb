"""Checks a submit file or a DAG: the files first, then the pool, then the work's history."""

import os
import re
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, fields, replace
from typing import TYPE_CHECKING, Any, Protocol

from condorscope.analysis.check.access_point import AccessPoint, SubmitRules, find_access_point
from condorscope.analysis.check.answer import CheckAnswer
from condorscope.analysis.check.descriptions import READING_SECONDS
from condorscope.analysis.check.findings import SubmitFindings
from condorscope.analysis.check.job_sets import JobSet
from condorscope.analysis.check.past_use import far_request, past_runs_constraint
from condorscope.analysis.check.prospects import requests_of
from condorscope.analysis.check.reading import ReadSubmit, read_submit
from condorscope.analysis.check.verdict import PoolVerdict, judge_file, unknown
from condorscope.analysis.why.answer import Diagnosis
from condorscope.collect.direct import open_direct_pool
from condorscope.collect.direct_options import DirectOptions
from condorscope.model.errors import NotFound, SourceError, Unavailable, UsageError, UserError
from condorscope.model.jobs.job import Job
from condorscope.runtime.workers import WorkerPool
from condorscope.sources.classad.literals import NAME
from condorscope.sources.submit.lines import Place, read_bounded

if TYPE_CHECKING:
    from condorscope.settings.schema import Settings

# Gives the newest finished jobs that meet a constraint. It raises UserError or SourceError.
PastJobs = Callable[[str], Sequence[Job]]

# Each costs the schedd a scan of its history.
_MOST_WORKS = 5
# In the order of `requests_of`.
_REQUEST_COMMANDS = ("request_cpus", "request_memory", "request_disk")


@dataclass(frozen=True)
class JobsToCheck:
    """The jobs that a submit file or a DAG would queue, for a server to judge."""

    schedd: str
    user: str
    sets: list[JobSet]
    jobs: int | None = None
    is_dag: bool = False
    # Why some job is in no set, if one is not.
    unmatched: str | None = None
    # The most jobs that one submit queues, and the queue statement that reaches that.
    largest_submit: tuple[int, Place] | None = None


class CheckingServer(Protocol):
    """A server that stands in for a pool that cannot be asked. Its methods raise UserError."""

    def rules(self, schedd: str | None) -> SubmitRules: ...

    def check(self, jobs: JobsToCheck) -> CheckAnswer: ...


def _read_quietly(*arguments: Any) -> ReadSubmit:
    """Runs in the worker. HTCondor's parser also logs to stderr what the answer says anyway."""
    with open(os.devnull, "wb") as nowhere:
        own = os.dup(2)
        os.dup2(nowhere.fileno(), 2)
        try:
            return read_submit(*arguments)
        finally:
            os.dup2(own, 2)
            os.close(own)


def _read(path: str, folder: str, rules: SubmitRules | None, deadline: float) -> ReadSubmit:
    """Reads the file in a worker of its own, since that takes on the schedd's settings."""
    settings = rules.settings if rules else {}
    attributes = set(rules.matched_attributes) if rules else {"requirements"}
    with WorkerPool(1) as worker:
        arguments = path, folder, settings, attributes
        try:
            return worker.call(_read_quietly, *arguments, deadline=READING_SECONDS + deadline).value
        except SourceError as error:
            raise Unavailable(
                f"HTCondor's parser did not get through {path} ({error}). "
                "Look for a macro that expands without end."
            ) from None


def _compare_with_past(path: str, read: ReadSubmit, past_jobs: PastJobs) -> None:
    problems, notes = read.findings.problems, read.findings.notes
    works = sorted(read.works.items(), key=lambda pair: -sum(each.jobs for each in pair[1]))
    if len(works) > _MOST_WORKS:
        message = f"Past use was looked up for {_MOST_WORKS} of its {len(works):,} programs."
        notes.add(Place(path), "sample", message)
    for work, sets in works[:_MOST_WORKS]:
        try:
            past = past_jobs(past_runs_constraint(read.user.partition("@")[0], work))
        except (UserError, SourceError) as error:
            message = f"Its requests were not compared with past use: {str(error).rstrip('.')}."
            notes.add(Place(path), "unchecked", message)
            return
        # The history does not say which item a job was, so the largest request stands for all.
        asked = [(requests_of(each.ad), each) for each in sets] if past else []
        for number, command in enumerate(_REQUEST_COMMANDS if past else ()):
            requests, jobs = max(asked, key=lambda pair: pair[0][number] or 0)
            # A job with a retry asks for little on purpose.
            may_grow = any(name.startswith(f"retry_{command}") for name in jobs.places)
            # So does one whose request is an expression, such as a default that follows its use.
            may_grow |= not jobs.ad.get(command.replace("_", ""), "").isdecimal()
            if far := far_request(command, requests[number], work, past, may_grow):
                place = jobs.places.get(command, jobs.queued_at)
                problems.add(place, f"far_{command}", far, work.executable)


def _judge(read: ReadSubmit, point: AccessPoint | UserError) -> PoolVerdict:
    if not read.sets:
        return unknown("not_judged", f"{read.unmatched or 'it submits no job'}.")
    if isinstance(point, AccessPoint):
        try:
            return judge_file(read, point)
        except UserError as error:
            point = error
    return unknown("pool_unread", "the pool cannot be asked.", str(point))


def _answer(verdict: PoolVerdict, read: ReadSubmit, schedd: str | None) -> CheckAnswer:
    return CheckAnswer(
        **{each.name: getattr(verdict.diagnosis, each.name) for each in fields(Diagnosis)},
        job_id=None,
        global_job_id=None,
        schedd=schedd,
        status="not_submitted",
        slots_as_of=getattr(verdict.diagnosis, "slots_as_of", None),
        file="",
        problems=read.findings.problems.listed(),
        notes=read.findings.notes.listed(),
        jobs=read.jobs,
        nodes=read.nodes,
        never_runs=any(prospect.never_runs for prospect in verdict.prospects),
        at_once=verdict.at_once,
        prospects=verdict.prospects,
    )


def check_jobs(asked: JobsToCheck, point: AccessPoint) -> CheckAnswer:
    """Judges jobs that were read on another host. Its findings are only the schedd's objections."""
    for name, value in (pair for each in asked.sets for pair in each.ad.items()):
        if not re.fullmatch(NAME, name) or len(value.splitlines()) != 1:
            raise UsageError(f"The attribute {name!r} needs a plain name and a value of one line.")
    given = {name: value for name, value in vars(asked).items() if name != "schedd"}
    read = ReadSubmit(SubmitFindings(), works={}, nodes=None, **given)
    return _answer(_judge(read, point), read, point.schedd.name)


def _check_on_server(server: CheckingServer, read: ReadSubmit, schedd: str) -> CheckAnswer:
    # A job's environment decides no match, and may hold secrets.
    sets = [
        replace(each, ad={n: v for n, v in each.ad.items() if n not in ("env", "environment")})
        for each in read.sets
    ]
    rest = read.jobs, read.is_dag, read.unmatched, read.largest_submit
    try:
        served = server.check(JobsToCheck(schedd, read.user, sets, *rest))
    except UserError as error:
        return _answer(_judge(read, error), read, None)
    problems, notes = read.findings.problems.listed(), read.findings.notes.listed()
    own: dict[str, Any] = {"problems": problems + served.problems, "notes": notes + served.notes}
    return replace(served, nodes=read.nodes, **own)


def check_file(
    path: str | os.PathLike[str],
    settings: "Settings | None" = None,
    schedd: str | None = None,
    past_jobs: PastJobs | None = None,
    folder: str | os.PathLike[str] = ".",
    server: CheckingServer | None = None,
) -> CheckAnswer:
    """Checks a submit file or a DAG as if it were submitted from `folder`. It submits nothing.

    Past use comes from `past_jobs`, or else from the schedd's history. If the pool cannot be
    asked, `server` judges the jobs, or else the verdict is unknown. Raises UserError if the file
    itself cannot be read.
    """
    path, folder = os.fspath(path), os.path.abspath(folder)
    try:
        read_bounded(os.path.join(folder, path))
    except FileNotFoundError:
        raise NotFound(f"There is no file {path}.") from None
    with ExitStack() as stack:
        found: AccessPoint | UserError
        try:
            direct = stack.enter_context(open_direct_pool(settings))
            found = find_access_point(direct, schedd)
        except UsageError:
            raise
        except (UserError, SourceError) as error:
            found = UserError(str(error))
        point = found if isinstance(found, AccessPoint) else None
        rules = point.rules if point else None
        try:
            rules = rules or (server.rules(schedd) if server else None)
        except UsageError:
            raise
        except UserError as error:
            found = UserError(f"{found} The server could not stand in for it: {error}")
        read = _read(path, folder, rules, DirectOptions.of(settings).deadline)
        verdict = _judge(read, found)
        if past_jobs := past_jobs or (point.past_jobs if point else None):
            _compare_with_past(path, read, past_jobs)
    if rules and rules.is_assumed:
        message = f"It was checked for {rules.schedd}. Name another schedd with --schedd."
        read.findings.notes.add(Place(path), "schedd", message)
    if server and rules and not point:
        return replace(_check_on_server(server, read, rules.schedd), file=path)
    return replace(_answer(verdict, read, rules.schedd if rules else None), file=path)
