"""What only the store on OpenSearch has to do. The rest is in every test that takes `store`."""

import json
import re
import time

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from benchmarks.varied_ads import write_history
from condorscope.collect.intake import AdIntake
from condorscope.collect.trend_samples import samples_of
from condorscope.model.causes import Cause
from condorscope.model.errors import LimitExceeded, StoreError, UserError
from condorscope.model.history import Cursor, Gap, GapCause, HistoryKind
from condorscope.model.units.times import DAY, moment
from condorscope.opensearch_client.endpoint import Endpoint
from condorscope.sources.classad.constraints import parse_constraint
from condorscope.store import copy_to_opensearch
from condorscope.store.folder import DataFolder
from condorscope.store.history import HistoryProgress, HistoryStream
from condorscope.store.machines import MachineAd
from condorscope.store.opensearch import selection as opensearch_selection
from condorscope.store.opensearch.store import OpenSearchStore
from condorscope.store.query import Order, Selection, Sum
from condorscope.store.trends import TrendQuery
from condorscope.store.usage import UsageQuery
from tests.support.ads import NOW, batch, finished, job, texts
from tests.support.command import condorscope, condorscope_json
from tests.support.needs import eventually, free_port
from tests.support.stacks import nginx
from tests.support.stored import ids, import_paths, stored

STREAM = HistoryStream("lab", "ap", HistoryKind.JOBS)
HOUR = NOW // 3600 * 3600


@pytest.fixture
def second(tmp_path, opensearch, prefix):
    with OpenSearchStore(
        DataFolder(tmp_path / "second"), Endpoint(opensearch.url), prefix
    ) as opened:
        yield opened


def rounded(rows):
    def value(it):
        return float(f"{it:.9g}") if isinstance(it, float) else it

    return sorted(({name: value(it) for name, it in row.items()} for row in rows), key=str)


def running(store, start, **by_schedd):
    samples = [
        sample
        for schedd, jobs in by_schedd.items()
        for sample in samples_of("jobs", "lab", schedd, False, {("alice", "running"): jobs})
    ]
    store.trends.add_samples(HOUR + start, 60, 60, samples)


def trend(store):
    rows = store.trends.means(TrendQuery("jobs", HOUR, HOUR + 600, 10))
    means = {row["start"]: row["mean"] for row in rows.means.to_pylist()}
    return [means[start] if whole else None for start, whole in sorted(rows.whole.items())]


def test_any_question_gets_the_embedded_stores_answer(
    embedded, opensearch_store, tmp_path, monkeypatch
):
    monkeypatch.setattr(opensearch_selection, "PAGE", 70)
    write_history(tmp_path / "history", 300)
    for store in (embedded, opensearch_store):
        import_paths(store, tmp_path / "history")
        store.history.write(
            batch(finished(1, Owner=None, CompletionDate=None, EnteredCurrentStatus=None))
        )
    jobs = stored(embedded)
    assert stored(opensearch_store) == jobs
    times = sorted(filter(None, (own["finished_at"] for own in jobs)))
    queued = AdIntake().queued(texts(*(job(n, Owner=jobs[n]["owner"]) for n in range(2, 9))))
    fields = st.sampled_from(["owner", "site", "exit_code", "provisional", "machine", "cores"])
    sums = {"a": Sum(("cores", "wall_seconds"), positive=("gpus",)), "b": Sum((), ("site",))}
    sums["c"] = Sum(("finished_at",), smallest=True)

    @settings(max_examples=25, suppress_health_check=list(HealthCheck))
    @given(
        st.dictionaries(
            fields, st.lists(st.sampled_from(jobs), min_size=1, max_size=40), max_size=1
        ),
        st.none() | st.sampled_from(times),
        st.builds(Order, fields | st.sampled_from(["finished_at", "job_id"]), st.booleans()),
        st.lists(fields, max_size=2, unique=True),
        st.integers(0, 40),
    )
    def check(like, since, order, keys, offset):
        equal = {name: list({own[name] for own in some}) for name, some in like.items()}
        answers = []
        for store in (embedded, opensearch_store):
            with store.jobs.select(Selection(equal, since), queued) as selected:
                streamed = [own for part in selected.stream(order, 200) for own in part.to_pylist()]
                answers.append(
                    [
                        selected.page(order, 5, offset).to_pylist(),
                        streamed,
                        rounded(selected.counts(keys).to_pylist()),
                        rounded(selected.sums(keys, sums).to_pylist()),
                        rounded(selected.fields(["job_id", "site"], 999).to_pylist()),
                        selected.counts_since(times[::100]),
                    ]
                )
        assert answers[0] == answers[1]
        query = UsageQuery("project", [times[0] - DAY, times[offset] + 0.5, times[-1] + offset])
        assert rounded(opensearch_store.usage.sums(query).to_pylist()) == rounded(
            embedded.usage.sums(query).to_pylist()
        )

    check()


