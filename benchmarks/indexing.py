"""Jobs a second into one OpenSearch: `import`, the feed, and `condor_adstash`, on one file.

With TEST_OPENSEARCH and TEST_ADSTASH as for the tests: uv run python -m benchmarks.indexing
"""

import sys
import tempfile
from pathlib import Path

from benchmarks.measure import Results, seconds_of
from benchmarks.varied_ads import write_history
from tests.support.command import Server, condorscope
from tests.support.needs import eventually, free_port
from tests.support.opensearch import OpenSearch
from tests.support.stacks import adstash_into

JOBS = 50_000


def through_the_feed(opensearch: OpenSearch, name: str, file: Path) -> None:
    """From the file to the embedded store, then the start of a server, and then the feed."""
    data = file.with_name(name)
    condorscope("import", "--data", data, file)
    feed = {"CONDORSCOPE_OPENSEARCH_FEED_URL": opensearch.url}
    feed["CONDORSCOPE_OPENSEARCH_FEED_INDEX_PREFIX"] = name
    options = "--data", data, "--pool", f"127.0.0.1:{free_port()}"
    server = Server(file.with_name("log"), *options, environment=feed)
    try:
        eventually(lambda: server.api("status")["feeds"][0]["pending_jobs"] == 0, 600)
    finally:
        server.stop()


def into_the_store(opensearch: OpenSearch, name: str, file: Path) -> None:
    store = {"CONDORSCOPE_STORE_URL": opensearch.url, "CONDORSCOPE_STORE_INDEX_PREFIX": name}
    condorscope("import", "--data", file.with_name(name), file, environment=store)


def main() -> int:
    results, rates = Results(), {}
    ways = {"adstash": adstash_into, "store": into_the_store, "feed": through_the_feed}
    with tempfile.TemporaryDirectory() as folder, OpenSearch("2g", quick_start=False) as opensearch:
        # The first round warms up the JVM.
        for jobs in (JOBS // 10, JOBS):
            write_history(file := Path(folder, "history"), jobs)
            for way, run in ways.items():
                name = f"{way}{jobs}x"
                rates[way] = jobs / seconds_of(lambda r=run, n=name: r(opensearch, n, file))
                index = f"{name}-jobs" if way == "store" else f"{name}*"
                opensearch.http.post(f"/{index}/_refresh")
                assert opensearch.http.get(f"/{index}/_count").json()["count"] == jobs
                opensearch.forget(name)
    results.report("condor_adstash, jobs a second", f"{rates['adstash']:,.0f}")
    for way, figure in (("store", "import into the store"), ("feed", "import, and then the feed")):
        times = rates[way] / rates["adstash"]
        results.report(figure, f"{rates[way]:,.0f}: {times:.1f} times", "more", times > 1)
    return results.missed


if __name__ == "__main__":
    sys.exit(main())
