"""A machine that is listed, or was seen before, no longer reports."""

from collections.abc import Iterator

from condorscope.analysis.machines.presence import Presence, absent_machines
from condorscope.model import pages
from condorscope.model.problems import SubjectKind
from condorscope.model.units.formatting import (
    date,
)
from condorscope.model.units.times import moment
from condorscope.problems.rule import (
    CannotTell,
    Limits,
    Outcome,
    Rule,
    RuleInputs,
    Symptom,
    Twin,
)


def _check(inputs: RuleInputs, limits: Limits) -> Iterator[Outcome]:
    for absent in absent_machines(inputs.snapshot, inputs.now):
        name, seen = absent.machine.name, moment(absent.machine.last_seen)
        if absent.presence is Presence.UNKNOWN:
            yield CannotTell(absent.pool, name)
        elif absent.presence is Presence.MISSING:
            evidence = f"It was last seen at {date(seen)}." if seen else "It has never been seen."
            yield Symptom(name, absent.pool, f"{name} is missing", pages.machine(name), [evidence])


RULE = Rule(
    name="HTCondorMachineMissing",
    about=SubjectKind.MACHINE,
    meaning=__doc__,
    severity="warning",
    after_seconds=600,
    runbook=(
        "Check its power, network and `condor_master`. If it is meant to be away, mark it "
        "`maintenance` or `retired` in the node list."
    ),
    check=_check,
    of_one="A machine is missing",
    of_several="machines are missing",
    list_link="/machines?presence=missing",
    twin=Twin(
        "htcondor_machine_missing > 0", "{{ $labels.machine }} is missing from {{ $labels.pool }}"
    ),
)