def test_no_invented_attribute_loses_a_job(opensearch_store, opensearch, prefix):
    many = {f"Own{n}": n for n in range(6000)}
    ads = [finished(1, Mixed=1, **many), finished(2, Mixed="text", Cmd="é" * 40_000)]
    ads.append(finished(3, CompletionDate=NOW + 40 * DAY, schedd="s" * 600, RequestDisk=1e308))
    assert opensearch_store.history.write(batch(*ads)).new_jobs == 3
    assert opensearch_store.jobs.job(ads[0]["GlobalJobId"])[1]["Own5999"] == "5999"
    assert stored(opensearch_store)[1]["command"] == "é" * 40_000
    assert opensearch_store.jobs.job(ads[2]["GlobalJobId"]) is not None
    behind = opensearch.http.get(f"/_alias/{prefix}-jobs").json()
    assert {name.rpartition("-")[2] for name in behind} == {"2026.09", "2026.10", "undated"}


def test_a_refused_item_holds_the_cursor_and_the_repeat_counts_once(
    opensearch_store, opensearch, prefix
):
    later = {"CompletionDate": NOW + 40 * DAY}
    opensearch_store.history.write(batch(finished(1, **later)))
    blocked = f"/{prefix}-jobs-2026.10/_settings"
    opensearch.http.put(blocked, json={"index.blocks.write": True}).raise_for_status()
    write = batch(finished(2), finished(3, **later)), HistoryProgress(STREAM, Cursor(NOW)), STREAM
    with pytest.raises(StoreError, match="cluster_block_exception"):
        opensearch_store.history.write(*write)
    assert opensearch_store.failure.cause is Cause.REJECTED
    assert (ids(opensearch_store), opensearch_store.history.cursor(STREAM)) == (
        ["1.0", "2.0"],
        None,
    )
    opensearch.http.put(blocked, json={"index.blocks.write": False}).raise_for_status()
    opensearch_store.history.write(*write)
    assert (ids(opensearch_store), opensearch_store.failure) == (["1.0", "2.0", "3.0"], None)
    assert opensearch_store.history.ledger.finished == {("lab", "ap", "succeeded"): 2}


def test_each_server_shows_the_history_of_all_and_feeds_its_own(opensearch_store, second):
    opensearch_store.history.write(
        batch(finished(1)), HistoryProgress(STREAM, Cursor(NOW), NOW), STREAM
    )
    other = HistoryStream("lab", "ap2", HistoryKind.JOBS)
    second.history.write(
        batch(finished(1), finished(2, schedd="ap2")), HistoryProgress(other, Cursor(NOW)), other
    )
    assert ids(opensearch_store) == ids(second) == ["1.0", "2.0"]
    assert [covered.schedd for covered in second.history.ledger.coverage] == ["ap", "ap2"]
    assert second.jobs.jobs_after(-1, 9).batch.jobs["job_id"].to_pylist() == ["2.0"]


def test_trends_count_a_shared_source_once_and_have_a_hole_while_a_server_is_silent(
    opensearch_store, second
):
    for start in range(0, 300, 60):
        running(opensearch_store, start, ap1=1, both=100)
        if start not in (120, 240):
            running(second, start, ap2=10, both=100)
    assert trend(opensearch_store) == trend(second) == [111, 111, None, 111, None]
    opensearch_store.tidy(HOUR + 600, None, None)
    assert trend(second) == [111, 111, None, 111, None]


def test_a_constraint_that_cannot_end_in_time_is_refused(opensearch_store):
    opensearch_store.history.write(batch(*map(finished, range(2100))))
    selection = Selection(constraint=parse_constraint("ClusterId == 7"))
    assert ids(opensearch_store, selection) == ["7.0"]
    opensearch_store.jobs._run = lambda function, *given, deadline: (
        time.sleep(2) or function(*given)
    )
    with (
        pytest.raises(LimitExceeded, match="2,100 jobs"),
        opensearch_store.jobs.select(selection, seconds=2),
    ):
        pass


