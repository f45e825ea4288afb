"""A job holds a GPU, and does not use it."""

from collections.abc import Iterator

import pyarrow.compute as pc

from condorscope.analysis.jobs.sizing import SETTLED_SECONDS
from condorscope.analysis.machines.host_readings import ReadingState
from condorscope.model import pages
from condorscope.model.problems import SubjectKind
from condorscope.model.tables import rows_of, where
from condorscope.model.units.formatting import (
    percent,
    plural,
    short_list,
)
from condorscope.problems.rule import (
    CannotTell,
    Limit,
    Limits,
    Outcome,
    Rule,
    RuleInputs,
    Symptom,
)

_FIELDS = ("status", "job_id", "owner", "machine", "gpus", "gpu_efficiency", "last_wall_seconds")


def _check(inputs: RuleInputs, limits: Limits) -> Iterator[Outcome]:
    # Where a worker's own reading is fresh, it outranks the job's mean over its whole run.
    measured = {gpu.machine for gpu in inputs.gpus if gpu.reading is ReadingState.FRESH}
    for gpu in inputs.gpus:
        jobs = [f"{h.job_id} of {h.owner}" for h in gpu.holders if h.job_id]
        if (
            jobs
            and gpu.utilization is not None
            and gpu.utilization < limits["use"]
            and gpu.machine in measured
        ):
            evidence = (
                f"Its card {gpu.uuid or gpu.ids[0]} is idle, under job {short_list(jobs, 3)}."
            )
            yield _symptom(gpu.machine, gpu.pool, evidence)
    for schedd, queue in inputs.queues():
        if queue is None:
            yield CannotTell(schedd.pool)
            continue
        running = where(queue.select(_FIELDS), status="running")
        for job in rows_of(running.filter(pc.less(running["gpu_efficiency"], limits["use"]))):
            is_settled = (job["last_wall_seconds"] or 0) >= SETTLED_SECONDS
            if is_settled and job["machine"] and job["machine"] not in measured:
                used = f"has used {percent(job['gpu_efficiency'])} of {plural(job['gpus'], 'GPU')}"
                evidence = f"Job {job['job_id']} of {job['owner']} on {schedd.name} {used}."
                yield _symptom(job["machine"], schedd.pool, evidence)
    yield from inputs.unread_hosts()


def _symptom(machine: str, pool: str | None, evidence: str) -> Symptom:
    summary = f"A GPU of {machine} is held and not used"
    return Symptom(machine, pool, summary, pages.machine(machine), [evidence])


RULE = Rule(
    name="HTCondorGpuUnused",
    about=SubjectKind.MACHINE,
    meaning=__doc__,
    severity="warning",
    after_seconds=3600,
    runbook=(
        "Ask the job's owner whether it still works, or needs a GPU at all. The Waste page "
        "has their figures."
    ),
    check=_check,
    limits={"use": Limit(0.02, "the use below which a GPU counts as unused")},
    of_one="A GPU is held and not used",
    of_several="machines have a GPU that is held and not used",
    list_link="/waste?resource=gpus",
    is_costly=True,
)
