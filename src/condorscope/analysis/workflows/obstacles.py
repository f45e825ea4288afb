"""What stops a run."""

from collections import Counter

from condorscope.model.units import formatting
from condorscope.model.workflow import NODE_STATUSES, QUEUED, Node, WorkflowRun

_HUNG_SECONDS = 600


def status_at(run: WorkflowRun, clock: float) -> str:
    """A run's status: unknown if its logs have long been silent, held if all its work is."""
    if run.status not in ("running", "halted"):
        return run.status
    if run.heard_at and clock - run.heard_at > run.longest_silence:
        return "unknown"
    return "held" if run.status == "running" and _is_all_held(run) else run.status


def _is_all_held(run: WorkflowRun) -> bool:
    def is_held(node: Node) -> bool:
        if node.status == "running" and node.subdag:
            return _is_all_held(node.subdag)
        return node.status == "held" and not (node.tries and node.tries[-1].is_partly_held)

    active = [n for n in run.nodes if n.status in (*QUEUED, "pre", "post") and n.kind != "service"]
    if not active or not all(map(is_held, active)):
        return False
    ready = [node for node in run.nodes if node.status == "ready"]
    return len(ready) == len({n.name for _, _, nodes in _throttled(run) for n in nodes})


def _throttled(run: WorkflowRun) -> list[tuple[str, int, list[Node]]]:
    """Each throttle that is reached, with its cap and the ready nodes that it holds back."""
    ready = [node for node in run.nodes if node.status == "ready"]
    queued = [node for node in run.nodes if node.status in QUEUED and node.kind != "service"]
    used = Counter(node.category for node in queued if node.category)
    used.update(maxjobs=len(queued), maxidle=sum(node.status != "running" for node in queued))
    found = (
        (name, cap, [n for n in ready if name in ("maxjobs", "maxidle", n.category)])
        for name, cap in run.throttles.items()
        if 0 < cap <= used[name]
    )
    return [throttle for throttle in found if throttle[2]]


def is_held_back(run: WorkflowRun, node: Node) -> bool:
    """Whether a node is ready, and its run is halted or one of its throttles is reached."""
    throttled = (n for _, _, nodes in _throttled(run) for n in nodes)
    return node.status == "ready" and (
        run.status == "halted" or (run.status == "running" and any(n is node for n in throttled))
    )


def _halt(run: WorkflowRun) -> str:
    job = run.cluster_id or "JOB_ID"
    resume = f"on HTCondor 24.8 and later, run `htcondor dag resume {job}`"
    how = (
        f"Remove {run.name}.halt and, {resume}"
        if run.halt_file
        else f"Remove its halt file if it has one and, {resume}"
    )
    return f"It is halted, and starts nothing new. {how}."


def _throttles(run: WorkflowRun) -> list[str]:
    return [
        f"The throttle {name} = {cap} holds back {_named(waiting)}."
        for name, cap, waiting in (_throttled(run) if run.status == "running" else ())
    ]


def _named(nodes: list[Node]) -> str:
    return formatting.short_list([node.name for node in nodes], 3)


def limits_reached(run: WorkflowRun) -> list[str]:
    """Lists those of a run's obstacles that keep ready nodes from being submitted."""
    found = [_halt(run)] if run.status == "halted" else _throttles(run)
    for node in run.nodes:
        if node.subdag and node.status != "done":
            found += (f"In {node.name}: {line}" for line in limits_reached(node.subdag)[:3])
    return found[:20]


def obstacles(run: WorkflowRun, now: float | None) -> list[str]:
    """Lists in sentences what stops a run: halts, holds, failures, hung scripts, throttles."""
    by_status: dict[str, list[Node]] = {status: [] for status in NODE_STATUSES}
    for node in run.nodes:
        by_status[node.status].append(node)

    found = [f"DAGMan said: {run.error}"] if run.error else []
    if run.status == "halted":
        found.append(_halt(run))
    elif run.status == "held":
        found.append(f"DAGMan's own job is held. Run `condor_release {run.cluster_id}` to go on.")
    for status, phrase in (("held", "Held"), ("failed", "Failed")):
        if by_status[status]:
            found.append(f"{phrase}: {_named(by_status[status])}.")
    for status, attribute in (("pre", "pre_started"), ("post", "ended")):
        since = ((n, getattr(n.tries[-1], attribute)) for n in by_status[status] if n.tries)
        if now and (
            hung := [(n, now - time) for n, time in since if time and now - time > _HUNG_SECONDS]
        ):
            longest = formatting.duration(max(seconds for _, seconds in hung))
            found.append(
                f"A {status.upper()} script has not ended in {longest}: "
                f"{_named([n for n, _ in hung])}."
            )
    found += _throttles(run)
    for node in run.nodes:
        if node.subdag and node.status != "done":
            found += (f"In {node.name}: {line}" for line in obstacles(node.subdag, now)[:3])
    return found[:20]
