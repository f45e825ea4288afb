"""The series of missing machines, black holes and concurrency limits."""

import pyarrow.compute as pc

from condorscope.analysis.failures.black_holes import BlackHole
from condorscope.analysis.machines.presence import Presence, absent_machines
from condorscope.collect.pool.shares import limit_use
from condorscope.collect.snapshot import Snapshot
from condorscope.model.tables import where
from condorscope.model.vocabulary import OTHERS
from condorscope.outputs.metrics import catalog
from condorscope.outputs.metrics.samples import Samples
from condorscope.settings.sections.metrics import MetricsSettings


def presence_samples(snapshot: Snapshot, now: float, caps: MetricsSettings) -> Samples:
    """The series of each pool's missing and unwell machines, and its concurrency limits."""
    samples, absent = Samples(), absent_machines(snapshot, now)
    for pool in snapshot.pools:
        if not (reading := pool.fresh_slots(now)):
            continue
        in_pool = [each for each in absent if each.pool == pool.name]
        missing = sorted(each.machine.name for each in in_pool if each.presence is Presence.MISSING)
        if all(each.presence is not Presence.UNKNOWN for each in in_pool):
            samples.set(catalog.MACHINES_MISSING, (pool.name,), len(missing))
        for rank, name in enumerate(missing):
            label = name if rank < caps.max_machines else OTHERS
            samples.add(catalog.MACHINE_MISSING, (pool.name, label), 1)
        slots = where(reading.value.slots, unwell=True, glidein=False, offline=False)
        marked = {name for name, machine in snapshot.expected.machines.items() if machine.mark}
        unwell = set(pc.unique(slots["machine"]).to_pylist()) - marked
        samples.set(catalog.MACHINES_UNWELL, (pool.name,), len(unwell))
        limits = pool.limits.fresh(now)
        uses = limit_use(reading.value, limits.value if limits else None)
        for rank, limit in enumerate(sorted(uses, key=lambda limit: -limit.used)):
            labels = pool.name, limit.name if rank < caps.max_groups else OTHERS
            samples.add(catalog.LIMIT_USED, labels, limit.used)
            if rank < caps.max_groups:
                samples.set(catalog.LIMIT_CAP, labels, limit.cap)
    return samples


def black_hole_samples(holes: list[BlackHole] | None, caps: MetricsSettings) -> Samples:
    """The series of black holes. There are none while `holes` is unknown."""
    samples = Samples()
    samples.set(catalog.BLACK_HOLES, (), None if holes is None else len(holes))
    for rank, hole in enumerate(holes or ()):
        label = hole.machine if rank < caps.max_machines else OTHERS
        samples.add(catalog.BLACK_HOLE_JOBS, (label,), hole.jobs_lost)
    return samples
