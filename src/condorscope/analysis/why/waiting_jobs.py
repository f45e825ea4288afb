"""All idle and held jobs of a pool by cause, and why its free cores stay free."""

import time
from dataclasses import dataclass, replace
from datetime import datetime

from condorscope.analysis.pool.health import (
    NamedSource,
    SourceKind,
    SourceStatus,
    lapsed_pools,
    source_status,
)
from condorscope.analysis.pool.overview import narrow_to_pool
from condorscope.analysis.why import queues
from condorscope.analysis.why.one_job import ScheddQueue
from condorscope.analysis.why.pool_wide import (
    PLAIN_TITLES,
    FreeCores,
    WaitingGroup,
    diagnose_queues,
)
from condorscope.analysis.why.shortage import RoomNeeds
from condorscope.analysis.why.situation import pool_facts, schedd_situation
from condorscope.auth import policy, public_fields
from condorscope.auth.viewer import LOCAL_USER, Viewer
from condorscope.collect.freshness import Source, clock
from condorscope.collect.on_demand import OnDemand, WatchedPools
from condorscope.collect.snapshot import ScheddState, Snapshot
from condorscope.model.causes import Failure
from condorscope.model.errors import SourceError
from condorscope.model.units import formatting
from condorscope.model.units.times import moment
from condorscope.runtime.parallel import side_by_side


@dataclass(frozen=True)
class WaitingJobs:
    """All idle and held jobs grouped by cause, and the free cores by why they stay free."""

    as_of: datetime | None
    pools: list[str]
    missing: list[SourceStatus]
    groups: list[WaitingGroup]
    free_cores: list[FreeCores]
    room: RoomNeeds


def shown_waiting_jobs(viewer: Viewer, waiting: WaitingJobs) -> WaitingJobs:
    """Hides the texts of others' groups, which can quote requirements or the path in a hold."""

    def shown(group: WaitingGroup) -> WaitingGroup:
        if all(policy.owns(viewer, owner) for owner in group.owners):
            return group
        is_plain = group.cause in PLAIN_TITLES
        summary = group.summary if is_plain else f"{formatting.label(group.cause)}."
        return replace(policy.only_public(group, public_fields.WAITING_GROUP), summary=summary)

    return replace(waiting, groups=list(map(shown, waiting.groups)))


def waiting_jobs(
    everything: Snapshot, daemons: OnDemand, seconds: float, pool: str | None
) -> WaitingJobs:
    """Diagnoses every schedd's waiting jobs. Pass the result through `shown_waiting_jobs`."""
    snapshot, now, as_of, viewer = (
        narrow_to_pool(everything, pool),
        clock(),
        time.time(),
        LOCAL_USER,
    )
    source = WatchedPools(everything, daemons)
    facts = [(p, pool_facts(everything, p, daemons.slot_ads(p))) for p in everything.pools]
    pools = [known for _, known in facts if known]
    of_slots = queues.slots_job_attributes(pools)

    def read(schedd: ScheddState) -> ScheddQueue | Failure:
        situation = schedd_situation(source, everything, schedd, facts)
        try:
            idle = queues.idle_jobs(source, schedd, situation, of_slots)
            return ScheddQueue(situation, idle + queues.held_jobs(source, schedd))
        except SourceError as error:
            return error.failure

    missing, known_queues = lapsed_pools(snapshot, now, viewer), []
    unread = queues.advertised_idle_jobs(snapshot.pools)
    for schedd, answer in zip(snapshot.schedds, side_by_side(read, snapshot.schedds), strict=True):
        if isinstance(answer, Failure):
            down: Source[None] = Source(failure=answer)
            named = NamedSource(schedd.pool, SourceKind.JOB_COUNTS, schedd.name, down)
            missing.append(source_status(named, now, viewer))
        else:
            known_queues.append(answer)
            unread.pop(schedd.name, None)
    arguments = pools, known_queues, not missing, seconds / 3, sum(unread.values())
    groups, free, room = daemons.workers.for_viewer(
        diagnose_queues, daemons.access, *arguments, deadline=seconds
    )
    return WaitingJobs(
        as_of=moment(min([as_of, *(p.slot_ads.as_of for p in pools if p.slot_ads.as_of)])),
        pools=[known.name for known in everything.pools],
        missing=missing,
        groups=groups,
        free_cores=[cores for cores in free if pool in (None, "", cores.pool)],
        room=room,
    )
