"""Expected figures come from plain Python and NumPy over the same ads."""

import random
import time
from collections import defaultdict
from datetime import UTC, datetime

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from condorscope.analysis.jobs.search import FILTERS, JobSearch, search_jobs
from condorscope.analysis.jobs.selecting import JobFilter
from condorscope.analysis.stats import groups
from condorscope.analysis.stats.bins import bin_edges
from condorscope.analysis.stats.of_jobs import job_stats
from condorscope.analysis.stats.question import StatsQuestion
from condorscope.analysis.stats.suggestions import job_suggestions
from condorscope.auth.viewer import LOCAL_USER, member
from condorscope.model.errors import LimitExceeded, UsageError
from condorscope.store.duckdb import ad_scans, whole_ads
from tests.support.ads import NOW, Expr, ScriptedPool, batch, finished, job
from tests.support.inputs import reader_asking

ALICE = member(owners=frozenset({"alice"}), login="alice")
TAGS = ["a", "A", 'say "\\d" x', "", 1, 1.0, True, None, Expr("1 / 0"), Expr("{ 1,2 }"), 2.5]
dice = random.Random(1)
ADS = [
    finished(
        n,
        Owner=dice.choice(["alice", "bob"]),
        Tag=TAGS[n % len(TAGS)],
        Size=dice.choice([None, dice.randrange(-5, 900), dice.random()]),
        ExitCode=int(n % 5 == 0),
        RequestCpus=1 + n % 2,
        CompletionDate=NOW - n * 30_000,
        QDate=NOW - 70 * 30_000,
    )
    for n in range(66)
]
QUEUED = [job(100, Tag="a", Size=7), job(101, Owner="bob", Tag="secret")]


@pytest.fixture
def reader(store, monkeypatch):
    monkeypatch.setattr(whole_ads, "ADS_PER_FILE", 20)
    monkeypatch.setattr(ad_scans, "_ADS_PER_STEP", 20)
    for some in (ADS[:25], ADS[25:50], ADS[50:]):
        store.history.write(batch(*some))
    return reader_asking(store, ScriptedPool(queues={"ap": QUEUED}))


def stats(reader, viewer=LOCAL_USER, asked=None, **question):
    return job_stats(reader, viewer, asked or JobFilter(), StatsQuestion(**question))


def found_by(reader, parameters, viewer=LOCAL_USER):
    constraint, since, until = (
        parameters.get(name, [None])[0] for name in ("constraint", "since", "until")
    )
    filters = {name: parameters[name] for name in FILTERS if name in parameters}
    search = JobSearch(constraint, filters, since, until, parameters.get("where", []))
    return search_jobs(reader, viewer, search, 0, 0, with_facets=False).found


@pytest.mark.indexes_attributes
def test_each_measure_of_each_group(reader):
    functions = {"sum": sum, "mean": np.mean, "min": min, "max": max, "median": np.median}
    functions["p90"] = lambda sizes: np.quantile(sizes, 0.9)
    measures = ["failure_rate", "cpu_efficiency", *(f"{name}(Size)" for name in functions)]
    found = stats(reader, by=["owner", "RequestCpus"], measures=measures)
    by_key = defaultdict(list)
    for ad in ADS + QUEUED:
        by_key[ad["Owner"], ad["RequestCpus"]].append(ad)
    by_key[()] = ADS + QUEUED
    assert len(found.rows) == 4
    for row in [*found.rows, found.total]:
        ads = by_key[tuple(row.key)]
        ended, sizes = (
            [ad for ad in ads if "ExitCode" in ad],
            [a["Size"] for a in ads if "Size" in a],
        )
        cores = sum(ad["RequestCpus"] for ad in ended)
        expected = [np.mean([ad["ExitCode"] for ad in ended]), 300 * len(ended) / (600 * cores)]
        expected += [function(sizes) for function in functions.values()]
        assert [row.figures[name].value for name in measures] == pytest.approx(expected)
        assert (row.jobs, row.core_hours) == (len(ads), pytest.approx(cores * 600 / 3600))
        assert row.figures["sum(Size)"].known == len(sizes)


