"""How fast `status`, `why` and `job` answer with no server, and what `status` costs a schedd.

As root: uv run python -m benchmarks.everyday
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path

from benchmarks.measure import Results, seconds_of
from tests.support.needs import eventually
from tests.support.pool import AP1, RealPool

COMMAND = str(Path(sys.executable).with_name("condorscope"))
IMPORT = (sys.executable, "-c", "import htcondor2")
CLUSTERS, JOBS_EACH, WATCHED_MINUTES = 20, 5000, 3
# With HTCondor's own defaults, the schedd's housekeeping does not drown out the queries.
QUIET = "SCHEDD_INTERVAL = 300\nNEGOTIATOR_INTERVAL = 60\n"


def run(environment: Mapping[str, str], words: Sequence[object]) -> None:
    subprocess.run(list(map(str, words)), env=environment, check=True, stdout=subprocess.DEVNULL)


def medians(actions: Mapping[str, Callable[[], object]], rounds: int) -> dict[str, float]:
    """The actions take turns, so that a slow spell of the machine hits all alike."""
    turns = [{name: seconds_of(act) for name, act in actions.items()} for _ in range(rounds + 1)]
    return {name: statistics.median(turn[name] for turn in turns[1:]) for name in actions}


def small_pool(results: Results, home: Mapping[str, str]) -> None:
    with RealPool() as pool:
        done = pool.submit(count=2, executable="/bin/true", error=pool.work / "err.$(Process)")
        pool.wait_until_drained()
        running, idle = pool.submit(count=2), pool.submit(count=4, request_memory="64GB")
        eventually(lambda: pool.run("condor_q", running, "-af", "JobStatus").split() == ["2", "2"])
        pool.submit("bob", hold="true")
        commands = {
            "status, with idle jobs to explain": ["status", "alice"],
            "status, with none": ["status", "bob"],
            "why, of an idle job": ["why", f"{idle}.0"],
            "job, idle": ["job", f"{idle}.0"],
            "job, running": ["job", f"{running}.0"],
            "job, finished": ["job", f"{done}.0"],
        }
        ask = partial(run, {**home, **pool.environment})
        actions = {name: partial(ask, [COMMAND, *words]) for name, words in commands.items()}
        seconds = medians({"import": partial(ask, IMPORT), **actions}, 15)
    results.report("import htcondor2", f"{seconds['import'] * 1000:.0f} ms")
    for name in commands:
        times = seconds[name] / seconds["import"]
        figure = f"{seconds[name] * 1000:.0f} ms, {times:.1f} times"
        results.report(name, figure, "7 times the import", times <= 7)


def large_queue(results: Results, home: Mapping[str, str]) -> None:
    with RealPool(QUIET) as pool:
        for _ in range(CLUSTERS):
            pool.submit("alice", AP1, JOBS_EACH, request_memory="64GB", log=pool.work / "all.log")
        eventually(
            lambda: "undefined" not in pool.run("condor_q", CLUSTERS, "-af", "AutoClusterId"), 200
        )
        schedd, environment = pool.schedd(AP1), {**home, **pool.environment}
        actions = {
            "condor_q": partial(pool.run, "condor_q", "alice"),
            "status": partial(run, environment, [COMMAND, "status", "alice"]),
        }
        seconds = medians(actions, 5)
        figure = f"{seconds['status']:.2f} s, against {seconds['condor_q']:.2f} s"
        is_met = seconds["status"] <= seconds["condor_q"]
        results.report("status of 100,000 jobs", figure, "no slower than condor_q", is_met)

        def cost(action: Callable[[], object]) -> float:
            """The CPU time of the children that the schedd forks to answer queries."""
            before = sum(schedd.cpu_times()[2:4])
            action()
            time.sleep(2)
            return sum(schedd.cpu_times()[2:4]) - before

        def watch() -> None:
            words = [COMMAND, "status", "alice", "--watch"]
            with subprocess.Popen(words, env=environment, stdout=subprocess.DEVNULL) as watching:
                time.sleep(60 * WATCHED_MINUTES)
                watching.kill()

        one, a_minute = cost(actions["condor_q"]), cost(watch) / WATCHED_MINUTES
        figure = f"{a_minute:.2f} s a minute, against {one:.2f} s"
        results.report("The schedd's CPU for --watch", figure, "one condor_q", a_minute <= one)


def main() -> int:
    results = Results()
    with tempfile.TemporaryDirectory() as folder:
        home = {"HOME": folder, "PATH": os.environ["PATH"]}
        small_pool(results, home)
        large_queue(results, home)
    return results.missed


if __name__ == "__main__":
    sys.exit(main())
