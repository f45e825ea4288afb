"""Starts the feeds that the settings name."""

from collections.abc import Callable, Iterator
from typing import Any, Self

from condorscope.collect.polling import Asker
from condorscope.collect.snapshot import FeedState, Mode, Snapshot
from condorscope.collect.workers import Lane
from condorscope.outputs.feeds.feed import Feed
from condorscope.outputs.feeds.finished_jobs import FinishedJobs
from condorscope.outputs.feeds.graphite import Graphite
from condorscope.outputs.feeds.opensearch import Indexer
from condorscope.outputs.feeds.present_ads import PresentAds
from condorscope.store.store import Store

_DEADLINE = 900


def _feeds(asker: Asker, store: Store, snapshot: Callable[[], Snapshot]) -> Iterator[Feed]:
    def in_worker(function: Callable[..., None], *arguments: Any) -> None:
        asker.workers.call(function, *arguments, deadline=_DEADLINE, lane=Lane.FEEDS)

    settings, pace = asker.settings, min(asker.settings.interval, 5)
    if endpoint := (own := settings.opensearch_feed).endpoint:
        sink = Indexer(endpoint, own.index_prefix)
        yield FinishedJobs("opensearch", pace, store, sink, own.backfill, in_worker)
        # With `_`, so that a dashboard of finished jobs on PREFIX-* does not count these.
        for name, wanted in (("queue", own.queued_jobs), ("machines", own.machines)):
            if wanted:
                indexer = Indexer(endpoint, f"{own.index_prefix}_{name}", name == "machines")
                yield PresentAds(f"opensearch_{name}", asker, snapshot, indexer, in_worker)
    if (queue := settings.redis_feed).url:
        from condorscope.outputs.feeds.redis import RedisQueue

        yield FinishedJobs("redis", pace, store, RedisQueue(queue), queue.backfill, in_worker)
    if settings.graphite_feed.address:
        yield Graphite(settings.graphite_feed, snapshot)


class Feeds:
    """A demo or a replay sends none."""

    def __init__(self, asker: Asker, store: Store, snapshot: Callable[[], Snapshot]) -> None:
        self._feeds = list(_feeds(asker, store, snapshot)) if asker.plan.mode is Mode.LIVE else []

    def __enter__(self) -> Self:
        for feed in self._feeds:
            feed.loop.start()
        return self

    def __exit__(self, *_: object) -> None:
        for feed in self._feeds:
            feed.loop.stop()

    @property
    def states(self) -> tuple[FeedState, ...]:
        return tuple(feed.state for feed in self._feeds)
