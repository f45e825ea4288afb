"""Keeps the workers' own metrics at hand."""

from collections.abc import Callable

from condorscope.collect.freshness import Source
from condorscope.collect.host_reads import HostReading, read_hosts
from condorscope.collect.polling import Asker, Loop, log_change
from condorscope.collect.snapshot import Mode
from condorscope.collect.workers import Lane
from condorscope.model.hosts import follow

# Longer than `condorscope gpu --listen` waits, or a hung driver would read as a dead host.
SCRAPE_SECONDS = 10


class HostWatch:
    def __init__(self, asker: Asker, changed: Callable[[], None]) -> None:
        self._asker, self._changed = asker, changed
        mode = asker.plan.mode
        is_wanted = mode is Mode.DEMO or (mode is Mode.LIVE and asker.settings.hosts.are_read)
        self.source: Source[HostReading] | None = Source() if is_wanted else None
        self.loops = (Loop("hosts", self._read, asker.settings.interval),) if is_wanted else ()

    def _pause_after(self, seconds: float) -> float:
        return max(self._asker.settings.interval, min(5 * seconds, 30))

    def _read(self) -> float:
        before = self.source or Source()
        after = self._asker.ask(
            before,
            read_hosts,
            self._asker.settings.hosts,
            SCRAPE_SECONDS,
            pause_after=self._pause_after,
            lane=Lane.HOSTS,
        )
        if before.last and after.last and after.last is not before.last:
            earlier = {target.address: target for target in before.last.value.targets}
            for target in after.last.value.targets:
                if target.address in earlier:
                    follow(target, earlier[target.address])
        log_change("The source of workers' metrics", before, after)
        self.source = after
        self._changed()
        return self._pause_after(after.query_seconds or 0)
