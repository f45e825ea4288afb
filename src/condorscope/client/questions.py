"""The questions that Python can ask. Each goes the way that its command does."""

import os
import warnings
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta
from pathlib import Path
from typing import Any, Self, TypeVar, get_args

import pyarrow as pa

from condorscope.analysis.accounting.gaps import gaps_in_words
from condorscope.analysis.accounting.report import UsageReport
from condorscope.analysis.check.answer import CheckAnswer
from condorscope.analysis.failures.report import FailureReport
from condorscope.analysis.jobs.output import JobReport
from condorscope.analysis.jobs.search import JobSearch, SearchResult
from condorscope.analysis.jobs.selecting import JobFilter
from condorscope.analysis.jobs.waste import WasteReport, resource_named
from condorscope.analysis.machines.listing import MachineFilter, MachineList
from condorscope.analysis.past.overview import PastOverview
from condorscope.analysis.pool.overview import Overview
from condorscope.analysis.stats.question import StatsQuestion
from condorscope.analysis.stats.result import Stats
from condorscope.analysis.status.answer import BatchList
from condorscope.analysis.status.waiting import Until, WaitResult
from condorscope.analysis.terms import listed_terms
from condorscope.analysis.why.answer import WhyAnswer
from condorscope.analysis.workflows.listing import WorkflowList
from condorscope.analysis.workflows.summary import Workflow
from condorscope.client.tables import JobList
from condorscope.collect.once import scope
from condorscope.connection.batches import BatchQuestion, open_batches
from condorscope.connection.check import ask_to_check
from condorscope.connection.job import ask_for_job
from condorscope.connection.jobs import job_tables, schedd_filter, scope_of
from condorscope.connection.machines import ask_for_machines
from condorscope.connection.routes import connect, connect_to_present
from condorscope.connection.stats import ask_for_stats
from condorscope.connection.target import Origin, Target
from condorscope.connection.waiting import wait_for
from condorscope.connection.why import ask_why
from condorscope.connection.workflows import workflow_source
from condorscope.model.caveats import Caveat
from condorscope.model.errors import UsageError
from condorscope.model.units import periods
from condorscope.model.units.times import pinned
from condorscope.outputs.shortfalls import (
    FINISHED_ONLY,
    failure_shortfalls,
    history_shortfalls,
    search_shortfalls,
    stats_shortfalls,
    waste_shortfalls,
)
from condorscope.problems.listing import MOST_ROWS, ProblemList
from condorscope.server_client import remote

T = TypeVar("T")
# As `--since` takes it, or a date, a time, or an age.
Time = str | date | timedelta | None
FilePath = str | os.PathLike[str]


class PartialAnswer(UserWarning):
    """Warns that an answer lacks something, or that part of it is old."""


def _written(time: Time, zone: str | None = None) -> str | None:
    """Writes a time for the API. Words are read in the named zone, or else in this host's."""
    if isinstance(time, timedelta):
        return f"{time.total_seconds():.3f}s"
    if isinstance(time, datetime):
        # One with no zone is local, as everywhere in Python.
        return time.astimezone().isoformat()
    if isinstance(time, date):
        return time.isoformat()
    if time is None:
        return None
    if isinstance(time, str):
        return pinned(
            time, datetime.now(UTC).timestamp(), periods.time_zone(zone) if zone else None
        )
    raise UsageError(f"{time!r} is not a time. Give text such as '7d', a datetime or a timedelta.")


def _listed(names: str | Sequence[str] | None) -> list[str]:
    return [names] if isinstance(names, str) else list(names or ())


def _warned(result: T, caveats: Iterable[Caveat], shortfalls: Iterable[str] = ()) -> T:
    """Warns of what a result lacks, since a table that is made from it has no field to say so."""
    if lines := [*shortfalls, *(caveat.text for caveat in caveats)]:
        warnings.warn(" ".join(dict.fromkeys(lines)), PartialAnswer, stacklevel=3)
    return result


