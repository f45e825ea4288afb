import pytest

from condorscope.analysis.jobs.waste import waste_report
from condorscope.auth.viewer import LOCAL_USER
from condorscope.settings.schema import Settings
from tests.support.ads import NOW, ScriptedPool, batch, finished, job, snapshot_of
from tests.support.inputs import reader_of

HOUR = {"RemoteWallClockTime": 3600.0, "RemoteSysCpu": 0.0}


@pytest.fixture
def wasted(store):
    store.history.write(
        batch(
            finished(
                1, **HOUR, RequestCpus=8, RemoteUserCpu=3600.0, RequestMemory=16384, MemoryUsage=800
            ),
            finished(
                2,
                **HOUR,
                RequestCpus=8,
                RemoteUserCpu=7200.0,
                RequestMemory=16384,
                MemoryUsage=1600,
            ),
            finished(
                3, **HOUR, Owner="bob", RemoteUserCpu=9000.0, RequestGPUs=2, GPUsAverageUsage=0.0
            ),
        )
    )
    now = {"JobStatus": 2, "Owner": "bob", "RequestCpus": 4, "CpusUsage": 0.0, "ServerTime": NOW}
    running = [
        job(n, **now, RemoteUserCpu=1.0 * age, RemoteWallClockTime=0.0, ShadowBday=NOW - age)
        for n, age in ((4, 7200), (5, 60))
    ]
    snapshot = snapshot_of(lab=ScriptedPool(queues={"ap": running}))
    reader = reader_of(store, snapshot)
    return lambda resource: waste_report(
        reader, Settings().mosaic.young, LOCAL_USER, resource, None, "2026-01-01", None
    )


def test_cores(wasted):
    found = wasted("cores")
    assert [(j.job.job_id, j.wasted, j.better) for j in found.jobs] == [
        ("1.0", 7, "request_cpus = 1"),
        ("4.0", 2 * 3, "request_cpus = 1"),
        ("2.0", 6, "request_cpus = 2"),
    ]
    alice, bob = found.users
    assert (alice.wasted, alice.wasted_share, alice.better) == (13, 13 / 16, "request_cpus = 2")
    # A job that uses more than it has makes up for nothing.
    assert bob.wasted == 6


def test_memory_and_gpus_leave_out_what_was_not_measured(wasted):
    memory, gpus = wasted("memory_bytes"), wasted("gpus")
    assert [(u.owner, u.wasted / 2**20, u.better) for u in memory.users] == [
        ("alice", 2 * 16384 - 2400, "request_memory = 2 GB")
    ]
    assert memory.unmeasured_jobs == 2
    assert [(j.wasted, j.better) for j in gpus.jobs] == [(2, "request_gpus = 0")]


def test_a_job_that_crashed_is_no_ground_for_a_smaller_request(store):
    small = {"RequestMemory": 16384, "MemoryProvisioned": 16384, "MemoryUsage": 3}
    store.history.write(batch(finished(1, ExitCode=1, **small), finished(2, Owner="bob", **small)))
    reader = reader_of(store, snapshot_of())
    found = waste_report(
        reader, Settings().mosaic.young, LOCAL_USER, "memory_bytes", None, "2026-01-01", None
    )
    advice = {"alice": None, "bob": "request_memory = 128 MB"}
    assert {user.owner: user.better for user in found.users} == advice
    assert {row.job.owner: row.better for row in found.jobs} == advice
