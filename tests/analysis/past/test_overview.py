"""`at` gives what the overview showed at that moment, and says where that cannot be known."""

import random
from dataclasses import replace

import pytest

from condorscope.analysis.past.overview import past_overview
from condorscope.analysis.past.samples import Then
from condorscope.analysis.pool.overview import overview
from condorscope.auth.viewer import LOCAL_USER, STRANGER
from condorscope.collect.freshness import clock
from condorscope.collect.trend_samples import sample_pools
from condorscope.model.causes import Cause, Failure
from condorscope.model.errors import NotFound, UsageError
from condorscope.model.vocabulary import RESOURCES
from tests.support.ads import ScriptedPool, job, parent, snapshot_of

DAY = 86400
START = 20_000 * DAY
REFUSED = Failure(Cause.REFUSED)


def record(store, minute, snapshot):
    store.trends.add_samples(START + 60 * minute, 60, 60, sample_pools(snapshot, clock()))


def looked_back(store, second, pool=None, viewer=LOCAL_USER, now=DAY):
    return past_overview(store.trends, Then(START + second, START + now, 60), viewer, pool, [])


def with_down(snapshot, name):
    pools = (replace(p, ads=p.ads.failed(REFUSED)) if p.name == name else p for p in snapshot.pools)
    schedds = (
        replace(s, counts=s.counts.failed(REFUSED)) if s.name == name else s
        for s in snapshot.schedds
    )
    return replace(snapshot, pools=tuple(pools), schedds=tuple(schedds))


def changed_pools(chance):
    """Two pools, to which one machine reports both."""

    def queue():
        return [
            job(n, Owner=chance.choice(["al", "bo", "cy"]), JobStatus=chance.choice([1, 2, 5, 7]))
            for n in range(chance.randrange(9))
        ]

    def machine(name):
        left = {"Cpus": chance.randrange(9), "Memory": 1024 * chance.randrange(9)}
        return parent(machine=name, TotalSlotGPUs=2, GPUs=chance.randrange(3), **left)

    both = machine("both")
    return snapshot_of(
        east=ScriptedPool([both, machine("e")], {"ap1": queue(), "ap2": queue()}),
        west=ScriptedPool([both, *map(machine, "vw"[: chance.randrange(3)])], {"ap3": queue()}),
    )


def figures(answer):
    """Reads the same paths from an answer about the present and from one about the past."""

    def queues(totals):
        owners = [(row.owner, row.jobs.jobs, row.jobs.by_status) for row in totals.owners]
        return totals.jobs.jobs, totals.jobs.by_status, owners

    def slots(capacity):
        return [getattr(capacity, name) for name in RESOURCES]

    return {
        "queues": [each and queues(each) for each in (answer.queues.total, answer.queues.partial)],
        "slots": [each and slots(each) for each in (answer.slots.total, answer.slots.partial)],
        "missing": [source.name for source in (*answer.queues.missing, *answer.slots.missing)],
        "schedds": {schedd.name: schedd.jobs for schedd in answer.schedds},
    }


def test_it_equals_what_the_overview_showed_through_changes_and_outages(store):
    chance, shown = random.Random(19), {}
    for minute, down in enumerate([None, None, "ap2", None, "east", "ap3", "west", None]):
        snapshot = with_down(changed_pools(chance), down)
        record(store, minute, snapshot)
        for pool in (None, "east", "west"):
            shown[minute, pool] = figures(overview(snapshot, clock(), LOCAL_USER, pool))
    assert shown[2, None]["queues"][0] is shown[4, None]["slots"][0] is None
    assert shown[5, "west"]["queues"] == [None, None]
    for (minute, pool), then in shown.items():
        assert figures(looked_back(store, 60 * minute + chance.choice([0, 59]), pool)) == then


def lab(jobs, **slot):
    return snapshot_of(lab=ScriptedPool([parent(**slot)], {"ap": [job()] * jobs}))


def seconds(record):
    return [time and time.timestamp() - START for time in (record.since, record.until)]


@pytest.mark.parametrize(
    ("second", "kind", "edges"),
    [
        (-1, "before_records", [None, 0]),
        (60, "gap", [60, 600]),
        (599, "gap", [60, 600]),
        (5000, "gap", [660, None]),
    ],
)
def test_with_no_record_there_is_no_figure(store, second, kind, edges):
    record(store, 0, lab(3))
    record(store, 10, lab(4))
    found = looked_back(store, second)
    assert (found.record.kind, seconds(found.record)) == (kind, edges)
    assert figures(found) == {
        "queues": [None, None],
        "slots": [None, None],
        "missing": [],
        "schedds": {},
    }
    assert "unknown" in found.shortfalls[0]


def test_a_step_that_is_yet_to_be_sampled_gives_the_one_before(embedded):
    record(embedded, 0, lab(3))
    assert looked_back(embedded, 61, now=62).queues.total.jobs.jobs == 3
    assert looked_back(embedded, 61, now=120).queues.total is None


def test_a_thinned_moment_has_a_mean_and_no_total(store):
    for minute, jobs in enumerate([2, 4, 10]):
        record(store, minute, lab(jobs, Cpus=minute))
    store.tidy(START + 3 * DAY, None, None)
    found = looked_back(store, 70, now=3 * DAY)
    assert (found.record.kind, seconds(found.record)) == ("mean", [0, 900])
    assert (found.queues.total, found.slots.total, found.schedds[0].jobs) == (None, None, None)
    assert (found.queues.mean.jobs.jobs, found.slots.mean.cores.allocated) == (5.333, 7)
    assert "thinned" in found.shortfalls[0]


def test_a_resource_that_an_ad_left_out_is_unknown_and_the_others_are_not(embedded):
    record(embedded, 0, lab(0, Cpus=5, Disk=None))
    slots = looked_back(embedded, 0).slots.total
    assert (slots.cores.allocated, slots.disk_bytes.allocated) == (3, None)


def test_who_sees_only_totals_sees_no_owner(embedded):
    record(embedded, 0, lab(3))
    totals = looked_back(embedded, 0, viewer=STRANGER).queues.total
    assert (totals.jobs.jobs, totals.owners) == (3, None)


def test_an_unknown_pool_and_the_future_are_refused(embedded):
    record(embedded, 0, lab(3))
    with pytest.raises(NotFound, match="The pools are: lab"):
        looked_back(embedded, 0, "lba")
    with pytest.raises(UsageError, match="in the future"):
        Then.of("tomorrow", START, 60)
