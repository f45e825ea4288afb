"""A machine fails jobs fast, while the same work does well on others."""

from collections.abc import Iterator

from condorscope.model.problems import SubjectKind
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
    if inputs.black_holes is None:
        yield CannotTell()
    first_pool = next((pool.name for pool in inputs.snapshot.all_pools), None)
    for hole in inputs.black_holes or ():
        pool, summary = min(hole.pools, default=first_pool), f"{hole.machine} fails jobs fast"
        yield Symptom(hole.machine, pool, summary, "/failures", [hole.evidence])


RULE = Rule(
    name="HTCondorBlackHole",
    about=SubjectKind.MACHINE,
    meaning=__doc__,
    severity="critical",
    after_seconds=60,
    runbook=(
        "Read the evidence at /failures. Stop the machine taking jobs with `condor_off "
        "-peaceful -startd MACHINE`, then check its disk and mounts."
    ),
    check=_check,
    of_one="A machine fails jobs fast",
    of_several="machines fail jobs fast",
    list_link="/failures",
    twin=Twin("htcondor_black_hole_lost_jobs > 0", "{{ $labels.machine }} fails jobs fast"),
)
