"""What the benchmarks share: timing, memory, and the table of results."""

import statistics
import threading
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

MB = 1e6


def seconds_of(action: Callable[[], object]) -> float:
    started = time.perf_counter()
    action()
    return time.perf_counter() - started


def p95(samples: Sequence[float]) -> float:
    return statistics.quantiles(samples, n=20, method="inclusive")[-1]


def cpu_seconds(process: psutil.Process) -> float:
    """With that of its children, living or ended."""
    used = sum(process.cpu_times()[:4])
    for child in process.children(recursive=True):
        with suppress(psutil.Error):
            used += sum(child.cpu_times()[:4])
    return used


def loop_seconds(process: psutil.Process, names: Collection[str]) -> float:
    """The CPU time of the server's loops with these names, of which Linux keeps 15 letters."""
    used = 0.0
    for thread in process.threads():
        with suppress(OSError):
            name = Path(f"/proc/{process.pid}/task/{thread.id}/comm").read_text().strip()
            if name in (each[:15].strip() for each in names):
                used += thread.user_time + thread.system_time
    return used


def wait_until_quiet(process: psutil.Process) -> None:
    """A server that has just started tidies its store, and keeps the runs of DAGs."""
    for _ in range(60):
        before = cpu_seconds(process)
        time.sleep(2)
        if cpu_seconds(process) - before < 0.2:
            return


@dataclass
class Peak:
    """Of a process and its children. RSS counts a shared library once in each, PSS once in all."""

    rss: int = 0
    pss: int = 0


@contextmanager
def peak_memory(process: psutil.Process, every: float = 0.25) -> Iterator[Peak]:
    peak, done = Peak(), threading.Event()

    def watch() -> None:
        while not done.wait(every):
            with suppress(psutil.Error):
                family = [process, *process.children(recursive=True)]
                sizes = [member.memory_full_info() for member in family]
                peak.rss = max(peak.rss, sum(size.rss for size in sizes))
                peak.pss = max(peak.pss, sum(size.pss for size in sizes))

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield peak
    finally:
        done.set()
        watcher.join()


class Results:
    def __init__(self) -> None:
        self.missed = 0

    def report(self, figure: str, value: str, target: str = "", met: bool = True) -> None:
        verdict = f"{'met' if met else 'MISSED'}: {target}" if target else ""
        print(f"{figure:<46} {value:<34} {verdict}", flush=True)
        self.missed += not met
