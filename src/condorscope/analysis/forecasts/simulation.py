"""Plays the rest of a DAG or a batch through many times, to see when it ends."""

import heapq
import math
from collections import Counter, deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from condorscope.analysis.forecasts.remaining_work import (
    BACKLOG_SECONDS,
    RemainingWork,
    StageTimes,
    remaining_work,
)
from condorscope.analysis.forecasts.survival import Floats, SurvivalCurve
from condorscope.model.units.times import moment
from condorscope.model.workflow import NodeGraph, WorkflowRun

# How many nodes are played in all, over as many trials as that allows.
_NODES_PLAYED, _MOST_TRIALS = 30_000, 60
# With this many ended nodes, a stage's own times count for more than those of earlier work.
_ENOUGH_ENDED = 5
# How far the times of a whole stage may be off, as the standard deviation of their logarithm.
_DOUBT_OF_ONE_NODE, _DOUBT_OF_EARLIER_WORK, _DOUBT_OF_OTHER_STAGES = 0.3, 0.2, 1.0
_DOUBT_OF_WIDTH, _LEAST_DOUBT = 0.3, 0.1
_LONGEST_SECONDS = 3e8


class EarlierWork(NamedTuple):
    """What a server knows beyond a run itself."""

    # Gives the run times of earlier jobs like a stage's.
    run_times: Callable[[StageTimes], SurvivalCurve | None] = lambda stage: None
    # The wait of the run's next job.
    wait: SurvivalCurve | None = None


@dataclass(frozen=True)
class FinishTime:
    """The seconds until a run ends, as a log-normal distribution fitted to the trials."""

    median: float
    doubt: float
    # The stages of which no node has ever run, and which are taken to be like the others.
    unseen_stages: int

    def quantiles(self, levels: Sequence[float]) -> Floats:
        scores = np.array([NormalDist().inv_cdf(level) for level in levels])
        return np.asarray(np.minimum(self.median * np.exp(self.doubt * scores), _LONGEST_SECONDS))


def _curve(ended: list[float], running: list[float]) -> SurvivalCurve | None:
    seconds = np.array([*ended, *running], float)
    has_ended = np.arange(len(seconds)) < len(ended)
    return SurvivalCurve.estimate(seconds, has_ended, np.ones(len(seconds))) if ended else None


def _stage_curves(
    work: RemainingWork, earlier: EarlierWork
) -> dict[str, tuple[SurvivalCurve, float]] | None:
    """Each open stage's run times and the doubt about them, or None if nothing tells of one."""
    of_all = _curve([seconds for stage in work.stages.values() for seconds in stage.ended], [])
    found = {}
    for name in dict.fromkeys(node.stage for node in work.nodes):
        stage = work.stages[name]
        if len(stage.ended) < _ENOUGH_ENDED and (curve := earlier.run_times(stage)):
            found[name] = curve, _DOUBT_OF_EARLIER_WORK
        elif curve := _curve(stage.ended, stage.running):
            found[name] = curve, _DOUBT_OF_ONE_NODE / math.sqrt(len(stage.ended))
        elif of_all:
            found[name] = of_all, _DOUBT_OF_OTHER_STAGES
        else:
            return None
    return found


def _normal_scores(random: np.random.Generator, trials: int) -> Floats:
    """A standard normal value for each trial, spread evenly so that few trials are enough."""
    return random.permutation([NormalDist().inv_cdf((n + 0.5) / trials) for n in range(trials)])


def _widths(work: RemainingWork, random: np.random.Generator, trials: int) -> Floats:
    """How many nodes the pool lets run at once, in each trial."""
    running, size = sum(node.age is not None for node in work.nodes), len(work.nodes)
    if work.has_backlog and work.most_at_once:
        spread = np.exp(_DOUBT_OF_WIDTH * _normal_scores(random, trials))
        return np.asarray(np.maximum(1, np.round((running or work.most_at_once) * spread)))
    # The pool has not held it back yet, so it has room for some more, or for all.
    least = max(work.most_at_once, math.sqrt(size))
    return np.ceil(least * max(1, size / least) ** np.minimum(1, 2 * random.random(trials)))


