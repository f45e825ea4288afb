import json
import time
from dataclasses import replace

import pytest
import redis
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.varied_ads import write_history
from condorscope.collect.freshness import Source, clock
from condorscope.collect.intake import AdIntake
from condorscope.model.causes import Cause, Failure
from condorscope.opensearch_client.endpoint import Endpoint
from condorscope.outputs.feeds.finished_jobs import FinishedJobsFeed
from condorscope.outputs.feeds.graphite import path_part, points
from condorscope.outputs.feeds.opensearch_sink import OpenSearchSink
from condorscope.outputs.feeds.redis import RedisSink
from condorscope.settings.sections.redis_feed import RedisFeedSettings
from tests.support.ads import (
    Expr,
    ScriptedPool,
    as_history,
    batch,
    child,
    finished,
    job,
    parent,
    scrape_of,
    snapshot_of,
    texts,
)
from tests.support.command import condorscope, condorscope_json
from tests.support.needs import eventually, free_port
from tests.support.stacks import adstash_into, certificate, redis_server
from tests.support.stored import import_paths, stored

ODD = {
    "MyOwn": 7,
    "MyText": "x" * 300,
    "MyList": Expr('{ 1, "a" }'),
    "HasThing": True,
    "RequestWidgets": 2,
    "MyStartDate": 1_780_000_000,
    "JobPrio": "high",
    "RequestMemory": Expr("ifThenElse(MemoryUsage =!= undefined, MemoryUsage, 128)"),
    "Rank": Expr("TARGET.Mips"),
    "ToE": Expr('[ Who = "itself"; When = 5 ]'),
    "Environment": "TOKEN=hunter2",
}


def feed_to(store, sink, backfill=True):
    return FinishedJobsFeed("it", 1, store, sink, backfill, lambda send, *given: send(*given))


@pytest.fixture
def port(tmp_path):
    with redis_server(tmp_path, number := free_port()):
        yield number


def queue(port, **more):
    return RedisSink(RedisFeedSettings(url=f"127.0.0.1:{port}", **more))


def drained(port):
    with redis.Redis("127.0.0.1", port) as connection:
        return [json.loads(text)["ClusterId"] for text in connection.lpop("htcondor", 999) or []]


@pytest.fixture
def by_adstash(tmp_path, opensearch, prefix):
    """A history file, which condor_adstash has put in an index."""
    write_history(file := tmp_path / "history", 40)
    with file.open("a") as stream:
        stream.write(as_history([finished(1, **ODD), finished(2, JobStatus=3, CompletionDate=0)]))
    adstash_into(opensearch, f"{prefix}theirs", file)
    assert len(opensearch.documents(f"{prefix}theirs*")) == 42
    return file


def test_ids_fields_and_types_are_those_of_condor_adstash(by_adstash, embedded, opensearch, prefix):
    import_paths(embedded, by_adstash)
    feed_to(embedded, OpenSearchSink(Endpoint(opensearch.url), prefix)).step()
    ours, theirs = opensearch.documents(f"{prefix}-*"), opensearch.documents(f"{prefix}theirs*")
    assert ours.keys() == theirs.keys()
    for key, expected in theirs.items():
        derived = ours[key].pop("condorscope")
        # It takes some banners for attributes.
        for banner in [name for name in expected if name.startswith("***")]:
            del expected[banner]
        del expected["metadata"], ours[key]["@timestamp"]
        # It prints the number of an enum in place of that word.
        slips = {
            name: "undefined"
            for name in expected
            if name.endswith("_EXPR") and expected[name] == "2"
        }
        assert ours[key] == expected | slips
        assert derived["global_job_id"] == expected["GlobalJobId"]

    def types(index):
        mappings = opensearch.http.get(f"/{index}/_mapping").json().values()
        return {n: f.get("type") for m in mappings for n, f in m["mappings"]["properties"].items()}

    own, expected = types(f"{prefix}-*"), types(f"{prefix}theirs*")
    used = {name for document in theirs.values() for name in document}
    assert {name: own[name] for name in used} == {name: expected[name] for name in used}


def test_an_adstash_index_imports_as_its_file_does(by_adstash, opensearch, prefix, tmp_path):
    index, copy = f"{opensearch.url}/{prefix}theirs*", ("--data", tmp_path / "from index")
    assert condorscope_json("import", "--adstash", index, *copy)["new_jobs"] == 42
    assert condorscope_json("import", "--adstash", index, *copy)["new_jobs"] == 0
    condorscope("import", by_adstash)
    everything = "jobs", "--limit", 99
    assert condorscope_json(*everything, *copy) == condorscope_json(*everything)
    assert condorscope("jobs", "MyOwn > 6", "--count", *copy).stdout == "1\n"
    assert condorscope("jobs", "JobCurrentReconnectAttempt == 2", "--count", *copy).stdout == "0\n"
    assert "no document" in condorscope("import", "--adstash", index + "x", status=1).stderr


def test_past_the_limit_on_fields_or_at_a_clash_the_job_still_arrives(embedded, opensearch, prefix):
    clash = [finished(n, ToE=Expr(f"[ When = {when} ]")) for n, when in ((1, 5), (2, '"soon"'))]
    many = finished(3, **{f"Own{n}": n for n in range(5100)})
    embedded.history.write(
        batch(*clash, many, finished(4, Metadata=1, Condorscope="x", RequestCpus="many"))
    )
    (feed := feed_to(embedded, OpenSearchSink(Endpoint(opensearch.url), prefix))).step()
    assert (feed.state.is_up, feed.state.pending_jobs) == (True, 0)
    assert sorted(own["ClusterId"] for own in opensearch.documents(f"{prefix}-*").values()) == [
        1,
        2,
        3,
        4,
    ]


