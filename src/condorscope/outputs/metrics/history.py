"""The series of the store and of each schedd's history."""

from collections import Counter

from condorscope.collect.snapshot import Snapshot
from condorscope.model.vocabulary import Outcome
from condorscope.outputs.metrics import catalog
from condorscope.outputs.metrics.samples import Samples


def history_samples(snapshot: Snapshot, now: float) -> Samples:
    """The series of the store's health, and of each schedd's gaps and finished jobs."""
    samples = Samples()
    if snapshot.store is None:
        return samples
    samples.set(catalog.STORE_UP, (), snapshot.store.failure is None)
    if disk := snapshot.store.disk:
        samples.set(catalog.DISK_FREE, (), disk.free_bytes)
        samples.set(catalog.DISK_SIZE, (), disk.size_bytes)
    if ledger := snapshot.store.ledger:
        gaps = Counter((gap.pool, gap.schedd) for gap in ledger.gaps)
        for coverage in ledger.coverage:
            labels = coverage.pool, coverage.schedd
            samples.set(catalog.HISTORY_GAPS, labels, gaps[labels])
            since = coverage.since.timestamp() if coverage.since else None
            samples.set(catalog.HISTORY_START, labels, since)
        for schedd in snapshot.schedds:
            if schedd.history and schedd.history.fresh(now):
                for outcome in Outcome:
                    jobs = ledger.finished.get((schedd.pool, schedd.name, outcome), 0)
                    samples.set(catalog.FINISHED, (schedd.pool, schedd.name, outcome.value), jobs)
    return samples