def _play(work: RemainingWork, graph: NodeGraph, seconds: list[float], width: float) -> float:
    """Runs each node once its parents have ended and the throttles allow. Returns the last end."""
    nodes, caps = work.nodes, work.throttles
    width = min(width, caps.get("maxjobs", math.inf))
    open_parents = [len(parents) for parents, _ in graph.links]
    open_links = [len(links) for links in graph.into]
    ready: dict[str, deque[int]] = {}
    running: list[tuple[float, int]] = []
    used, now, final = Counter[str](), 0.0, 0.0
    lanes = [node.category if node.category and node.category in caps else "" for node in nodes]
    for number, node in enumerate(nodes):
        if node.age is not None or node.is_closing:
            heapq.heappush(running, (seconds[number], number))
            used[lanes[number]] += 1
            open_links[number] = -1
        elif node.is_final:
            final = seconds[number]
        elif not open_links[number]:
            ready.setdefault(lanes[number], deque()).append(number)
    while True:
        for lane, waiting in ready.items():
            while waiting and len(running) < width and used[lane] < caps.get(lane, math.inf):
                number = waiting.popleft()
                heapq.heappush(running, (now + seconds[number], number))
                used[lane] += 1
        if not running:
            return now + final
        now, number = heapq.heappop(running)
        used[lanes[number]] -= 1
        for link in graph.out_of[number]:
            open_parents[link] -= 1
            for child in () if open_parents[link] else graph.links[link][1]:
                open_links[child] -= 1
                if not open_links[child]:
                    ready.setdefault(lanes[child], deque()).append(child)


def finish_time(
    work: RemainingWork, earlier: EarlierWork, fewest_trials: int = 5
) -> FinishTime | None:
    """Forecasts the end of a run. None if nothing tells how long its nodes wait or run."""
    curves, nodes = _stage_curves(work, earlier), work.nodes
    if curves is None or not (work.waits or earlier.wait):
        return None
    trials = max(fewest_trials, min(_MOST_TRIALS, _NODES_PLAYED // len(nodes)))
    # The same state gives the same forecast, so that a page does not flicker.
    random = np.random.default_rng(0)
    levels = random.random((len(nodes), trials))
    factors = {
        n: np.exp(doubt * _normal_scores(random, trials)) for n, (_, doubt) in curves.items()
    }
    seconds = np.zeros_like(levels)
    to_start: dict[str, list[int]] = {}
    for number, node in enumerate(nodes):
        if node.subdag:
            if not (inner := finish_time(node.subdag, earlier._replace(wait=None), fewest_trials)):
                return None
            seconds[number] = inner.quantiles(levels[number].tolist())
        elif node.age is not None:
            left = curves[node.stage][0].remaining(levels[number], node.age)
            seconds[number] = left * factors[node.stage]
        elif not node.is_closing:
            to_start.setdefault(node.stage, []).append(number)
    # Behind a backlog a node waits for room, which the play itself accounts for.
    shortest = min(*work.waits, BACKLOG_SECONDS) if work.waits else 0
    waits = [shortest] if work.has_backlog or not work.waits else work.waits
    for stage, numbers in to_start.items():
        runs = curves[stage][0].remaining(levels[numbers]) * factors[stage]
        seconds[numbers] = runs + random.choice(waits, runs.shape)
    seconds += work.script_seconds
    graph, widths = NodeGraph(len(nodes), work.links), _widths(work, random, trials)
    ends = np.array([_play(work, graph, seconds[:, n].tolist(), widths[n]) for n in range(trials)])
    if earlier.wait and all(node.age is None for node in nodes):
        ends += earlier.wait.remaining(random.random(trials), work.longest_idle or 0)
    logs = np.log(np.maximum(ends, 1))
    unseen = sum(doubt == _DOUBT_OF_OTHER_STAGES for _, doubt in curves.values())
    return FinishTime(math.exp(logs.mean()), math.hypot(logs.std(), _LEAST_DOUBT), unseen)


def estimated_finish(run: WorkflowRun, now: float) -> datetime | None:
    """The middle of the trials from a run's own times alone. It has no range and no record."""
    work = remaining_work(run, now)
    finish = finish_time(work, EarlierWork(), 1) if isinstance(work, RemainingWork) else None
    return moment(now + min(finish.median, _LONGEST_SECONDS)) if finish else None
