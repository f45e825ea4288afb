"""A simulated grid of a million queued jobs, and one a tenth that size, under 20 readers.

uv run python -m benchmarks.grid [CORES]
"""

import random
import sys
import tempfile
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from pathlib import Path

from benchmarks import curves
from benchmarks.measure import MB, Results, cpu_seconds, loop_seconds, p95, peak_memory, seconds_of
from condorscope.web import links
from tests.support.command import Server
from tests.support.needs import eventually

CORES, READERS, READING_SECONDS, QUIET_SECONDS = 250_000, 20, 150, 60
# Of each schedd's past. At full size that is 300,000 jobs.
SETTINGS = {"CONDORSCOPE_HISTORY_MAX_REMOTE_JOBS": "10000"}
FIRST_VIEW_SECONDS = {"/waiting": 2, "/failures": 2}
HEAVY = 'regexp("part.*7$", Args) && RequestMemory > 1'
dice = random.Random(1)
Pages = dict[str, Callable[[], str]]
RULE_LOOPS = "problems", "costly rules", "stuck workflows"
CURVE_LOOPS = "curves", "job verdicts"


@dataclass
class Figures:
    jobs: int
    start_seconds: float
    busy_cores: float
    memory: int


def pages_of(server: Server) -> Pages:
    """A page about one thing is of another each time."""

    def jobs(status: str) -> list[dict[str, str]]:
        found = server.api("jobs", status=status, role="work", limit=500, sort="-proc_id")
        return found["jobs"]

    def any_of(link: Callable[..., str], rows: list[dict[str, str]], *fields: str):
        return lambda: link(*map(dice.choice(rows).get, fields))

    idle, finished = jobs("idle"), jobs("completed")
    machines = server.api("machines", limit=5000, presence="online")["machines"]
    workflows = server.api("workflows", limit=500)["workflows"]
    lists = "/ /mosaic /jobs /waiting /workflows /failures /machines /gpus /shares /waste"
    lists += " /contributors /sites /projects /map /report"
    return {path: partial(str, path) for path in lists.split()} | {
        "a user's jobs": any_of(lambda owner: links.jobs(owner=owner), finished, "owner"),
        "an idle job": any_of(links.job, idle, "global_job_id"),
        "a finished job": any_of(links.job, finished, "global_job_id"),
        "a user": any_of(links.user, finished, "owner"),
        "a machine": any_of(links.machine, machines, "machine"),
        "a workflow": any_of(links.workflow, workflows, "id", "schedd"),
        "a site": any_of(links.site, finished, "site"),
        "a project": any_of(links.project, finished, "project"),
        "the search box": any_of(lambda id_: f"/find?q={id_}", finished, "job_id"),
    }


def timed(server: Server, path: str) -> float:
    started = time.perf_counter()
    response = server.http.get(path, timeout=300)
    assert response.status_code in (200, 303, 307), f"{path}: {response.text}"
    return time.perf_counter() - started


@contextmanager
def scraping(server: Server) -> Iterator[tuple[list[float], set[bytes]]]:
    """Each scrape's time, and every source that one showed as not fresh."""
    times: list[float] = []
    lapsed: set[bytes] = set()
    done = threading.Event()

    def scrape() -> None:
        while not done.wait(0.25):
            started = time.perf_counter()
            body = server.get("/metrics").content
            times.append(time.perf_counter() - started)
            first = body.index(b"\nhtcondor_source_up{")
            lines = body[first : body.index(b"\n#", first)].split(b"\n")
            lapsed.update(line for line in lines if line.endswith((b" 0", b" 0.0")))

    with ThreadPoolExecutor(1) as beside:
        scraper = beside.submit(scrape)
        try:
            yield times, lapsed
        finally:
            done.set()
            scraper.result()


def browse(server: Server, pages: Pages) -> dict[str, list[float]]:
    """Each reader opens any page, and the next one to three seconds after it has come."""
    times, end = defaultdict(list), time.monotonic() + READING_SECONDS

    def read(_: int) -> None:
        while time.monotonic() < end:
            time.sleep(dice.uniform(1, 3))
            name = dice.choice(list(pages))
            times[name].append(timed(server, pages[name]()))

    with ThreadPoolExecutor(READERS) as readers:
        list(readers.map(read, range(READERS)))
    return times


