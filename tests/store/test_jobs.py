import itertools
import os
import random
from collections import Counter

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from condorscope.analysis.jobs.selecting import JobFilter
from condorscope.analysis.stats.groups import identity
from condorscope.analysis.stats.of_jobs import job_stats
from condorscope.analysis.stats.question import StatsQuestion
from condorscope.auth.viewer import LOCAL_USER
from condorscope.collect.intake import AdIntake
from condorscope.model.ads.values import values_in
from condorscope.sources.classad.constraints import parse_constraint, parse_typed
from condorscope.store.duckdb import ad_files, whole_ads
from condorscope.store.opensearch import attributes
from condorscope.store.opensearch import selection as opensearch_selection
from condorscope.store.query import Order, Selection
from tests.support.ads import NOW, Expr, batch, finished, job, snapshot_of, texts
from tests.support.expressions import (
    COMPUTED,
    EXPRESSIONS,
    NAMES,
    NUMBERS,
    STRINGS,
    htcondor_gives,
    htcondor_matches,
    typed,
)
from tests.support.inputs import reader_of
from tests.support.stored import ids, stored

DAY = 86400


@pytest.fixture(params=["staged", "in files", "opensearch_store"])
def store(request, monkeypatch):
    if request.param == "in files":
        monkeypatch.setattr(whole_ads, "ADS_PER_FILE", 2)
        monkeypatch.setattr(ad_files, "_MOST_COLUMNS", 22)
        monkeypatch.setattr(ad_files, "_RARE_SHARE", 0.6)
    return request.getfixturevalue(
        "opensearch_store" if request.param == "opensearch_store" else "embedded"
    )


def matching(store, constraint):
    return ids(store, Selection(constraint=parse_constraint(constraint)))


def test_a_job_is_stored_once_however_often_it_comes(store):
    first = store.history.write(batch(finished(1), finished(1), finished(2)))
    second = store.history.write(batch(finished(2), finished(3), finished(3, schedd="other")))
    assert (first.new_jobs, second.new_jobs, second.known_jobs) == (2, 2, 1)
    assert ids(store) == ["1.0", "2.0", "3.0", "3.0"]


def test_a_whole_ad_takes_the_place_of_a_few_attributes(store):
    few = {name: finished()[name] for name in ("GlobalJobId", "JobStatus", "ClusterId", "ProcId")}
    for ad in (few, finished(), few):
        store.history.write(batch(ad))
    assert [job["wall_seconds"] for job in stored(store)] == [600]
    with store.jobs.select(Selection()) as selected:
        assert selected.counts(["owner"]).to_pylist() == [{"owner": "alice", "jobs": 1}]


@pytest.mark.indexes_attributes
def test_the_whole_ad_comes_back_and_any_attribute_can_be_searched(store):
    ads = [finished(n, **{f"Own{n}": n, "Twice": Expr(f"Own{n} * 2")}) for n in range(1, 6)]
    ads[0]["Mixed"], ads[1]["MIXED"] = "text", 7
    for some in (ads[:1], ads[1:4], ads[4:]):
        store.history.write(batch(*some))
    for ad in ads:
        kept = store.jobs.job(ad["GlobalJobId"])[1]
        assert {n.lower(): v for n, v in kept.items()} == {
            n.lower(): v for n, v in texts(ad).ad(0).items()
        }
    assert matching(store, "twice > 4 && Twice != 8") == ["3.0", "5.0"]
    assert matching(store, 'mixed == "TEXT"') == ["1.0"]
    assert matching(store, "Mixed == 7 || Own5 == 5") == ["2.0", "5.0"]


def test_no_secret_reaches_the_disk(store):
    secrets = dict.fromkeys(["ClaimId", "claimids", "TransferKey", "Env", "DbPassword"], "hunter2")
    urls = "https://me:hunter2@host/a,osdf://b?authz=hunter2"
    ads = [finished(n, **secrets, Environment="A=hunter2", TransferInput=urls) for n in (1, 2)]
    store.history.write(batch(*ads))
    kept = store.jobs.job(ads[0]["GlobalJobId"])[1]
    assert "hunter2" not in str(kept)
    assert kept["TransferInput"] == '"https://me:HIDDEN@host/a,osdf://b?authz=HIDDEN"'
    with_environment = AdIntake(keep_environment=True).jobs(texts(*ads)).batch.ads.ad(0)
    assert {n for n, v in with_environment.items() if "hunter2" in v} == {"Env", "Environment"}


def test_queued_jobs_sort_as_the_newest_and_pages_do_not_overlap(store):
    store.history.write(batch(*(finished(n, CompletionDate=NOW + n % 2) for n in range(1, 6))))
    queued = AdIntake().queued(texts(job(8), job(9)))
    with store.jobs.select(Selection(), queued) as selected:
        pages = [
            selected.page(Order(), 3, offset)["cluster_id"].to_pylist() for offset in (0, 3, 6)
        ]
        whole = [
            n for part in selected.stream(Order(), None) for n in part["cluster_id"].to_pylist()
        ]
    assert pages == [[9, 8, 5], [3, 1, 4], [2]]
    assert whole == [9, 8, 5, 3, 1, 4, 2]