def test_a_cursor_outlives_the_feed_and_a_full_list_loses_nothing(store, port):
    store.history.write(batch(*map(finished, range(1, 6))))
    (feed := feed_to(store, queue(port, max_length=3))).step()
    assert (feed.state.pending_jobs, feed.state.last_error.cause) == (2, Cause.NO_READER)
    assert drained(port) == [1, 2, 3]
    store.history.write(batch(finished(5), finished(6)))
    feed_to(store, queue(port)).step()
    assert drained(port) == [4, 5, 6]


def test_without_backfill_only_later_jobs_are_sent_and_none_from_an_event_log(store, port):
    store.history.write(batch(finished(1)))
    (feed := feed_to(store, queue(port), backfill=False)).step()
    store.history.write(batch(finished(2, GlobalJobId=None), finished(3)))
    feed.step()
    assert (len(stored(store)), drained(port)) == (3, [3])


def test_a_channel_waits_for_a_subscriber_and_never_gets_the_environment(embedded, port):
    embedded.history.write(
        AdIntake(keep_environment=True).jobs(texts(finished(Env="A=hunter2"))).batch
    )
    (feed := feed_to(embedded, queue(port, data_type="channel"))).step()
    assert (feed.state.is_up, feed.state.pending_jobs) == (False, 1)
    with redis.Redis("127.0.0.1", port).pubsub() as reader:
        reader.subscribe("htcondor")
        assert reader.get_message(timeout=30)["type"] == "subscribe"
        feed.step()
        text = reader.get_message(timeout=30)["data"]
    assert json.loads(text)["@timestamp"] == "2026-09-21T14:13:20Z"
    assert b"hunter2" not in text


def test_redis_with_tls_and_a_password(embedded, tmp_path):
    ca, secure, password = certificate(tmp_path), free_port(), tmp_path / "password"
    options = "--tls-port", secure, "--tls-cert-file", ca, "--tls-key-file", tmp_path / "key.pem"
    options += "--tls-auth-clients", "no", "--requirepass", "s3cret"
    embedded.history.write(batch(finished()))
    with redis_server(tmp_path, free_port(), *options):
        for text, trusted, cause in (
            ("s3cret", None, Cause.CERTIFICATE),
            ("guess", ca, Cause.CREDENTIALS),
            ("s3cret\n", ca, None),
        ):
            password.write_text(text)
            own = {"url": f"rediss://127.0.0.1:{secure}", "password_file": password}
            (feed := feed_to(embedded, RedisSink(RedisFeedSettings(**own, ca_file=trusted)))).step()
            assert (feed.state.last_error and feed.state.last_error.cause) == cause


def test_lag_and_the_last_error_are_metrics(embedded):
    embedded.history.write(batch(finished()))
    feed = feed_to(embedded, queue(free_port()))
    feed.state = replace(feed.state, caught_up_at=time.time() - 1000)
    feed.step()
    scrape = scrape_of(replace(snapshot_of(), feeds=(feed.state,)))
    assert scrape.value("htcondor_feed_lag_seconds") >= 1000
    assert (scrape.value("htcondor_feed_up"), scrape.value("htcondor_feed_pending_jobs")) == (0, 1)
    assert scrape.value("htcondor_feed_last_error_timestamp_seconds", cause="no_connection") > 0


def test_graphite_gets_true_zeros_and_no_part_for_a_total():
    queues = {"ap.one": [job(1, JobStatus=2), job(2, Owner="b c\n")], "two": [job(3, JobStatus=2)]}
    snapshot = snapshot_of(lab=ScriptedPool([parent(), child(1), child(2)], queues))
    sent = dict(points(snapshot, clock(), ["gone"]))
    assert (sent["running"], sent["held"], sent["slots.claimed"], sent["slots.owner"]) == (
        2,
        0,
        2,
        0,
    )
    assert (sent["pools.lab.idle"], sent["schedds.ap_one.running"]) == (1, 1)
    assert (sent["owners.alice.running"], sent["owners.gone.running"]) == (2, 0)
    down = replace(snapshot.schedds[1], counts=Source(failure=Failure(Cause.REFUSED)))
    sent = dict(points(replace(snapshot, schedds=(snapshot.schedds[0], down)), clock()))
    assert [path for path in sent if path.endswith("running")] == ["schedds.ap_one.running"]
    assert dict(points(snapshot, clock() + 999)) == {}


@given(st.lists(st.text("ab._- ;/\n~é", max_size=4), min_size=2, max_size=30, unique=True))
def test_names_get_safe_and_distinct_path_parts(names):
    parts = set(map(path_part, names))
    assert len(parts) == len(names)
    assert all(part.isascii() and part.replace("-", "_").isidentifier() for part in parts)


def test_a_server_runs_each_feed_that_is_configured(serve):
    nowhere = f"127.0.0.1:{free_port()}"
    settings = {
        "CONDORSCOPE_OPENSEARCH_FEED_URL": nowhere,
        "CONDORSCOPE_REDIS_FEED_URL": nowhere,
        "CONDORSCOPE_GRAPHITE_FEED_ADDRESS": nowhere,
    }
    server = serve("--pool", nowhere, environment=settings, ready=False)
    names = ["opensearch", "opensearch_queue", "opensearch_machines", "redis", "graphite"]
    assert [feed["name"] for feed in server.api("status")["feeds"]] == names
    eventually(lambda: all(f"feed {name} is down" in server.log.read_text() for name in names))
