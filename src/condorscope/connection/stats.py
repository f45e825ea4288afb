"""Asks for statistics: of a server, a data folder or the pool."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import asdict

from condorscope.analysis.jobs.selecting import JobFilter
from condorscope.analysis.stats.of_jobs import JOBS
from condorscope.analysis.stats.of_machines import MACHINES
from condorscope.analysis.stats.question import StatsQuestion
from condorscope.analysis.stats.result import Stats
from condorscope.analysis.terms import expressions_of
from condorscope.collect.once.scope import ReadScope, search_scope
from condorscope.connection import routes
from condorscope.connection.jobs import schedd_filter
from condorscope.connection.target import Target
from condorscope.model.caveats import Caveat
from condorscope.model.errors import UsageError
from condorscope.model.units.periods import time_zone
from condorscope.server_client import ServerClient
from condorscope.sources.classad.constraints import parse_constraint

Connect = Callable[[Target, ReadScope, bool], AbstractContextManager[ServerClient]]


def ask_for_stats(
    target: Target,
    of: str,
    wanted: JobFilter,
    question: StatsQuestion,
    connect: Connect = routes.connect,
) -> tuple[Stats, list[Caveat]]:
    """Returns the groups, and what the answer's data lacks. A bad question is refused at once."""
    if of not in (JOBS.name, MACHINES.name):
        raise UsageError(f"There are statistics of jobs and of machines, but not of {of}.")
    terms = question.parsed(JOBS if of == JOBS.name else MACHINES, environment=True).terms
    constraint, since, until = wanted.constraint, wanted.since, wanted.until
    asked = asdict(question) | {"of": of, "constraint": constraint, "since": since, "until": until}
    asked |= {"measure": asked.pop("measures"), "where": list(wanted.where)}
    if of == MACHINES.name:
        if constraint and constraint.strip():
            parse_constraint(constraint)
        with routes.connect_to_present(target) as client:
            return client.get(Stats, "stats", **asked), client.caveats
    # A job that was submitted or started within the range may have ended after it.
    last = until if question.dated_by == "finished_at" else None
    scope = search_scope(constraint, since, last, expressions_of(terms), time_zone(question.zone))
    with connect(target, scope, True) as client:
        return client.get(Stats, "stats", **asked | schedd_filter(target, client)), client.caveats