class Client:
    """Asks a server, a data folder or the pool. With no arguments, whichever a command would.

    `token` is for the server, and is by default the one that `condorscope login` saved. The
    other arguments are the flags of the same names. Every method may raise a `UserError`.
    """

    def __init__(
        self,
        server: str | None = None,
        *,
        token: str | None = None,
        data: FilePath | None = None,
        pool: str | Sequence[str] | None = None,
        deadline: float | None = None,
        config: FilePath | None = None,
    ) -> None:
        if sum(map(bool, (server, data, pool))) > 1:
            raise UsageError("Give only one of server, data and pool.")
        flags = {"server": server, "data": data and Path(data), "pool": _listed(pool)}
        target = Target.of(flags | {"deadline": deadline}, Path(config) if config else None)
        self._stack = ExitStack()
        if target.chosen is Origin.SERVER:
            target = replace(
                target, server=self._stack.enter_context(remote(target.settings, token))
            )
        elif token:
            raise UsageError("A token is for a server. Give its URL too.")
        self._open_target: Target | None = target

    def close(self) -> None:
        """Closes the connection to the server. A data folder is held only during a question."""
        self._open_target = None
        self._stack.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _target(self, schedd: str | Sequence[str] | None = None) -> Target:
        if (target := self._open_target) is None:
            raise UsageError("This client is closed. Make a new one.")
        if not (schedds := tuple(_listed(schedd))):
            return target
        narrowed = target.settings.model_copy(update={"schedds": schedds})
        return replace(target, given=narrowed, schedds=schedds)

    def jobs(
        self,
        constraint: str | None = None,
        *,
        since: Time = None,
        until: Time = None,
        schedd: str | Sequence[str] | None = None,
        sort: str = "-finished_at",
        limit: int | None = None,
        columns: str | Sequence[str] | None = None,
    ) -> JobList:
        """Searches queued and finished jobs by a ClassAd constraint. By default it returns all.

        `columns` are attributes or expressions, whose values come beside the jobs' fields.
        """
        since, until, target = _written(since), _written(until), self._target(schedd)
        search: dict[str, Any] = {"constraint": constraint, "since": since, "until": until}
        search |= {"sort": sort, "columns": listed_terms(_listed(columns))}
        with connect(target, scope_of(JobSearch(**search)), True) as routes:
            asked: dict[str, Any] = search | schedd_filter(target, routes)
            found = routes.get(SearchResult, "jobs", limit=0, facets=False, **asked)
            caveats = routes.caveats
            table = pa.concat_tables(job_tables(routes, asked | {"limit": limit}))
        # Jobs may have come or gone between the two requests.
        count = len(table) if limit is None or len(table) < limit else max(found.found, len(table))
        total = None if found.total is None else count
        result = JobList(
            total, count, found.includes_queues, found.missing, found.history, found.only_own, table
        )
        return _warned(result, caveats, search_shortfalls(found))

    def job(self, job_id: str, *, schedd: str | None = None) -> JobReport:
        """Tells one job's story, queued or finished. `job_id` is 123.0, or a GlobalJobId."""
        return _warned(*ask_for_job(self._target(), str(job_id), schedd))

    def status(
        self,
        owner_or_job_id: str | None = None,
        *,
        all: bool = False,
        since: Time = None,
        schedd: str | None = None,
    ) -> BatchList:
        """Lists your batches and DAGs, an owner's, everyone's, or the one that has a job."""
        who = None if owner_or_job_id is None else str(owner_or_job_id)
        question = BatchQuestion.of(who, all, schedd, _written(since))
        with open_batches(self._target(), question) as source:
            found = source.read()
            return _warned(found, source.caveats, found.notes)

    def wait(
        self,
        job_id_or_file: FilePath,
        *,
        until: Until = "done",
        timeout: float | None = None,
        schedd: str | None = None,
    ) -> WaitResult:
        """Waits for a job, a cluster or a DAG. A failure or a timeout is a result, not an error."""
        if until not in get_args(Until):
            raise UsageError(f"`until` is 'done' or 'running', not {until!r}.")
        return wait_for(self._target(), str(job_id_or_file), schedd, until, timeout)

    def check(self, file: FilePath, *, schedd: str | None = None) -> CheckAnswer:
        """Checks a submit file or a DAG, as if submitted from the current folder."""
        return ask_to_check(self._target(), file, schedd)

    def why(self, job_id: str, *, schedd: str | None = None, node: str | None = None) -> WhyAnswer:
        """Says why a job, a cluster or a `node` of a DAG is not running."""
        return _warned(*ask_why(self._target(), str(job_id), schedd, node))

    def machines(
        self,
        constraint: str | None = None,
        *,
        name: str | None = None,
        state: str | Sequence[str] | None = None,
        sort: str = "machine",
        columns: str | Sequence[str] | None = None,
    ) -> MachineList:
        """Lists the machines of which some slot meets a ClassAd constraint."""
        wanted = MachineFilter(None, constraint, name, _listed(state))
        found, caveats = ask_for_machines(self._target(), wanted, sort, _listed(columns))
        return _warned(found, caveats, found.warnings)

    def stats(
        self,
        constraint: str | None = None,
        *,
        by: str | Sequence[str] | None = None,
        measures: str | Sequence[str] | None = None,
        per: str | None = None,
        histogram: str | None = None,
        since: Time = None,
        until: Time = None,
        dated_by: str = "finished_at",
        zone: str = "UTC",
        of: str = "jobs",
        schedd: str | Sequence[str] | None = None,
    ) -> Stats:
        """Groups jobs or machines by fields, attributes or expressions, and measures each group."""
        question = StatsQuestion(_listed(by), _listed(measures), per, dated_by, zone, histogram)
        wanted = JobFilter(constraint, {}, _written(since), _written(until))
        found, caveats = ask_for_stats(self._target(schedd), of, wanted, question)
        return _warned(found, caveats, stats_shortfalls(found))

    def waste(
        self,
        resource: str = "cores",
        *,
        owner: str | None = None,
        since: Time = None,
        until: Time = None,
        schedd: str | Sequence[str] | None = None,
    ) -> WasteReport:
        """Ranks users and jobs by the cores, memory or gpus left idle. By default, in 24 hours."""
        since, until = _written(since), _written(until)
        asked = {"resource": resource_named(resource), "owner": owner}
        with connect(self._target(schedd), scope.waste_scope(since, until)) as routes:
            found = routes.get(WasteReport, "waste", since=since, until=until, **asked)
            return _warned(found, routes.caveats, waste_shortfalls(found))

    def failures(
        self,
        *,
        owner: str | None = None,
        since: Time = None,
        until: Time = None,
        by: str = "owner",
        schedd: str | Sequence[str] | None = None,
    ) -> FailureReport:
        """Groups what failed, and finds incidents and black holes. By default, in 24 hours."""
        since, until = _written(since), _written(until)
        with connect(self._target(schedd), scope.failures_scope(since, until)) as routes:
            found = routes.get(
                FailureReport, "failures", since=since, until=until, by=by, owner=owner
            )
            return _warned(found, routes.caveats, failure_shortfalls(found))

    def problems(
        self,
        *,
        since: Time = None,
        until: Time = None,
        rule: str | None = None,
        subject: str | None = None,
        pool: str | None = None,
    ) -> ProblemList:
        """The open problems, or with a range, those that were open at any time in it."""
        asked = {"since": _written(since), "until": _written(until)}
        only_open = not any(asked.values())
        asked |= {"rule": rule, "subject": subject, "pool": pool}
        with ExitStack() as stack:
            routes = self._target(None).stored_routes(stack)
            found = routes.get(
                ProblemList, "problems", only_open=only_open, limit=MOST_ROWS, **asked
            )
            return _warned(found, routes.caveats, found.shortfalls)

    def report(
        self,
        by: str = "project",
        *,
        since: Time = None,
        until: Time = None,
        every: str | None = None,
        time_zone: str | None = None,
        project: str | None = None,
        owner: str | None = None,
        site: str | None = None,
        contributor: str | None = None,
        institution: str | None = None,
        field: str | None = None,
        schedd: str | Sequence[str] | None = None,
    ) -> UsageReport:
        """Reports usage by one kind of name, and for `every` hour, day, month or year."""
        target = self._target(schedd)
        accounting = target.settings.accounting
        if "time_zone" in accounting.model_fields_set:
            time_zone = time_zone or accounting.time_zone
        since, until = _written(since, time_zone), _written(until, time_zone)
        asked = {"by": by, "since": since, "until": until, "every": every, "time_zone": time_zone}
        asked |= {"project": project, "owner": owner, "site": site, "field": field}
        asked |= {"contributor": contributor, "institution": institution}
        needed = scope.usage_scope(since, until, time_zone or accounting.time_zone)
        with connect(target, needed) as routes:
            found = routes.get(UsageReport, "usage", **asked)
        lacks = [*found.basis.warnings, *gaps_in_words(found.basis)]
        return _warned(
            found, routes.caveats, lacks + [FINISHED_ONLY] * (not found.basis.includes_queues)
        )

    def workflows(
        self,
        *,
        name: str | None = None,
        owner: str | None = None,
        kind: str | None = None,
        status: str | None = None,
        since: Time = None,
        until: Time = None,
        limit: int = 10_000,
    ) -> WorkflowList:
        """Lists DAGs, batches and clusters with their progress, the unfinished ones first."""
        since, until = _written(since), _written(until)
        asked = {"name": name, "owner": owner, "kind": kind, "status": status, "limit": limit}
        with connect(self._target(), scope.workflows_scope(since, until)) as routes:
            found = routes.get(WorkflowList, "workflows", since=since, until=until, **asked)
        lacks = history_shortfalls(found.history)
        if found.found > len(found.workflows) == 10_000:
            lacks.append(f"These are 10,000 of {found.found:,} workflows. Narrow the range.")
        return _warned(found, routes.caveats, lacks)

    def dag(self, file_or_job_id: FilePath, *, schedd: str | None = None) -> Workflow:
        """Gives a workflow's nodes, failures and critical path, by its DAG file or a job's id."""
        written = str(file_or_job_id)
        with workflow_source(written, schedd, self._target) as read:
            return read()

    def overview(self) -> Overview:
        """Gives the pools' jobs, slots and daemons now, and what needs attention."""
        with connect_to_present(self._target()) as routes:
            return _warned(routes.get(Overview, "status"), routes.caveats)

    def overview_at(self, at: str | date | timedelta, *, pool: str | None = None) -> PastOverview:
        """Gives the pools' jobs, slots and problems at a time in the past, as far as is stored."""
        if not (written := (_written(at) or "").strip()):
            raise UsageError("Give the time to look back to, such as 'yesterday 14:00'.")
        with ExitStack() as stack:
            routes = self._target().stored_routes(stack)
            return _warned(
                routes.get(PastOverview, "status", at=written, pool=pool), routes.caveats
            )
