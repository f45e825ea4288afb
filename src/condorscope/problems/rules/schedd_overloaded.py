"""A schedd is busy nearly all of the time."""

from collections.abc import Iterator

from condorscope.analysis.pool.health import schedd_load
from condorscope.model.problems import SubjectKind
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
        load = schedd_load(inputs.snapshot, schedd, inputs.now)
        if load is None or (busy := load.daemon.duty_cycle) is None:
            yield CannotTell(schedd.pool, schedd.name)
        elif busy > limits["duty_cycle"]:
            summary = f"Schedd {schedd.name} is busy {busy:.0%} of the time"
            yield Symptom(schedd.name, schedd.pool, summary, "/#health")


RULE = Rule(
    name="HTCondorScheddOverloaded",
    about=SubjectKind.SCHEDD,
    meaning=__doc__,
    severity="warning",
    after_seconds=900,
    runbook=(
        "Look for scripts that loop on `condor_q`, floods of very short jobs, and a slow disk"
        " under its job queue log."
    ),
    check=_check,
    limits={
        "duty_cycle": Limit(0.95, "the highest acceptable share of the time that a schedd is busy")
    },
    twin=Twin(
        'htcondor_daemon_duty_cycle_ratio{daemon="schedd"} > $duty_cycle',
        "Schedd {{ $labels.name }} is overloaded",
    ),
)