def measure_pages(results: Results, server: Server) -> None:
    pages = pages_of(server)
    first = {name: timed(server, address()) for name, address in pages.items()}
    with scraping(server) as (scrapes, lapsed):
        times = browse(server, pages)
    for name in pages:
        value = f"{p95(times[name]) * 1000:.0f} ms of {len(times[name])}; {first[name]:.1f} s"
        results.report(f"  {name}: p95, and its first view", value, "1 s", p95(times[name]) < 1)
    for name, most in FIRST_VIEW_SECONDS.items():
        value = f"{first[name]:.1f} s"
        results.report(f"  The first view of {name}", value, f"{most} s", first[name] < most)
    report_scrapes(results, "with 20 readers", scrapes, lapsed)
    with scraping(server) as (scrapes, lapsed):
        seconds = seconds_of(lambda: timed(server, links.jobs(constraint=HEAVY)))
    results.report("  A regular expression over every job", f"{seconds:.1f} s")
    report_scrapes(results, "during that", scrapes, lapsed)


def report_scrapes(results: Results, when: str, times: list[float], lapsed: set[bytes]) -> None:
    slow = p95(times)
    results.report(f"  /metrics {when}, p95", f"{slow * 1000:.0f} ms", "100 ms", slow < 0.1)
    results.report(
        "    Sources that were ever not fresh",
        b" ".join(lapsed).decode() or "none",
        "none",
        not lapsed,
    )


def measure(results: Results, cores: int, log: Path) -> Figures:
    started = time.monotonic()
    server = Server(log, "--demo", "--demo-cores", cores, environment=SETTINGS, ready=False)

    def has_read_all() -> bool:
        time.sleep(2)
        return all(source["state"] == "fresh" for source in server.api("status")["sources"])

    try:
        with peak_memory(server.process, every=2) as memory:
            eventually(lambda: server.get("/readyz", None).is_success and has_read_all(), 1200)
            start_seconds, status = time.monotonic() - started, server.api("status")
            jobs = status["queues"]["total"]["jobs"]["jobs"]
            size = f"{jobs:,} jobs on {len(status['schedds'])} schedds"
            results.report(f"{cores:,} cores", size)
            results.report("  Until all is read, the past too", f"{start_seconds:.0f} s")
            before, rules_before = (
                cpu_seconds(server.process),
                loop_seconds(server.process, RULE_LOOPS),
            )
            curves_before = loop_seconds(server.process, CURVE_LOOPS)
            time.sleep(QUIET_SECONDS)
            rules_used = loop_seconds(server.process, RULE_LOOPS) - rules_before
            busy = (cpu_seconds(server.process) - before) / QUIET_SECONDS
            results.report("  Cores busy with no reader", f"{busy:.2f}")
            measure_pages(results, server)
            # Over the server's whole life, since a costly rule runs only now and then.
            share = loop_seconds(server.process, RULE_LOOPS) / cpu_seconds(server.process)
            quiet = rules_used / (busy * QUIET_SECONDS)
            value = f"{share:.1%}, and {quiet:.1%} with no reader"
            results.report(
                "  The rules' share of the CPU time", value, "5%", max(share, quiet) < 0.05
            )
            used = loop_seconds(server.process, CURVE_LOOPS) - curves_before
            share = used / (cpu_seconds(server.process) - before)
            results.report(
                "  The curves' share of the CPU time", f"{share:.1%}", "10%", share < 0.1
            )
    finally:
        server.stop()
    value = f"{memory.pss / MB:.0f} MB PSS, {memory.rss / MB:.0f} MB RSS"
    results.report("  Peak memory of all processes", value, "2 GB", memory.pss < 2000 * MB)
    # A process's memory cannot be told apart by its use, so this is measured alone.
    cost = curves.measured(cores)
    share = cost.memory_bytes / memory.pss
    results.report("  The curves' share of that", f"{share:.1%}", "10%", share < 0.1)
    curves.report_size(results, cost)
    return Figures(jobs, start_seconds, busy, memory.pss)


def main(sizes: list[int]) -> int:
    results = Results()
    with tempfile.TemporaryDirectory() as folder:
        measured = [measure(results, cores, Path(folder, "log")) for cores in sizes]
    for small, large in pairwise(measured):
        growth = large.jobs / small.jobs
        for name in ("start_seconds", "busy_cores", "memory"):
            times = getattr(large, name) / getattr(small, name)
            target = f"the pool's {growth:.1f}"
            results.report(f"Growth of {name}", f"{times:.1f} times", target, times <= growth)
    return results.missed


if __name__ == "__main__":
    sys.exit(main(list(map(int, sys.argv[1:])) or [CORES // 10, CORES]))
