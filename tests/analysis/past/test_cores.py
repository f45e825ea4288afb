"""What was on the cores at a moment, from samples, finished jobs, queued jobs and attempts."""

from dataclasses import replace

import pytest

from condorscope.analysis.machines.mosaic import MosaicView
from condorscope.analysis.past.cores import PastInputs, past_mosaic
from condorscope.analysis.past.machine import past_machine
from condorscope.analysis.past.samples import Then
from condorscope.auth.viewer import LOCAL_USER, member
from condorscope.collect.freshness import clock
from condorscope.collect.intake import AdIntake
from condorscope.collect.trend_samples import sample_machines
from condorscope.model.causes import Cause, Failure
from condorscope.model.errors import NotFound
from condorscope.settings.schema import Settings
from condorscope.store.machines import MachineAd
from tests.support.ads import NOW, ScriptedPool, batch, finished, job, parent, snapshot_of, texts
from tests.support.inputs import reader_of

DAY = 86400
AT = NOW - 500


def ran(cluster, machine, start, end, **more):
    """A job whose last attempt took from `start` until `end` seconds after AT."""
    times = {"JobStartDate": AT + start, "JobCurrentStartDate": AT + start, "Cmd": "/bin/secret"}
    times |= {"CompletionDate": AT + end, "EnteredCurrentStatus": AT + end}
    times |= {"RemoteWallClockTime": end - start, "CommittedTime": end - start}
    return finished(cluster, LastRemoteHost=f"slot1@{machine}", **times | more)


def restarted(cluster):
    """It first started before AT, and ran to its end on `b` later."""
    return ran(cluster, "b", 100, 200, JobStartDate=AT - 300, NumJobStarts=2, NumShadowStarts=2)


def first_attempt(cluster, machine, end):
    own = {"JobCurrentStartDate": AT - 300, "EpochWriteDate": AT + end, "NumShadowStarts": 1}
    return job(cluster, JobStatus=2, RemoteHost=f"slot1@{machine}", **own)


def running(cluster, machine, start):
    own = {"JobStartDate": AT + start, "JobCurrentStartDate": AT + start, "ServerTime": NOW}
    return job(cluster, JobStatus=2, NumJobStarts=1, RemoteHost=f"slot1@{machine}", **own)


@pytest.fixture
def inputs(store):
    """At AT, `a` has 7 of 8 cores allocated, `b` has none of 4, and `gone` does not report."""
    for when, version in ((AT - 400, 1), (AT + 100, 2)):
        sizes = {"a": 8, "b": 4, "gone": 2} | ({"new": 16} if when > AT else {})
        ads = [MachineAd("lab", m, None, False, n, f"V = {version}") for m, n in sizes.items()]
        store.machines.record(when, ads)
    then = ScriptedPool([parent(8, machine="a", Cpus=1), parent(4, machine="b")])
    store.trends.add_samples(AT // 60 * 60, 60, 60, sample_machines(snapshot_of(lab=then), clock()))
    jobs = [ran(1, "a", -100, 50, RequestCpus=4), ran(2, "a", -100, 0), ran(3, "a", 1, 50)]
    jobs += [restarted(4), restarted(5), restarted(6), ran(7, "glidein", -5, 5)]
    store.history.write(batch(*jobs))
    attempts = texts(first_attempt(4, "a", 10), first_attempt(5, "a", -10))
    store.history.write(AdIntake().attempts(attempts).batch)
    now = ScriptedPool(
        [parent(64, machine="new")], {"ap": [running(8, "a", -50), running(9, "b", 5)]}
    )
    reader = reader_of(store, snapshot_of(lab=now))
    return PastInputs(reader, store.trends, store.machines, Settings(), LOCAL_USER)


def legend(inputs, at=AT, now=NOW, **view):
    found = past_mosaic(inputs, Then(at, now, 60), MosaicView(**view))
    return {entry.key: entry.cores for entry in found.legend}, found


def test_the_mosaic_has_each_core_of_then_once(inputs):
    cores, found = legend(inputs)
    assert cores == {"ran": 7, "unrecorded": 1, "unallocated": 5, "absent": 2}
    assert found.machines.names == ["a", "b", "glidein", "gone"]
    # Job 6 has no record of its first attempt. That of job 5 shows that it was waiting.
    assert [line[:23] for line in found.shortfalls] == ["1 job may have run then"]
    assert legend(inputs, colour="owner")[0]["name:alice"] == 7
    assert legend(inputs, colour="memory")[0] == cores


def test_jobs_with_more_cores_than_their_machine_are_pointed_out(inputs, store):
    store.history.write(batch(ran(10, "b", -10, 10, RequestCpus=5)))
    assert "more cores than b had" in legend(inputs)[1].shortfalls[-1]


def test_a_machine_has_the_jobs_and_the_ad_of_then(inputs):
    found = past_machine(inputs, Then(AT, NOW, 60), "A")
    assert [(block.job_id, block.wall_seconds) for block in found.blocks if block.job_id] == [
        ("1.0", 100),
        ("4.0", 300),
        ("8.0", 50),
    ]
    assert {block.cpu_efficiency for block in found.blocks} == {None}
    assert (found.presence, found.sizes["cores"].allocated, found.ad) == ("online", 7, {"V": "1"})
    assert len(found.versions) == 1
    presences = [past_machine(inputs, Then(AT, NOW, 60), name).presence for name in ("gone", "new")]
    assert presences == ["absent", "unknown"]
    with pytest.raises(NotFound):
        past_machine(inputs, Then(AT, NOW, 60), "never")


def test_in_a_gap_or_under_a_mean_no_core_is_called_unallocated(inputs, store):
    cores, found = legend(inputs, AT - 70)
    assert (found.record.kind, cores) == ("before_records", {"ran": 7, "unknown": 7})
    store.tidy(NOW + 8 * DAY, None, None)
    cores, found = legend(inputs, now=NOW + 8 * DAY)
    assert (found.record.kind, cores) == ("mean", {"ran": 7, "unknown": 8})
    machine = past_machine(inputs, Then(AT, NOW + 8 * DAY, 60), "a")
    assert (machine.sizes, machine.mean_sizes["cores"].allocated) == (None, 7)


def test_a_queue_that_is_down_now_is_named_and_its_cores_are_not_called_unallocated(inputs):
    snapshot = inputs.jobs.snapshot
    (schedd,) = snapshot.schedds
    down = replace(schedd, counts=schedd.counts.failed(Failure(Cause.REFUSED)))
    jobs = replace(inputs.jobs, snapshot=replace(snapshot, schedds=(down,)))
    cores, found = legend(replace(inputs, jobs=jobs))
    assert (cores["unrecorded"], cores["unallocated"]) == (2, 5)
    assert any("The queue of ap cannot be read" in line for line in found.shortfalls)


def test_finished_jobs_end_at_the_moment_and_hide_what_they_hide_now(inputs):
    def commands(viewer):
        found = past_machine(replace(inputs, viewer=viewer), Then(AT + 1, NOW, 60), "a")
        return [(each.job_id, each.command) for each in found.recent]

    assert commands(LOCAL_USER) == [("2.0", "secret")]
    assert commands(member(owners=frozenset({"bob"}))) == [("2.0", None)]
