import numpy as np
import pytest

from condorscope.analysis.forecasts.remaining_work import past_work, remaining_work
from condorscope.analysis.forecasts.simulation import EarlierWork, finish_time
from condorscope.analysis.forecasts.survival import SurvivalCurve
from condorscope.model.workflow import Node, NodeAttempt, WorkflowRun

START, NOW = 1000, 100_000


def done(name, seconds, category=None, start=START):
    tries = [NodeAttempt(submitted=start, started=start, ended=start + seconds)]
    return Node(name, category=category, status="done", tries=tries)


def running(name, age, category=None):
    tries = [NodeAttempt(submitted=NOW - age, started=NOW - age, queued_as="running")]
    return Node(name, category=category, status="running", tries=tries)


def past(stage, seconds):
    return [done(f"{stage}_{n}", seconds, stage) for n in range(100)]


def to_run(stage, nodes):
    return [Node(f"{stage}_new{n}", category=stage) for n in range(nodes)]


def dag(nodes, links=(), status="running", **more):
    return WorkflowRun("a.dag", status, nodes, list(links), 1, START, **more)


def median(run, earlier=None):
    return finish_time(remaining_work(run, NOW), earlier or EarlierWork()).median


def test_a_chain_takes_the_sum_of_its_stages_whatever_the_pace_so_far():
    nodes = [running("a_x", 40, "a"), *to_run("b", 2), *past("a", 100), *past("b", 3000)]
    assert median(dag(nodes, [([0], [1]), ([1], [2])])) == pytest.approx(60 + 6000, rel=0.03)


@pytest.mark.parametrize(
    ("throttles", "rounds"), [({}, 1), ({"a": 4}, 5), ({"maxjobs": 2}, 10), ({"b": 1}, 1)]
)
def test_throttles_decide_how_many_rounds_are_left(throttles, rounds):
    run = dag([*to_run("a", 20), *past("a", 600)], throttles=throttles)
    assert median(run) == pytest.approx(600 * rounds, rel=0.03)


def test_a_backlog_moves_at_the_width_that_the_pool_gives():
    idle = [NodeAttempt(submitted=START, queued_as="idle")]
    nodes = [Node(f"a_i{n}", category="a", status="idle", tries=idle) for n in range(200)]
    nodes += [*(running(f"a_r{n}", 0, "a") for n in range(10)), *past("a", 600)]
    assert median(dag(nodes)) == pytest.approx(21 * 600, rel=0.08)


def test_a_final_node_and_a_sub_dag_are_waited_for():
    inner = running("inner", 10, "sub")
    inner.subdag = dag([*to_run("a", 3), *past("a", 600)], throttles={"maxjobs": 1})
    final = Node("last", kind="final", category="b")
    assert median(dag([inner, final, *past("b", 100)])) == pytest.approx(1900, rel=0.05)


def test_a_stage_that_has_not_run_goes_by_earlier_runs_or_is_in_doubt():
    run = dag([*to_run("b", 1), *past("a", 100)])
    alone = finish_time(remaining_work(run, NOW), EarlierWork())
    low, high = alone.quantiles([0.1, 0.9])
    assert (alone.unseen_stages, high > 10 * low) == (1, True)
    earlier = SurvivalCurve.estimate(np.full(9, 5000.0), np.ones(9, bool), np.ones(9))
    assert median(run, EarlierWork(lambda stage: earlier)) == pytest.approx(5000, rel=0.03)


@pytest.mark.parametrize(
    ("run", "reason"),
    [
        (dag([Node("a", status="held"), running("b", 5)]), "releases it"),
        (dag([running("a", 5)], status="halted"), "halted"),
        (dag([running("a", 5)], unlisted={"waiting": 3}, has_all_links=False), "not read"),
    ],
)
def test_what_cannot_be_foreseen_says_why(run, reason):
    assert reason in remaining_work(run, NOW)


def test_a_finished_run_is_replayed_without_its_later_times():
    nodes = [done("a_1", 100), done("a_2", 5000), done("a_3", 70, start=START + 5000)]
    run = dag(nodes, [([1], [2])], "done", ended=START + 5075)
    [(work, end)] = past_work(run, True, [0.4])
    assert (work.at, end, [node.age for node in work.nodes]) == (1100, 6075, [100, None])
    assert [seconds for stage in work.stages.values() for seconds in stage.ended] == [100]
