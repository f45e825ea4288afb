import json
import re
from collections import Counter

import httpx
import pytest
import redis
import yaml

from condorscope.outputs.monitoring.alert_rules import rule_file
from condorscope.problems.catalog import BUILT_IN
from tests.support.dashboards import queries
from tests.support.needs import eventually, eventually_passes, free_port
from tests.support.pool import AP1, AP2
from tests.support.services import prometheus
from tests.support.stacks import alertmanager, carbon, redis_server


@pytest.fixture(scope="module")
def pool(new_pool):
    with new_pool() as running:
        yield running


def test_a_killed_schedd_raises_its_alert_and_blanks_held_jobs(pool, serve, tmp_path):
    server = serve("--interval", 2, environment=pool.environment)
    # The waits are tested with promtool.
    rules = re.sub(r"for: \w+", "for: 1s", yaml.safe_dump(rule_file(BUILT_IN.values())))
    (tmp_path / "rules.yml").write_text(rules)
    held, jobs = ("Held jobs", None), {"htcondor": [server.url.removeprefix("http://")]}
    with alertmanager(tmp_path) as address:
        alerting = {"alertmanagers": [{"static_configs": [{"targets": [address]}]}]}

        def schedds_down():
            alerts = httpx.get(f"http://{address}/api/v2/alerts", trust_env=False).json()
            labels = [alert["labels"] for alert in alerts]
            return [own["schedd"] for own in labels if own["alertname"] == "HTCondorScheddDown"]

        with prometheus(tmp_path, jobs, rule_files=["rules.yml"], alerting=alerting) as scraper:
            eventually(lambda: scraper.values(queries("overview")[held]) == [0])
            assert (schedds_down(), server.api("status")["attention"]) == ([], [])
            with pool.killed(pool.schedd(AP2)):
                eventually(lambda: schedds_down() == [AP2])
                assert scraper.values(queries("overview")[held]) == []
                assert scraper.values(queries("overview", schedd=AP1)[held]) == [0]
                assert f"Schedd {AP2} is down" in server.get("/").text
            eventually(lambda: scraper.values(queries("overview")[held]) == [0])


def test_points_and_present_ads_arrive(pool, serve, opensearch, prefix, tmp_path):
    pool.submit("alice", AP1, 2, "MY.Colour=7")
    pool.submit("bob", AP2, 3, hold="true")
    with carbon(tmp_path / "carbon") as graphite:
        (tmp_path / "site.toml").write_text(f"""
            graphite_feed = {{ address = "127.0.0.1:{graphite.port}", interval = 1 }}
            [opensearch_feed]
            url = "{opensearch.url}"
            index_prefix = "{prefix}"
            interval = 2
            job_attributes = ["Colour"]""")
        serve("--interval", 2, "--config", tmp_path / "site.toml", environment=pool.environment)
        expected = {"running": 2, "held": 3, "idle": 0, "slots.claimed": 2, "owners.bob.held": 3}
        eventually(
            lambda: {path: graphite.last(f"htcondor.{path}") for path in expected} == expected
        )

    def newest(kind):
        documents = opensearch.documents(f"{prefix}_{kind}-*").values()
        latest = max((own["RecordTime"] for own in documents), default=0)
        return [own for own in documents if own["RecordTime"] == latest]

    def arrived():
        jobs = Counter((own["Status"], own.get("colour")) for own in newest("queue"))
        assert jobs == {("Running", "7"): 2, ("Held", None): 3}
        slots = sorted(f"{own['Name']} {own['State']}" for own in newest("machines"))
        assert slots == sorted(pool.run("condor_status", "-af", "Name", "State").splitlines())
        assert sum(own["condorscope"]["allocated_cores"] for own in newest("machines")) == 2

    eventually_passes(arrived)
    pool.clear()


def test_outages_in_a_stream_of_jobs_lose_none(pool, serve, opensearch, prefix, tmp_path):
    port = free_port()
    feeds = {"CONDORSCOPE_REDIS_FEED_URL": f"127.0.0.1:{port}", **pool.environment}
    feeds["CONDORSCOPE_OPENSEARCH_FEED_URL"] = opensearch.url
    feeds["CONDORSCOPE_OPENSEARCH_FEED_INDEX_PREFIX"] = f"{prefix}feed"
    feeds["CONDORSCOPE_OPENSEARCH_FEED_ALL_ATTRIBUTES"] = "true"
    store = {"CONDORSCOPE_STORE_URL": opensearch.url, "CONDORSCOPE_STORE_INDEX_PREFIX": prefix}
    feeding = serve("--interval", 2, environment=feeds)
    storing = serve(
        "--interval", 2, "--data", tmp_path / "own", environment=store | pool.environment
    )

    def state(name):
        return next(feed for feed in feeding.api("status")["feeds"] if feed["name"] == name)

    def finish(jobs):
        pool.submit("alice", AP1, jobs, hold="true")
        pool.run("condor_rm", "-name", AP1, "-all")

    with redis_server(tmp_path, port):
        finish(100)
        eventually(lambda: len(opensearch.documents(f"{prefix}feed-*")) > 0)
        finish(100)
    opensearch.kill()
    try:
        finish(100)
        eventually(
            lambda: min(state(name)["pending_jobs"] for name in ("redis", "opensearch")) >= 100
        )
        assert "no connection" in state("redis")["last_error"]
        eventually(lambda: storing.scrape().value("htcondor_store_up") == 0)
        eventually(lambda: storing.scrape().total("htcondor_schedd_up") == 2)
        storing.get("/")
        feeding.process.kill()
        feeding = serve("--interval", 2, environment=feeds)
    finally:
        opensearch.start()
    pool.wait_until_drained()
    expected = sorted(
        ad["GlobalJobId"] for s in (AP1, AP2) for ad in pool.history(s, "GlobalJobId")
    )

    def all_arrived():
        assert all(feed["up"] for feed in feeding.api("status")["feeds"])
        listed = {json.loads(text)["GlobalJobId"] for text in reader.lrange("htcondor", 0, -1)}
        indexed = [own["GlobalJobId"] for own in opensearch.documents(f"{prefix}feed-*").values()]
        assert (
            sorted(listed)
            == sorted(indexed)
            == sorted(opensearch.documents(f"{prefix}-jobs"))
            == expected
        )

    with redis_server(tmp_path, port), redis.Redis("127.0.0.1", port) as reader:
        eventually_passes(all_arrived, 90)
    assert storing.api("jobs")["total"] == len(expected) >= 300
