"""A GPU's driver no longer lists a card that it had."""

from collections.abc import Iterator

from condorscope.analysis.gpus.cards import GpuWarning
from condorscope.analysis.machines.host_readings import ReadingState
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
    for gpu in inputs.gpus:
        if GpuWarning.MISSING in gpu.call_outs:
            card = f"The card is {gpu.uuid or ', '.join(gpu.ids)}."
            summary = f"{gpu.machine} has lost a GPU"
            yield Symptom(gpu.machine, gpu.pool, summary, "/gpus?state=missing", [card])
        elif gpu.reading is not ReadingState.FRESH:
            yield CannotTell(subject=gpu.machine)
    yield from inputs.unread_hosts()


RULE = Rule(
    name="HTCondorGpuMissing",
    about=SubjectKind.MACHINE,
    meaning=__doc__,
    severity="warning",
    after_seconds=300,
    runbook=(
        "Look for Xid errors in `dmesg` there, and drain the machine: HTCondor still offers "
        "the card to jobs."
    ),
    check=_check,
    of_one="A machine has lost a GPU",
    of_several="machines have lost a GPU",
    list_link="/gpus?state=missing",
    twin=Twin(
        "gpu_card_missing == 1", "{{ $labels.machine }} has lost the GPU {{ $labels.gpu_uuid }}"
    ),
)
