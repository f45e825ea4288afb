"""Gathers what an answer depends on, from a snapshot."""

import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Protocol

import pyarrow.compute as pc

from condorscope.analysis.pool.live_ads import live_negotiators
from condorscope.analysis.why.answer import PoolFacts, Situation
from condorscope.collect.freshness import clock
from condorscope.collect.pool.match_reads import NegotiatorLimits, SlotAds
from condorscope.collect.pool.match_schedd import ScheddPolicy
from condorscope.collect.pool.reads import PoolReading
from condorscope.collect.pool.shares import limit_use, shares
from condorscope.collect.snapshot import Mode, PoolState, ScheddState, Snapshot
from condorscope.model.ads.ad import as_number
from condorscope.model.causes import Cause, Failure
from condorscope.model.errors import SourceError
from condorscope.runtime.workers import WorkerPool
from condorscope.sources.htcondor.pool_access import LikeJobs, PoolAccess

_STALLED_CYCLES = 3
# Each pool with its facts, or with None if they cannot be read.
FactsByPool = Sequence[tuple[PoolState, PoolFacts | None]]


class MatchSource(Protocol):
    """Where slots and queues come from: `WatchedPools` in a server, `DirectPool` in a command.

    A method that asks a schedd raises SourceError if it gets no answer.
    """

    @property
    def access(self) -> PoolAccess: ...

    @property
    def workers(self) -> WorkerPool: ...

    def snapshot_for(self, schedd: str | None, with_slots: bool, with_hosts: bool) -> Snapshot: ...

    def slot_ads(self, pool: PoolState) -> SlotAds | None: ...

    def schedd_policy(self, schedd: ScheddState, pool: PoolState) -> ScheddPolicy: ...

    def like_jobs(
        self, schedd: ScheddState, constraint: str, attributes: Sequence[str]
    ) -> list[LikeJobs]: ...


def why_no_negotiator(snapshot: Snapshot, pool: PoolState) -> str | None:
    """Says why a pool has no negotiator, or returns None if it may have one.

    A negotiator's ad outlives it, and in a long cycle it answers nobody. So only an absent or
    overdue ad, or a refused connection, shows that it is gone.
    """
    if snapshot.mode is Mode.REPLAY or pool.ads.last is None:
        return None
    if not live_negotiators(pool.ads.last.value):
        return "none has reported to the collector lately"
    refused = pool.limits.failure and pool.limits.failure.cause is Cause.REFUSED
    return "nothing listens at its address" if refused else None


def _negotiator_settings(pool: PoolState, reading: PoolReading) -> NegotiatorLimits | None:
    """Settings change seldom, so the last that the negotiator gave will do."""
    if pool.limits.last is None:
        return None
    said = pool.limits.last.value
    if len(live_negotiators(reading)) > 1:
        # What one negotiator leaves out, another may take.
        shared = {name: it for name, it in said.policy.items() if not name.endswith("_CONSTRAINT")}
        return replace(said, policy=shared)
    return said


def _cycle_seconds(reading: PoolReading, settings: NegotiatorLimits | None) -> float:
    def setting(name: str, usual: float) -> float:
        return (as_number(settings.value(name)) if settings else None) or usual

    longest = max((n.cycle_seconds or 0 for n in reading.negotiators), default=0)
    return max(setting("NEGOTIATOR_INTERVAL", 60), longest + setting("NEGOTIATOR_CYCLE_DELAY", 20))


def _stalled_seconds(reading: PoolReading, cycle_seconds: float) -> float | None:
    """Tells a hung negotiator by its accounting ads, which it renews after every cycle."""
    reported = max((account.heard_at or 0 for account in reading.accounts), default=0)
    silence = reading.as_of - reported if reported and reading.as_of else 0
    return silence if silence > max(_STALLED_CYCLES * cycle_seconds, 60) else None


def pool_facts(snapshot: Snapshot, pool: PoolState, slot_ads: SlotAds | None) -> PoolFacts | None:
    """Gathers a pool's slots, shares and limits, or returns None if they cannot be read."""
    now = clock()
    reading, collector = pool.fresh_slots(now), pool.answering_collector(now)
    if reading is None or slot_ads is None or collector is None:
        return None
    negotiator = _negotiator_settings(pool, reading.value)
    cycle_seconds = _cycle_seconds(reading.value, negotiator)
    slots = reading.value.slots
    assert slots is not None
    return PoolFacts(
        name=pool.name,
        collector=collector,
        slot_ads=slot_ads,
        silent_slots=frozenset(reading.value.silent.slots["name"].to_pylist()),
        no_negotiator=why_no_negotiator(snapshot, pool),
        shares=shares(reading.value),
        limits=limit_use(reading.value, negotiator),
        negotiator=negotiator,
        cycle_seconds=cycle_seconds,
        stalled_seconds=_stalled_seconds(reading.value, cycle_seconds),
        is_matching=any(n.matches != 0 for n in live_negotiators(reading.value)),
        cores=pc.sum(slots["capacity_cores"]).as_py() or 0,
        smallest_slot=pc.min(slots["size_cores"]).as_py() or 1,
        skipped_submitters=frozenset(
            (each.schedd, each.name) for each in reading.value.submitters if each.skips_matchmaking
        ),
    )


def _schedd_policy(
    source: MatchSource, schedd: ScheddState, pools: list[PoolState]
) -> ScheddPolicy:
    cause = Cause.OVERDUE
    for pool in pools:
        try:
            return source.schedd_policy(schedd, pool)
        except SourceError as error:
            cause = error.failure.cause
    return ScheddPolicy(schedd.name, failure=str(Failure(cause)))


def schedd_situation(
    source: MatchSource | None, snapshot: Snapshot, schedd: ScheddState, facts: FactsByPool
) -> Situation:
    """Gathers the facts of a schedd's pools and, from a `source`, the schedd's own limits."""
    its_pools = [(pool, known) for pool, known in facts if pool.name in schedd.pools]
    listing = [pool for pool in snapshot.all_pools if pool.name in schedd.pools]
    as_of = schedd.counts.last.as_of if schedd.counts.last else None
    return Situation(
        now=as_of if snapshot.mode is Mode.REPLAY and as_of else time.time(),
        schedd=_schedd_policy(source, schedd, listing) if source else ScheddPolicy(schedd.name),
        pools=[known for _, known in its_pools if known],
        unread_pools=[
            f"{pool.name} ({pool.ads.failure or pool.slot_ads.failure or 'no recent answer'})"
            for pool, known in its_pools
            if known is None
        ],
    )
