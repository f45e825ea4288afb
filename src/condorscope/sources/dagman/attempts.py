"""Puts the events of one run together into each node's attempts, from either of its logs."""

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
    """Returns the key of a job's cluster. NOOP nodes share cluster 0, and differ in `subproc`."""
    return cluster.lstrip("0") or f"noop{int(subproc)}"


@dataclass(slots=True)
class _Cluster:
    """The jobs of one attempt that are still in the queue."""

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

    def update_attempt(self, when: float | None) -> None:
        attempt, tally = self.attempt, self.tally
        if tally is None:
            state = next(iter(self.states.values()), None)
        else:
            state = next((s for s in ("held", "running", "idle") if tally[s]), None)
            attempt.is_partly_held = state == "held" and tally["held"] < len(self.states)
        attempt.queued_as = state or ("idle" if self.is_open else None)
        attempt.ended = None if attempt.queued_as else attempt.ended or when


class NodeAttempts:
    """Each node's attempts in one run. The logs' readers call a method for each event."""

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

    def _count_settling_event(self, node: str | None) -> None:
        self.settling_events += 1
        if node:
            self.last_settling_event[node] = self.settling_events

    def submit(self, node: str, key: str, proc: int, when: float | None) -> None:
        cluster = self._cluster(node, key, when)
        cluster.attempt.jobs += proc not in cluster.states
        cluster.set_state(proc, "idle")
        cluster.update_attempt(when)

    def expect(self, node: str, key: str, when: float | None) -> None:
        """Notes a job that DAGMan has submitted, and whose event it has not yet read."""
        self._cluster(node, key, when).attempt.queued_as = "idle"

    def open_factory(self, node: str, key: str, when: float | None) -> None:
        """Notes a cluster whose jobs are materialized late. It is queued until it is closed."""
        cluster = self._cluster(node, key, when)
        cluster.is_open = True
        cluster.update_attempt(when)

    def close_factory(self, key: str, when: float | None) -> None:
        cluster = self._clusters.get(key)
        self._count_settling_event(cluster.node if cluster else None)
        if cluster:
            cluster.is_open = False
            cluster.update_attempt(when)

    def change(self, key: str, proc: int, state: str, when: float | None) -> NodeAttempt | None:
        """Sets a queued job's state. Returns its attempt, or None for a job that is not known."""
        if not (cluster := self._clusters.get(key)) or proc not in cluster.states:
            return None
        cluster.set_state(proc, state)
        cluster.update_attempt(when)
        if state == "running" and (cluster.attempt.jobs == 1 or not cluster.attempt.started):
            cluster.attempt.started = when
        return cluster.attempt

    def end(
        self, key: str, proc: int, when: float | None, result: int | None
    ) -> NodeAttempt | None:
        """Notes a job's end, or with no result its removal. The first failure sets the result."""
        cluster = self._clusters.get(key)
        if not cluster or proc not in cluster.states:
            self._count_settling_event(None)
            return None
        self._count_settling_event(cluster.node)
        attempt = cluster.attempt
        if not attempt.failed_jobs:
            attempt.job_result, attempt.removed = result, result is None
        attempt.failed_jobs += result != 0
        cluster.set_state(proc, None)
        cluster.update_attempt(when)
        return attempt

    def post(self, node: str, when: float | None, result: int) -> None:
        """Notes a POST script's end. One also runs after a failed submit or PRE script."""
        self._count_settling_event(node)
        tries = self.by_node.setdefault(node, [])
        if not tries or tries[-1].post_result is not None:
            tries.append(NodeAttempt(jobs=0))
        tries[-1].post_ended, tries[-1].post_result = when, result

    def skip(self, node: str) -> None:
        """Notes that a node's PRE script returned its PRE_SKIP value."""
        self._count_settling_event(node)
        self.skipped.add(node)
