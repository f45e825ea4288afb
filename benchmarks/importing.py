"""`import` beside `condor_adstash`, on one file of 200,000 ads.

micromamba create -p PREFIX -c conda-forge htcondor
uv run python -m benchmarks.importing PREFIX
"""

import os
import subprocess
import sys
import tempfile
import time
from itertools import takewhile
from pathlib import Path

from benchmarks.measure import MB, Results, seconds_of
from benchmarks.varied_ads import write_history
from tests.support.command import COMMAND, condorscope
from tests.support.stacks import run_adstash

JOBS = 200_000


def timed_import(source: Path, jobs: int) -> tuple[float, int]:
    """Seconds and peak memory."""
    data = source.with_name(f"{source.name}-data{jobs}")
    os.sync()
    started = time.perf_counter()
    process = subprocess.Popen(
        [*COMMAND, "import", "--data", data, source], stdout=subprocess.DEVNULL
    )
    peak = os.wait4(process.pid, 0)[2].ru_maxrss * 1024
    seconds = time.perf_counter() - started
    assert int(condorscope("jobs", "--count", "--data", data).stdout) == jobs
    return seconds, peak


def import_file(file: Path, jobs: int) -> tuple[float, int]:
    write_history(file, jobs)
    return timed_import(file, jobs)


def import_folder(file: Path) -> float:
    """The seconds for the same ads as PER_JOB_HISTORY_DIR has them, with a file for each."""
    (folder := file.with_name("per-job")).mkdir()
    with file.open() as lines:
        for number in range(JOBS):
            ad = "".join(takewhile(lambda line: not line.startswith("***"), lines))
            (folder / f"history.{number}.0").write_text(ad)
    return timed_import(folder, JOBS)[0]


def main(prefix: Path) -> int:
    results = Results()
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "history")
        _, larger_memory = import_file(file, 4 * JOBS)
        ours, memory = import_file(file, JOBS)
        per_job = import_folder(file)
        theirs = seconds_of(lambda: run_adstash(prefix, file, "--interface", "null"))
        results.report("Size of an ad", f"{file.stat().st_size / JOBS:,.0f} bytes")
    value = f"{JOBS / ours:,.0f} against {JOBS / theirs:,.0f}: {theirs / ours:.1f} times"
    results.report("Ads a second", value, "20 times", theirs / ours >= 20)
    value = f"{memory / MB:.0f} MB, {larger_memory / MB:.0f} MB"
    results.report(
        "Peak memory, and for four times the ads", value, "flat", larger_memory < 1.25 * memory
    )
    value = f"{per_job / JOBS * 1000:.2f} ms a file: {per_job / ours:.1f} times"
    results.report("A file for each job, against one file", value, "3 times", per_job <= 3 * ours)
    return results.missed


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
