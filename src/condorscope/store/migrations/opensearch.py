"""The steps from each format of the OpenSearch indices to the next. Each can be repeated."""

import logging

from condorscope.model.ads.texts import AdTexts
from condorscope.model.jobs.job import JOB_SCHEMA
from condorscope.opensearch_client.client import OpenSearchClient
from condorscope.opensearch_client.documents import BulkAction, as_documents, as_table
from condorscope.store.migrations.recomputing import Evaluator, RecomputingProgress, recomputed
from condorscope.store.opensearch.filters import none_of
from condorscope.store.opensearch.job_writes import JobWriter
from condorscope.store.opensearch.schema import FORMAT_VERSION, Indices

# Every job that format 2's formulas made has this field.
_OUTDATED = none_of({"exists": {"field": "time_implausible"}})
_LONGEST_STEP_SECONDS = 3600

log = logging.getLogger(__name__)


def _to_format_2(client: OpenSearchClient, indices: Indices) -> None:
    """Format 1 took the owner's hold or removal for an eviction."""
    for command, change in {
        "via condor_hold": "ctx._source.ending = 'held'; ctx._source.hold_reason = 'user_request'",
        "via condor_rm": "ctx._source.ending = 'removed'",
    }.items():
        body = {"query": {"prefix": {"reason": command}}, "script": {"source": change}}
        path = f"/{indices.attempts}/_update_by_query"
        client.call(
            "POST", path, body, seconds=_LONGEST_STEP_SECONDS, refresh=True, conflicts="proceed"
        )


# By the format that each leads to. New fields need no step: the mappings are always renewed.
STEPS = {2: _to_format_2}


def upgrade(client: OpenSearchClient, indices: Indices) -> None:
    """Makes the indices, or runs the steps that they lack. Raises NewerFormat."""
    version = indices.version()
    if version == FORMAT_VERSION:
        return
    indices.install()
    for step in range(version + 1, FORMAT_VERSION + 1) if version else ():
        log.info("Upgrading the OpenSearch indices to format %d", step)
        STEPS[step](client, indices)
    indices.record_version()


def recompute_outdated(
    client: OpenSearchClient, indices: Indices, jobs: JobWriter, evaluate: Evaluator
) -> None:
    """Also finds what a server of an earlier release has written since the upgrade.

    Each job keeps its writer and sequence number, so no feed sends it again.
    """
    count = {"query": _OUTDATED, "size": 0, "track_total_hits": True}
    if not (total := client.search(indices.jobs, count)["hits"]["total"]["value"]):
        return
    progress = RecomputingProgress(total)
    for hits in client.pages(indices.jobs, {"query": _OUTDATED}):
        documents = [hit["_source"] for hit in hits]
        ads = AdTexts.from_long_texts([document["ad"] for document in documents])
        rows = recomputed(as_table(documents, JOB_SCHEMA), evaluate(ads))
        usage, blank = jobs.usage_of(rows), dict.fromkeys(JOB_SCHEMA.names)
        changes = (
            blank | row | {"usage": usage.get(row["global_job_id"], [])}
            for row in as_documents(rows)
        )
        client.write(
            [
                BulkAction("update", hit["_index"], hit["_id"], {"doc": change})
                for hit, change in zip(hits, changes, strict=True)
            ]
        )
        progress.add(len(hits))
