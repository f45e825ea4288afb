"""Every GPU of the pools, and what that means for a job that waits for one."""

import time
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, replace

from condorscope.analysis.gpus.cards import Gpu, GpuWarning, physical_cards
from condorscope.analysis.machines.host_readings import (
    ADVICE,
    GpuReadingStatus,
    ReadingState,
    gpu_reading,
    host_source_failure,
)
from condorscope.analysis.machines.host_targets import matched_targets
from condorscope.analysis.machines.presence import reporting_machines
from condorscope.analysis.pool.health import SourceStatus, lapsed_pools
from condorscope.analysis.pool.overview import narrow_to_pool
from condorscope.analysis.why.answer import Verdict, WhyAnswer
from condorscope.auth import policy, public_fields
from condorscope.auth.viewer import Viewer
from condorscope.collect.freshness import clock
from condorscope.collect.snapshot import Snapshot
from condorscope.model.slots import GpuCard
from condorscope.model.units import formatting
from condorscope.settings.sections.hosts import HostSettings


@dataclass(frozen=True)
class UnmatchedTarget:
    """A scrape target that matches no machine of the pools."""

    target: str
    names: list[str]
    down: str | None
    cards: int | None


@dataclass(frozen=True)
class GpuList:
    """One page of the pools' GPUs, with counts of their warnings and reading states."""

    # Null if a pool could not be read. `found` counts the cards that pass the filters.
    total: int | None
    found: int
    gpus: list[Gpu]
    # These count all cards, whatever the filters.
    by_call_out: dict[GpuWarning, int]
    by_reading: dict[ReadingState, int]
    advice: dict[ReadingState, str]
    unmatched: list[UnmatchedTarget]
    reads_hosts: bool
    hosts_trouble: str | None
    missing: list[SourceStatus]


def all_gpus(
    snapshot: Snapshot, settings: HostSettings, only: str | None = None, date: float | None = None
) -> list[Gpu]:
    """Lists every advertised or measured card, or those of the machine named `only`.

    The ages of readings are as of `date`, which is now by default.
    """
    now, date = clock(), date or time.time()
    targets = matched_targets(snapshot, now, settings.names).by_machine
    offers: dict[str, dict[str, GpuCard]] = {}
    pool_of = {name: machine.pool for name, machine in snapshot.expected.machines.items()}
    heard: set[str] = set()
    for pool in reversed(snapshot.all_pools):
        if reading := pool.fresh_slots(now):
            names = reporting_machines(reading, offline=False)
            heard.update(names)
            pool_of |= dict.fromkeys(names, pool.name)
            for card in (*reading.value.gpu_cards, *reading.value.silent.gpu_cards):
                offers.setdefault(card.machine, {})[card.gpu_id] = card
                pool_of[card.machine] = pool.name
    measured = {
        name for name, scraped in targets.items() if any(target.cards for target in scraped)
    }
    shown = {pool.name for pool in snapshot.pools}
    has_source = snapshot.hosts is not None and host_source_failure(snapshot, now) is None
    found = []
    for name in sorted(measured | offers.keys()):
        if only in (None, name) and (pool_of.get(name) in shown or not snapshot.everything):
            state = GpuReadingStatus(ReadingState.NO_SOURCE)
            if has_source or name in targets:
                state = gpu_reading(targets.get(name, ()), date, settings.stale_after)
            advertised = list(offers.get(name, {}).values())
            found += physical_cards(name, pool_of.get(name), advertised, name in heard, state)
    return found


def shown_gpu(viewer: Viewer, gpu: Gpu) -> Gpu:
    """Hides the private fields of a GPU's processes that are not the viewer's own."""
    if not gpu.processes:
        return gpu
    processes = [
        each
        if policy.owns(viewer, each.owner)
        else policy.only_public(each, public_fields.GPU_PROCESS)
        for each in gpu.processes
    ]
    return replace(gpu, processes=processes)


def _mentions(gpu: Gpu, part: str) -> bool:
    owners = (each.owner for each in (*gpu.holders, *(gpu.processes or ())))
    return any(
        part in (t or "").lower() for t in (gpu.machine, gpu.name, gpu.uuid, *gpu.ids, *owners)
    )


def list_gpus(
    everything: Snapshot,
    settings: HostSettings,
    viewer: Viewer,
    pool: str | None,
    name: str | None,
    states: Collection[str],
    page: range,
) -> GpuList:
    """Lists a page of GPUs. `states` keeps those with such a warning or state of reading."""
    snapshot, now = narrow_to_pool(everything, pool), clock()
    gpus = chosen = all_gpus(snapshot, settings)
    if name:
        chosen = [gpu for gpu in chosen if _mentions(gpu, name.strip().lower())]
    if states:
        chosen = [gpu for gpu in chosen if not {gpu.reading, *gpu.call_outs}.isdisjoint(states)]
    missing = lapsed_pools(snapshot, now, viewer)
    call_outs = Counter(call_out for gpu in gpus for call_out in gpu.call_outs)
    readings = Counter(gpu.reading for gpu in gpus)
    return GpuList(
        total=None if missing else len(gpus),
        found=len(chosen),
        gpus=[shown_gpu(viewer, gpu) for gpu in chosen[page.start : page.stop]],
        by_call_out={
            call_out: call_outs[call_out] for call_out in GpuWarning if call_out in call_outs
        },
        by_reading=dict(readings.most_common()),
        advice={state: advice for state, advice in ADVICE.items() if state in readings},
        unmatched=[
            UnmatchedTarget(t.address, t.names, t.down, None if t.down else len(t.cards))
            for t in matched_targets(snapshot, now, settings.names).unmatched
        ],
        reads_hosts=snapshot.hosts is not None,
        hosts_trouble=host_source_failure(snapshot, now),
        missing=missing,
    )


def with_gpu_facts(
    answer: WhyAnswer, snapshot: Snapshot, settings: HostSettings, pools: Collection[str]
) -> WhyAnswer:
    """Adds the state of the pools' cards to the answer for a job that waits for a GPU."""
    if answer.verdict not in (Verdict.BUSY, Verdict.NO_MATCH) or snapshot.hosts is None:
        return answer
    gpus, facts = [gpu for gpu in all_gpus(snapshot, settings) if gpu.pool in pools], []

    def having(call_out: GpuWarning) -> list[Gpu]:
        return [gpu for gpu in gpus if call_out in gpu.call_outs]

    if roomy := having(GpuWarning.NO_SHARE):
        most = max(roomy, key=lambda gpu: gpu.free_bytes or 0)
        facts.append(
            f"Cards with free memory but no share left to match: {len(roomy):,}. The most is "
            f"{formatting.size(most.free_bytes)}, on {most.machine}. "
            "HTCondor matches shares, not memory."
        )
    for call_out, description in (
        (GpuWarning.ASSIGNED_IDLE, "that are assigned, and were idle when last read"),
        (GpuWarning.OUTSIDE, "in use outside HTCondor"),
        (GpuWarning.MISSING, "that their driver no longer lists"),
    ):
        if cards := having(call_out):
            facts.append(f"Cards {description}: {len(cards):,}, as on {cards[0].machine}.")
    if unread := sum(gpu.reading is not ReadingState.FRESH for gpu in gpus):
        facts.append(f"Cards with no current reading: {unread:,} of {len(gpus):,}.")
    return replace(answer, evidence=[*answer.evidence, *facts])
