"""One reading of all workers' own metrics. It runs in a worker process."""

import time

from condorscope.model.errors import SourceError
from condorscope.model.hosts import HostReading
from condorscope.settings.sections.hosts import HostSettings
from condorscope.sources.hosts.exporters import scrape_all
from condorscope.sources.htcondor.pool_access import PoolAccess


def read_hosts(access: PoolAccess, settings: HostSettings, seconds: float) -> HostReading:
    """Scrapes the listed exporters and asks Prometheus. It fails only if none gives anything."""
    targets, trouble = scrape_all(settings.all_targets, seconds), None
    try:
        targets += settings.server.targets(seconds) if settings.server else ()
    except SourceError as error:
        if not targets:
            raise
        trouble = str(error)
    return HostReading(time.time(), targets, trouble)
