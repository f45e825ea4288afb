"""Keeps the workers' own metrics at hand."""

from collections.abc import Callable
from functools import partial

from condorscope.collect.freshness import Source
from condorscope.collect.polling import SourcePoller, log_change
from condorscope.model.hosts import HostReading, complete_from_previous
from condorscope.runtime.loop import Loop
from condorscope.runtime.workers import Lane

# Longer than `condorscope gpu --listen` waits, or a hung driver would read as a dead host.
SCRAPE_SECONDS = 10


class HostWatch:
    """Reads the workers' metrics at every interval. `source` is None where none are set up."""

    def __init__(self, poller: SourcePoller, changed: Callable[[], None]) -> None:
        self._poller, self._changed = poller, changed
        read = poller.plan.read_hosts
        self.source: Source[HostReading] | None = Source() if read else None
        interval = poller.settings.interval
        self.loops = (Loop("hosts", partial(self._read, read), interval),) if read else ()

    def _pause_after(self, seconds: float) -> float:
        return max(self._poller.settings.interval, min(5 * seconds, 30))

    def _read(self, read_hosts: Callable[..., HostReading]) -> float:
        before = self.source or Source()
        after = self._poller.ask(
            before,
            read_hosts,
            self._poller.settings.hosts,
            SCRAPE_SECONDS,
            pause_after=self._pause_after,
            lane=Lane.HOSTS,
        )
        if before.last and after.last and after.last is not before.last:
            earlier = {target.address: target for target in before.last.value.targets}
            for target in after.last.value.targets:
                if target.address in earlier:
                    complete_from_previous(target, earlier[target.address])
        log_change("The source of workers' metrics", before, after)
        self.source = after
        self._changed()
        return self._pause_after(after.query_seconds or 0)
