"""Tells the startds that have stopped reporting. Their collector lists them for 15 minutes more."""

import math
from dataclasses import replace
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from condorscope.collect.freshness import Reading, derived
from condorscope.collect.pool.reads import PoolReading, SilentSlots
from condorscope.model.tables import where

USUAL_UPDATE_SECONDS = 300.0


def longest_silence(
    update_interval: float | None, mean_gaps: pa.ChunkedArray | float = 0.0
) -> pa.ChunkedArray:
    """The seconds after which a startd counts as silent: a little over two updates.

    A startd whose mean gap between updates is longer than the pool's interval gets longer.
    """
    interval = pc.max_element_wise(mean_gaps, float(update_interval or USUAL_UPDATE_SECONDS))
    return pc.add(pc.multiply(interval, 2.1), 2.0)


def collector_clock(pool: PoolReading) -> float:
    """The latest time that the collector gave. Ours may differ from it."""
    daemons = [d.daemon for d in pool.schedds] + [d.daemon for d in pool.negotiators]
    times = [daemon.heard_at for daemon in (*daemons, pool.collector) if daemon]
    slots = pc.max(pool.slots["heard_at"]).as_py() if pool.slots is not None else None
    return max(filter(None, [*times, slots]), default=0.0)


def _silent_startds(pool: PoolReading, update_interval: float | None) -> frozenset[str]:
    assert pool.slots is not None
    oldest = pc.min(pool.slots["heard_at"]).as_py() or math.inf
    if collector_clock(pool) - oldest <= longest_silence(update_interval).as_py():
        # That is usual, and spares a command the import of Arrow's grouping.
        return frozenset()
    slots = pool.slots.select(["startd", "heard_at", "mean_update_seconds", "offline"])
    by_startd = where(slots, offline=False).group_by("startd", use_threads=False)
    startds = by_startd.aggregate([("heard_at", "max"), ("mean_update_seconds", "max")])
    quiet = pc.subtract(collector_clock(pool), startds["heard_at_max"])
    longest = longest_silence(update_interval, startds["mean_update_seconds_max"])
    return frozenset(startds["startd"].filter(pc.greater(quiet, longest)).to_pylist())


def without_silent(
    reading: Reading[PoolReading], update_interval: float | None
) -> Reading[PoolReading]:
    """Moves the slots and GPUs of silent startds out of a reading, and into its `silent`."""

    def split(startds: frozenset[str]) -> Reading[PoolReading]:
        pool = reading.value
        assert pool.slots is not None
        is_silent = pc.is_in(pool.slots["startd"], pa.array(startds, pa.string()))
        heard, silent = pool.slots.filter(pc.invert(is_silent)), pool.slots.filter(is_silent)
        machines = set(silent["machine"].to_pylist()) - set(heard["machine"].unique().to_pylist())
        value = replace(
            pool,
            slots=heard,
            gpu_cards=[card for card in pool.gpu_cards if card.machine not in machines],
            silent=SilentSlots(
                silent, frozenset(machines), [c for c in pool.gpu_cards if c.machine in machines]
            ),
        )
        return Reading(value, reading.as_of, reading.good_for, reading.seconds, reading.received)

    # A dump does not say how often its startds reported.
    if math.isinf(reading.good_for):
        return reading
    find = partial(_silent_startds, reading.value, update_interval)
    if not (startds := derived([reading], ("silent startds", update_interval), find)):
        return reading
    # By the startds, so that intervals which leave out the same ones share one copy of the slots.
    return derived([reading], ("without", startds), partial(split, startds))
