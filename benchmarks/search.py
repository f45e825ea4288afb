"""The search page and job pages, with 10 million jobs stored.

uv run python -m benchmarks.search DATA_FOLDER
"""

import random
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from benchmarks.measure import MB, Results, p95, peak_memory, seconds_of
from benchmarks.varied_ads import MACHINES, PROJECTS, USERS
from condorscope.web import links
from tests.support.command import Server
from tests.support.needs import free_port

ROUNDS = 20
dice = random.Random(1)
FILTERS: list[Callable[[], dict[str, str]]] = [
    dict,
    lambda: {"owner": f"user{int(USERS * dice.random() ** 3)}"},
    lambda: {"status": "completed"},
    lambda: {"outcome": dice.choice(["failed", "succeeded"])},
    lambda: {"project": f"Project{dice.randrange(PROJECTS)}"},
    lambda: {"machine": f"node{dice.randrange(MACHINES)}.example.org"},
    lambda: {"since": f"{dice.randrange(1, 300)}d"},
    lambda: {"owner": f"user{dice.randrange(9)}", "outcome": "failed", "since": "90d"},
]


def server_on(data: Path, log: Path, *more: object) -> Server:
    """Built in another process, so that this one stays small. Its pool is down."""
    building = f"from benchmarks.large_store import *; build(Path({str(data)!r}))"
    subprocess.run([sys.executable, "-c", building], check=True)
    return Server(log, "--data", data, "--pool", f"grid=127.0.0.1:{free_port()}", *more)


def main(data: Path) -> int:
    results = Results()
    with tempfile.TemporaryDirectory() as folder:
        server = server_on(data, Path(folder, "log"))

        def timed(path: str) -> float:
            return seconds_of(lambda: server.get(path))

        try:
            with peak_memory(server.process, every=1) as memory:
                assert server.api("jobs", limit=0)["found"] == 10_000_000
                by_filter = [[timed(links.jobs(**f())) for _ in range(ROUNDS)] for f in FILTERS]
                days = (f"{dice.randrange(340)}d" for _ in range(100))
                found = [
                    server.api("jobs", until=d, limit=1, facets=False)["jobs"][0] for d in days
                ]
                job_pages = [timed(links.job(job["global_job_id"])) for job in found]
                sorting = timed(links.jobs(sort="-wall_seconds"))
        finally:
            server.stop()
    for given, times in zip(FILTERS, by_filter, strict=True):
        results.report(
            f"  by {', '.join(given()) or 'nothing'}, p95", f"{p95(times) * 1000:.0f} ms"
        )
    for figure, times in (
        ("Search page", [t for ts in by_filter for t in ts]),
        ("Job page", job_pages),
    ):
        results.report(f"{figure}, p95", f"{p95(times) * 1000:.0f} ms", "300 ms", p95(times) < 0.3)
    results.report("Sorted by wall time", f"{sorting * 1000:.0f} ms")
    results.report("Peak memory", f"{memory.rss / MB:.0f} MB RSS", "2 GB", memory.rss < 2000 * MB)
    return results.missed


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
