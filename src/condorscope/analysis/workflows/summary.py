"""A run's progress, stages, critical path and stragglers, and what stops it."""

import re
import statistics
from collections import Counter
from dataclasses import dataclass, field
from datetime import datetime

import numpy as np

from condorscope.analysis.trends import Chart, Series
from condorscope.model import words
from condorscope.model.allocation import without_collection
from condorscope.model.times import moment
from condorscope.model.workflow import IN_FLIGHT, NODE_STATUSES, Graph, Node, Run, Try

PHASES = ("scripts", "queue_wait", "transfer", "run")
_MOST_STAGES, _MOST_LISTED, _DRAWN_NODES, _TIMELINE_STEPS = 24, 50, 60, 200
_HUNG_SECONDS = 600
_RANDOM_PART = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}_?")
UNDER_WAY = ("running", "halted")


@dataclass(slots=True)
class NodeRow:
    name: str
    status: str
    attempts: int
    stage: str
    subdag: "Workflow | None" = None

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        # The usual way to pickle slots takes five times as long, and there may be 100,000.
        return NodeRow, (self.name, self.status, self.attempts, self.stage, self.subdag)


@dataclass(frozen=True)
class Stage:
    name: str
    by_status: dict[str, int]
    median_run_seconds: float | None


@dataclass(frozen=True)
class Straggler:
    name: str
    stage: str
    seconds: float
    median_seconds: float


@dataclass(frozen=True)
class FailedNode:
    name: str
    detail: str | None
    blocks: int
    blocked: list[str]


@dataclass(frozen=True)
class Disagreement:
    name: str
    job_id: str | None
    job_result: int
    post_result: int


@dataclass
class Workflow:
    name: str
    status: str
    started_at: datetime | None
    ended_at: datetime | None
    estimated_finish: datetime | None
    # With the nodes that have no job yet, and so no name that is known.
    by_status: dict[str, int]
    unlisted: dict[str, int]
    rescued: list[int]
    stages: list[Stage]
    nodes: list[NodeRow]
    # Positions in `nodes`, for a DAG that is small enough to draw.
    edges: list[tuple[int, int]] | None
    critical_path: list[str]
    # By phase. `between` is failed tries, and DAGMan's own delays and throttles.
    critical_seconds: dict[str, float]
    timeline: Chart | None
    stragglers: list[Straggler]
    failed: list[FailedNode]
    disagreements: list[Disagreement]
    obstacles: list[str]
    notes: list[str] = field(default_factory=list)


def spans(each: Try, now: float | None) -> list[tuple[str, float, float]]:
    """A try's phases. `now` ends the one that is under way."""
    ended = each.ended or (now if each.queued_as == "running" else None)
    waits = each.queued_as in ("idle", "held")
    working = each.started and each.started + (each.transfer_seconds or 0)
    found = (
        ("scripts", each.pre_started, each.pre_ended or now),
        ("queue_wait", each.submitted, now if waits else each.started or each.ended),
        ("transfer", each.started, working),
        ("run", working, ended),
        ("scripts", each.ended, each.post_ended),
    )
    return [(phase, start, end) for phase, start, end in found if start and end and end > start]


def _depths(graph: Graph) -> list[int]:
    depths, of_link = [0] * len(graph.into), [0] * len(graph.links)
    for node in graph.in_order():
        depths[node] = max((of_link[link] for link in graph.into[node]), default=0)
        for link in graph.out_of[node]:
            of_link[link] = max(of_link[link], depths[node] + 1)
    return depths


