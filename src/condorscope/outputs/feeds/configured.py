"""Starts the feeds that the settings name."""

from collections.abc import Callable, Iterator
from importlib import import_module
from typing import Self

from condorscope.collect.polling import SourcePoller
from condorscope.collect.snapshot import FeedState, Mode, Snapshot
from condorscope.outputs.feeds.feed import Feed, FeedInputs
from condorscope.runtime.loop import stop_all
from condorscope.settings.schema import Settings
from condorscope.store.store import Store

# Each module in this folder that has a function `feeds`, and the setting that turns it on.
# A module is imported only then, since its client library takes time to load.
_MODULES: dict[str, Callable[[Settings], object]] = {
    "opensearch": lambda settings: settings.opensearch_feed.url,
    "redis": lambda settings: settings.redis_feed.url,
    "graphite": lambda settings: settings.graphite_feed.address,
}


def _feeds(inputs: FeedInputs) -> Iterator[Feed]:
    for name, is_on in _MODULES.items():
        if is_on(inputs.settings):
            yield from import_module(f"{__package__}.{name}").feeds(inputs)


class Feeds:
    """Runs the configured feeds while it is entered. A demo or a replay has none."""

    def __init__(
        self, poller: SourcePoller, store: Store, snapshot: Callable[[], Snapshot]
    ) -> None:
        self._feeds = (
            list(_feeds(FeedInputs(poller, store, snapshot)))
            if poller.plan.mode is Mode.LIVE
            else []
        )

    def __enter__(self) -> Self:
        for feed in self._feeds:
            feed.loop.start()
        return self

    def __exit__(self, *_: object) -> None:
        stop_all([feed.loop for feed in self._feeds])

    @property
    def states(self) -> tuple[FeedState, ...]:
        return tuple(feed.state for feed in self._feeds)