def test_counts_over_any_range_equal_the_jobs_in_it(store):
    times = [NOW + n * 7919 for n in range(60)]
    for start in (0, 30):
        some = enumerate(times[start : start + 30], start)
        store.history.write(
            batch(*(finished(n, CompletionDate=t, Owner=f"u{n % 2}") for n, t in some))
        )
    store.tidy(NOW, None, None)
    bounds = st.none() | st.sampled_from(times) | st.integers(20716, 20724).map(DAY.__mul__)

    @settings(max_examples=40, suppress_health_check=list(HealthCheck))
    @given(bounds, bounds)
    def check(since, until):
        expected = sum((since or 0) <= t < (until or 2 * NOW) for t in times[::2])
        with store.jobs.select(Selection({"owner": ["u0"]}, since, until)) as selected:
            assert sum(selected.counts(["outcome"])["jobs"].to_pylist()) == expected

    check()


def test_nothing_is_deleted_unless_retention_says_so(store):
    store.history.write(batch(finished(1), finished(2)))
    store.history.write(batch(*(finished(n, CompletionDate=NOW + 9 * DAY) for n in (3, 4))))
    store.tidy(NOW + 9000 * DAY, None, None)
    assert len(ids(store)) == 4
    store.tidy(NOW + 10 * DAY, 5 * DAY, None)
    assert ids(store) == matching(store, "ExitCode == 0") == ["3.0", "4.0"]
    assert not (store.folder.path / "ads/000000000000.parquet").exists()
    with store.jobs.select(Selection()) as selected:
        assert selected.counts([])["jobs"].to_pylist() == [2]


@pytest.mark.parametrize("store", ["in files", "opensearch_store"], indirect=True)
@pytest.mark.indexes_attributes
def test_random_expressions_give_the_jobs_order_and_groups_of_htcondors_library(store):
    dice = random.Random(1)
    names, pool = [*NAMES, "b"], [*NUMBERS, *NUMBERS, *STRINGS, "true", "error", *COMPUTED]
    # Some files have only integers or only reals, and so typed columns.
    pools = [pool, pool, ["1", "2", "-3", "7"], ["1.0", "2.5", "-0.5", "1e3", "0.10"], pool, pool]
    ads = [
        finished(n, **{name: Expr(dice.choice(pools[n // 10])) for name in dice.sample(names, 3)})
        for n in range(60)
    ]
    for start in range(0, 60, 10):
        store.history.write(batch(*ads[start : start + 10]))

    @settings(
        max_examples=int(os.environ.get("TEST_EXPRESSIONS", "25")),
        suppress_health_check=list(HealthCheck),
    )
    @given(EXPRESSIONS)
    def check(written):
        own = [f"{n}.0" for n, ad in enumerate(ads) if htcondor_matches(written, ad)]
        assert matching(store, written) == own
        expression = parse_typed(written)
        with store.jobs.select(Selection()) as selected:
            jobs = selected.page(
                Order(expression=expression, descending=False), 60, 0, [expression]
            )
        (found,) = values_in(jobs, [expression])
        expected = [htcondor_gives(written, ads[n]) for n in jobs["cluster_id"].to_pylist()]
        assert (len(jobs), typed(found.to_json())) == (60, typed(expected))
        numbers = [float(value) for value in expected if isinstance(value, int | float)]
        assert numbers == sorted(numbers)
        groups = job_stats(
            reader_of(store, snapshot_of()), LOCAL_USER, JobFilter(), StatsQuestion([written])
        )
        assert {identity(row.key): row.jobs for row in groups.rows} == Counter(
            identity([v]) for v in expected
        )

    check()


def test_numbers_come_back_as_they_were_written(store):
    spellings = {
        "Whole": ["7", "-8"],
        "Odd": ["7", "-0"],
        "Real": ["1.50", "1.0E+20"],
        "Both": ["1", "1.0"],
    }
    ads = [finished(n, **{name: Expr(own[n]) for name, own in spellings.items()}) for n in (0, 1)]
    store.history.write(batch(*ads))
    kept = [store.jobs.job(ad["GlobalJobId"])[1] for ad in ads]
    assert {name: [ad[name] for ad in kept] for name in spellings} == spellings


@pytest.mark.parametrize("store", ["opensearch_store"], indirect=True)
@pytest.mark.indexes_attributes
def test_the_cluster_decides_the_usual_constraints_as_the_library_does(store, monkeypatch):
    numbers = [-1, -0.5, 0, 0.5, 1, 2, 2.0, None]
    ads = [
        finished(n, A=a, B=b, Name=["Ann", "ann", "bo", None][n % 4], Twice=Expr("B * 2"))
        for n, (a, b) in enumerate(itertools.product(numbers, numbers))
    ]
    store.history.write(batch(*ads))
    monkeypatch.setattr(opensearch_selection, "scan_jobs", None)
    signs = ["<", "<=", ">", ">=", "==", "!="]
    for constraint in (
        *(f"A {sign} {other}" for sign in signs for other in ("0.5", "-0.5", "0", "B")),
        *('Name == "ANN" && 1 < Twice', '!(Name != "ann" || A > 0)', 'Name =?= "ann"'),
        *('regexp("^A", Name) =!= true', "isUndefined(A) || B >= time() - CurrentTime", "A"),
    ):
        own = [f"{n}.0" for n, ad in enumerate(ads) if htcondor_matches(constraint, ad)]
        assert matching(store, constraint) == own, constraint


@pytest.mark.parametrize("store", ["opensearch_store"], indirect=True)
@pytest.mark.indexes_attributes
def test_attributes_that_the_indices_have_no_room_for_are_still_found(store, monkeypatch):
    monkeypatch.setattr(attributes, "_MOST_FIELDS", 5)
    store.history.write(batch(*(finished(n, **{f"Own{n}": n}) for n in (1, 2))))
    assert matching(store, "Own2 == 2") == ["2.0"]
    assert matching(store, "isUndefined(Own2)") == ["1.0"]
