from dataclasses import replace

import pytest

from condorscope.analysis.machines.mosaic import MosaicView, mosaic
from condorscope.auth.viewer import LOCAL_USER
from condorscope.collect.pool.expected_machines import MachineRoster
from condorscope.model.causes import Cause, Failure
from condorscope.settings.schema import Settings
from condorscope.store.machines import MachineAd
from tests.support.ads import NOW, ScriptedPool, child, job, parent, scrape_of, slot, snapshot_of


def running(number, cores=1, use=1.0, age=60, **more):
    measured = {"CpusUsage": use * cores, "ResidentSetSize": 1024, "TotalJobRunTime": age}
    return child(number, **{"Cpus": cores, "JobId": f"{number}.0", **measured} | more)


class Lab:
    def __init__(self, store=None, **machines):
        self.settings = Settings(machines=machines)
        self.roster = MachineRoster(self.settings.machines, store)

    def see(self, *slots, jobs=(), down=False):
        snapshot = snapshot_of(lab=ScriptedPool(list(slots), {"ap": list(jobs)}))
        if down:
            (pool,) = snapshot.pools
            failed = replace(pool, ads=pool.ads.failed(Failure(Cause.REFUSED)))
            snapshot = replace(snapshot, pools=(failed,))
        self.snapshot = replace(snapshot, expected=self.roster.update(snapshot.pools))
        return self

    def drawn(self, **view):
        return mosaic(self.snapshot, self.settings.mosaic, LOCAL_USER, MosaicView(**view))

    def legend(self, **view):
        return {entry.key: entry.cores for entry in self.drawn(**view).legend}


def test_every_core_is_drawn_once_in_its_state():
    lab = Lab().see(
        parent(16, Cpus=3, Memory=0),
        running(1, cores=4),
        running(2, cores=2, use=0.1),
        running(3, use=3),
        running(4, ResidentSetSize=None, use=0),
        running(5, Activity="Suspended"),
        child(6, Activity="Idle"),
        parent(16, name="backfill2", SlotID=2, BackfillSlot=True),
        slot(machine="a"),
        slot(machine="b", State="Owner"),
        parent(2, machine="c", State="Drained"),
        parent(4, machine="d", Offline=True),
        parent(8, machine="e", Healthy=False),
    )
    assert lab.legend() == {
        "efficient": 4,
        "inefficient": 2,
        "overuse": 1,
        "suspended": 1,
        "claimed_idle": 1,
        # One job has no reading, and three cores are in slots that have not reported yet.
        "no_reading": 1 + 3,
        "stranded": 3,
        "free": 1,
        "owner": 1,
        "draining": 2,
        "powered_down": 4,
        "unwell": 8,
    }
    assert lab.drawn(filter="NODE1").blocks.cores[:2] == [4, 2]


def test_suspended_time_is_left_out_and_age_darkens():
    times = {"ShadowBday": NOW - 1000, "ServerTime": NOW, "RemoteWallClockTime": 0.0}
    ad = job(JobStatus=2, RemoteUserCpu=450.0, CumulativeSuspensionTime=500, **times)
    slots = [
        running(1, use=0, GlobalJobId=ad["GlobalJobId"]),
        running(2, age=901),
        running(3, age=10**5),
    ]
    lab = Lab().see(*slots, jobs=[ad])
    assert lab.legend() == {"efficient": 3}
    assert lab.drawn().blocks.shades == [0, 1, 3]


def test_other_colourings_and_highlighting():
    lab = Lab().see(
        running(1, cores=2, RemoteOwner="amy@x", GPUs=1, ResidentSetSize=2000 * 1024),
        running(2, RemoteOwner="bo@x"),
        slot("slot2", GPUs=1, GLIDEIN_Site="east"),
    )
    assert lab.legend(colour="owner") == {"name:amy": 2, "name:bo": 1, "free": 1}
    assert lab.legend(colour="memory") == {"memory_low": 1, "memory_over": 2, "free": 1}
    assert lab.legend(colour="gpus") == {"gpu_job": 2, "cpu_job": 1, "gpu_free": 1}
    assert [lab.drawn(highlight=text).blocks.lit for text in ("bo", "1.0", "free")] == [
        [1],
        [0],
        [2],
    ]


@pytest.mark.parametrize(("quiet", "state"), [(600, "free"), (640, "missing")])
def test_a_machine_turns_red_after_two_missed_updates(quiet, state):
    lab = Lab().see(parent(4, machine="quiet", LastHeardFrom=NOW - quiet), slot(State="Owner"))
    assert lab.legend() == {state: 4, "owner": 1}


def test_a_startd_that_always_reported_less_often_is_given_longer():
    seldom = {"DaemonStartTime": NOW - 9000, "MyCurrentTime": NOW, "UpdateSequenceNumber": 10}
    lab = Lab().see(slot(machine="seldom", LastHeardFrom=NOW - 1000, **seldom), slot())
    assert lab.legend() == {"free": 2}


def test_what_was_seen_is_expected_unless_a_glidein_or_marked_and_unknown_is_not_red():
    lab = Lab(retired=["old[1-2]"], maintenance=["FIX"])
    gone = [parent(2**n, machine=name) for n, name in enumerate(["lost", "old1.example", "fix"], 1)]
    lab.see(slot(), *gone, parent(16, machine="pilot", IS_GLIDEIN=True))
    silent_pilot = parent(32, machine="pilot2", IS_GLIDEIN=True, LastHeardFrom=NOW - 800)
    assert lab.see(slot(), silent_pilot).legend() == {"free": 1, "missing": 2, "maintenance": 8}
    assert scrape_of(lab.snapshot).by("machine_missing", "machine") == {"lost": 1}
    assert lab.see(slot(), down=True).legend() == {"unknown": 1 + 2, "maintenance": 8}
    assert scrape_of(lab.snapshot).value("pool_machines_missing") is None


def test_the_node_list_matches_short_names_and_is_read_again_when_it_changes(tmp_path):
    nodes = tmp_path / "nodes"
    nodes.write_text("NODE[1-2] 4\nshort.example 2\nnode1.elsewhere 8\n")
    lab = Lab(list=nodes).see(slot(), slot(machine="short"))
    assert lab.legend() == {"free": 2, "missing": 4 + 8}
    nodes.write_text("node2 4 maintenance\nnode3 many\nnode4\n")
    assert lab.see(slot(), slot(machine="short")).legend() == {
        "free": 2,
        "maintenance": 4,
        "missing": 0,
    }
    assert lab.drawn().warnings[0].startswith(f"{nodes}:2: ")


def test_machines_are_remembered_across_a_restart(store):
    store.machines.record(
        4e9, [MachineAd("lab", name, None, name == "pilot", 4, "") for name in ("lost", "pilot")]
    )
    assert Lab(store).see().legend() == {"missing": 4}
