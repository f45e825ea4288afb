"""A user has jobs that have been held for a long time, and not at their own request."""

from collections import Counter
from collections.abc import Iterator

import pyarrow.compute as pc

from condorscope.analysis.failures.hold_causes import hold_cause
from condorscope.model import pages
from condorscope.model.problems import SubjectKind
from condorscope.model.tables import group_sums, rows_of, where
from condorscope.model.units.formatting import (
    plural,
    span,
)
from condorscope.model.vocabulary import WANTED_HOLDS
from condorscope.problems.rule import (
    CannotTell,
    Limit,
    Limits,
    Outcome,
    Rule,
    RuleInputs,
    Symptom,
    on_schedd,
)


def _check(inputs: RuleInputs, limits: Limits) -> Iterator[Outcome]:
    for schedd, queue in inputs.queues():
        if queue is None:
            yield CannotTell(schedd=schedd.name)
            continue
        held = where(
            queue.select(["status", "owner", "hold_reason", "status_since"]), status="held"
        )
        old = held.filter(pc.less(held["status_since"], inputs.date - limits["age"]))
        causes: dict[str, Counter[str]] = {}
        for part in rows_of(group_sums(old, ["owner", "hold_reason"])):
            if part["owner"] and part["hold_reason"] not in WANTED_HOLDS:
                causes.setdefault(part["owner"], Counter())[part["hold_reason"]] = part["count"]
        for owner, jobs in causes.items():
            yield Symptom(
                on_schedd(owner, schedd.name),
                schedd.pool,
                f"{owner} has {plural(jobs.total(), 'job')} held for over {span(limits['age'])}",
                pages.jobs(status="held", owner=owner, schedd=schedd.name),
                [f"{n:,}: {hold_cause(why, None).sentence}" for why, n in jobs.most_common(3)],
                owner,
            )


RULE = Rule(
    name="HTCondorJobHeldLong",
    about=SubjectKind.USER,
    meaning=__doc__,
    severity="info",
    after_seconds=0,
    runbook=(
        "`condorscope why` gives the fix for each. If nobody wants them, `condor_rm` removes them."
    ),
    check=_check,
    limits={"age": Limit(86400, "how long the jobs must have been held", is_age=True)},
    of_one="A user has jobs that were held long ago",
    of_several="users have jobs that were held long ago",
    list_link="/waiting",
    is_costly=True,
    notifies=False,
)
