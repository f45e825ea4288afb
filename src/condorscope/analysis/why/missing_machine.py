"""A job that its schedd calls running, on a machine that has stopped reporting."""

from dataclasses import replace

from condorscope.analysis.jobs.found import FoundJob
from condorscope.analysis.machines.presence import Presence, absent_machines
from condorscope.analysis.why.answer import Verdict, WhyAnswer
from condorscope.collect.freshness import clock
from condorscope.collect.snapshot import Snapshot
from condorscope.model.ads.ad import number, text
from condorscope.model.jobs.job import Job
from condorscope.model.units.formatting import duration
from condorscope.sources.classad.to_texts import bound_ad


def _is_on_a_missing_machine(job: Job, slot: str | None, snapshot: Snapshot) -> bool:
    now = clock()
    for reading in filter(None, (pool.fresh_slots(now) for pool in snapshot.all_pools)):
        # A machine can have several startds, as it has with glideins.
        if slot in reading.value.silent.slots["name"].to_pylist():
            return True
    return any(
        absent.machine.name == job.machine and absent.presence is Presence.MISSING
        for absent in absent_machines(snapshot, now)
    )


def unless_machine_is_missing(answer: WhyAnswer, found: FoundJob, snapshot: Snapshot) -> WhyAnswer:
    """Takes back the word that a job runs, if its startd no longer reports to the collector."""
    job = found.job
    if job.status in ("idle", "held", "completed", "removed"):
        return answer
    ad = bound_ad(found.ad)
    if not _is_on_a_missing_machine(job, text(ad, "RemoteHost"), snapshot):
        return answer
    lease = number(ad, "JobLeaseDuration")
    waits = f", at most {duration(lease)} after it last heard from there" if lease else ""
    return replace(
        answer,
        verdict=Verdict.UNKNOWN,
        cause="machine_missing",
        summary=f"Whether it still runs is unknown: {job.machine} has stopped reporting.",
        evidence=[f"Its schedd lists it as {job.status.replace('_', ' ')} there."],
        suggestions=[
            f"If the machine is gone, the schedd makes the job idle again by itself{waits}.",
            f"Ask the pool's admin to look at {job.machine}.",
        ],
    )
