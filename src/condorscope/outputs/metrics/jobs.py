"""The series of one schedd's queue."""

from collections import Counter

from condorscope.analysis.pool.queues import ALL_STATUSES, queue_facts
from condorscope.collect.freshness import Reading
from condorscope.collect.schedd.reads import QueueCounts, QueueDetail
from condorscope.model.jobs.cpu_use import CpuUse
from condorscope.outputs.metrics import catalog
from condorscope.outputs.metrics.samples import Labels, Samples, capped_labels
from condorscope.settings.sections.metrics import MetricsSettings


def count_samples(queue: QueueCounts, schedd: Labels, caps: MetricsSettings) -> Samples:
    """The series that come from a schedd's job counts."""
    samples = Samples()
    sizes = Counter(queue.unmaterialized)
    for count in queue.counts:
        sizes[count.owner] += count.jobs
    label = capped_labels(sizes, caps.max_owners)
    for status in ALL_STATUSES:
        samples.set(catalog.SCHEDD_JOBS, (*schedd, status), 0)
    for owner, status, role, jobs in queue.counts:
        samples.add(catalog.JOBS, (*schedd, label[owner], status, role), jobs)
        samples.add(catalog.SCHEDD_JOBS, (*schedd, status), jobs)
    for owner, jobs in queue.unmaterialized.items():
        samples.add(catalog.UNMATERIALIZED, (*schedd, label[owner]), jobs)
    return samples


def detail_samples(queue: Reading[QueueDetail], schedd: Labels, caps: MetricsSettings) -> Samples:
    """The series that come from a schedd's job details: holds, requests and CPU use."""
    samples, facts = Samples(), queue_facts(queue)
    for reason, jobs in facts.held_by_reason.items():
        samples.set(catalog.HELD, (*schedd, reason), jobs)
    samples.set(catalog.FULL_READING, schedd, queue.value.full_as_of or queue.as_of)
    samples.set(catalog.NEWLY_HELD, schedd, facts.newly_held)
    samples.set(catalog.OLDEST_IDLE, schedd, facts.oldest_idle_since)
    for status, requests in facts.requests_by_status.items():
        for resource, metric in catalog.REQUESTED.items():
            samples.set(metric, (*schedd, status), requests.amounts[resource])
            if unsized := requests.unsized_jobs[resource]:
                samples.set(catalog.UNSIZED, (*schedd, status, resource), unsized)

    sizes = {owner: use.measured for owner, use in facts.cpu_by_owner.items()}
    uses: dict[str, CpuUse] = {}
    for owner, label in capped_labels(sizes, caps.max_owners).items():
        uses[label] = uses.get(label, CpuUse()) + facts.cpu_by_owner[owner]
    for label, use in uses.items():
        samples.set(catalog.BUSY_CORES, (*schedd, label), use.busy)
        samples.set(catalog.MEASURED_CORES, (*schedd, label), use.measured)
        samples.set(catalog.CPU_EFFICIENCY, (*schedd, label), use.efficiency)
    return samples
