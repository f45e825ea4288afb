"""Puts the events of one run together into each node's tries, from either of its logs."""

from collections import Counter
from dataclasses import dataclass, field

from condorscope.model.workflow import NodeAttempt

# The state that each of these events leaves a job in.
QUEUED_AS = {
    **dict.fromkeys(("001", "011"), "running"),
    **dict.fromkeys(("004", "007", "013", "024"), "idle"),
    "012": "held",
}
# The events that can settle a node: a job's end or removal, a POST script's end, a PRE script's
# skip, and the end of a cluster that is materialized late.
SETTLING_EVENTS = {
    "005": "JOB_TERMINATED",
    "009": "JOB_ABORTED",
    "016": "POST_SCRIPT_TERMINATED",
    "034": "PRESKIP",
    "036": "CLUSTER_REMOVE",
}


def cluster_key(cluster: str, subproc: str) -> str:
    """A NOOP node's job is not real: it is in cluster 0, and told apart by its last number."""
    return cluster.lstrip("0") or f"noop{int(subproc)}"


@dataclass(slots=True)
class _Cluster:
    node: str
    attempt: NodeAttempt
    # Of the jobs in the queue.
    states: dict[int, str] = field(default_factory=dict)
    # Only for several jobs, where a scan at each event would cost the square of their number.
    tally: Counter[str] | None = None
    # More jobs may yet be materialized.
    is_open: bool = False

    def set_state(self, proc: int, state: str | None) -> None:
        if self.tally is None and self.states and proc not in self.states:
            self.tally = Counter(self.states.values())
        before = self.states.pop(proc, None)
        if state:
            self.states[proc] = state
        if self.tally is not None:
            self.tally[before or ""] -= 1
            self.tally[state or ""] += 1

    def settle(self, when: float | None) -> None:
        attempt, tally = self.attempt, self.tally
        if tally is None:
            state = next(iter(self.states.values()), None)
        else:
            state = next((s for s in ("held", "running", "idle") if tally[s]), None)
            attempt.is_partly_held = state == "held" and tally["held"] < len(self.states)
        attempt.queued_as = state or ("idle" if self.is_open else None)
        attempt.ended = None if attempt.queued_as else attempt.ended or when


class NodeAttempts:
    def __init__(self) -> None:
        self.by_node: dict[str, list[NodeAttempt]] = {}
        self.skipped: set[str] = set()
        # How many settling events there were, and the number of each node's last one.
        self.settling_events = 0
        self.last_settling_event: dict[str, int] = {}
        # The node that dagman.out last said was being submitted.
        self.submitting: str | None = None
        self._clusters: dict[str, _Cluster] = {}

    def _cluster(self, node: str, key: str, when: float | None) -> _Cluster:
        if key not in self._clusters:
            attempt = NodeAttempt(f"{key}.0" if key.isdigit() else None, submitted=when, jobs=0)
            self._clusters[key] = _Cluster(node, attempt)
            self.by_node.setdefault(node, []).append(attempt)
        return self._clusters[key]

    def _count(self, node: str | None) -> None:
        self.settling_events += 1
        if node:
            self.last_settling_event[node] = self.settling_events

    def submit(self, node: str, key: str, proc: int, when: float | None) -> None:
        cluster = self._cluster(node, key, when)
        cluster.attempt.jobs += proc not in cluster.states
        cluster.set_state(proc, "idle")
        cluster.settle(when)

    def expect(self, node: str, key: str, when: float | None) -> None:
        """DAGMan has submitted a job, and not yet read its event."""
        self._cluster(node, key, when).attempt.queued_as = "idle"

    def open_factory(self, node: str, key: str, when: float | None) -> None:
        cluster = self._cluster(node, key, when)
        cluster.is_open = True
        cluster.settle(when)

    def close_factory(self, key: str, when: float | None) -> None:
        cluster = self._clusters.get(key)
        self._count(cluster.node if cluster else None)
        if cluster:
            cluster.is_open = False
            cluster.settle(when)

    def change(self, key: str, proc: int, state: str, when: float | None) -> NodeAttempt | None:
        if not (cluster := self._clusters.get(key)) or proc not in cluster.states:
            return None
        cluster.set_state(proc, state)
        cluster.settle(when)
        if state == "running" and (cluster.attempt.jobs == 1 or not cluster.attempt.started):
            cluster.attempt.started = when
        return cluster.attempt

    def end(
        self, key: str, proc: int, when: float | None, result: int | None
    ) -> NodeAttempt | None:
        """With no result, that job was removed. The first job to fail gives the try its result."""
        cluster = self._clusters.get(key)
        if not cluster or proc not in cluster.states:
            self._count(None)
            return None
        self._count(cluster.node)
        attempt = cluster.attempt
        if not attempt.failed_jobs:
            attempt.job_result, attempt.removed = result, result is None
        attempt.failed_jobs += result != 0
        cluster.set_state(proc, None)
        cluster.settle(when)
        return attempt

    def post(self, node: str, when: float | None, result: int) -> None:
        """It also runs with no job: after a submit that failed, and maybe after a PRE script."""
        self._count(node)
        tries = self.by_node.setdefault(node, [])
        if not tries or tries[-1].post_result is not None:
            tries.append(NodeAttempt(jobs=0))
        tries[-1].post_ended, tries[-1].post_result = when, result

    def skip(self, node: str) -> None:
        self._count(node)
        self.skipped.add(node)
