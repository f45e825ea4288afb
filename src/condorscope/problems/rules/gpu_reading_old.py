"""`condorscope gpu` has given no new reading on a worker."""

from collections.abc import Iterator

from condorscope.model import pages
from condorscope.model.problems import SubjectKind
from condorscope.model.units.formatting import (
    duration,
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
    for gpu in inputs.gpus:
        if (age := gpu.reading_age_seconds) is None:
            yield CannotTell(subject=gpu.machine)
        elif age > limits["age"]:
            summary = f"{gpu.machine} has an old GPU reading"
            link = pages.with_query("/gpus", name=gpu.machine)
            yield Symptom(gpu.machine, gpu.pool, summary, link, [f"It is {duration(age)} old."])
    yield from inputs.unread_hosts()


RULE = Rule(
    name="HTCondorGpuReadingOld",
    about=SubjectKind.MACHINE,
    meaning=__doc__,
    severity="warning",
    after_seconds=60,
    runbook=(
        "Run `condorscope gpu` on that worker. If it fails, the driver is hanging. If it "
        "works, check the timer that writes the metrics file."
    ),
    check=_check,
    limits={"age": Limit(900, "the age from which a reading counts as old", is_age=True)},
    of_one="A machine has an old GPU reading",
    of_several="machines have old GPU readings",
    list_link="/gpus",
    twin=Twin(
        "time() - gpu_vram_collector_timestamp_seconds > $age",
        "The GPU reading of {{ $labels.machine }} is old",
    ),
)
