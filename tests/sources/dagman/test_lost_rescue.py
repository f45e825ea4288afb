"""The rules are those by which DAGMan writes a rescue file."""

from condorscope.model.workflow import Node, NodeAttempt
from condorscope.sources.dagman.attempts import NodeAttempts
from condorscope.sources.dagman.dag_file import Dag
from condorscope.sources.dagman.lost_rescue import reconstruct_rescue
from condorscope.sources.dagman.run_files import LoggedDagRun
from condorscope.sources.dagman.run_section import DagmanProcess, RunSection

PASSED, FAILED = NodeAttempt(job_result=0), NodeAttempt(job_result=3, failed_jobs=1)


def after(dag, settings=None, **tries):
    first = LoggedDagRun(
        RunSection([DagmanProcess(0, settings=settings or {})]), 1, NodeAttempts(), tries
    )
    second = LoggedDagRun(
        RunSection([DagmanProcess(9, loaded="x.dag.rescue001")]), 2, NodeAttempts(), {}
    )
    return reconstruct_rescue(dag, [first, second])


def test_a_failed_node_is_done_if_all_its_children_are_weak():
    nodes = [Node("weak"), Node("mixed"), Node("a"), Node("b")]
    dag = Dag(nodes, [([0, 1], [2]), ([1], [3])], weak_links=[0])
    assert after(dag, weak=[FAILED], mixed=[FAILED]).done == {"weak"}


def test_a_tolerance_forgives_jobs_and_a_post_script_must_have_run():
    nodes = [
        Node("one", tolerance=1),
        Node("none"),
        Node("with_attempts", has_post=True),
        Node("plain"),
    ]
    third = NodeAttempt(job_result=3, jobs=3, failed_jobs=1)
    found = after(Dag(nodes), one=[third], none=[third], with_attempts=[PASSED], plain=[PASSED])
    assert found.done == {"one", "plain"}


def test_retries_are_used_up_only_where_dagman_does_not_reset_them():
    dag, keep = Dag([Node("a", retries=3)]), {"DAGMAN_RESET_RETRIES_UPON_RESCUE": "False"}
    assert after(dag, keep, a=[FAILED] * 3).retries == {"a": 1}
    assert after(dag, a=[FAILED] * 3).retries == {}
