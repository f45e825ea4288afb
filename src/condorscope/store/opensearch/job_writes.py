"""Adds jobs and attempts under stable ids. Any step can be repeated after a failure."""

import json
import time
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from condorscope.model.ads.texts import AdTexts
from condorscope.model.history import (
    JobBatch,
    WriteCounts,
)
from condorscope.model.jobs.attempts import ATTEMPT_SCHEMA
from condorscope.model.jobs.job import JOB_SCHEMA
from condorscope.model.jobs.usage_intervals import INTERVAL_SCHEMA, JOB_FIELDS, usage_intervals
from condorscope.opensearch_client.client import PAGE, OpenSearchClient
from condorscope.opensearch_client.documents import (
    BulkAction,
    Json,
    as_documents,
    as_table,
    document_id,
    month_of,
)
from condorscope.store.deduplication import FOR_MATCHING, Deduplication, Rows, by_certainty
from condorscope.store.history import HistoryStream
from condorscope.store.migrations.steps import FORMAT_VERSION
from condorscope.store.opensearch.attributes import HAS_ATTRIBUTES, Settler, indexed_attributes
from condorscope.store.opensearch.filters import all_of, bounded, equal, none_of, one_of, with_ids
from condorscope.store.opensearch.schema import Indices

_STORED = pa.schema({"global_job_id": "string", "handle": "string", "attribute_count": "int64"})


def attempts_of(client: OpenSearchClient, indices: Indices, keys: Sequence[str]) -> pa.Table:
    found = client.documents(indices.attempts, one_of("global_job_id", keys)) if keys else []
    return as_table(found, ATTEMPT_SCHEMA)


def _handle(hit: Json) -> str:
    return f"{hit['_index']}/{hit['_source']['global_job_id']}"


