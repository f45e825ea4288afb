"""A server's batches, on both stores."""

import pytest

from condorscope.analysis.status.scope import BatchScope
from condorscope.analysis.status.served import served_batches
from condorscope.auth.viewer import LOCAL_USER, Grant, member
from tests.support.ads import NOW, ScriptedPool, batch, finished, job, snapshot_of
from tests.support.inputs import reader_of

DAGMAN = {"JobStatus": 2, "JobUniverse": 7, "Cmd": "/usr/bin/condor_dagman"}
SCAN = {"JobBatchName": "scan", "TotalSubmitProcs": 5}
FIGURES = ("state", "total", "done", "failed", "running", "idle", "held", "pending", "unknown")


def cpu(busy, cores):
    times = {"RemoteWallClockTime": 100, "RemoteUserCpu": busy, "CumulativeRemoteUserCpu": busy}
    return times | {"RequestCpus": cores, "CpusProvisioned": cores, "RemoteSysCpu": 0}


@pytest.fixture
def ask(store):
    long_ago = dict.fromkeys(("CompletionDate", "EnteredCurrentStatus"), NOW - 10**6)
    store.history.write(
        batch(
            finished(1, JobBatchName="scan", QDate=NOW - 2 * 10**6, **long_ago),
            finished(2, 0, **SCAN, **cpu(100, 1)),
            finished(2, 1, **SCAN, **cpu(100, 3), ExitCode=4),
            finished(4, DAGManJobId=3, DAGNodeName="A"),
            finished(9, Owner="bob"),
            finished(20, Owner="cleo", JobBatchName="fit", ExitCode=1, CompletionDate=NOW - 50),
            finished(21, Owner="cleo", JobBatchName="fit", QDate=NOW - 40, CompletionDate=NOW - 5),
        )
    )
    over_memory = {"JobStatus": 5, "HoldReasonCode": 34, "HoldReason": "Job has gone over memory"}
    queue = [
        job(2, 3, **SCAN, **over_memory),
        job(3, **DAGMAN, DAG_NodesTotal=4, DAG_NodesDone=0, DAG_AdUpdateTime=NOW - 10**5),
        job(5, **DAGMAN, DAGManJobId=3, DAGNodeName="S", DAG_NodesTotal=1),
        *(job(6, proc, DAGManJobId=5, DAGNodeName="X") for proc in range(3)),
    ]
    reader = reader_of(store, snapshot_of(lab=ScriptedPool(queues={"ap": queue})))

    def batches(viewer=LOCAL_USER, owners=("alice",), **more):
        scope = BatchScope(owners, NOW - 86400, **more)
        return {b.cluster_id: b for b in served_batches(reader, viewer, scope, False).batches}

    return batches


def test_each_job_and_node_counts_once(ask):
    found = ask()
    assert {cluster: [getattr(b, name) for name in FIGURES] for cluster, b in found.items()} == {
        2: ["stuck", 5, 1, 1, 0, 0, 1, 1, 1],
        3: ["running", 4, 1, 0, 0, 1, 0, 2, 0],
        5: ["queued", 1, 0, 0, 0, 1, 0, 0, 0],
    }
    assert list(map(str, found[2].troubles)) == ["1 held: over memory", "1 failed: exit code 4"]
    assert found[2].cpu_efficiency == pytest.approx((100 + 100) / (100 + 300))
    assert list(ask(workflow_id="dag:3")) == [3, 5]
    (alone,) = ask(cluster_id=2, proc_id=0).values()
    assert (alone.state, alone.total) == ("done", 1)


def test_a_user_sees_their_own_and_what_is_shared_with_them(ask):
    bob = member(owners=frozenset({"bob"}), login="bob")
    assert list(ask(bob, None)) == [9]
    assert ask(bob) == ask(bob, cluster_id=2) == {}
    friend = member(owners=frozenset({"bob"}), grants=(Grant("ap", "alice", "dag:3", None),))
    assert list(ask(friend)) == [3, 5]


def test_failures_before_a_later_submit_still_count_but_call_for_no_step(ask):
    fit = ask(owners=("cleo",))[20]
    assert (fit.done, fit.failed) == (1, 1)
    assert [(t.text, t.is_wrong) for t in fit.troubles] == [
        ("exit code 1, before cluster 21 was submitted", False)
    ]
