"""Counts the held, running and idle nodes of every DAG at once, for the list of workflows."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc

from condorscope.analysis.workflows.from_ads import without_service_nodes
from condorscope.model.tables import Row, rows_of
from condorscope.model.workflow import QUEUED, Node


@dataclass
class QueuedNodes:
    """The nodes of one DAG that have a job in the queue."""

    by_status: Counter[str] = field(default_factory=Counter)
    last_submitted: float = 0

    def running_and_idle(
        self, dagman: Row, lately: Sequence[Node], counts: Mapping[str, int]
    ) -> tuple[int, int]:
        """Counts them as the DAG's own page does: with no service node, and within its total.

        `lately` has the nodes that ended since DAGMan counted, and `counts` the DAG's totals.
        """
        latest = max([self.last_submitted, *(node.tries[-1].ended or 0 for node in lately)])
        queued = without_service_nodes(dagman, self.by_status, latest)
        if not counts:
            return queued["running"], queued["idle"]
        ended = sum(counts.get(status, 0) for status in ("done", "failed", "futile"))
        left = max(0, sum(counts.values()) - ended - queued["held"])
        idle = min(left, queued["idle"])
        return min(left - idle, queued["running"]), idle


def queued_nodes(queued: pa.Table) -> dict[tuple[str, str], QueuedNodes]:
    """By schedd and DAG. A node is held if any of its jobs is, and else running if any is."""
    dag, columns = ["schedd", "workflow_id"], ["dag_node", "status", "submitted_at"]
    is_queued = pc.and_(queued["outcome"].is_null(), queued["finished_at"].is_null())
    jobs = queued.select([*dag, *columns]).filter(pc.and_(is_queued, queued["dag_node"].is_valid()))
    is_idle = pc.is_in(jobs["status"], pa.array(["idle", "unexpanded"]))
    # A position in QUEUED, whose order is that of precedence.
    rank = pc.if_else(pc.equal(jobs["status"], "held"), 0, pc.if_else(is_idle, 2, 1))
    nodes = (
        jobs.append_column("rank", rank)
        .group_by([*dag, "dag_node"])
        .aggregate([("rank", "min"), ("submitted_at", "max")])
    )
    sums = nodes.group_by([*dag, "rank_min"]).aggregate(
        [("dag_node", "count"), ("submitted_at_max", "max")]
    )
    found: defaultdict[tuple[str, str], QueuedNodes] = defaultdict(QueuedNodes)
    for row in rows_of(sums):
        own = found[row["schedd"], row["workflow_id"]]
        own.by_status[QUEUED[row["rank_min"] or 0]] += row["dag_node_count"]
        own.last_submitted = max(own.last_submitted, row["submitted_at_max_max"] or 0)
    return dict(found)
