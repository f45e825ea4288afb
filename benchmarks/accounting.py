"""The pages of accounting, for a year with 10 million jobs, 100 sites and 500 projects.

uv run python -m benchmarks.accounting DATA_FOLDER
"""

import random
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from benchmarks.measure import Results, p95, seconds_of, wait_until_quiet
from benchmarks.search import server_on
from benchmarks.varied_ads import PROJECTS, SITES

ROUNDS = 20
dice = random.Random(1)
PAGES: dict[str, Callable[[], str]] = {
    "Contributors": lambda: "/contributors",
    "A contributor": lambda: f"/contributors/Campus{dice.randrange(SITES // 4)}",
    "Sites": lambda: "/sites",
    "A site": lambda: f"/sites/Site{dice.randrange(SITES)}",
    "Projects": lambda: "/projects",
    "A project": lambda: f"/projects/Project{int(PROJECTS * dice.random() ** 3)}",
    "The map": lambda: "/map",
    "A report by month, in a time zone": lambda: (
        f"/report?since=1y&time_zone=America/Chicago&by={dice.choice(['project', 'owner', 'site'])}"
    ),
}


def write_names(path: Path) -> None:
    sites = (f"site,Site{n},Campus{n // 4},,{30 + n / 7:.1f},{n - 120}" for n in range(SITES))
    projects = (f"project,Project{n},Campus{n % 60},Field{n % 20}" for n in range(PROJECTS))
    path.write_text("\n".join(["kind,name,institution,field,lat,lon", *sites, *projects]))


def main(data: Path) -> int:
    results = Results()
    with tempfile.TemporaryDirectory() as folder:
        write_names(names := Path(folder, "names.csv"))
        server = server_on(data, Path(folder, "log"), "--names", names)
        try:
            sites = server.api("sites", since="2y")
            assert (sites["total"]["jobs"], len(sites["rows"])) == (10_000_000, SITES + 1)
            assert sites["rows"][1]["contributed_core_hours"]
            wait_until_quiet(server.process)
            for figure, address in PAGES.items():
                seconds = p95(
                    [seconds_of(lambda a=address: server.get(a())) for _ in range(ROUNDS)]
                )
                results.report(
                    f"{figure}, p95", f"{seconds * 1000:.0f} ms", "500 ms", seconds < 0.5
                )
        finally:
            server.stop()
    return results.missed


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
