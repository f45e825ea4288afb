"""Makes a rule of one kind of verdict on running jobs, with a problem for each owner and schedd."""

from collections.abc import Iterator
from functools import partial

from condorscope.analysis.curves.findings import FindingKind
from condorscope.model import pages
from condorscope.model.problems import SubjectKind
from condorscope.model.units.formatting import plural
from condorscope.problems.rule import (
    CannotTell,
    Limits,
    Outcome,
    Rule,
    RuleInputs,
    Symptom,
    on_schedd,
)

_MOST_NAMED = 3


def _check(kind: FindingKind, words: str, inputs: RuleInputs, _: Limits) -> Iterator[Outcome]:
    if inputs.job_verdicts is None:
        yield CannotTell()
        return
    pools = {}
    for schedd in inputs.snapshot.schedds:
        if schedd.fresh_detail(inputs.now):
            pools[schedd.name] = schedd.pool
        else:
            yield CannotTell(schedd=schedd.name)
    flagged = inputs.job_verdicts.flagged.get(kind, {})
    for (owner, name), jobs in flagged.items():
        if name in pools:
            yield Symptom(
                on_schedd(owner, name),
                pools[name],
                f"{owner} has {plural(len(jobs), 'job')} {words}",
                pages.job(jobs[0].global_job_id),
                [f"{job.job_id}: {job.finding.text}" for job in jobs[:_MOST_NAMED]],
                owner,
            )
    for whose in inputs.job_verdicts.undecided.get(kind, ()):
        if whose not in flagged:
            yield CannotTell(subject=on_schedd(*whose))


def finding_rule(kind: FindingKind, name: str, meaning: str, words: str, runbook: str) -> Rule:
    """`words` follow a number of jobs, whether that is one or many."""
    return Rule(
        name=name,
        about=SubjectKind.USER,
        meaning=meaning,
        severity="info",
        # A verdict has had its own wait.
        after_seconds=0,
        runbook=runbook,
        check=partial(_check, kind, words),
        of_one=f"A user has jobs {words}",
        of_several=f"users have jobs {words}",
        list_link=pages.problems(rule=name),
        notifies=False,
    )