def test_while_it_is_frozen_the_overview_serves_and_the_rest_say_so(opensearch, prefix, serve):
    named = {"CONDORSCOPE_STORE_URL": opensearch.url, "CONDORSCOPE_STORE_INDEX_PREFIX": prefix}
    server = serve("--pool", f"127.0.0.1:{free_port()}", environment=named)
    eventually(lambda: server.scrape().value("store_up") == 1)
    with opensearch.frozen():
        # The client gives up after 60 s, and a request to OpenSearch only after 120 s.
        server.get("/")
        eventually(lambda: server.scrape().value("store_up") == 0)
        assert "no answer within" in server.get("/").text
        for path in ("/failures", "/report", "/api/v1/jobs"):
            assert "The store cannot be used" in server.get(path, 503).text
    eventually(lambda: server.scrape().value("store_up") == 1)
    assert server.api("jobs")["found"] == 0


def test_a_job_that_another_server_stored_is_no_longer_counted_as_queued(opensearch_store, second):
    second.history.write(batch(finished(1)))
    queued = AdIntake().queued(texts(job(1), job(2)))
    with opensearch_store.jobs.select(Selection(), queued) as selected:
        assert selected.counts([])["jobs"].to_pylist() == [2]


def test_the_counters_stand_when_an_older_write_lands_late(opensearch_store):
    state, writer = opensearch_store.database.state, opensearch_store.database.writer
    opensearch_store.history.write(batch(finished(1)), None, STREAM)
    older = state.get("counts", writer)
    opensearch_store.history.write(batch(finished(2)), None, STREAM)
    state.put("counts", writer, older)
    running(opensearch_store, 0, ap=1)
    assert opensearch_store.history.ledger.finished == {("lab", "ap", "succeeded"): 2}


def test_a_newer_format_is_refused(opensearch_store, opensearch, prefix, tmp_path):
    opensearch.http.put(f"/{prefix}-state/_doc/format", json={"version": 99}).raise_for_status()
    with pytest.raises(UserError, match="format 99"):
        OpenSearchStore(DataFolder(tmp_path / "other"), Endpoint(opensearch.url), prefix)


def test_tls_and_credentials(opensearch, prefix, tmp_path):
    (tmp_path / "users").write_text("scope:{PLAIN}s3cret\n")
    (right := tmp_path / "right").write_text("\ufeffs3cret\r\n")
    (wrong := tmp_path / "wrong").write_text("guess")
    guarded = f"auth_basic on; auth_basic_user_file {tmp_path}/users; proxy_pass {opensearch.url};"
    with nginx(tmp_path, f"location / {{ {guarded} }}") as url:
        ca, nowhere = tmp_path / "ca.pem", f"https://127.0.0.1:{free_port()}"
        for endpoint, cause in {
            Endpoint(url, "scope", right): Cause.CERTIFICATE,
            Endpoint(url, "scope", right, wrong): Cause.CERTIFICATE,
            Endpoint(url, "scope", wrong, ca): Cause.CREDENTIALS,
            Endpoint(url, "scope", tmp_path / "absent", ca): Cause.CREDENTIALS,
            Endpoint(nowhere, "scope", right, ca): Cause.NO_CONNECTION,
        }.items():
            with OpenSearchStore(DataFolder(tmp_path / "data"), endpoint, prefix) as store:
                assert store.failure.cause is cause
        with OpenSearchStore(
            DataFolder(tmp_path / "data"), Endpoint(url, "scope", right, ca), prefix
        ) as store:
            assert store.history.write(batch(finished())).new_jobs == 1


