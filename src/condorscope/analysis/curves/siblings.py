"""Which jobs are expected to behave alike, and what those that have succeeded did."""

from collections.abc import Sequence

import pyarrow as pa

from condorscope.collect.job_reader import JobReader
from condorscope.model.ads.columns import Column
from condorscope.model.vocabulary import Outcome, Role
from condorscope.store.query import Selection, Sum

FAMILY_FIELDS = ("schedd", "cluster_id", "workflow_id", "dag_node", "command")
_SUMS = {
    "longest": Sum(("last_wall_seconds",), largest=True),
    "busiest": Sum(("cpu_efficiency", "cores"), largest=True),
}


def stages(jobs: pa.Table) -> Column:
    """The name of each job's DAG node without its numbers, or unknown outside a DAG."""
    nodes = Column(jobs["dag_node"].combine_chunks())
    return nodes.call("replace_substring_regex", pattern="[_.-]?[0-9]+", replacement="")


def families(jobs: pa.Table) -> pa.Array:
    """A text that siblings share: the jobs of a cluster, or a DAG's nodes that differ by number."""
    schedd, cluster, workflow, _, command = (
        Column(jobs[name].combine_chunks()).as_text().otherwise("") for name in FAMILY_FIELDS
    )
    in_dag = workflow.call("binary_join_element_wise", stages(jobs), " ")
    return schedd.call("binary_join_element_wise", in_dag.otherwise(cluster), command, " ").array


def succeeded_families(reader: JobReader, workflow_ids: Sequence[str]) -> pa.Table:
    """A row for each `family`, with its `jobs` that succeeded, the `longest` and the `busiest`."""
    equal = {"workflow_id": workflow_ids, "outcome": [Outcome.SUCCEEDED], "role": [Role.WORK]}
    with reader.select(Selection(equal)) as selected:
        sums = selected.sums(FAMILY_FIELDS, _SUMS)
    grouped = sums.append_column("family", families(sums)).group_by("family", use_threads=False)
    totals = grouped.aggregate([("jobs", "sum"), ("longest", "max"), ("busiest", "max")])
    return totals.rename_columns([name.partition("_")[0] for name in totals.column_names])
