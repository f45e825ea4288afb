"""Applies the steps to the OpenSearch indices, and recomputes jobs. All of it can be repeated."""

import logging

from condorscope.model.ads.texts import AdTexts
from condorscope.model.jobs.job import JOB_SCHEMA
from condorscope.opensearch_client.client import OpenSearchClient
from condorscope.opensearch_client.documents import BulkAction, as_documents, as_table
from condorscope.store.migrations.recomputing import Evaluator, RecomputingProgress, recomputed
from condorscope.store.migrations.steps import FORMAT_VERSION, STEPS
from condorscope.store.opensearch.filters import bounded, known, none_of
from condorscope.store.opensearch.job_writes import JobWriter
from condorscope.store.opensearch.schema import Indices

_LAST_RECOMPUTED = max(number for number, step in STEPS.items() if step.recomputes_jobs)
# A job's `format` says which formulas made it. Format 2 may lack that, but has a field of its own.
_OUTDATED = none_of(
    bounded("format", gte=_LAST_RECOMPUTED) if _LAST_RECOMPUTED > 2 else known("time_implausible")
)
_LONGEST_STEP_SECONDS = 3600

log = logging.getLogger(__name__)


def upgrade(client: OpenSearchClient, indices: Indices) -> None:
    """Makes the indices, or runs the steps that they lack. Raises NewerFormat."""
    version = indices.version()
    if version == FORMAT_VERSION:
        return
    indices.install()
    for number in range(version + 1, FORMAT_VERSION + 1) if version else ():
        log.info("Upgrading the OpenSearch indices to format %d", number)
        for update in STEPS[number].opensearch:
            client.api.update_by_query(
                index=indices.name_of(update.index_kind),
                body={"query": update.query, "script": {"source": update.script}},
                refresh=True,
                conflicts="proceed",
                request_timeout=_LONGEST_STEP_SECONDS,
            )
    indices.record_version()


def recompute_outdated(
    client: OpenSearchClient, indices: Indices, jobs: JobWriter, evaluate: Evaluator
) -> None:
    """Recomputes the jobs that earlier formulas made, also those written since the upgrade.

    Each job keeps its writer and sequence number, so no feed sends it again.
    """
    if not (total := client.count(indices.jobs, _OUTDATED)):
        return
    progress = RecomputingProgress(total)
    for hits in client.pages(indices.jobs, {"query": _OUTDATED}):
        documents = [hit["_source"] for hit in hits]
        ads = AdTexts.from_long_texts([document["ad"] for document in documents])
        rows = recomputed(as_table(documents, JOB_SCHEMA), evaluate(ads))
        usage, blank = jobs.usage_of(rows), dict.fromkeys(JOB_SCHEMA.names)
        changes = (
            blank | row | {"usage": usage.get(row["global_job_id"], []), "format": FORMAT_VERSION}
            for row in as_documents(rows)
        )
        client.write(
            [
                BulkAction("update", hit["_index"], hit["_id"], {"doc": change})
                for hit, change in zip(hits, changes, strict=True)
            ]
        )
        progress.add(len(hits))
