from collections import Counter

import pytest

from condorscope.analysis.workflows.listing import list_workflows
from condorscope.analysis.workflows.node_story import node_story
from condorscope.analysis.workflows.reading import WorkflowReader
from condorscope.analysis.workflows.stages import stage_names
from condorscope.auth.viewer import LOCAL_USER
from condorscope.model.workflow import Node, WorkflowRun
from tests.support.ads import NOW, ScriptedPool, batch, finished, job, snapshot_of
from tests.support.inputs import detail_of, reader_of, workflows_of

DAGMAN = {"JobUniverse": 7, "Cmd": "/usr/bin/condor_dagman", "JobBatchName": "a.dag+1"}


@pytest.fixture
def reader(store):
    def node(name, **more):
        return {"DAGManJobId": 1, "DAGNodeName": name, "JobBatchName": "a.dag+1", **more}

    store.history.write(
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
    return reader_of(store, snapshot)


def test_dags_batches_clusters_and_bursts_are_listed_alike(reader, store):
    filters = dict.fromkeys(("owner", "kind", "status", "name"))
    rows = list_workflows(reader, LOCAL_USER, filters, "2026-01-01", None, range(99)).workflows
    assert {row.id: (row.status, row.total, row.done, row.failed, row.held) for row in rows} == {
        "dag:1": ("held", 9, 1, 0, 1),
        "batch:alice:scan": ("running", 3, 2, 0, 0),
        "cluster:10": ("failed", 3, 1, 2, 0),
        "run:alice:20": ("done", 2, 2, 0, 0),
        "run:alice:22": ("done", 1, 1, 0, 0),
    }
    for row in rows:
        assert sum(detail_of(reader, store, row.id).workflow.by_status.values()) == row.total


def test_from_ads_alone_nodes_with_no_job_are_waiting(reader, store):
    workflow = detail_of(reader, store, "dag:1").workflow
    assert [(n.name, n.status, n.attempts) for n in workflow.nodes] == [
        ("A", "done", 2),
        ("B", "held", 1),
    ]
    assert (workflow.by_status["waiting"], workflow.edges) == (7, [(0, 1)])
    assert "from job ads alone" in workflow.notes[0]


def stages(*names):
    """The names of one argument are on one level."""
    levels = [(name, depth) for depth, some in enumerate(names) for name in some.split()]
    found = stage_names([Node(name) for name, _ in levels], [depth for _, depth in levels])
    return dict(Counter(found))


def test_a_long_common_prefix_does_not_make_one_stage():
    analysis = " ".join(f"run_data0_analysis_par{n}" for n in range(6))
    assert stages("run_data0_generation", analysis, "run_data0_merge") == {
        "generation": 1,
        "analysis_par": 6,
        "merge": 1,
    }
    assert len(stages("setup", "run_data0_generation", analysis, "run_data0_merge")) == 4


def test_numbers_and_samples_name_items_unless_they_name_stages():
    assert stages("fit_ab fit_cd fit_ef fit_gh fit_ij", "sum1 sum2") == {"fit": 5, "sum": 2}
    steps = (" ".join(f"step{step}_{n}" for n in range(4)) for step in (1, 2))
    assert stages(*steps) == {"step1": 4, "step2": 4}


def detail(store, key, *queue):
    snapshot = snapshot_of(lab=ScriptedPool(queues={"ap": list(queue)}))
    reader = reader_of(store, snapshot)
    filters = dict.fromkeys(("owner", "kind", "status", "name"))
    (row,) = list_workflows(reader, LOCAL_USER, filters, "2026-01-01", None, range(9)).workflows
    return row, detail_of(reader, store, key).workflow


def test_from_ads_alone_what_a_failed_node_blocks_is_unknown(store):
    store.history.write(batch(finished(2, ExitCode=1, DAGManJobId=1, DAGNodeName="A")))
    counts = {"DAG_NodesTotal": 3, "DAG_NodesFailed": 1, "DAG_NodesFutile": 2, "DAG_Status": 6}
    dagman = job(1, JobStatus=2, **DAGMAN, **counts, DAG_AdUpdateTime=NOW + 5)
    row, workflow = detail(store, "dag:1", dagman)
    assert [(failed.name, failed.blocks) for failed in workflow.failed] == [("A", None)]
    assert (row.status, workflow.status, workflow.by_status["futile"]) == ("halted", "halted", 2)


@pytest.mark.parametrize(("done", "queued"), [(0, 2), (1, 1), (2, 0)])
def test_an_end_just_before_dagman_counted_is_counted_once(embedded, done, queued):
    ends = {"DAGManJobId": 1, "CompletionDate": NOW - 12, "EnteredCurrentStatus": NOW - 12}
    embedded.history.write(batch(*(finished(n, **ends, DAGNodeName=f"N{n}") for n in (2, 3))))
    counts = {"DAG_NodesTotal": 5, "DAG_NodesDone": done, "DAG_NodesQueued": queued}
    dagman = job(1, JobStatus=2, **DAGMAN, **counts, DAG_AdUpdateTime=NOW - 10)
    row, workflow = detail(embedded, "dag:1", dagman)
    assert (row.done, workflow.by_status["done"]) == (2, 2)


def test_work_that_is_all_held_has_no_estimated_finish(store):
    store.history.write(batch(*(finished(1, n) for n in range(3))))
    for found in detail(store, "cluster:1", job(1, 3, JobStatus=5)):
        assert (found.status, found.estimated_finish) == ("held", None)


def test_jobs_of_a_cluster_that_are_not_on_record_are_not_taken_for_done(store):
    store.history.write(batch(finished(1, 0, TotalSubmitProcs=5)))
    row, workflow = detail(store, "cluster:1")
    assert (row.status, row.done, row.total) == ("unknown", 1, 5)
    assert (workflow.status, workflow.by_status["unknown"]) == ("unknown", 4)


def test_from_ads_alone_a_nodes_result_is_said_to_be_its_jobs(store):
    store.history.write(batch(finished(2, ExitCode=1, DAGManJobId=1, DAGNodeName="A")))
    queue = [job(1, JobStatus=2, **DAGMAN)]
    snapshot = snapshot_of(lab=ScriptedPool(queues={"ap": queue}))
    reader = reader_of(store, snapshot)
    assert (
        "by its job alone"
        in WorkflowReader(workflows_of(reader, store), LOCAL_USER, "ap", "dag:1").node("A").summary
    )


def test_a_futile_node_names_the_nodes_that_failed_above_it():
    statuses = {"a": "failed", "b": "futile", "c": "failed", "d": "futile", "apart": "failed"}
    nodes = [Node(name, status=status) for name, status in statuses.items()]
    run = WorkflowRun("x.dag", "failed", nodes, [([0], [1]), ([1, 2], [3])])
    assert node_story(run, "d", NOW).summary.endswith("failed: c, a.")


def test_the_list_counts_a_dags_held_nodes_and_not_their_jobs(store):
    held = [job(2, n, JobStatus=5, DAGManJobId=1, DAGNodeName="A") for n in range(3)]
    row, workflow = detail(store, "dag:1", job(1, JobStatus=2, **DAGMAN, DAG_NodesTotal=2), *held)
    assert (row.held, row.total) == (workflow.by_status["held"], 2) == (1, 2)
