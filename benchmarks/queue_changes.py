"""A real schedd with 20,000 queued jobs: how soon a change shows, and what reading costs it.

As root: uv run python -m benchmarks.queue_changes [COMMAND...]
A COMMAND is another release's `condorscope`, whose load on the schedd is then the baseline.
"""

import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from benchmarks.measure import Results
from tests.support.command import COMMAND, Server
from tests.support.needs import eventually
from tests.support.pool import AP1, RealPool

CLUSTERS, JOBS_EACH, INTERVAL, ROUNDS = 4, 5000, 15, 4
# A round has one change of each kind. It is no multiple of the interval, so the phase varies.
ROUND_SECONDS = 49
# With HTCondor's own defaults, the schedd's housekeeping does not drown out the queries.
POOL_SETTINGS = "SCHEDD_INTERVAL = 300\nNEGOTIATOR_INTERVAL = 60\n"


def changes(pool: RealPool, waiting: int, running: int, proc: int) -> dict[str, tuple[str, str]]:
    """Makes one change of each kind. Returns its job, and the status that it must then have."""
    submitted = pool.submit("newcomer", AP1, requirements="false")
    pool.run("condor_hold", "-name", AP1, f"{waiting}.{proc}")
    pool.run("condor_rm", "-name", AP1, f"{waiting}.{proc + 100}")
    pool.write(f"end.{running}.{proc}", "")
    return {
        "submitted": (f"{submitted}.0", "idle"),
        "held": (f"{waiting}.{proc}", "held"),
        "removed": (f"{waiting}.{proc + 100}", "removed"),
        "finished": (f"{running}.{proc}", "completed"),
    }


def shows(server: Server, job_id: str, status: str) -> bool:
    """In the list of jobs, which never asks the schedd by itself."""
    return [job["status"] for job in server.api("jobs", job_id=job_id)["jobs"]] == [status]


def watch(
    pool: RealPool, command: Sequence[str], change: Callable[[], dict[str, tuple[str, str]]]
) -> tuple[float, dict[str, list[float]]]:
    """Returns the schedd's CPU seconds a minute, and each change's delay. Infinity is never."""
    schedd, delays = pool.schedd(AP1), dict[str, list[float]]()
    with tempfile.TemporaryDirectory() as folder:
        arguments = Path(folder, "log"), "--data", f"{folder}/data", "--interval", INTERVAL
        server = Server(*arguments, environment=pool.environment, command=command)
        try:
            # With the children that it forks to answer queries.
            before = sum(schedd.cpu_times()[:4])
            for _ in range(ROUNDS):
                started, pending = time.monotonic(), change()
                while (waited := time.monotonic() - started) < ROUND_SECONDS:
                    for kind in [k for k, wanted in pending.items() if shows(server, *wanted)]:
                        delays.setdefault(kind, []).append(waited)
                        del pending[kind]
                    time.sleep(0.5)
                for kind in pending:
                    delays.setdefault(kind, []).append(float("inf"))
            used = sum(schedd.cpu_times()[:4]) - before
        finally:
            server.stop()
    return used * 60 / (ROUNDS * ROUND_SECONDS), delays


def main(baseline: list[str]) -> int:
    results = Results()
    with RealPool(POOL_SETTINGS) as pool:
        script = pool.write("wait.sh", '#!/bin/sh\nuntil [ -e "$1" ]; do sleep 0.5; done\n', 0o755)
        end = f"{pool.work}/end.$(Cluster).$(Process)"
        running = pool.submit("user0", AP1, 2 * ROUNDS, executable=script, arguments=end)
        for _ in range(CLUSTERS):
            waiting = pool.submit("user0", AP1, JOBS_EACH, requirements="false")
        eventually(
            lambda: pool.run("condor_status", "-af", "Activity").count("Busy") == 2 * ROUNDS, 180
        )
        procs = iter(range(2 * ROUNDS))

        def change() -> dict[str, tuple[str, str]]:
            return changes(pool, waiting, running, next(procs))

        cpu, delays = watch(pool, COMMAND, change)
        for kind, seconds in delays.items():
            figure = f"A {kind} job shows, slowest of {ROUNDS}"
            results.report(figure, f"{max(seconds):.1f} s", "30 s", max(seconds) <= 2 * INTERVAL)
        results.report("The schedd's CPU time a minute", f"{cpu:.2f} s")
        if baseline:
            theirs, delays = watch(pool, baseline, change)
            late = sum(each > 2 * INTERVAL for seconds in delays.values() for each in seconds)
            results.report("With the baseline, changes that showed late", f"{late} of {4 * ROUNDS}")
            value = f"{theirs:.2f} s, so {cpu / theirs:.2f} times"
            results.report(
                "With the baseline, CPU time a minute", value, "2 times", cpu <= 2 * theirs
            )
    return results.missed


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
