"""The series of one pool's slots and machines."""

from collections.abc import Mapping, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from condorscope.analysis.pool.capacity import capacity, machine_requests, machine_sizes
from condorscope.collect.freshness import Reading, derived
from condorscope.collect.pool.reads import PoolReading
from condorscope.collect.schedd.reads import QueueDetail
from condorscope.model.tables import group_sums, rows_of, strict_sum
from condorscope.model.vocabulary import OTHERS, RESOURCES
from condorscope.outputs.metrics import catalog
from condorscope.outputs.metrics.samples import Metric, Samples, capped_labels
from condorscope.settings.sections.metrics import MetricsSettings


def slot_samples(reading: Reading[PoolReading], pool: str, caps: MetricsSettings) -> Samples:
    """The series of a pool's capacity, allocation and slots, in all and by machine."""
    samples, totals = Samples(), capacity([reading])
    for name in RESOURCES:
        samples.set(catalog.POOL_CAPACITY[name], (pool,), totals.resource(name).capacity)
        samples.set(catalog.POOL_ALLOCATED[name], (pool,), totals.resource(name).allocated)
    samples.set(catalog.FREE_CORES, (pool,), totals.free_cores)
    samples.set(catalog.STRANDED_CORES, (pool,), totals.stranded_cores)
    samples.set(catalog.MACHINES, (pool,), totals.machines)
    samples.set(catalog.GLIDEINS, (pool,), totals.glideins)
    samples.set(catalog.UNCOUNTED_SLOTS, (pool, "malformed"), totals.malformed_slots)
    samples.set(catalog.UNCOUNTED_SLOTS, (pool, "offline"), totals.offline_slots)
    samples.set(catalog.UNCOUNTED_SLOTS, (pool, "orphaned"), totals.orphaned_dynamic_slots)
    samples.set(catalog.UNCOUNTED_SLOTS, (pool, "silent"), len(reading.value.silent.slots))
    for model, label in capped_labels(totals.gpu_cards, caps.max_groups).items():
        samples.add(catalog.GPU_CARDS, (pool, label), totals.gpu_cards[model])

    platform = capped_labels({p.platform: p.total for p in totals.platforms}, caps.max_groups)
    keys = ["platform", "slot_type", "backfill", "state", "activity"]
    for row in rows_of(group_sums(reading.value.slots, keys)):
        kind = platform[row["platform"]], row["slot_type"], str(row["backfill"]).lower()
        samples.add(catalog.SLOTS, (pool, *kind, row["state"], row["activity"]), row["count"])

    metrics = {f"capacity_{name}": metric for name, metric in catalog.MACHINE_CAPACITY.items()}
    metrics |= {f"allocated_{name}": metric for name, metric in catalog.MACHINE_ALLOCATED.items()}
    _by_machine(samples, reading, _sizes(reading), metrics, pool, caps)
    return samples


def request_samples(
    reading: Reading[PoolReading],
    queues: Sequence[Reading[QueueDetail]],
    pool: str,
    caps: MetricsSettings,
) -> Samples:
    """The series of what the jobs on each machine asked for."""
    samples = Samples()
    metrics = {f"requested_{name}": metric for name, metric in catalog.MACHINE_REQUESTED.items()}
    _by_machine(
        samples, reading, machine_requests(reading.value.slots, queues), metrics, pool, caps
    )
    return samples


def _sizes(reading: Reading[PoolReading]) -> pa.Table:
    return derived([reading], "machine sizes", lambda: machine_sizes(reading.value.slots))


def _by_machine(
    samples: Samples,
    reading: Reading[PoolReading],
    machines: pa.Table,
    metrics: Mapping[str, Metric],
    pool: str,
    caps: MetricsSettings,
) -> None:
    """Adds a series for each of the largest machines, and one for the sum of the rest."""
    largest = _sizes(reading)["machine"][: caps.max_machines].combine_chunks()
    is_named = pc.is_in(machines["machine"], largest)
    for row in rows_of(machines.filter(is_named)):
        for column, metric in metrics.items():
            samples.add(metric, (pool, row["machine"]), row[column])
    if len(rest := machines.filter(pc.invert(is_named))):
        for column, metric in metrics.items():
            samples.add(metric, (pool, OTHERS), strict_sum(rest, column))