def test_a_migration_that_broke_off_carries_on_and_copies_everything(
    embedded, opensearch, prefix, monkeypatch
):
    monkeypatch.setattr(copy_to_opensearch, "ADS_PER_FILE", 4)
    gap = Gap("lab", "ap", None, moment(NOW), None, "ap#1.0#1", GapCause.CAP)
    embedded.history.write(
        batch(*map(finished, range(10))), HistoryProgress(STREAM, Cursor(NOW), 5, gap), STREAM
    )
    runs = texts(*(finished(n, NumShadowStarts=1, EpochWriteDate=NOW) for n in (1, 77)))
    assert embedded.history.write(AdIntake().attempts(runs).batch).new_attempts == 2
    running(embedded, 0, ap=3)
    for now, cores in ((NOW, 4), (NOW + 60, 8)):
        embedded.machines.record(now, [MachineAd("lab", "node1", "Hill", False, cores, "A = 1\n")])
    embedded.workflows.save_run("ap#9.0#1", "ap", b"\0run", True, {3: 1})
    embedded.positions.feeds.save("redis", {"seq": 6})

    def everything(store):
        return [
            stored(store),
            store.jobs.job(finished(3)["GlobalJobId"])[1],
            [store.jobs.attempts(finished(n)["GlobalJobId"]).to_pylist() for n in (1, 77)],
            store.usage.sums(UsageQuery("owner", [NOW - DAY, NOW + DAY])).to_pylist(),
            (
                store.history.ledger,
                store.history.cursor(STREAM),
                trend(store),
                store.machines.sites(["node1"]),
            ),
            (store.machines.latest(0).to_pylist(), store.machines.versions("node1").to_pylist()),
            (
                store.workflows.load_run("ap#9.0#1"),
                store.workflows.finished_runs(),
                store.workflows.post_results(0),
            ),
            (store.positions.feeds.load(), store.jobs.jobs_after(6, 9).seqs),
        ]

    def interrupt(done, total):
        if done == 8:
            raise KeyboardInterrupt

    with OpenSearchStore(embedded.folder, Endpoint(opensearch.url), prefix) as target:
        with pytest.raises(KeyboardInterrupt):
            copy_to_opensearch.migrate(embedded, target, interrupt)
        assert target.history.cursor(STREAM) is None
        for left in (2, 0):
            written = copy_to_opensearch.migrate(embedded, target, lambda *_: None)
            assert (written.new_jobs, written.known_jobs) == (left, 0)
            assert everything(target) == everything(embedded)


def test_commands_print_the_same_after_migrate(opensearch, prefix, tmp_path):
    write_history(tmp_path / "history", 500)
    condorscope("import", tmp_path / "history")
    assert "store.url" in condorscope("migrate", status=2).stderr
    named = {"CONDORSCOPE_STORE_URL": opensearch.url, "CONDORSCOPE_STORE_INDEX_PREFIX": prefix}
    assert condorscope_json("migrate", environment=named)["new_jobs"] == 500
    elsewhere = named | {"CONDORSCOPE_DATA": str(tmp_path / "elsewhere")}
    span = "--since", "2020", "--until", "2026-12"
    for command, part in {
        ("jobs", "RequestCpus > 1", "--limit", "500"): None,
        ("report", "--by", "site", *span): "rows",
        ("failures", *span): "groups",
    }.items():
        ours, theirs = (
            json.loads(
                condorscope(*command, "--json", environment=own).stdout,
                parse_float=lambda text: f"{float(text):.6g}",
            )
            for own in (None, elsewhere)
        )
        assert (ours[part] if part else ours) == (theirs[part] if part else theirs) != []
    assert "snapshots" in condorscope("backup", tmp_path / "b", environment=named, status=1).stderr


def test_sums_by_group_follow_after_key_past_short_pages(opensearch_store, monkeypatch):
    """As from a server, or a proxy, that gives fewer buckets than were asked for."""
    opensearch_store.history.write(batch(*(finished(n, Owner=f"user{n}") for n in range(7))))
    (connection,) = opensearch_store.database.client.api.transport.connection_pool.connections
    request, shortened = connection.perform_request, []

    def with_small_pages(method, path, parameters, body, **more):
        body, changes = re.subn(rb'("composite":\{"size":)\d+', rb"\g<1>2", body or b"")
        shortened.append(changes)
        return request(method, path, parameters, body or None, **more)

    monkeypatch.setattr(connection, "perform_request", with_small_pages)
    with opensearch_store.jobs.select(Selection()) as selected:
        assert len(selected.counts(["owner"])) == 7
    assert len(opensearch_store.usage.sums(UsageQuery("owner", [NOW - DAY, NOW + DAY]))) == 7
    # Seven groups take four pages, for each of the two questions.
    assert sum(shortened) >= 8
