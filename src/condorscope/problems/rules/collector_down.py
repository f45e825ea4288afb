"""A collector does not answer."""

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
    for source in inputs.lapsed:
        if source.kind is SourceKind.COLLECTOR:
            if source.cause is Cause.STARTING:
                yield CannotTell(source.pool, source.name)
            else:
                summary = f"Collector {source.name} is down: {source.reason}"
                yield Symptom(source.name, source.pool, summary, "/#sources", evidence_of(source))


RULE = Rule(
    name="HTCondorCollectorDown",
    about=SubjectKind.COLLECTOR,
    meaning=__doc__,
    severity="critical",
    after_seconds=120,
    runbook=(
        "Run `condorscope doctor` for the cause. Running jobs go on, but with no collector "
        "left nothing new is matched."
    ),
    check=_check,
    twin=Twin(
        "htcondor_collector_up == 0",
        "Collector {{ $labels.collector }} of {{ $labels.pool }} is down",
    ),
)
