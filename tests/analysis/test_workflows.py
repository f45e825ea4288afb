import pytest

from condorscope.analysis.backend import Backend
from condorscope.analysis.viewer import LOCAL_USER
from condorscope.analysis.workflows.listing import list_workflows
from condorscope.analysis.workflows.served import workflow_detail
from condorscope.settings.schema import Settings
from tests.support.ads import NOW, ScriptedPool, batch, finished, job, snapshot_of

DAGMAN = {"JobUniverse": 7, "Cmd": "/usr/bin/condor_dagman", "JobBatchName": "a.dag+1"}


@pytest.fixture
def backend(store):
    def node(name, **more):
        return {"DAGManJobId": 1, "DAGNodeName": name, "JobBatchName": "a.dag+1", **more}

    store.write(
        batch(
            finished(2, **node("A", ExitCode=1)),
            finished(3, **node("A")),
            *(finished(10, n, ExitCode=n) for n in range(3)),
            *(finished(n, JobBatchName="scan") for n in (11, 12)),
            *(
                finished(20 + n, Cmd=f".condor_run.{n}", QDate=NOW - 9000 + t)
                for n, t in enumerate([0, 60, 5000])
            ),
        )
    )
    queue = [
        job(1, JobStatus=2, **DAGMAN, DAG_NodesTotal=9, DAG_NodesDone=1),
        job(4, **node("B", DAGParentNodeNames="A", JobStatus=5)),
        job(13, JobBatchName="scan"),
    ]
    snapshot = snapshot_of(lab=ScriptedPool(queues={"ap": queue}))
    return Backend(Settings(), store, None, lambda: snapshot)


def test_dags_batches_clusters_and_bursts_are_listed_alike(backend):
    filters = dict.fromkeys(("owner", "kind", "status", "name"))
    rows = list_workflows(backend, LOCAL_USER, filters, "2026-01-01", None, range(99)).workflows
    assert {row.id: (row.status, row.total, row.done, row.failed, row.held) for row in rows} == {
        "dag:1": ("running", 9, 1, 0, 1),
        "batch:alice:scan": ("running", 3, 2, 0, 0),
        "cluster:10": ("failed", 3, 1, 2, 0),
        "run:alice:20": ("done", 2, 2, 0, 0),
        "run:alice:22": ("done", 1, 1, 0, 0),
    }
    for row in rows:
        assert (
            sum(workflow_detail(backend, LOCAL_USER, "ap", row.id).workflow.by_status.values())
            == row.total
        )


def test_from_ads_alone_nodes_with_no_job_are_waiting(backend):
    workflow = workflow_detail(backend, LOCAL_USER, "ap", "dag:1").workflow
    assert [(n.name, n.status, n.attempts) for n in workflow.nodes] == [
        ("A", "done", 2),
        ("B", "held", 1),
    ]
    assert (workflow.by_status["waiting"], workflow.edges) == (7, [(0, 1)])
    assert "from job ads alone" in workflow.notes[0]
