"""Constraints, statistics and exports on any attribute, with 10 million jobs stored.

uv run python -m benchmarks.questions DATA_FOLDER
"""

import random
import statistics
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import duckdb

from benchmarks.measure import MB, Results, cpu_seconds, peak_memory, seconds_of, wait_until_quiet
from benchmarks.search import server_on
from condorscope.web import links
from tests.support.command import Server

ROUNDS, EXPORTED_JOBS = 5, 1_000_000
dice = random.Random(1)
OTHER_CONSTRAINTS = (
    "ExitCode != 0 && MemoryUsage > RequestMemory",
    'stringListMember(Owner, "user1,user2") && time() - JobStartDate > 0',
    'regexp("part.*7$", Args)',
)


def new_constraint() -> tuple[str, str]:
    """A constraint on two attributes that are no field, and the same in SQL."""
    sent, disk = dice.randrange(10**8), dice.randrange(2 * 10**6, 4 * 10**6)
    return (
        f"BytesSent > {sent} && DiskProvisioned < {disk}",
        f"BytesSent > {sent} AND DiskProvisioned < {disk}",
    )


def median_of(action: Callable[[], object]) -> float:
    return statistics.median(seconds_of(action) for _ in range(ROUNDS))


def measure_constraints(results: Results, server: Server, data: Path) -> None:
    ours, theirs, files = [], [], sorted(map(str, data.glob("ads/*.parquet")))
    with duckdb.connect() as by_hand:
        for constraint, sql in (new_constraint() for _ in range(ROUNDS)):
            query, found = f"SELECT count(*) FROM read_parquet(?) WHERE {sql}", []
            ours.append(
                seconds_of(
                    lambda c=constraint, f=found: f.append(
                        server.api("jobs", constraint=c, facets=False)["found"]
                    )
                )
            )
            theirs.append(
                seconds_of(
                    lambda q=query, f=found: f.append(by_hand.execute(q, [files]).fetchone()[0])
                )
            )
            assert found[0] == found[1] > 0
    seconds, times = statistics.median(ours), statistics.median(ours) / statistics.median(theirs)
    results.report(
        "A new constraint: its count and first page", f"{seconds:.2f} s", "1 s", seconds < 1
    )
    value = f"{times:.1f} times {statistics.median(theirs):.2f} s"
    results.report("  Against a count by hand in DuckDB", value, "5 times", times <= 5)
    page = median_of(lambda: server.get(links.jobs(constraint=new_constraint()[0])))
    results.report("  The page, with its facets", f"{page:.2f} s")
    for constraint in OTHER_CONSTRAINTS:
        seconds = seconds_of(lambda c=constraint: server.api("jobs", constraint=c, facets=False))
        results.report(f"  {constraint[:43]}", f"{seconds:.2f} s")
    seconds = seconds_of(
        lambda: server.api("jobs", sort="-BytesSent", columns="BytesSent", facets=False)
    )
    results.report("Sorted by an attribute", f"{seconds:.2f} s")


def measure_stats(results: Results, server: Server) -> None:
    def ask(**question: object) -> None:
        assert server.api("stats", **question)["total"]["jobs"] == 10_000_000

    seconds = median_of(
        lambda: ask(by="MachineAttrGLIDEIN_ResourceName0", measure="p90(BytesSent)")
    )
    results.report("stats by an attribute, with a quantile", f"{seconds:.2f} s", "2 s", seconds < 2)
    seconds = seconds_of(
        lambda: ask(by="owner", per="month", measure="failure_rate, cpu_efficiency")
    )
    results.report("stats by owner and month, with two rates", f"{seconds:.2f} s")


def measure_exports(results: Results, server: Server) -> None:
    used = {}
    for form in ("parquet", "csv"):
        before = cpu_seconds(server.process)
        # A tenth of the year, and a little more.
        asked = {"until": "300d", "limit": EXPORTED_JOBS}
        with server.http.stream(
            "GET", f"/api/v1/jobs.{form}", params=asked, timeout=600
        ) as response:
            lines = sum(part.count(b"\n") for part in response.raise_for_status().iter_bytes())
        used[form] = cpu_seconds(server.process) - before
    assert lines == EXPORTED_JOBS + 1
    times = used["csv"] / used["parquet"]
    value = f"{used['csv']:.1f} s, {times:.1f} times Parquet's"
    results.report("CPU time of a CSV export of 1M jobs", value, "2 times", times <= 2)


def main(data: Path) -> int:
    results = Results()
    with tempfile.TemporaryDirectory() as folder:
        server = server_on(data, Path(folder, "log"))
        try:
            wait_until_quiet(server.process)
            with peak_memory(server.process, every=0.5) as memory:
                measure_constraints(results, server, data)
                measure_stats(results, server)
                measure_exports(results, server)
        finally:
            server.stop()
    value = f"{memory.pss / MB:.0f} MB PSS"
    results.report(
        "Peak memory of all processes", value, "store.memory_mb + 1 GB", memory.pss < 2000 * MB
    )
    database, ads = (
        sum(file.stat().st_size for file in data.glob(files)) / 1e7
        for files in ("*.duckdb", "ads/*")
    )
    value = f"{database + ads:.0f} bytes, {ads:.0f} for the ad"
    results.report("On disk, a job", value, "220", database + ads <= 220)
    return results.missed


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
