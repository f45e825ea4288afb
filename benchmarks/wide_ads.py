"""A constraint on two attributes, over 20,000 ads of 2,000 attributes and over as many small ones.

uv run python -m benchmarks.wide_ads
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.measure import MB, Results
from benchmarks.varied_ads import write_history
from tests.support.command import COMMAND, condorscope

JOBS, ATTRIBUTES, ROUNDS = 20_000, 2000, 3


def widen(file: Path) -> None:
    """Gives each ad more attributes, with a hundred values each."""
    ads = file.read_text().split("\n*** ")[:-1]
    more = [
        "".join(f"\nExtra{n} = {n * kind % 997}" for n in range(ATTRIBUTES - ads[0].count("\n")))
        for kind in range(100)
    ]
    with file.open("w") as stream:
        stream.writelines(f"{ad}{more[n % 100]}\n*** " for n, ad in enumerate(ads))


def count(data: Path) -> tuple[float, int]:
    """The seconds and the peak memory of the whole command, with no server."""
    started, constraint = time.perf_counter(), "BytesSent > 50000000 && DiskProvisioned < 3000000"
    command = [*COMMAND, "jobs", "--count", "--data", data, constraint]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        assert 0 < int(process.stdout.read()) < JOBS
        peak = os.wait4(process.pid, 0)[2].ru_maxrss * 1024
    return time.perf_counter() - started, peak


def main() -> int:
    results, measured = Results(), []
    with tempfile.TemporaryDirectory() as folder:
        write_history(file := Path(folder, "history"), JOBS)
        for name in ("small", "wide"):
            if name == "wide":
                widen(file)
            condorscope("import", "--data", data := Path(folder, name), file)
            measured.append(min(count(data) for _ in range(ROUNDS)))
    small, wide = measured
    results.report("Small ads", f"{small[0]:.2f} s, {small[1] / MB:.0f} MB")
    is_alike = wide[0] < 1.2 * small[0] and wide[1] < 1.2 * small[1]
    results.report(
        "Ads of 2,000 attributes", f"{wide[0]:.2f} s, {wide[1] / MB:.0f} MB", "as those", is_alike
    )
    return results.missed


if __name__ == "__main__":
    sys.exit(main())