def test_groups_add_up_and_each_leads_to_its_jobs(reader):
    for question in (
        {"by": ["Tag"]},
        {"by": ["outcome", "site", "Size > 3 // large"]},
        {"per": "week", "zone": "Asia/Kolkata"},
        {"per": "month", "dated_by": "started_at"},
        {"histogram": "Size"},
        {"histogram": "core_hours", "by": ["owner"]},
    ):
        found = stats(reader, asked=JobFilter("ClusterId != 3 || false"), **question)
        assert sum(row.jobs for row in found.rows) == found.total.jobs == 67
        assert len(found.rows) > 1
        for row in [*found.rows, found.total]:
            assert found_by(reader, row.search) == row.jobs, row.search


@pytest.mark.parametrize("store", ["embedded"], indirect=True)
def test_keys_are_told_apart_as_classads_do_except_for_equal_numbers(reader):
    found = stats(reader, by=["Tag"], sort="key")
    assert [(row.key[0], row.jobs) for row in found.rows if row.key[0] is not True] == [
        *((1, 12), (2.5, 6), ("", 6), ("/Expr(error)/", 6), ("/Expr({ 1,2 })/", 6), ("A", 6)),
        *(("a", 7), ('say "\\d" x', 6), ("secret", 1), (None, 6)),
    ]
    cut = stats(reader, by=["Tag"], limit=2)
    assert ([row.jobs for row in cut.rows], cut.more_keys, cut.more_count) == ([12, 7], 9, 49)


@pytest.mark.parametrize("store", ["embedded"], indirect=True)
def test_nobody_learns_a_hidden_value_through_a_group_a_sort_or_a_count(reader):
    own = sum(ad["Owner"] == "alice" for ad in ADS + QUEUED)
    assert stats(reader, ALICE, by=["owner"], measures=["p90(wall_seconds)"]).total.jobs == 68
    for question in (
        *({"by": [key]} for key in ("Tag", "command", "workflow", 'Tag == "secret"')),
        *({"measures": ["max(Size)"]}, {"histogram": "Size"}),
    ):
        found = stats(reader, ALICE, **question)
        assert (found.only_own, found.total.jobs) == (True, own)
        assert found_by(reader, found.total.search, ALICE) == own
        assert "secret" not in str([row.key for row in found.rows])
    for search in (
        JobSearch(sort="Tag"),
        JobSearch(columns=["Tag"]),
        JobSearch(where=["reason == null"]),
    ):
        result = search_jobs(reader, ALICE, search, 100, 0, with_facets=False)
        assert (result.found, {job.owner for job in result.jobs}) == (own, {"alice"})
    assert (
        search_jobs(
            reader, ALICE, JobSearch(columns=["Tag"], where=['owner == "bob"']), 9, 0, False
        ).found
        == 0
    )
    assert job_suggestions(reader, ALICE).attributes["Owner"] == ['"alice"']


def test_queued_and_stored_jobs_are_sorted_and_shown_by_an_expression(reader):
    search = JobSearch("Size > 1", sort="-Size * 2", columns=["job_id, ifThenElse(true, Size, 0)"])
    sizes = sorted((ad["Size"] for ad in ADS + QUEUED if ad.get("Size", 0) > 1), reverse=True)
    pages = [search_jobs(reader, LOCAL_USER, search, 20, offset, False) for offset in (0, 20)]
    assert [v for page in pages for v in page.values["ifThenElse(true, Size, 0)"]] == sizes
    by_time = search_jobs(reader, LOCAL_USER, JobSearch(columns=["Tag"]), 4, 0, False)
    assert by_time.values == {"Tag": ["secret", "a", "a", "A"]}


@pytest.mark.parametrize(("waited", "median", "is_bound"), [(5000, 300, False), (150, 200, True)])
def test_a_job_that_still_waits_counts_and_can_make_a_quantile_a_bound(
    embedded, waited, median, is_bound
):
    embedded.history.write(batch(*(finished(n, QDate=NOW - 600 - 100 * n) for n in (1, 2, 3, 4))))
    queue = [job(8, QDate=int(time.time()) - waited), job(9, JobStatus=5)]
    reader = reader_asking(embedded, ScriptedPool(queues={"ap": queue}))
    figures = stats(
        reader, measures=["median(waited_seconds)", "mean(waited_seconds)"]
    ).total.figures
    figure = figures["median(waited_seconds)"]
    assert (figure.value, figure.known, figure.is_lower_bound) == (median, 5, is_bound)
    assert figures["mean(waited_seconds)"].is_lower_bound


