"""A real pool with 100,000 idle jobs: Condorscope beside an exporter that runs HTCondor's tools.

As root: uv run python -m benchmarks.scrape
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import psutil

from benchmarks.measure import MB, Results, p95, peak_memory, seconds_of
from tests.support.command import Server
from tests.support.pool import AP1, AP2, SCRIPT, RealPool

CLUSTERS, JOBS_EACH = 20, 5000
INTERVAL, MINUTES = 15, 3
# With HTCondor's own default, the schedds' housekeeping does not drown out the queries.
POOL_SETTINGS = "SCHEDD_INTERVAL = 300\nNEGOTIATOR_INTERVAL = 60\n"
BASELINE = f"""
    time {{
        condor_q -allusers -name {AP1} -af:t Owner JobStatus
        condor_q -allusers -name {AP2} -af:t Owner JobStatus
        condor_status -af:t StartdIpAddr SlotType State TotalSlotCpus Cpus TotalSlotMemory Memory
    }} >/dev/null
"""


def baseline_seconds(pool: RealPool) -> float:
    """Timed inside the pool's chroot and with no parsing, which both favour the baseline."""
    command = [SCRIPT, "exec", pool.folder, "bash", "-ec", "TIMEFORMAT=%R" + BASELINE]
    environment = os.environ | pool.script_environment
    return float(subprocess.run(command, env=environment, capture_output=True, check=True).stderr)


def schedd_cpu_a_minute(pool: RealPool, each_interval: Callable[[], object]) -> float:
    """With that of the children that a schedd forks to answer queries."""
    schedds: list[psutil.Process] = [pool.schedd(AP1), pool.schedd(AP2)]

    def used() -> float:
        return sum(sum(schedd.cpu_times()[:4]) for schedd in schedds)

    before = used()
    for _ in range(MINUTES * 60 // INTERVAL):
        time.sleep(max(0, INTERVAL - seconds_of(each_interval)))
    return (used() - before) / MINUTES


def main() -> int:
    results = Results()
    with RealPool(POOL_SETTINGS) as pool, tempfile.TemporaryDirectory() as folder:
        for n in range(CLUSTERS):
            pool.submit(f"user{n // 2}", (AP1, AP2)[n % 2], JOBS_EACH, requirements="false")
        baselines: list[float] = []
        baseline_cpu = schedd_cpu_a_minute(pool, lambda: baselines.append(baseline_seconds(pool)))
        baseline = statistics.median(baselines)
        results.report("Baseline scrape, median", f"{baseline * 1000:.0f} ms")

        log = Path(folder, "log")
        server = Server(log, "--data", folder + "/data", environment=pool.environment, ready=False)
        scrapes: list[float] = []
        refreshes: list[float] = []

        def scrape_without_pause() -> None:
            for _ in range(10 * (INTERVAL - 2)):
                scrapes.append(seconds_of(lambda: server.get("/metrics")))
                time.sleep(0.09)
            took = server.scrape().by("source_query_duration_seconds", "source", kind="job_counts")
            refreshes.append(max(took.values()))

        try:
            with peak_memory(server.process, every=0.5) as memory:
                cpu = schedd_cpu_a_minute(pool, scrape_without_pause)
            assert server.scrape().total("jobs") == CLUSTERS * JOBS_EACH
        finally:
            server.stop()

    median, slow, refresh = statistics.median(scrapes), p95(scrapes), statistics.median(refreshes)
    for figure, seconds, factor in (
        ("Scrape, median", median, 50),
        ("Scrape, p95, refreshes included", slow, 50),
        ("Refresh of the counts, median", refresh, 3),
    ):
        value = f"{seconds * 1000:.1f} ms, {baseline / seconds:.1f} times faster"
        results.report(figure, value, f"{factor} times", baseline / seconds >= factor)
    value = f"{cpu:.2f} s against {baseline_cpu:.2f} s"
    results.report("Schedd CPU a minute", value, "no more", cpu <= baseline_cpu)
    value = f"{memory.pss / MB:.0f} MB PSS, {memory.rss / MB:.0f} MB RSS"
    results.report("Peak memory of all processes", value, "600 MB", memory.pss < 600 * MB)
    return results.missed


if __name__ == "__main__":
    sys.exit(main())
