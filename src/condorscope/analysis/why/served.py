"""The answers of a running server, which has the slots at hand."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from datetime import datetime
from weakref import WeakKeyDictionary

from condorscope.analysis.backend import Backend
from condorscope.analysis.gpus.listing import with_gpu_facts
from condorscope.analysis.jobs.story import FoundJob, summary_of
from condorscope.analysis.pool.health import (
    NamedSource,
    SourceKind,
    SourceStatus,
    lapsed_pools,
    source_status,
)
from condorscope.analysis.pool.overview import narrowed
from condorscope.analysis.why.answer import PoolFacts, Situation, Verdict, WhyAnswer
from condorscope.analysis.why.one_job import asks_for_gpus, explain, needs_slots
from condorscope.analysis.why.pool_wide import (
    HELD_ATTRIBUTES,
    PLAIN_CAUSES,
    FreeCores,
    StuckGroup,
    analyse,
    job_attributes_of,
)
from condorscope.analysis.why.situation import pool_facts, situation
from condorscope.auth.viewer import Viewer
from condorscope.collect.freshness import Source, clock
from condorscope.collect.on_demand import OnDemand
from condorscope.collect.snapshot import PoolState, ScheddState, Snapshot
from condorscope.model.causes import Failure
from condorscope.model.errors import SourceError, Unavailable
from condorscope.model.units import formatting
from condorscope.model.units.times import moment
from condorscope.runtime.workers import Lane
from condorscope.sources.htcondor.pool_access import LikeJobs


def _facts(asking: OnDemand, snapshot: Snapshot) -> list[tuple[PoolState, PoolFacts | None]]:
    return [(pool, pool_facts(snapshot, pool, asking.slot_ads(pool))) for pool in snapshot.pools]


def why(backend: Backend, found: FoundJob) -> WhyAnswer:
    found.require_whole()
    job, snapshot, asking = found.job, backend.snapshot(), backend.on_demand
    schedd = next((s for s in snapshot.schedds if (s.name, s.pool) == (job.schedd, job.pool)), None)
    if found.as_of is None or schedd is None or asking is None:
        return WhyAnswer(
            Verdict.NOT_WAITING,
            job.status,
            summary_of(found),
            job_id=job.job_id,
            global_job_id=job.global_job_id,
            schedd=job.schedd,
            status=job.status,
        )
    facts = _facts(asking, snapshot) if needs_slots(found.ad) else []
    answer, asked = backend.workers.for_viewer(
        explain,
        asking.access,
        found.ad,
        schedd.name,
        situation(snapshot, schedd, facts),
        deadline=backend.settings.search.seconds,
        lane=Lane.LOOKUP,
    )
    for pool, _ in facts:
        pool.want(asked.get(pool.name, ()))
    if asks_for_gpus(found.ad):
        return with_gpu_facts(answer, snapshot, backend.settings.hosts, schedd.pools)
    return answer


@dataclass(frozen=True)
class WaitingJobs:
    as_of: datetime | None
    pools: list[str]
    missing: list[SourceStatus]
    groups: list[StuckGroup]
    free_cores: list[FreeCores]


_answers: WeakKeyDictionary[OnDemand, dict[str | None, tuple[float, WaitingJobs]]] = (
    WeakKeyDictionary()
)
_one_at_a_time = threading.Lock()


def stuck_jobs(backend: Backend, viewer: Viewer, pool: str | None) -> WaitingJobs:
    """An answer is kept for ten times as long as it took, so that readers cost the pool little."""
    viewer.require_details()
    if backend.on_demand is None:
        raise Unavailable("This needs a running server. Start `condorscope serve`.")
    with _one_at_a_time:
        known = _answers.setdefault(backend.on_demand, {})
        if pool not in known or clock() > known[pool][0]:
            started = clock()
            answer = _stuck_jobs(backend, backend.on_demand, viewer, pool)
            known[pool] = clock() + min(10 * (clock() - started), 300), answer
        stuck = known[pool][1]
    return replace(stuck, groups=[_shown(viewer, group) for group in stuck.groups])


def _shown(viewer: Viewer, group: StuckGroup) -> StuckGroup:
    """A cause can quote a job's requirements, or the path in its hold reason."""
    if all(map(viewer.owns, group.owners)):
        return group
    summary = group.summary if group.cause in PLAIN_CAUSES else f"{formatting.label(group.cause)}."
    return replace(group, summary=summary, blocking=[], suggestions=[])


def _stuck_jobs(
    backend: Backend, asking: OnDemand, viewer: Viewer, pool: str | None
) -> WaitingJobs:
    everything, now, as_of = backend.snapshot(), clock(), time.time()
    snapshot, seconds = narrowed(everything, pool), backend.settings.search.seconds
    facts = _facts(asking, everything)
    pools = [known for _, known in facts if known]
    attributes = job_attributes_of(pools)

    def read(schedd: ScheddState) -> list[LikeJobs] | Failure:
        try:
            idle = asking.like_jobs(schedd, "JobStatus == 1", attributes)
            return idle + asking.like_jobs(schedd, "JobStatus == 5", HELD_ATTRIBUTES)
        except SourceError as error:
            return error.failure

    missing = lapsed_pools(snapshot, now, viewer)
    queues: dict[str, tuple[Situation, list[LikeJobs]]] = {}
    with ThreadPoolExecutor(8) as threads:
        for schedd, answer in zip(
            snapshot.schedds, threads.map(read, snapshot.schedds), strict=True
        ):
            if isinstance(answer, Failure):
                named = NamedSource(
                    schedd.pool, SourceKind.JOB_COUNTS, schedd.name, Source(failure=answer)
                )
                missing.append(source_status(named, now, viewer))
            else:
                earlier = queues.get(schedd.name, (None, []))[1]
                queues[schedd.name] = situation(everything, schedd, facts), earlier + answer
    groups, free = backend.workers.for_viewer(
        analyse, asking.access, pools, queues, not missing, seconds / 3, deadline=seconds
    )
    return WaitingJobs(
        as_of=moment(min([as_of, *(p.slot_ads.as_of for p in pools if p.slot_ads.as_of)])),
        pools=[known.name for known in everything.pools],
        missing=missing,
        groups=groups,
        free_cores=[cores for cores in free if pool in (None, "", cores.pool)],
    )
