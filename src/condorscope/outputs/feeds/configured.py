"""Starts the feeds that the settings name."""

from collections.abc import Callable, Iterator
from typing import Any, Self

from condorscope.collect.polling import SourcePoller
from condorscope.collect.snapshot import FeedState, Mode, Snapshot
from condorscope.outputs.feeds.feed import Feed
from condorscope.outputs.feeds.finished_jobs import FinishedJobsFeed
from condorscope.outputs.feeds.graphite import Graphite
from condorscope.outputs.feeds.opensearch import OpenSearchSink
from condorscope.outputs.feeds.present_ads import CurrentAdsFeed
from condorscope.runtime.loop import stop_all
from condorscope.runtime.workers import Lane
from condorscope.store.store import Store

_DEADLINE = 900


def _feeds(poller: SourcePoller, store: Store, snapshot: Callable[[], Snapshot]) -> Iterator[Feed]:
    def in_worker(function: Callable[..., None], *arguments: Any) -> None:
        poller.workers.call(function, *arguments, deadline=_DEADLINE, lane=Lane.FEEDS)

    settings, pace = poller.settings, min(poller.settings.interval, 5)
    if endpoint := (own := settings.opensearch_feed).endpoint:
        sink = OpenSearchSink(endpoint, own.index_prefix)
        yield FinishedJobsFeed("opensearch", pace, store, sink, own.backfill, in_worker)
        # With `_`, so that a dashboard of finished jobs on PREFIX-* does not count these.
        for name, wanted in (("queue", own.queued_jobs), ("machines", own.machines)):
            if wanted:
                indexer = OpenSearchSink(endpoint, f"{own.index_prefix}_{name}", name == "machines")
                yield CurrentAdsFeed(f"opensearch_{name}", poller, snapshot, indexer, in_worker)
    if (queue := settings.redis_feed).url:
        from condorscope.outputs.feeds.redis import RedisQueue

        yield FinishedJobsFeed("redis", pace, store, RedisQueue(queue), queue.backfill, in_worker)
    if settings.graphite_feed.address:
        yield Graphite(settings.graphite_feed, snapshot)


class Feeds:
    """A demo or a replay sends none."""

    def __init__(
        self, poller: SourcePoller, store: Store, snapshot: Callable[[], Snapshot]
    ) -> None:
        self._feeds = list(_feeds(poller, store, snapshot)) if poller.plan.mode is Mode.LIVE else []

    def __enter__(self) -> Self:
        for feed in self._feeds:
            feed.loop.start()
        return self

    def __exit__(self, *_: object) -> None:
        stop_all([feed.loop for feed in self._feeds])

    @property
    def states(self) -> tuple[FeedState, ...]:
        return tuple(feed.state for feed in self._feeds)
