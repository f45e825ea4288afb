"""The store cannot be written to."""

from collections.abc import Iterator

from condorscope.auth import policy
from condorscope.model.problems import SubjectKind
from condorscope.problems.rule import (
    Limits,
    Outcome,
    Rule,
    RuleInputs,
    Symptom,
    Twin,
)


def _check(inputs: RuleInputs, limits: Limits) -> Iterator[Outcome]:
    if (store := inputs.snapshot.store) and store.failure:
        failure = policy.shown_failure(inputs.viewer, store.failure)
        summary, evidence = (
            f"Nothing can be stored: {failure.summary}",
            [f"{failure}.", failure.advice],
        )
        yield Symptom("store", None, summary, "/#history-notices", evidence)


RULE = Rule(
    name="HTCondorStoreFailing",
    about=SubjectKind.SERVER,
    meaning=__doc__,
    severity="critical",
    after_seconds=300,
    runbook=(
        "The overview gives the cause. No job is lost while the schedds still have it in "
        "their history."
    ),
    check=_check,
    twin=Twin(
        "htcondor_store_up == 0", "Condorscope {{ $labels.instance }} cannot store finished jobs"
    ),
)
