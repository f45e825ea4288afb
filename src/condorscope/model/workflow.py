"""One run of a workflow: its nodes, how they depend on each other, and each try of each."""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

NODE_STATUSES = (
    *("done", "failed", "futile", "held", "running"),
    *("idle", "pre", "post", "ready", "waiting"),
    # Only of jobs that are in no DAG.
    *("removed", "unknown"),
)
QUEUED = ("held", "running", "idle")
IN_FLIGHT = ("pre", "idle", "running", "held", "post")


@dataclass(slots=True)
class NodeAttempt:
    """One try of a DAG node: its PRE script, its cluster of jobs and its POST script."""

    job_id: str | None = None
    # The DAGMan job that made it. A rescued run has those of the runs before it too.
    run: int | None = None
    pre_started: float | None = None
    pre_ended: float | None = None
    submitted: float | None = None
    started: float | None = None
    ended: float | None = None
    post_ended: float | None = None
    transfer_seconds: float | None = None
    machine: str | None = None
    # Each is an exit code, or a signal as its negative.
    pre_result: int | None = None
    job_result: int | None = None
    post_result: int | None = None
    removed: bool = False
    # Of its job while that is in the queue: idle, running or held.
    queued_as: str | None = None
    # One try may have many jobs. It counts as held while any of them is.
    jobs: int = 1
    failed_jobs: int = 0
    is_partly_held: bool = False
    # DAGMan gave up submitting its job, at `ended`.
    submit_failed: bool = False

    @property
    def began(self) -> float | None:
        return self.pre_started or self.submitted or self.started

    @property
    def finished(self) -> float | None:
        return self.post_ended or self.ended or self.pre_ended


@dataclass(slots=True)
class Node:
    """A node of a DAG: what the DAG file says of it, its status and its attempts."""

    name: str
    # job, subdag, final, service, provisioner or join
    kind: str = "job"
    category: str | None = None
    retries: int = 0
    unless_exit: int | None = None
    has_post: bool = False
    status: str = "waiting"
    detail: str | None = None
    tries: list[NodeAttempt] = field(default_factory=list)
    subdag: "WorkflowRun | None" = None
    has_pre: bool = False
    # The result at which ABORT-DAG-ON stops the DAG.
    abort_on: int | None = None
    # How many of a try's jobs may fail, or what percentage of them.
    tolerance: int | None = None
    tolerance_is_percent: bool = False

    def with_attempts(self, tries: list[NodeAttempt]) -> "Node":
        """Returns a copy with these attempts and no status. `replace` is too slow for 100,000."""
        return Node(
            self.name,
            self.kind,
            self.category,
            self.retries,
            self.unless_exit,
            self.has_post,
            tries=tries,
            has_pre=self.has_pre,
            abort_on=self.abort_on,
            tolerance=self.tolerance,
            tolerance_is_percent=self.tolerance_is_percent,
        )


# Every child depends on every parent. Kept so, a line costs their sum and not their product.
Link = tuple[list[int], list[int]]


@dataclass
class WorkflowRun:
    """One run of a DAG, or a batch of jobs shown as one. Links give nodes by position."""

    name: str
    # not_started, running, halted, held, done, failed, removed or unknown
    status: str
    nodes: list[Node]
    links: list[Link] = field(default_factory=list)
    cluster_id: int | None = None
    started: float | None = None
    ended: float | None = None
    # The DAGMan jobs of the runs that this one rescues, the oldest first.
    rescued: list[int] = field(default_factory=list)
    # What counts and is not in `nodes`, by status: join nodes, and what has no job yet.
    unlisted: dict[str, int] = field(default_factory=dict)
    throttles: dict[str, int] = field(default_factory=dict)
    error: str | None = None
    # What could not be read or known.
    notes: list[str] = field(default_factory=list)
    # Positions in `links`. Their children need the parents to end, not to succeed.
    weak_links: list[int] = field(default_factory=list)
    has_all_links: bool = True
    join_nodes: int = 0
    # DAGMan's own, by status, where they do not follow from the nodes.
    counts: dict[str, int] | None = None
    # From the end of each run that this one rescues to the start of the next.
    pauses: list[tuple[float, float]] = field(default_factory=list)
    # When its logs were last written, and for how long a live DAGMan may leave them so.
    heard_at: float | None = None
    longest_silence: float = 0
    # Whether a file beside the DAG halts it, rather than a command.
    halt_file: bool = False
    # False where a node's status is only that of its job, which a POST script may overturn.
    has_nodes_results: bool = True


def node_counts(run: WorkflowRun) -> Counter[str]:
    """Counts a run's nodes by status as DAGMan does: with join nodes, and without service nodes."""
    if run.counts is not None:
        return Counter(run.counts)
    listed = Counter(node.status for node in run.nodes if node.kind != "service")
    return listed + Counter(run.unlisted)


class NodeGraph:
    """Indexes a DAG's links: `into` has each node's from its parents, `out_of` to its children."""

    def __init__(self, size: int, links: list[Link], weak: Collection[int] = ()) -> None:
        self.links, self.weak = links, frozenset(weak)
        self.into: list[list[int]] = [[] for _ in range(size)]
        self.out_of: list[list[int]] = [[] for _ in range(size)]
        for number, (parents, children) in enumerate(links):
            for parent in parents:
                self.out_of[parent].append(number)
            for child in children:
                self.into[child].append(number)

    def in_order(self) -> list[int]:
        """Returns the nodes, parents before children. Those on or after a cycle are left out."""
        open_parents = [len(parents) for parents, _ in self.links]
        open_links = [len(links) for links in self.into]
        order = [node for node, count in enumerate(open_links) if not count]
        for node in order:
            for link in self.out_of[node]:
                open_parents[link] -= 1
                for child in () if open_parents[link] else self.links[link][1]:
                    open_links[child] -= 1
                    if not open_links[child]:
                        order.append(child)
        return order

    def parents(self, node: int) -> Iterator[int]:
        return (parent for link in self.into[node] for parent in self.links[link][0])

    def blocked_by(self, failed: list[int]) -> list[int]:
        """Returns the nodes that cannot run if these fail.

        A weak link spares only the failed node's own children.
        """
        found: dict[int, None] = {}
        seen: set[int] = set()
        waiting = [link for node in failed for link in self.out_of[node] if link not in self.weak]
        while waiting:
            if (link := waiting.pop()) not in seen:
                seen.add(link)
                for child in self.links[link][1]:
                    if child not in found:
                        found[child] = None
                        waiting += self.out_of[child]
        return list(found)