def _stage_names(nodes: list[Node], depths: list[int]) -> list[str]:
    """By category, or the first word of the name; if that gives too many, by depth."""
    firsts = [
        n.category or re.split(r"[-_.]", _RANDOM_PART.sub("", n.name), maxsplit=1)[0] for n in nodes
    ]
    for names in (firsts, [name.rstrip("0123456789") for name in firsts]):
        if len(set(names)) <= min(_MOST_STAGES, max(8, len(nodes) // 2)):
            return [name or "nodes" for name in names]
    width = max(depths) // _MOST_STAGES + 1
    return [
        f"level {depth // width * width + 1}" + ("" if width == 1 else " on") for depth in depths
    ]


def _critical_path(run: Run, graph: Graph, now: float | None) -> list[int]:
    """Back from the node that ended last, each time through the parent that ended last."""

    def end_of(node: Node) -> float:
        if not node.tries:
            return 0
        last = node.tries[-1]
        # Of those under way, the one that has taken the longest counts as the last.
        return (
            2 * now - last.began
            if node.status in IN_FLIGHT and now and last.began
            else last.finished or 0
        )

    ends = list(map(end_of, run.nodes))
    ordinary = [n for n, node in enumerate(run.nodes) if node.kind in ("job", "subdag") and ends[n]]
    # In one second a parent and its child may both end. The child comes later in this order.
    rank = {node: place for place, node in enumerate(graph.in_order())}
    path = [n for n, node in enumerate(run.nodes) if node.kind == "final" and ends[n]][:1]
    node = max(ordinary, key=lambda n: (ends[n], rank.get(n, 0)), default=None)
    while node is not None and len(path) <= len(ends):
        path.append(node)
        node = max((p for p in graph.parents(node) if ends[p]), key=ends.__getitem__, default=None)
    return path[::-1]


def _critical_seconds(nodes: list[Node], now: float | None) -> dict[str, float]:
    seconds = dict.fromkeys(PHASES, 0.0)
    for node in nodes:
        for phase, start, end in spans(node.tries[-1], now):
            seconds[phase] += end - start
    if not nodes or not (begin := nodes[0].tries[0].began):
        return {}
    end = now if nodes[-1].status in IN_FLIGHT and now else nodes[-1].tries[-1].finished or begin
    return seconds | {"between": max(0.0, end - begin - sum(seconds.values()))}


def _timeline(all_spans: list[tuple[str, float, float]]) -> Chart | None:
    """How many tries were in each phase, as a mean over each step."""
    if not all_spans:
        return None
    phases, starts, ends = map(np.array, zip(*all_spans, strict=True))
    first = int(starts.min())
    step = int((ends.max() - first) // _TIMELINE_STEPS) + 1
    # The last step is short, and a mean over a whole one would show a drop that is not there.
    edges = np.minimum(np.arange(0, ends.max() - first + step, step), ends.max() - first)
    widths = np.diff(edges)

    def area(times: np.ndarray) -> np.ndarray:
        ordered = np.sort(times - first)
        passed = np.searchsorted(ordered, edges)
        total: np.ndarray = passed * edges - np.append(0, np.cumsum(ordered))[passed]
        return total

    series = [
        Series(
            phase, (np.diff(area(starts[own]) - area(ends[own])) / widths).round(2).tolist(), None
        )
        for phase in PHASES
        if (own := phases == phase).any()
    ]
    return Chart(moment(first), step, series)


def estimated_finish(
    begin: float | None, now: float | None, done: int, left: int
) -> datetime | None:
    """At the pace so far, once there is one."""
    if not (begin and now and left) or done < 3 or now <= begin:
        return None
    return moment(now + min((now - begin) * left / done, 3e8))


def obstacles(run: Run, now: float | None) -> list[str]:
    by_status: dict[str, list[Node]] = {status: [] for status in NODE_STATUSES}
    for node in run.nodes:
        by_status[node.status].append(node)

    def named(nodes: list[Node]) -> str:
        more = f" and {len(nodes) - 3:,} more" if len(nodes) > 3 else ""
        return ", ".join(node.name for node in nodes[:3]) + more

    found = [f"DAGMan said: {run.error}"] if run.error else []
    if run.status == "halted":
        found.append(f"It is halted, and starts nothing new. Remove {run.name}.halt to go on.")
    for status, phrase in (("held", "Held"), ("failed", "Failed")):
        if by_status[status]:
            found.append(f"{phrase}: {named(by_status[status])}.")
    for status, attribute in (("pre", "pre_started"), ("post", "ended")):
        since = ((n, getattr(n.tries[-1], attribute)) for n in by_status[status] if n.tries)
        if now and (
            hung := [(n, now - time) for n, time in since if time and now - time > _HUNG_SECONDS]
        ):
            longest = words.duration(max(seconds for _, seconds in hung))
            found.append(
                f"A {status.upper()} script has not ended in {longest}: "
                f"{named([n for n, _ in hung])}."
            )
    queued = [node for status in ("idle", "running", "held") for node in by_status[status]]
    if run.status == "running" and (ready := by_status["ready"]):
        used = Counter(node.category for node in queued if node.category)
        used.update(maxjobs=len(queued), maxidle=len(queued) - len(by_status["running"]))
        for name, cap in run.throttles.items():
            waiting = (
                ready
                if name in ("maxjobs", "maxidle")
                else [n for n in ready if n.category == name]
            )
            if waiting and 0 < cap <= used[name]:
                found.append(f"The throttle {name} = {cap} holds back {named(waiting)}.")
    for node in run.nodes:
        if node.subdag and node.status != "done":
            found += (f"In {node.name}: {line}" for line in obstacles(node.subdag, now)[:3])
    return found[:20]


@without_collection()
def summarize(run: Run, clock: float) -> Workflow:
    now = clock if run.status in UNDER_WAY else None
    nodes, graph = run.nodes, Graph(len(run.nodes), run.links)
    depths = _depths(graph)
    stages = _stage_names(nodes, depths) if nodes else []
    all_spans = [span for node in nodes for each in node.tries for span in spans(each, now)]
    members: dict[str, list[int]] = {}
    for number in sorted(range(len(nodes)), key=lambda n: (nodes[n].kind == "final", depths[n])):
        members.setdefault(stages[number], []).append(number)
    summaries, stragglers = [], list[Straggler]()
    for stage, numbers in members.items():
        ran = {
            n: (t.ended or now or t.started) - t.started
            for n in numbers
            for t in nodes[n].tries[-1:]
            if t.started and nodes[n].status in ("done", "running")
        }
        done = [seconds for n, seconds in ran.items() if nodes[n].status == "done"]
        median = statistics.median(done) if done else None
        summaries.append(Stage(stage, dict(Counter(nodes[n].status for n in numbers)), median))
        if median is not None and len(done) >= 4:
            slow = ((n, s) for n, s in ran.items() if s > max(2 * median, median + 30))
            stragglers += (Straggler(nodes[n].name, stage, seconds, median) for n, seconds in slow)
    counts = Counter(node.status for node in nodes) + Counter(run.unlisted)
    path = [nodes[number] for number in _critical_path(run, graph, now)]
    failed = [number for number, node in enumerate(nodes) if node.status == "failed"]
    blocked = {number: graph.descendants([number]) for number in failed[:_MOST_LISTED]}
    left = counts.total() - counts["done"] - counts["failed"] - counts["futile"]
    is_small = len(nodes) <= _DRAWN_NODES and run.links
    return Workflow(
        name=run.name,
        status=run.status,
        started_at=moment(run.started),
        ended_at=moment(run.ended),
        estimated_finish=estimated_finish(
            run.started, now if not run.rescued else None, counts["done"], left
        ),
        by_status={status: counts[status] for status in NODE_STATUSES},
        unlisted=run.unlisted,
        rescued=run.rescued,
        stages=summaries,
        nodes=[
            NodeRow(
                n.name,
                n.status,
                len(n.tries),
                stage,
                summarize(n.subdag, clock) if n.subdag else None,
            )
            for n, stage in zip(nodes, stages, strict=True)
        ],
        edges=sorted({(p, c) for ps, cs in run.links for p in ps for c in cs})
        if is_small
        else None,
        critical_path=[node.name for node in path],
        critical_seconds=_critical_seconds(path, now),
        timeline=_timeline(all_spans),
        stragglers=sorted(stragglers, key=lambda s: -s.seconds)[:_MOST_LISTED],
        failed=[
            FailedNode(
                nodes[n].name, nodes[n].detail, len(below), [nodes[b].name for b in below[:5]]
            )
            for n, below in blocked.items()
        ],
        disagreements=[
            Disagreement(node.name, each.job_id, each.job_result, each.post_result)
            for node in nodes
            for each in node.tries
            if each.job_result is not None and each.post_result is not None
            if bool(each.job_result) != bool(each.post_result)
        ],
        obstacles=obstacles(run, now),
        notes=run.notes,
    )


@dataclass(frozen=True)
class NodeStory:
    name: str
    status: str
    summary: str
    tries: list[Try]
    unfinished_parents: list[str]
    blocks: int
    # Its job, while that is idle or held.
    waiting_job: str | None


def node_story(run: Run, name: str, now: float) -> NodeStory | None:
    """A node of a sub-DAG is `outer/inner`."""
    number = next((n for n, node in enumerate(run.nodes) if node.name == name), None)
    if number is None:
        inner = (
            (node.subdag, name.removeprefix(node.name + "/"))
            for node in run.nodes
            if node.subdag and name.startswith(node.name + "/")
        )
        return next((node_story(sub, rest, now) for sub, rest in inner), None)
    node, graph = run.nodes[number], Graph(len(run.nodes), run.links)
    parents = [
        run.nodes[p] for p in dict.fromkeys(graph.parents(number)) if run.nodes[p].status != "done"
    ]
    listed = ", ".join(f"{parent.name} ({parent.status})" for parent in parents[:5])
    stops = " ".join(line for line in obstacles(run, now) if "halted" in line or "throttle" in line)
    since = node.tries and (
        node.tries[-1].pre_started if node.status == "pre" else node.tries[-1].ended
    )
    summary = {
        "waiting": f"It waits for {words.plural(len(parents), 'unfinished parent')}: {listed}."
        if parents
        else "It waits for the rest of the DAG.",
        "futile": f"It will not run, since a node before it failed: {listed}.",
        "ready": f"It is ready, and DAGMan has not submitted it yet. {stops}".strip(),
        "pre": (
            f"Its PRE script has been running for {words.duration(now - since if since else None)}."
        ),
        "post": (
            f"Its job ended {words.duration(now - since if since else None)} ago, and its POST "
            "script has not."
        ),
        "failed": f"It failed. {node.detail or ''}".strip(),
        "done": "It is done.",
    }.get(node.status, f"Its job is {node.status}.")
    waiting = node.tries[-1].job_id if node.tries and node.status in ("idle", "held") else None
    blocks = 0 if node.status == "done" else len(graph.descendants([number]))
    return NodeStory(
        node.name,
        node.status,
        summary,
        node.tries,
        [p.name for p in parents[:100]],
        blocks,
        waiting,
    )
