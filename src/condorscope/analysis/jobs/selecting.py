"""Turns what a viewer asks about jobs into a selection for the store, and the queued jobs in it."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from condorscope.analysis.jobs.field_tests import parse_field_tests
from condorscope.analysis.jobs.queued import QueuedJobs, queued_jobs
from condorscope.analysis.terms import Term, expressions_of
from condorscope.auth import policy
from condorscope.auth.viewer import Viewer
from condorscope.collect.job_reader import JobReader
from condorscope.collect.local_evaluation import LocalEvaluation
from condorscope.model.errors import about_field
from condorscope.model.jobs.job import JOB_SCHEMA
from condorscope.model.units.times import parse_range
from condorscope.model.vocabulary import UNKNOWN_NAME
from condorscope.sources.classad.constraints import Expression, parse_constraint, parse_typed
from condorscope.sources.classad.expressions import equals
from condorscope.store.query import Selection


@dataclass(frozen=True)
class JobFilter:
    """Which jobs a question is about: a ClassAd constraint, filters on fields, and a range."""

    constraint: str | None = None
    filters: Mapping[str, Sequence[str]] = field(default_factory=dict)
    since: str | None = None
    until: str | None = None
    # As `field_tests.py` reads them.
    where: Sequence[str] = ()


@dataclass(frozen=True)
class ChosenJobs:
    """What the store is to be asked, and the queued jobs that go with it."""

    selection: Selection
    queued: QueuedJobs
    # If the question touches what is private: the owners to whose jobs it was limited.
    owners: list[str] | None
    # The constraint as it was typed, and the expressions among the terms.
    expressions: list[Expression]


def choose_jobs(
    reader: JobReader, viewer: Viewer, asked: JobFilter, terms: Sequence[Term], environment: bool
) -> ChosenJobs:
    """`terms` are all that the answer will sort, group or measure by, or take from the ads."""
    now, written = time.time(), asked.constraint or ""
    since, until = parse_range(asked.since, asked.until, now)
    constraint = parse_constraint(written, environment) if written.strip() else None
    equal: dict[str, list[object]] = {
        name: [None if value == UNKNOWN_NAME else value for value in values]
        for name, values in asked.filters.items()
        if values
    }
    with about_field("schedd"):
        reader.require_whole_names(*asked.filters.get("schedd", ()))
    with about_field("where"):
        tested, within = parse_field_tests(asked.where)
    values = expressions_of(terms)
    fields = {*within, *dict(tested), *(term.written for term in terms if not term.expression)}
    owners = policy.searchable_owners(viewer, asked.filters, fields, bool(constraint or values))
    in_queues, typed = constraint, [*filter(None, [constraint]), *values]
    if owners is not None:
        equal["owner"] = list(owners)
        # Nothing is evaluated in others' ads, since the time that it takes could reveal them.
        whose = " || ".join(equals("Owner", owner) for owner in owners) or "false"
        constraint = constraint and constraint.after(whose)
        in_queues = constraint or (parse_typed("true").after(whose) if values else None)
    for name, value in tested:
        equal[name] = [value] if value in equal.get(name, [value]) else []
    # A job in the queue belongs to the present moment, and has no outcome.
    wants_ended = asked.filters.get("outcome") or dict(tested).get("outcome")
    if wants_ended or (since or 0) > now or (until or now) < now:
        queued = QueuedJobs(JOB_SCHEMA.empty_table(), None, [])
    elif in_queues or values:
        for_schedds = in_queues.for_daemons if in_queues else "true"
        queued = queued_jobs(reader, viewer, for_schedds, LocalEvaluation.of(in_queues, values))
    else:
        queued = queued_jobs(reader, viewer)
    return ChosenJobs(Selection(equal, since, until, constraint, within), queued, owners, typed)
