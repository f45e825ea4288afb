"""A schedd does not answer."""

from collections.abc import Iterator

from condorscope.analysis.pool.health import SourceKind
from condorscope.model.causes import Cause
from condorscope.model.problems import SubjectKind
from condorscope.problems.rule import (
    CannotTell,
    Limits,
    Outcome,
    Rule,
    RuleInputs,
    Symptom,
    Twin,
    evidence_of,
)


def _check(inputs: RuleInputs, limits: Limits) -> Iterator[Outcome]:
    pools = inputs.snapshot.pools
    blind = {pool.name for pool in pools if not pool.answering_collector(inputs.now)}
    for source in inputs.lapsed:
        if source.kind is not SourceKind.JOB_COUNTS:
            continue
        # With no collector to give its address, it has not even been asked.
        is_unasked = source.cause is Cause.NOT_ADVERTISED and source.pool in blind
        if source.cause is Cause.STARTING or is_unasked:
            yield CannotTell(source.pool, source.name)
        else:
            summary = f"Schedd {source.name} is down: {source.reason}"
            yield Symptom(source.name, source.pool, summary, "/#sources", evidence_of(source))


RULE = Rule(
    name="HTCondorScheddDown",
    about=SubjectKind.SCHEDD,
    meaning=__doc__,
    severity="critical",
    after_seconds=120,
    runbook=(
        "Run `condorscope doctor`, then read SchedLog and MasterLog there. Its running jobs "
        "are lost if it stays down past their lease, 40 minutes by default."
    ),
    check=_check,
    twin=Twin("htcondor_schedd_up == 0", "Schedd {{ $labels.schedd }} is down"),
)
