import time
from dataclasses import replace

import pytest

from condorscope.analysis.failures.black_holes import BlackHole
from condorscope.auth.viewer import LOCAL_USER, STRANGER
from condorscope.collect.freshness import Source
from condorscope.collect.snapshot import ExpectedMachine, ExpectedMachines, FeedState, StoreState
from condorscope.model.causes import Cause, Failure
from condorscope.store.folder import DiskSpace
from tests.support.ads import NOW, ScriptedPool, job, parent, snapshot_of
from tests.support.problems import attention_of

DOWN = Source(failure=Failure(Cause.REFUSED))


@pytest.fixture(autouse=True)
def _at_the_time_of_the_ads(monkeypatch):
    monkeypatch.setattr(time, "time", lambda: NOW)


def found(jobs=(), slots=(), viewer=LOCAL_USER, schedd=None, **changes):
    snapshot = snapshot_of(lab=ScriptedPool(list(slots), {"ap": list(jobs)}))
    snapshot = replace(snapshot, schedds=(replace(snapshot.schedds[0], **schedd or {}),), **changes)
    findings = {f.condition: f.summary for f in attention_of(snapshot, viewer)}
    assert findings.pop("negotiator_stalled") == "No negotiator reports to lab"
    return findings


def held(count, code=13, ago=60):
    since = NOW - ago
    return [
        job(n, JobStatus=5, HoldReasonCode=code, EnteredCurrentStatus=since) for n in range(count)
    ]


def test_a_surge_is_of_recent_holds_that_nobody_asked_for():
    assert found(held(25)) == {
        "hold_surge": "25 jobs on ap were put on hold in the last 15 minutes"
    }
    assert found(held(24)) == found(held(25, code=1)) == found(held(25, ago=901)) == {}


def test_jobs_must_have_waited_long_beside_many_free_cores():
    def waiting(seconds, free):
        return found([job(EnteredCurrentStatus=NOW - seconds)], [parent(100, Cpus=free)])

    assert "lab has 10 free cores" in waiting(1801, 10)["idle_beside_free_cores"]
    assert waiting(1799, 10) == waiting(1801, 9) == {}


def test_a_schedd_that_is_down_is_not_also_stale():
    assert list(found(schedd={"counts": DOWN})) == ["schedd_down"]
    assert list(found(schedd={"detail": DOWN})) == ["stale_data"]


def test_feeds_and_the_disk():
    late, low = FeedState("redis", NOW - 901), StoreState(None, None, DiskSpace(9, 100))
    assert list(found(feeds=(late,), store=low)) == ["feed_lagging", "disk_filling"]
    roomy = StoreState(None, None, DiskSpace(10**11, 10**13))
    assert found(feeds=(FeedState("redis", NOW - 899),), store=roomy) == {}


def test_a_pools_overview_has_only_its_own_black_holes():
    snapshot = snapshot_of(lab=ScriptedPool(), farm=ScriptedPool())
    hole = BlackHole("node9", "", None, None, True, 5, "", pools=["farm"])

    def machines(narrowed):
        findings = attention_of(narrowed, black_holes=[hole])
        return [f.summary for f in findings if f.condition == "black_hole"]

    assert machines(snapshot) == machines(snapshot.of_pool("farm")) == ["node9 fails jobs fast"]
    assert machines(snapshot.of_pool("lab")) == []


def test_a_stranger_learns_no_machines_name():
    expected = ExpectedMachines({"node9": ExpectedMachine("node9", "lab")})
    assert found(expected=expected) == {"machine_missing": "node9 is missing"}
    assert found(expected=expected, viewer=STRANGER) == {"machine_missing": "A machine is missing"}
