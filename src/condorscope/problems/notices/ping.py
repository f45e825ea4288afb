"""Fetches an outside address each minute, so that others notice when Condorscope dies."""

import logging
import time
from collections.abc import Callable
from http.client import HTTPException
from urllib.error import HTTPError

from condorscope.runtime.loop import Loop

_EVERY_SECONDS, _TIMEOUT_SECONDS = 60, 20
# The rules run at least every 15 s. A store that hangs can hold up a round for a while.
_LONGEST_ROUND = 300

log = logging.getLogger(__name__)


class Ping:
    """Pings only while the rules run, which `last_round_at` tells in epoch seconds."""

    def __init__(self, url: str, last_round_at: Callable[[], float | None]) -> None:
        self._url, self._last_round_at = url, last_round_at
        self._failure: str | None = None
        self.loop = Loop("ping", self.step, _EVERY_SECONDS)

    def step(self) -> float | None:
        last_round_at = self._last_round_at()
        if last_round_at is None or time.time() - last_round_at > _LONGEST_ROUND:
            return 2
        failure = self._fetch()
        if failure and failure != self._failure:
            log.warning("The ping to `notify.ping_url` failed: %s.", failure)
        self._failure = failure
        return None

    def _fetch(self) -> str | None:
        """Returns why it failed, without the error's own words, which may quote the URL."""
        # httpx would log the URL, whose path is a secret.
        from urllib.request import urlopen

        try:
            with urlopen(self._url, timeout=_TIMEOUT_SECONDS):
                return None
        except HTTPError as error:
            return f"HTTP status {error.code}"
        except (OSError, HTTPException, ValueError) as error:
            return type(getattr(error, "reason", error)).__name__
