"""A batch's report for a command that has no server, from the schedd and the user's own files."""

from condorscope.analysis.batches.inputs import DirectInputs
from condorscope.analysis.batches.items import FailedItems
from condorscope.analysis.batches.report import (
    BATCH_FIELDS,
    BatchReport,
    batch_report,
    cluster_items,
)
from condorscope.analysis.workflows.keys import dag_cluster
from condorscope.analysis.workflows.lookup import direct_sources
from condorscope.analysis.workflows.reading import WorkflowReader
from condorscope.auth.viewer import LOCAL_USER
from condorscope.collect.direct import DirectPool


def direct_report(pool: DirectPool, schedd: str, key: str) -> BatchReport:
    """Analyzes the workflow with that id, such as `dag:12` or `cluster:34`."""
    found = WorkflowReader(direct_sources(pool), LOCAL_USER, schedd, key)
    nodes = None if dag_cluster(key) is None else found.summary().nodes
    return batch_report(DirectInputs(pool, schedd), found.jobs(BATCH_FIELDS), nodes)


def direct_items(pool: DirectPool, schedd: str, cluster_id: int) -> FailedItems:
    """Lists the failed items of a cluster."""
    found = WorkflowReader(direct_sources(pool), LOCAL_USER, schedd, f"cluster:{cluster_id}")
    return cluster_items(DirectInputs(pool, schedd), found.jobs(BATCH_FIELDS), cluster_id)
