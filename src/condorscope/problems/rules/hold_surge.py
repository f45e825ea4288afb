"""Many jobs of a schedd were put on hold in the last 15 minutes, and not by their owners."""

from collections.abc import Iterator

from condorscope.analysis.pool.queues import queue_facts
from condorscope.model import pages
from condorscope.model.problems import SubjectKind
from condorscope.model.units.formatting import (
    label,
)
from condorscope.problems.rule import (
    CannotTell,
    Limit,
    Limits,
    Outcome,
    Rule,
    RuleInputs,
    Symptom,
    Twin,
)


def _check(inputs: RuleInputs, limits: Limits) -> Iterator[Outcome]:
    for schedd in inputs.snapshot.schedds:
        if not (detail := schedd.fresh_detail(inputs.now)):
            yield CannotTell(schedd.pool, schedd.name)
            continue
        facts, name = queue_facts(detail), schedd.name
        if facts.newly_held >= max(limits["least_jobs"], limits["share"] * len(detail.value.jobs)):
            summary = f"{facts.newly_held:,} jobs on {name} were put on hold in the last 15 minutes"
            causes = (
                f"{n:,} {label(why).lower()}" for why, n in facts.held_by_reason.most_common(3)
            )
            link = pages.jobs(status="held", schedd=name)
            yield Symptom(name, schedd.pool, summary, link, [f"Held now: {', '.join(causes)}."])


RULE = Rule(
    name="HTCondorHoldSurge",
    about=SubjectKind.SCHEDD,
    meaning=__doc__,
    severity="warning",
    after_seconds=120,
    runbook=(
        "Open /failures, which groups the holds by cause. Holds of many users at once point "
        "to a file server, a credential or a machine."
    ),
    check=_check,
    limits={
        "least_jobs": Limit(25, "the fewest jobs that must have been held"),
        "share": Limit(0.05, "the smallest share of the queue that must have been held"),
    },
    twin=Twin(
        (
            "htcondor_jobs_newly_held >= $least_jobs and htcondor_jobs_newly_held >= $share * sum"
            " without (job_status) (htcondor_schedd_jobs)"
        ),
        "Many jobs on {{ $labels.schedd }} were put on hold in the last 15 minutes",
    ),
)
