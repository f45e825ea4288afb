"""What every feed has, and what it is made from."""

import logging
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from condorscope.collect.polling import SourcePoller
from condorscope.collect.snapshot import FeedState, Snapshot
from condorscope.model.causes import Failure
from condorscope.model.errors import SourceError, StoreError
from condorscope.runtime.loop import Loop
from condorscope.runtime.workers import Lane
from condorscope.settings.schema import Settings
from condorscope.store.store import Store

_DEADLINE_SECONDS = 900

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class FeedInputs:
    """The parts of the server that a feed may use."""

    poller: SourcePoller
    store: Store
    snapshot: Callable[[], Snapshot]

    @property
    def settings(self) -> Settings:
        return self.poller.settings

    def in_worker(self, function: Callable[..., None], *arguments: Any) -> None:
        """Runs a function in a worker process, where it cannot hold up a scrape."""
        self.poller.workers.call(function, *arguments, deadline=_DEADLINE_SECONDS, lane=Lane.FEEDS)


class Feed(ABC):
    """Delivers on a loop of its own. Others may read its `state` at any time."""

    def __init__(self, name: str, interval: float) -> None:
        self.state = FeedState(name, time.time())
        self.loop = Loop(f"feed {name}", self.step, interval)

    @abstractmethod
    def _deliver(self) -> float | None:
        """Sends what is due, or raises SourceError. It may return the seconds until next time."""

    def step(self) -> float | None:
        started = time.time()
        try:
            wait = self._deliver()
        except (SourceError, StoreError) as error:
            self._failed(error.failure)
            return None
        if self.state.is_up is False:
            log.info("The feed %s delivers again", self.state.name)
        self.state = replace(self.state, is_up=True, caught_up_at=started)
        return wait

    def _failed(self, failure: Failure) -> None:
        state = self.state
        if state.is_up is not False or (
            state.last_error and state.last_error.cause != failure.cause
        ):
            log.warning("The feed %s is down: %s. %s", state.name, failure, failure.advice)
        self.state = replace(state, is_up=False, last_error=failure, last_error_at=time.time())
