"""The gauges that older dashboards rely on. They are whole or absent, never a part."""

from collections.abc import Iterator

from condorscope.analysis.pool.capacity import Pools, allocation_by_ip
from condorscope.collect.freshness import Reading, derived
from condorscope.collect.schedd.reads import QueueCounts
from condorscope.collect.snapshot import Snapshot
from condorscope.outputs.metrics import catalog
from condorscope.outputs.metrics.samples import Lines, Samples


def compatibility_lines(snapshot: Snapshot, now: float) -> Iterator[Lines]:
    """Yields the lines of the compatibility gauges, leaving out any total that is not whole."""
    whole = snapshot.queues_are_whole(now)
    fresh = [reading for pool in snapshot.pools if (reading := pool.fresh_slots(now))]
    lapsed = [
        pool.ads.last
        for pool in snapshot.pools
        if pool.ads.last and pool.ads.last.value.slots is not None and not pool.fresh_slots(now)
    ]
    samples = Samples()
    samples.set(catalog.ALLUSERS_UP, (), whole)
    samples.set(catalog.POOL_UP, (), len(fresh) == len(snapshot.pools))
    if whole:
        # Schedds with one name in two pools share a label here, and so a series.
        by_name: dict[str, list[Reading[QueueCounts]]] = {}
        for schedd in snapshot.schedds:
            by_name.setdefault(schedd.name, []).extend(filter(None, [schedd.counts.fresh(now)]))
        yield from (_job_lines(name, queues) for name, queues in by_name.items())
        running = sum(_running(queue) for queues in by_name.values() for queue in queues)
        samples.set(catalog.JOBS_RUNNING, (), running)
    yield samples.lines()
    yield derived([*fresh, *lapsed], ("ratios", len(fresh)), lambda: _ratio_lines(fresh, lapsed))


def _running(queue: Reading[QueueCounts]) -> int:
    counts = queue.value.counts
    return derived([queue], "running", lambda: sum(c.jobs for c in counts if c.status == "running"))


def _job_lines(schedd: str, queues: list[Reading[QueueCounts]]) -> Lines:
    def render() -> Lines:
        samples = Samples()
        for queue in queues:
            for count in queue.value.counts:
                samples.add(catalog.ALLUSERS_JOBS, (schedd, count.owner, count.status), count.jobs)
        return samples.lines()

    return derived(queues, "allusers", render)


def _ratio_lines(fresh: Pools, lapsed: Pools) -> Lines:
    samples = Samples()
    for ip, ratios in allocation_by_ip(fresh, lapsed).items():
        for resource, ratio in ratios.items():
            samples.set(catalog.ALLOCATION_RATIO[resource], (ip,), ratio)
    return samples.lines()
