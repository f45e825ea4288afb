"""The series of daemons, submitters and users."""

from collections import Counter
from collections.abc import Collection

from condorscope.analysis.pool.live_ads import live_negotiators, live_submitters, live_users
from condorscope.collect.pool.reads import PoolReading
from condorscope.model.daemons import Daemon, Schedd
from condorscope.model.vocabulary import OTHERS
from condorscope.outputs.metrics import catalog
from condorscope.outputs.metrics.samples import Samples, capped_labels
from condorscope.settings.sections.metrics import MetricsSettings


def add_daemon(samples: Samples, pool: str, kind: str, name: str, daemon: Daemon) -> None:
    """Adds the series that every daemon has: duty cycle, last report and start time."""
    samples.set(catalog.DUTY_CYCLE, (pool, kind, name), daemon.duty_cycle)
    samples.set(catalog.LAST_HEARD, (pool, kind, name), daemon.heard_at)
    samples.set(catalog.STARTED, (pool, kind, name), daemon.started_at)


def add_schedd(samples: Samples, pool: str, load: Schedd) -> None:
    """Adds a schedd's own series: those of any daemon, its shadows and its transfers."""
    schedd = pool, load.daemon.name
    add_daemon(samples, pool, "schedd", load.daemon.name, load.daemon)
    samples.set(catalog.SHADOWS, schedd, load.shadows)
    samples.set(catalog.MAX_RUNNING, schedd, load.max_running_jobs)
    for direction, transfers in (("upload", load.uploads), ("download", load.downloads)):
        samples.set(catalog.TRANSFERS, (*schedd, direction, "active"), transfers.active)
        samples.set(catalog.TRANSFERS, (*schedd, direction, "waiting"), transfers.waiting)
        samples.set(catalog.TRANSFER_WAIT, (*schedd, direction), transfers.longest_wait_seconds)


def negotiation_samples(
    reading: PoolReading, pool: str, down: Collection[str], caps: MetricsSettings
) -> Samples:
    """The series of one pool's negotiators, submitters and user priorities.

    The collector keeps the submitter ads of the schedds that are `down`. They are left out.
    """
    samples = Samples()
    for negotiator in reading.negotiators:
        # These two stay true when the negotiator has fallen silent, and show that it has.
        name = negotiator.daemon.name
        samples.set(catalog.LAST_HEARD, (pool, "negotiator", name), negotiator.daemon.heard_at)
        samples.set(catalog.CYCLE_END, (pool, name), negotiator.cycle_ended_at)
    for negotiator in live_negotiators(reading):
        name = negotiator.daemon.name
        add_daemon(samples, pool, "negotiator", name, negotiator.daemon)
        samples.set(catalog.CYCLE_DURATION, (pool, name), negotiator.cycle_seconds)
        samples.set(catalog.CYCLE_MATCHES, (pool, name), negotiator.matches)
        samples.set(catalog.CYCLE_REJECTIONS, (pool, name), negotiator.rejections)

    submitters = [each for each in live_submitters(reading) if each.schedd not in down]
    sizes: Counter[str] = Counter()
    for submitter in submitters:
        sizes[submitter.name] += int(sum(submitter.jobs.values()))
    label = capped_labels(sizes, caps.max_owners)
    for submitter in submitters:
        for status, jobs in submitter.jobs.items():
            labels = pool, submitter.schedd, label[submitter.name], status
            samples.add(catalog.SUBMITTER_JOBS, labels, jobs)

    for rank, user in enumerate(live_users(reading)):
        named = pool, user.negotiator, user.name if rank < caps.max_owners else OTHERS
        samples.add(catalog.USER_WEIGHTED_USE, named, user.weighted_use)
        if rank < caps.max_owners:
            samples.set(catalog.USER_PRIORITY, named, user.priority)
            samples.set(catalog.USER_PRIORITY_FACTOR, named, user.priority_factor)
    return samples