def test_unknown_is_not_zero(embedded):
    embedded.history.write(batch(finished(1), finished(2, JobStartDate=5)))
    reader = reader_asking(embedded, ScriptedPool())
    found = stats(reader, measures=["core_hours", "sum(Missing)", "gpu_efficiency"]).total.figures
    assert (found["core_hours"].value, found["core_hours"].is_lower_bound) == (
        pytest.approx(1 / 6),
        True,
    )
    assert found["sum(Missing)"].value is found["gpu_efficiency"].value is None


def test_a_day_is_that_of_the_zone_also_when_the_clocks_change(embedded):
    start = int(datetime(2025, 11, 2, 5, tzinfo=UTC).timestamp())
    ends = [start - 1, start, start + 25 * 3600 - 1, start + 25 * 3600]
    embedded.history.write(batch(*(finished(n, CompletionDate=end) for n, end in enumerate(ends))))
    reader = reader_asking(embedded, ScriptedPool())
    rows = stats(reader, per="day", zone="America/Chicago").rows
    assert [(row.period.timestamp() - start, row.jobs) for row in rows] == [
        (-86400, 1),
        (0, 2),
        (90000, 1),
    ]
    assert [found_by(reader, row.search) for row in rows] == [1, 2, 1]


@given(st.lists(st.floats(-1e15, 1e15) | st.integers(0, 10**6), min_size=1, max_size=5))
def test_a_few_rising_edges_enclose_any_numbers(numbers):
    edges = bin_edges(min(numbers), float(np.median(numbers)), max(numbers))
    assert edges[0] <= min(numbers) <= max(numbers) < edges[-1]
    assert edges == sorted(set(edges))
    assert len(edges) < 40


@pytest.mark.parametrize(
    ("question", "hint"),
    [
        ({"by": ["a", "b,c", "d"]}, "at most 3 keys"),
        ({"by": ["wall_second"]}, "Did you mean wall_seconds"),
        ({"by": ["finished_at"]}, "--per day"),
        ({"by": ["Environment"]}, "secrets"),
        ({"measures": ["average(Size)"]}, "is no measure"),
        ({"measures": ["p101(Size)"]}, "is no measure"),
        ({"measures": ["sum(owner)"]}, "no number"),
        ({"per": "fortnight"}, "The periods are"),
        ({"per": "day", "zone": "Mars"}, "no time zone"),
        ({"sort": "owner"}, "can be sorted by"),
    ],
)
def test_a_bad_question_is_refused_with_the_fix(question, hint):
    with pytest.raises(UsageError, match=hint):
        stats(None, **question)


def test_too_many_groups_are_refused(embedded, monkeypatch):
    monkeypatch.setattr(groups, "MOST_GROUPS", 10)
    embedded.history.write(batch(*ADS))
    with pytest.raises(LimitExceeded, match="over 10 groups"):
        stats(reader_asking(embedded, ScriptedPool()), by=["ClusterId"])


def test_slips_that_give_a_plausible_answer_are_pointed_out(embedded):
    embedded.history.write(batch(finished(1), finished(2, ExitCode=1, RemoteWallClockTime=601.0)))
    reader = reader_asking(embedded, ScriptedPool())

    def hints(constraint=None, **question):
        return " ".join(stats(reader, asked=JobFilter(constraint), **question).hints)

    assert "wall_seconds is a field" in hints("wall_seconds > 100")
    assert "outcome is a field" in hints(by=['outcome == "failed"'])
    assert "real(MemoryUsage) / RequestMemory" in hints(measures=["p90(MemoryUsage/RequestMemory)"])
    assert hints('Onwer == "alice"') == "Is Onwer a slip for Owner?"
    assert (
        hints('owner == "alice"', by=["floor(DiskUsage / 10)", "MY.site", "RequestDisk / 2.0"])
        == ""
    )
    tests = "wall_seconds > 600", "wall_seconds <= 600", "outcome == failed", "starts > 0"
    assert [found_by(reader, {"where": [test]}) for test in tests] == [1, 1, 1, 2]
