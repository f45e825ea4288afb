"""Why is this job not running? A server and a command with no server both answer it here."""

from dataclasses import dataclass
from typing import Protocol

from condorscope.analysis.gpus.listing import with_gpu_facts
from condorscope.analysis.jobs.story import FoundJob, job_summary
from condorscope.analysis.why.answer import Verdict, WhyAnswer
from condorscope.analysis.why.missing_machine import unless_machine_is_missing
from condorscope.analysis.why.one_job import asks_for_gpus, explain_job, needs_slots
from condorscope.analysis.why.situation import pool_facts, schedd_situation
from condorscope.collect.pool.match_reads import SlotAds
from condorscope.collect.snapshot import PoolState, Snapshot
from condorscope.runtime.workers import Lane, WorkerPool
from condorscope.settings.sections.hosts import HostSettings
from condorscope.sources.htcondor.pool_access import PoolAccess


class MatchSource(Protocol):
    """Where the slots come from: `WatchedPools` in a server, and `DirectPool` in a command."""

    @property
    def access(self) -> PoolAccess: ...

    @property
    def workers(self) -> WorkerPool: ...

    def snapshot_for(self, schedd: str | None, with_slots: bool, with_hosts: bool) -> Snapshot: ...

    def slot_ads(self, pool: PoolState) -> SlotAds | None: ...


@dataclass(frozen=True)
class JobExplainer:
    """Judges jobs against the slots of a `MatchSource`, each within `seconds`."""

    source: MatchSource
    hosts: HostSettings
    seconds: float

    def why(self, found: FoundJob) -> WhyAnswer:
        """Explains why a job is not running, reading the slots only if it waits for one."""
        found.require_whole()
        job, source = found.job, self.source
        if found.as_of is None:
            return _not_waiting(found)
        waits = needs_slots(found.ad)
        waits_for_gpus = waits and asks_for_gpus(found.ad)
        snapshot = source.snapshot_for(job.schedd, waits, waits_for_gpus)
        candidates = (s for s in snapshot.schedds if (s.name, s.pool) == (job.schedd, job.pool))
        if (schedd := next(candidates, None)) is None:
            return _not_waiting(found)
        pools = [pool for pool in snapshot.pools if waits and pool.name in schedd.pools]
        facts = [(pool, pool_facts(snapshot, pool, source.slot_ads(pool))) for pool in pools]
        arguments = source.access, found.ad, schedd.name, schedd_situation(snapshot, schedd, facts)
        answer, attributes_used = source.workers.for_viewer(
            explain_job, *arguments, deadline=self.seconds, lane=Lane.LOOKUP
        )
        for pool in pools:
            pool.want(attributes_used.get(pool.name, ()))
        if waits_for_gpus:
            return with_gpu_facts(answer, snapshot, self.hosts, schedd.pools)
        return unless_machine_is_missing(answer, found, snapshot)


def _not_waiting(found: FoundJob) -> WhyAnswer:
    job = found.job
    return WhyAnswer(
        Verdict.NOT_WAITING,
        job.status,
        job_summary(found),
        job_id=job.job_id,
        global_job_id=job.global_job_id,
        schedd=job.schedd,
        status=job.status,
    )
