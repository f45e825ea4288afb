"""What is missing, silent or old is said, and no cache outlives a change in it."""

from dataclasses import replace

import pytest

from condorscope.analysis.pool.caveats import caveats_of, health_key
from condorscope.analysis.pool.overview import overview
from condorscope.auth.viewer import LOCAL_USER
from condorscope.collect.freshness import Source, clock
from condorscope.collect.snapshot import FeedState, StoreState
from condorscope.model.causes import Cause, Failure
from condorscope.model.hosts import HostReading
from tests.support.ads import (
    NOW,
    ScriptedPool,
    answered,
    child,
    job,
    parent,
    scrape_of,
    snapshot_of,
)

DOWN = Source(failure=Failure(Cause.REFUSED))


def healthy():
    return snapshot_of(lab=ScriptedPool([parent()], {"ap1": [job()], "ap2": []}))


def with_schedd(snapshot, **changes):
    return replace(snapshot, schedds=(replace(snapshot.schedds[0], **changes), snapshot.schedds[1]))


def said(snapshot, interval=15, later=0, **options):
    found = caveats_of(snapshot, clock() + later, interval, **{"with_history": True} | options)
    return [(caveat.state, caveat.kind, caveat.names) for caveat in found]


def with_a_silent_machine():
    gone = {"machine": "gone.example", "ip": "10.0.0.2", "LastHeardFrom": NOW - 700}
    slots = [parent(8), parent(32, Cpus=30, **gone), child(Cpus=2, **gone)]
    return snapshot_of(lab=ScriptedPool(slots, {"ap1": [job()], "ap2": []}))


def test_nothing_is_said_of_a_healthy_pool():
    assert said(healthy()) == []


def test_a_schedd_that_is_down_is_named_once_unless_the_page_names_it():
    snapshot = with_schedd(healthy(), counts=DOWN)
    assert said(snapshot) == [("missing", "job_counts", ["ap1"])]
    assert said(snapshot, already_shown={("job_details", "ap1")}) == []


def test_history_is_named_only_where_it_is_used():
    snapshot = with_schedd(healthy(), history=DOWN)
    assert said(snapshot) == [("missing", "history", ["ap1"])]
    assert said(snapshot, with_history=False) == []


def test_a_failing_store_is_named_only_where_it_is_used():
    snapshot = replace(healthy(), store=StoreState(None, Failure(Cause.DISK_FULL)))
    assert said(snapshot) == [("missing", "store", ["store"])]
    assert said(snapshot, with_history=False) == []


def test_a_reading_that_is_fresh_for_long_gives_its_age():
    found = caveats_of(healthy(), clock() + 30, 10, True)
    assert [(c.state, c.kind, c.age_seconds) for c in found] == [
        ("old", kind, 30) for kind in ("slots", "job_counts", "job_details")
    ]


def test_the_usage_of_a_followed_queue_is_as_old_as_its_last_reading_in_full():
    snapshot = healthy()
    followed = replace(snapshot.schedds[0].detail.last.value, full_as_of=NOW - 600)
    snapshot = with_schedd(snapshot, detail=answered(followed))
    (caveat,) = caveats_of(snapshot, clock(), 15, True)
    assert (caveat.kind, caveat.age_seconds, caveat.names) == ("job_usage", 600, ["ap1"])
    assert scrape_of(snapshot).value("job_usage_timestamp_seconds", schedd="ap1") == NOW - 600


def test_a_silent_machines_cores_are_neither_free_nor_allocated():
    snapshot = with_a_silent_machine()
    slots = overview(snapshot, clock(), LOCAL_USER).slots.total
    assert (slots.cores.capacity, slots.cores.allocated, slots.free_cores) == (8, 0, 8)
    assert (slots.machines, slots.silent_startds, slots.silent_cores) == (1, 1, 32)
    assert scrape_of(snapshot).value("pool_capacity_cores") == 8
    assert said(snapshot) == [("silent", "slots", ["gone.example"])]


@pytest.mark.parametrize(
    "changed",
    [
        lambda s: with_schedd(s, counts=DOWN),
        lambda s: with_schedd(s, history=DOWN),
        lambda s: replace(s, extra_sources={HostReading: DOWN}),
        lambda s: replace(s, store=StoreState(None, Failure(Cause.TIMED_OUT))),
        lambda s: replace(s, feeds=(FeedState("redis", 0, is_up=False),)),
    ],
)
def test_a_change_in_health_changes_the_key_of_cached_answers(changed):
    assert health_key(healthy(), clock()) == health_key(healthy(), clock())
    assert health_key(changed(healthy()), clock()) != health_key(healthy(), clock())
