"""What every feed has: a loop, and a state that others may read at any time."""

import logging
import time
from abc import ABC, abstractmethod
from dataclasses import replace

from condorscope.collect.snapshot import FeedState
from condorscope.model.causes import Failure
from condorscope.model.errors import SourceError, StoreError
from condorscope.runtime.loop import Loop

log = logging.getLogger(__name__)


class Feed(ABC):
    def __init__(self, name: str, interval: float) -> None:
        self.state = FeedState(name, time.time())
        self.loop = Loop(f"feed {name}", self.step, interval)

    @abstractmethod
    def _deliver(self) -> float | None:
        """May return how long to wait, as a loop's step does."""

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