class JobWriter:
    """Writes jobs and attempts. Each job gets this server's name and a rising sequence number."""

    def __init__(
        self, client: OpenSearchClient, indices: Indices, writer: str, settle: Settler | None
    ) -> None:
        """With no `settle`, the attributes are left for `index_attributes`."""
        self._settle = settle
        self._client, self._indices, self._writer = client, indices, writer
        # Every job of this writer up to this number can be read, and no more will join them.
        self.settled_seq = -1

    def settle(self) -> None:
        """Finds `settled_seq`, at the start and after a write whose outcome is not known."""
        self._indices.refresh()
        body = {"query": equal("writer", self._writer), "size": 1, "sort": [{"seq": "desc"}]}
        for hit in self._client.search(self._indices.jobs, body | {"_source": False})["hits"][
            "hits"
        ]:
            self.settled_seq = max(self.settled_seq, hit["sort"][0])

    def write(
        self, batch: JobBatch, count_for: HistoryStream | None, seqs: Sequence[int] | None = None
    ) -> WriteCounts:
        """Stores a batch. `seqs` are the jobs' numbers if they are copied from another store."""
        if seqs is None:
            # By the clock, so that they rise even after retention has removed every job.
            first = max(self.settled_seq + 1, time.time_ns() // 1000)
            seqs = range(first, first + len(batch.jobs))
        written = WriteCounts()
        for some in by_certainty(batch):
            written.add(self._write_jobs(batch.filter(some), np.array(seqs)[some], count_for))
        if len(batch.attempts):
            written.new_attempts = self._write_attempts(batch.attempts)
            self._recompute_usage(pc.unique(batch.attempts["global_job_id"]).to_pylist())
        self.settled_seq = max([self.settled_seq, *seqs[-1:]])
        return written

    def _write_jobs(
        self, batch: JobBatch, seqs: NDArray[np.int64], count_for: HistoryStream | None
    ) -> WriteCounts:
        keys = batch.jobs["global_job_id"].to_pylist()
        hits = self._client.hits(self._indices.jobs, with_ids(keys), _STORED.names)
        stored = as_table([hit["_source"] | {"handle": _handle(hit)} for hit in hits], _STORED)
        choice = Deduplication(batch, stored, self._same_job_ids)
        # Removed first: a write that breaks off is repeated, but nothing would find a double.
        self._remove(list(choice.replacing.values()))
        kept, writes = batch.filter(choice.keep), []
        usage, is_new = self.usage_of(kept.jobs), choice.new[choice.keep].tolist()
        numbers = seqs[choice.keep].tolist(), choice.sizes[choice.keep].tolist()
        for job, ad, new, seq, size in zip(
            as_documents(kept.jobs), kept.ads.long_texts(), is_new, *numbers, strict=True
        ):
            key = job["global_job_id"]
            job |= {"ad": ad, "attribute_count": size, "usage": usage.get(key, [])}
            job |= {"writer": self._writer, "seq": seq, "format": FORMAT_VERSION}
            if count_for and new:
                job["counted_for"] = counter_key(count_for, job.get("outcome"))
            index = f"{self._indices.jobs}-{month_of(job.get('finished_at'))}"
            writes.append(BulkAction("create", index, document_id(key), job))
        self._indices.make(indices := [write.index_name for write in writes])
        if self._settle:
            more = indexed_attributes(self._client, indices, kept.ads, self._settle)
            writes = [
                w._replace(document=(w.document or {}) | own)
                for w, own in zip(writes, more, strict=True)
            ]
        written = choice.written
        for took, new in zip(self._client.write(writes), is_new, strict=True):
            # Another server stored it in the meantime.
            if new and not took:
                written.new_jobs -= 1
                written.known_jobs += 1
        return written

    def index_attributes(self) -> bool:
        """Indexes those of some jobs that were stored without. Returns False if there are none."""
        body = {"query": none_of(HAS_ATTRIBUTES), "size": PAGE, "_source": ["ad"]}
        if not self._settle or not (
            hits := self._client.search(self._indices.jobs, body)["hits"]["hits"]
        ):
            return False
        ads = AdTexts.from_long_texts([hit["_source"]["ad"] for hit in hits])
        more = indexed_attributes(self._client, [hit["_index"] for hit in hits], ads, self._settle)
        pairs = zip(hits, more, strict=True)
        self._client.write(
            [BulkAction("update", h["_index"], h["_id"], {"doc": own}) for h, own in pairs]
        )
        return True

    def _same_job_ids(self, incoming: pa.Table, only_provisional: bool) -> Rows:
        """Returns the stored jobs that may have the ClusterId and ProcId of an incoming one."""
        ids = (one_of(name, incoming[name].to_pylist()) for name in ("cluster_id", "proc_id"))
        query = all_of(*ids, *([equal("provisional", True)] if only_provisional else []))
        return [
            dict.fromkeys(FOR_MATCHING) | hit["_source"] | {"handle": _handle(hit)}
            for hit in self._client.hits(self._indices.jobs, query, FOR_MATCHING)
        ]

    def _remove(self, handles: Sequence[str]) -> None:
        places = [handle.split("/", 1) for handle in handles]
        if logged := [key for _, key in places if key.startswith("provisional#")]:
            self._client.delete_matching(self._indices.attempts, one_of("global_job_id", logged))
        self._client.write([BulkAction("delete", index, document_id(key)) for index, key in places])

    def usage_of(self, jobs: pa.Table) -> dict[str, list[Json]]:
        """Returns each job's rows of usage, by its GlobalJobId."""
        jobs = jobs.select(JOB_FIELDS)
        restarted = jobs["global_job_id"].filter(pc.greater(jobs["starts"], 1)).to_pylist()
        found = usage_intervals(jobs, attempts_of(self._client, self._indices, restarted))
        usage: dict[str, list[Json]] = {}
        for key, interval in zip(
            found["global_job_id"].to_pylist(),
            as_documents(found.select(INTERVAL_SCHEMA.names)),
            strict=True,
        ):
            usage.setdefault(key, []).append(interval)
        return usage

    def _write_attempts(self, attempts: pa.Table) -> int:
        keys = pc.unique(attempts["global_job_id"]).to_pylist()
        # An event log's attempts stand and fall with its job.
        orphans = {key for key in keys if key.startswith("provisional#")}
        if orphans:
            jobs = self._client.documents(self._indices.jobs, with_ids(orphans), ["global_job_id"])
            orphans -= {job["global_job_id"] for job in jobs}
        stored = attempts_of(self._client, self._indices, keys).to_pylist()
        seen, writes = {(a["global_job_id"], a["number"]) for a in stored}, []
        for attempt in as_documents(attempts.sort_by("ended_at")):
            key = attempt["global_job_id"], attempt["number"]
            if key not in seen and key[0] not in orphans:
                seen.add(key)
                index = f"{self._indices.attempts}-{month_of(attempt.get('ended_at'))}"
                writes.append(BulkAction("create", index, document_id(*key), attempt))
        self._indices.make(write.index_name for write in writes)
        return sum(self._client.write(writes))

    def _recompute_usage(self, keys: Sequence[str]) -> None:
        """Works out these jobs' usage again, since an attempt can come after its job."""
        restarted = all_of(with_ids(keys), bounded("starts", gt=1))
        if hits := self._client.hits(self._indices.jobs, restarted, JOB_FIELDS):
            usage = self.usage_of(as_table([hit["_source"] for hit in hits], JOB_SCHEMA))
            changes = ({"usage": usage.get(hit["_source"]["global_job_id"], [])} for hit in hits)
            self._client.write(
                [
                    BulkAction("update", hit["_index"], hit["_id"], {"doc": change})
                    for hit, change in zip(hits, changes, strict=True)
                ]
            )


def counter_key(stream: HistoryStream, outcome: str | None) -> str:
    """Returns the name of the counter of a schedd's jobs with one outcome."""
    return json.dumps([stream.pool, stream.schedd, outcome])
