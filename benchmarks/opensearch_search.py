"""A new constraint on two attributes, on OpenSearch beside the embedded store, with the same jobs.

With TEST_OPENSEARCH as for the tests: uv run python -m benchmarks.opensearch_search [JOBS]
"""

import statistics
import sys
import tempfile
from dataclasses import replace
from itertools import count
from pathlib import Path

import numpy as np

from benchmarks.large_store import JOBS, large_batches, shifted
from benchmarks.measure import Results, seconds_of, wait_until_quiet
from benchmarks.questions import new_constraint
from benchmarks.varied_ads import SECONDS_APART
from condorscope.opensearch_client.endpoint import Endpoint
from condorscope.sources.classad.bulk_evaluation import settled_values
from condorscope.store.duckdb.store import EmbeddedStore
from condorscope.store.folder import DataFolder
from condorscope.store.opensearch.store import OpenSearchStore
from condorscope.store.store import Store
from tests.support.command import Server
from tests.support.needs import free_port
from tests.support.opensearch import OpenSearch

ROUNDS, WARMING_ROUNDS = 9, 10


def fill(store: Store, jobs: int) -> None:
    batches = large_batches()
    for copy in count():
        for batch in batches:
            moved = replace(batch, jobs=shifted(batch.jobs, copy, copy * JOBS * SECONDS_APART))
            places = np.arange(len(batch.jobs))
            for start in range(0, min(jobs, len(places)), store.jobs_per_write):
                store.history.write(
                    moved.filter(
                        (places >= start) & (places < min(jobs, start + store.jobs_per_write))
                    )
                )
            if (jobs := jobs - len(places)) <= 0:
                return


def search(
    data: Path, constraints: list[str], environment: dict[str, str]
) -> tuple[float, list[int]]:
    """The median time of a count with its first page, and each count."""
    options = "--data", data, "--pool", f"grid=127.0.0.1:{free_port()}"
    server, found = Server(data.with_suffix(".log"), *options, environment=environment), []

    def ask(constraint: str) -> None:
        found.append(server.api("jobs", constraint=constraint, facets=False)["found"])

    try:
        wait_until_quiet(server.process)
        times = [seconds_of(lambda c=constraint: ask(c)) for constraint in constraints]
    finally:
        server.stop()
    return statistics.median(times[WARMING_ROUNDS:]), found


def main(jobs: int) -> int:
    results, constraints = Results(), [new_constraint()[0] for _ in range(WARMING_ROUNDS + ROUNDS)]
    with tempfile.TemporaryDirectory() as folder, OpenSearch("2g", quick_start=False) as opensearch:
        own, shared = Path(folder, "embedded"), Path(folder, "opensearch")
        with EmbeddedStore(DataFolder(own)) as store:
            fill(store, jobs)
        embedded, expected = search(own, constraints, {})
        with OpenSearchStore(
            DataFolder(shared), Endpoint(opensearch.url), "b", settle=settled_values
        ) as store:
            seconds = seconds_of(lambda: fill(store, jobs))
        size = opensearch.http.get("/b-jobs/_stats/store").json()["_all"]["primaries"]["store"][
            "size_in_bytes"
        ]
        results.report(
            f"Storing {jobs:,} jobs in OpenSearch",
            f"{jobs / seconds:,.0f} a second, {size / jobs:,.0f} bytes each",
        )
        settings = {"CONDORSCOPE_STORE_URL": opensearch.url, "CONDORSCOPE_STORE_INDEX_PREFIX": "b"}
        clustered, found = search(shared, constraints, settings)
    assert found == expected
    value = f"{clustered * 1000:.0f} ms against {embedded * 1000:.0f} ms"
    results.report(
        "A new constraint, against the embedded store", value, "3 times", clustered <= 3 * embedded
    )
    return results.missed


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]) if sys.argv[1:] else 1_000_000))
