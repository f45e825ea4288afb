"""The disk of the data folder is nearly full."""

from collections.abc import Iterator

from condorscope.model.problems import SubjectKind
from condorscope.model.units.formatting import (
    size,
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
    store = inputs.snapshot.store
    if not (store and (disk := store.disk)):
        yield CannotTell()
    # Both must hold, since a tenth of a large disk is still plenty.
    elif disk.free_bytes < min(limits["share"] * disk.size_bytes, limits["gib"] * 2**30):
        summary = f"The data disk has {size(disk.free_bytes)} of {size(disk.size_bytes)} left"
        yield Symptom("disk", None, summary, "/#disk")


RULE = Rule(
    name="HTCondorDiskFilling",
    about=SubjectKind.SERVER,
    meaning=__doc__,
    severity="warning",
    after_seconds=600,
    runbook="Free some space, move the data folder, or set `retention.job_days`.",
    check=_check,
    limits={
        "share": Limit(0.1, "the share of the disk that free space must be below"),
        "gib": Limit(50, "the number of GiB that free space must also be below"),
    },
    twin=Twin(
        (
            "htcondor_store_disk_free_bytes < $share * htcondor_store_disk_size_bytes and "
            "htcondor_store_disk_free_bytes < $gib * 2^30"
        ),
        "The data disk of Condorscope {{ $labels.instance }} is nearly full",
    ),
)
