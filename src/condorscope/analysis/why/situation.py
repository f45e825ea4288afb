"""Gathers what an answer depends on, from a snapshot."""

import time
from collections.abc import Iterable

from condorscope.analysis.pool.health import live_negotiators, schedd_load
from condorscope.analysis.why.answer import PoolFacts, Situation
from condorscope.collect.freshness import clock
from condorscope.collect.pool.match_reads import SlotAds
from condorscope.collect.pool.shares import limit_use, shares
from condorscope.collect.snapshot import Mode, PoolState, ScheddState, Snapshot
from condorscope.model.causes import Cause


def _no_negotiator(snapshot: Snapshot, pool: PoolState) -> str | None:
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


def pool_facts(snapshot: Snapshot, pool: PoolState, slot_ads: SlotAds | None) -> PoolFacts | None:
    """Gathers a pool's slots, shares and limits, or returns None if they cannot be read."""
    now = clock()
    reading, collector = pool.fresh_slots(now), pool.answering_collector(now)
    if reading is None or slot_ads is None or collector is None:
        return None
    # Caps change seldom, so the last that the negotiator gave will do.
    caps = pool.limits.last.value if pool.limits.last else None
    silent = reading.value.silent.slots["name"]
    return PoolFacts(
        name=pool.name,
        collector=collector,
        slot_ads=slot_ads,
        silent_slots=frozenset(silent.to_pylist()),
        no_negotiator=_no_negotiator(snapshot, pool),
        shares=shares(reading.value),
        limits=limit_use(reading.value, caps),
        cap_settings=caps.settings if caps else {},
    )


def schedd_situation(
    snapshot: Snapshot, schedd: ScheddState, facts: Iterable[tuple[PoolState, PoolFacts | None]]
) -> Situation:
    """Gathers a schedd's load and the facts of the pools that it reports to."""
    its_pools = [(pool, known) for pool, known in facts if pool.name in schedd.pools]
    as_of = schedd.counts.last.as_of if schedd.counts.last else None
    return Situation(
        now=as_of if snapshot.mode is Mode.REPLAY and as_of else time.time(),
        schedd=schedd_load(snapshot, schedd, clock()),
        pools=[known for _, known in its_pools if known],
        unread_pools=[
            f"{pool.name} ({pool.ads.failure or pool.slot_ads.failure or 'no recent answer'})"
            for pool, known in its_pools
            if known is None
        ],
    )
