"""The series of each feed."""

import time

from condorscope.collect.snapshot import Snapshot
from condorscope.outputs.metrics import catalog
from condorscope.outputs.metrics.samples import Samples


def feed_samples(snapshot: Snapshot) -> Samples:
    samples = Samples()
    for feed in snapshot.feeds:
        samples.set(catalog.FEED_UP, (feed.name,), feed.is_up)
        samples.set(catalog.FEED_LAG, (feed.name,), max(0, time.time() - feed.caught_up_at))
        samples.set(catalog.FEED_PENDING, (feed.name,), feed.pending_jobs)
        if feed.last_error:
            labels = feed.name, feed.last_error.cause.value
            samples.set(catalog.FEED_ERROR, labels, feed.last_error_at)
    return samples
