"""A job has been idle for a long time, while many cores are free."""

from collections.abc import Iterator

from condorscope.analysis.pool.capacity import capacity
from condorscope.analysis.pool.queues import queue_facts
from condorscope.model import pages
from condorscope.model.problems import SubjectKind
from condorscope.model.units.formatting import (
    duration,
    plural,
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
    yield from inputs.unread_pools()
    for pool in inputs.snapshot.pools:
        if not (reading := pool.fresh_slots(inputs.now)):
            continue
        slots = capacity([reading])
        free, cores = slots.free_cores, slots.cores.capacity
        if not (free and cores and free >= limits["share"] * cores):
            continue
        schedds = (schedd for schedd in inputs.snapshot.schedds if schedd.pool == pool.name)
        queues = [schedd.fresh_detail(inputs.now) for schedd in schedds]
        idle_since = (queue_facts(queue).oldest_idle_since for queue in queues if queue)
        waited = inputs.date - min(filter(None, idle_since), default=inputs.date)
        if waited > limits["age"]:
            summary = f"Jobs have been idle for {duration(waited)}, and {pool.name} has"
            summary += f" {plural(round(free), 'free core')}"
            yield Symptom(
                pool.name, pool.name, summary, pages.with_query("/waiting", pool=pool.name)
            )
        elif None in queues:
            yield CannotTell(pool.name)


RULE = Rule(
    name="HTCondorIdleBesideFreeCores",
    about=SubjectKind.POOL,
    meaning=__doc__,
    severity="info",
    after_seconds=900,
    runbook=(
        "Open /waiting, which says for each group of idle jobs what keeps it from the free slots."
    ),
    check=_check,
    limits={
        "age": Limit(1800, "how long a job must have been idle", is_age=True),
        "share": Limit(0.1, "the smallest share of the pool's cores that must be free"),
    },
    twin=Twin(
        (
            "htcondor_pool_free_cores > 0 and htcondor_pool_free_cores >= $share * "
            "htcondor_pool_capacity_cores and on (instance, pool) time() - "
            "htcondor_oldest_idle_job_timestamp_seconds > $age"
        ),
        "Jobs are idle while {{ $labels.pool }} has free cores",
    ),
)
