"""Twenty minutes on a real pool, while jobs churn, and daemons and servers are killed at random.

One server runs throughout, so that a leak would show; only its workers are killed. The other is
killed too, and reads one schedd's history from its files.

As root: uv run python -m benchmarks.soak [MINUTES]
"""

import random
import signal
import statistics
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from benchmarks.measure import MB, Results
from tests.support.command import Server
from tests.support.needs import eventually, is_gone
from tests.support.pool import AP1, AP2, RealPool

POOL_SETTINGS = """
JOB_EPOCH_HISTORY = $(SPOOL)/epoch_history
SCHEDD2.JOB_EPOCH_HISTORY =
MAX_HISTORY_LOG = 2000000
MAX_HISTORY_ROTATIONS = 200
MASTER_RECOVER_FACTOR = 10
"""
PAGES = "/ /metrics /mosaic /jobs /waiting /workflows /failures /machines /waste /projects"
PAGES += " /jobs?constraint=ExitCode==1 /users/alice /find?q=bob"
QUEUED_AT_MOST, SAMPLE_SECONDS = 60, 5
dice = random.Random(1)


class Sample(NamedTuple):
    memory: int
    handles: int
    threads: int
    workers: int


class Soak:
    def __init__(self, pool: RealPool, folder: Path) -> None:
        self.pool, self.folder, self.done = pool, folder, threading.Event()
        self.kills: Counter[str] = Counter()
        self.samples: list[Sample] = []
        self.workers_seen: set[psutil.Process] = set()
        self.page_statuses: Counter[int] = Counter()
        (folder / "killed.toml").write_text(
            f'[history.files]\n"{AP2}" = "{pool.folder}/spool2/history"\n'
        )
        (folder / "steady.toml").touch()
        self.steady, self.killed = self.start("steady"), self.start("killed")

    def start(self, name: str) -> Server:
        own = self.folder / name
        options = "--interval", 3, "--data", own, "--config", own.with_suffix(".toml")
        log = self.folder / f"{name}{self.kills.total()}.log"
        return Server(log, *options, environment=self.pool.environment)

    def repeat(self, step: Callable[[], object], least: float, most: float) -> None:
        while not self.done.wait(dice.uniform(least, most)):
            step()

    def churn(self) -> None:
        schedd, owner = dice.choice((AP1, AP2)), dice.choice(("alice", "bob", "carol"))
        work = dice.choice(({"arguments": 1}, {"arguments": 4}, {"executable": "/bin/false"}))
        # Its schedd may just have been killed.
        with suppress(AssertionError):
            if len(self.pool.queue(schedd, "ProcId")) < QUEUED_AT_MOST:
                cluster = self.pool.submit(owner, schedd, 20, job_lease_duration=20, **work)
                if dice.random() < 0.2:
                    self.pool.run("condor_rm", "-name", schedd, cluster)

    def browse(self) -> None:
        self.page_statuses[self.steady.get(dice.choice(PAGES.split()), None).status_code] += 1

    def sample(self) -> None:
        own = self.steady.process
        workers = own.children()
        self.workers_seen.update(workers)
        memory = own.memory_full_info().uss
        self.samples.append(Sample(memory, own.num_fds(), own.num_threads(), len(workers)))

    def restart(self, stop: signal.Signals) -> None:
        self.workers_seen.update(self.killed.process.children())
        self.killed.process.send_signal(stop)
        time.sleep(dice.uniform(1, 10))
        self.killed.stop()
        self.killed = self.start("killed")

    def kill(self) -> None:
        pool = self.pool
        victims: dict[str, Callable[[], object]] = {
            "collector": lambda: pool.daemon("condor_collector").kill(),
            "negotiator": lambda: pool.daemon("condor_negotiator").kill(),
            "startd": lambda: pool.daemon("condor_startd").kill(),
            "schedd": lambda: pool.schedd(dice.choice((AP1, AP2))).kill(),
            "worker": lambda: dice.choice(eventually(self.steady.process.children)).kill(),
            "server by SIGKILL": lambda: self.restart(signal.SIGKILL),
            "server by SIGTERM": lambda: self.restart(signal.SIGTERM),
        }
        (name,) = dice.choices(list(victims), (1, 1, 1, 2, 2, 3, 1))
        self.kills[name] += 1
        with suppress(psutil.NoSuchProcess):
            victims[name]()

    def run(self, minutes: float) -> None:
        steps = (self.churn, 1, 3), (self.browse, 0.5, 1.5), (self.kill, 10, 30)
        with ThreadPoolExecutor(4) as threads:
            running = [threads.submit(self.repeat, *step) for step in steps]
            running.append(threads.submit(self.repeat, self.sample, SAMPLE_SECONDS, SAMPLE_SECONDS))
            time.sleep(60 * minutes)
            self.done.set()
        for each in running:
            each.result()


def stored_keys(server: Server) -> Counter[str]:
    rows = server.get("/api/v1/jobs.csv", columns="global_job_id").text.split()
    return Counter(rows[1:])


def report_jobs(results: Results, soak: Soak) -> None:
    soak.pool.wait_until_drained(600)
    listed = {ad["GlobalJobId"] for s in (AP1, AP2) for ad in soak.pool.history(s, "GlobalJobId")}
    results.report("Jobs that condor_history lists", f"{len(listed):,}")
    time.sleep(20)
    for name, server in (("steady", soak.steady), ("killed", soak.killed)):
        stored, scrape = stored_keys(server), server.scrape()
        faults = {
            "lost": len(listed - set(stored)),
            "doubled or made up": stored.total() - len(listed & set(stored)),
            "miscounted": int(scrape.total("jobs_finished_total")) - len(listed),
            "gaps": int(scrape.total("history_gaps")),
        }
        value = ", ".join(f"{count} {fault}" for fault, count in faults.items())
        results.report(f"In the {name} server", value, "none", not any(faults.values()))


def report_leaks(results: Results, samples: list[Sample]) -> None:
    """The first quarter is for warming up."""
    quarter = len(samples) // 4
    for name, unit, slack in (
        ("memory", MB, lambda before: 0.1 * before),
        ("handles", 1, lambda before: 4),
        ("threads", 1, lambda before: 4),
        ("workers", 1, lambda before: 1),
    ):
        medians = [
            statistics.median(getattr(s, name) for s in samples[n * quarter : (n + 1) * quarter])
            for n in range(4)
        ]
        value = ", ".join(f"{median / unit:.0f}" for median in medians)
        is_flat = medians[3] <= medians[1] + slack(medians[1])
        results.report(f"Its {name}, median of each quarter", value, "flat", is_flat)


def main(minutes: float) -> int:
    results = Results()
    with RealPool(POOL_SETTINGS) as pool, tempfile.TemporaryDirectory() as folder:
        soak = Soak(pool, Path(folder))
        try:
            soak.run(minutes)
            results.report("Killed", ", ".join(f"{n} x {name}" for name, n in soak.kills.items()))
            report_jobs(results, soak)
        finally:
            soak.steady.stop()
            soak.killed.stop()
    report_leaks(results, soak.samples)
    statuses = soak.page_statuses
    results.report("Pages, by status", str(dict(statuses)), "no 500", 500 not in statuses)
    left = sum(not is_gone(worker) for worker in soak.workers_seen)
    results.report("Workers left behind", f"{left} of {len(soak.workers_seen)}", "none", not left)
    return results.missed


if __name__ == "__main__":
    sys.exit(main(float(sys.argv[1]) if sys.argv[1:] else 20))
