"""`import` beside `condor_adstash`, on one file of 200,000 ads.

micromamba create -p PREFIX -c conda-forge htcondor
uv run python -m benchmarks.importing PREFIX
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.measure import MB, Results, seconds_of
from benchmarks.varied_ads import write_history
from tests.support.command import COMMAND, condorscope
from tests.support.stacks import run_adstash

JOBS = 200_000


def import_file(file: Path, jobs: int) -> tuple[float, int, int]:
    """Seconds, peak memory and bytes on disk."""
    data = file.with_name(f"data{jobs}")
    write_history(file, jobs)
    os.sync()
    started = time.perf_counter()
    process = subprocess.Popen(
        [*COMMAND, "import", "--data", data, file], stdout=subprocess.DEVNULL
    )
    peak = os.wait4(process.pid, 0)[2].ru_maxrss * 1024
    seconds = time.perf_counter() - started
    assert int(condorscope("jobs", "--count", "--data", data).stdout) == jobs
    return seconds, peak, sum(path.stat().st_size for path in data.rglob("*"))


def main(prefix: Path) -> int:
    results = Results()
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "history")
        _, larger_memory, _ = import_file(file, 4 * JOBS)
        ours, memory, disk = import_file(file, JOBS)
        theirs = seconds_of(lambda: run_adstash(prefix, file, "--interface", "null"))
        results.report("Size of an ad", f"{file.stat().st_size / JOBS:,.0f} bytes")
    value = f"{JOBS / ours:,.0f} against {JOBS / theirs:,.0f}: {theirs / ours:.1f} times"
    results.report("Ads a second", value, "10 times", theirs / ours >= 10)
    value = f"{memory / MB:.0f} MB, {larger_memory / MB:.0f} MB"
    results.report(
        "Peak memory, and for four times the ads", value, "flat", larger_memory < 1.25 * memory
    )
    results.report("On disk, a job", f"{disk / JOBS:.0f} bytes", "400", disk / JOBS <= 400)
    return results.missed


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
