"""Every benchmark, and so every figure in docs/performance.md. It takes about 90 minutes.

As root, with what `.ci/run` installs: uv run python -m benchmarks [NAME...]
"""

import os
import subprocess
import sys
from pathlib import Path

from platformdirs import user_cache_path

# It takes 3 GB, and 5 minutes to build, so it is kept.
STORE = Path(os.environ.get("BENCHMARK_STORE", user_cache_path("condorscope-benchmarks") / "store"))
INSTALLED = "/var/cache/condorscope-tests"
ADSTASH = os.environ.setdefault("TEST_ADSTASH", f"{INSTALLED}/adstash")
os.environ.setdefault("TEST_OPENSEARCH", f"{INSTALLED}/opensearch")
ARGUMENTS: dict[str, list[object]] = {
    "grid": [],
    "scrape": [],
    "queue_changes": [],
    "everyday": [],
    "large_pool": [],
    "search": [STORE],
    "questions": [STORE],
    "wide_ads": [],
    "opensearch_search": [],
    "accounting": [STORE],
    "importing": [ADSTASH],
    "indexing": [],
    "large_dag": [],
    "gpu_start": [],
    "forecasts": [],
    "soak": [],
}


def main(names: list[str]) -> int:
    if unknown := set(names) - ARGUMENTS.keys():
        sys.exit(f"There is no benchmark {min(unknown)}. They are: {', '.join(ARGUMENTS)}.")
    short = []
    for name in names or ARGUMENTS:
        print(f"\n== {name}", flush=True)
        # Each in a process of its own, so that none inherits another's memory.
        command = [sys.executable, "-m", f"benchmarks.{name}", *map(str, ARGUMENTS[name])]
        short += [name] * bool(subprocess.run(command).returncode)
    print(f"\nMissed a target, or failed: {', '.join(short) or 'none'}")
    return len(short)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
