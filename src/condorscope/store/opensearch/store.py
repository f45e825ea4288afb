"""The store on OpenSearch. The data folder then holds only this server's identity and socket."""

import base64
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import pyarrow as pa

from condorscope.model.ads.texts import AdTexts
from condorscope.model.causes import Cause, Failure
from condorscope.model.errors import StoreError, UserError
from condorscope.model.history import Cursor, Gap, JobBatch, WriteCounts
from condorscope.model.jobs.attempts import ATTEMPT_SCHEMA
from condorscope.model.jobs.job import JOB_SCHEMA
from condorscope.store.duckdb import trends
from condorscope.store.duckdb.database import scratch_session
from condorscope.store.duckdb.ledger import HistoryProgress, HistoryStream
from condorscope.store.duckdb.machines import MachineAd
from condorscope.store.duckdb.usage import UsageQuery
from condorscope.store.duckdb.verification import Verification
from condorscope.store.duckdb.whole_ads import Runner, in_this_process
from condorscope.store.folder import DataFolder
from condorscope.store.migrations.opensearch import recompute_outdated, upgrade
from condorscope.store.migrations.recomputing import Evaluator
from condorscope.store.opensearch import usage
from condorscope.store.opensearch.client import BulkAction, Endpoint, Json, OpenSearchClient
from condorscope.store.opensearch.filters import all_of, bounded, equal, none_of, with_ids
from condorscope.store.opensearch.indices import Indices, NewerFormat, as_table
from condorscope.store.opensearch.job_reads import KEEP_ALIVE, OpenSearchSelection
from condorscope.store.opensearch.job_writes import JobWriter, attempts_of
from condorscope.store.opensearch.ledger import OpenSearchLedger
from condorscope.store.opensearch.machines import SITE, OpenSearchMachines
from condorscope.store.opensearch.state import StateIndex
from condorscope.store.opensearch.trends import OpenSearchTrends
from condorscope.store.query import Selection
from condorscope.store.store import NextJobs, Store

_RUN, _RUN_OVER, _POSTS = "run", "run over", "posts"


class OpenSearchStore(Store):
    """It opens while the cluster is down, and each use then tries again."""

    def __init__(
        self,
        folder: DataFolder,
        endpoint: Endpoint,
        prefix: str,
        run: Runner = in_this_process,
        evaluate: Evaluator | None = None,
    ) -> None:
        self._evaluate = evaluate
        self.folder, self._run, self.writer = folder, run, folder.identity
        # Copied trends stand apart, so that another `migrate` can replace them.
        self.copied_writer = f"{self.writer}-copied"
        self.client = OpenSearchClient(endpoint)
        self.indices = Indices(self.client, prefix)
        self.state = StateIndex(self.client, self.indices.state)
        self.totals = OpenSearchLedger(self.client, self.indices, self.state, self.writer)
        self.jobs = JobWriter(self.client, self.indices, self.writer)
        self.trends = OpenSearchTrends(self.client, self.indices.trends)
        self.machines = OpenSearchMachines(self.client, self.indices.machines, self.state)
        self._failure: Failure | None = None
        self._write_lock, self._is_settled = threading.RLock(), False
        try:
            folder.mark()
            with suppress(StoreError):
                self._settle()
        except OSError as error:
            raise UserError(f"Cannot write to {folder.path}: {error.strerror}.") from None

    def _close(self) -> None:
        self.client.close()

    @property
    def failure(self) -> Failure | None:
        return self._failure

    def _settle(self) -> None:
        try:
            upgrade(self.client, self.indices)
            self.jobs.settle()
            if self._evaluate:
                recompute_outdated(self.client, self.indices, self.jobs, self._evaluate)
            self.totals.count()
            self.ledger = self.totals.read()
        except StoreError as error:
            self._failure = error.failure
            raise
        self._is_settled, self._failure = True, None

    def _ready(self) -> OpenSearchClient:
        if not self._is_settled:
            # A write may hang for minutes, and a reader should not.
            if not self._write_lock.acquire(timeout=10):
                raise StoreError(self._failure or Failure(Cause.NO_CONNECTION))
            try:
                if not self._is_settled:
                    self._settle()
            except NewerFormat as error:
                self._failure = Failure(Cause.STORE, str(error))
                raise StoreError(self._failure) from None
            finally:
                self._write_lock.release()
        return self.client

    @contextmanager
    def writing(self, changes_ledger: bool = False) -> Iterator[None]:
        with self._write_lock:
            try:
                self._ready()
                yield
                if changes_ledger:
                    self.ledger = self.totals.read()
                    self.revision += 1
            except StoreError as error:
                self._failure, self._is_settled = error.failure, False
                raise

    def write(
        self,
        batch: JobBatch,
        progress: HistoryProgress | None = None,
        count_for: HistoryStream | None = None,
    ) -> WriteCounts:
        with self.writing(changes_ledger=True):
            written = self.jobs.write(batch, count_for)
            if count_for and written.new_jobs:
                self.totals.count()
            if progress:
                self.totals.advance(progress)
        return written

    def cursor(self, stream: HistoryStream) -> Cursor | None:
        self._ready()
        return self.totals.cursor(stream)

    def replace_gap(self, gap: Gap, rest: Gap | None) -> None:
        with self.writing(changes_ledger=True):
            if rest:
                self.client.write([self.totals.putting_gap(rest)])
            if not rest or rest.before_job != gap.before_job:
                self.client.write([self.totals.putting_gap(gap, keep=False)])

    @contextmanager
    def select(
        self,
        selection: Selection,
        queued: pa.Table | None = None,
        seconds: float | None = None,
        streams: bool = False,
    ) -> Iterator[OpenSearchSelection]:
        client, path = self._ready(), "/_search/point_in_time"
        moment = client.call(
            "POST",
            f"/{self.indices.jobs}{path}",
            keep_alive=KEEP_ALIVE,
            allow_partial_pit_creation=False,
        )["pit_id"]
        try:
            selected = OpenSearchSelection(
                client, moment, selection, queued, None if streams else seconds
            )
            selected.apply_constraint(self._run, seconds or 86400)
            yield selected
        finally:
            with suppress(StoreError):
                client.call("DELETE", path, {"pit_id": [moment]})

    def finished_among(self, keys: pa.Table, since: float | None = None) -> pa.Array:
        wanted = set(keys["global_job_id"].to_pylist())
        # A queue can hold far more jobs than have finished lately.
        recent = bounded("finished_at", gte=since)
        if since is None or self._count(recent) > len(wanted):
            recent = all_of(recent, with_ids(wanted))
        jobs = self._ready().documents(self.indices.jobs, recent, ["global_job_id"])
        return pa.array(wanted & {job["global_job_id"] for job in jobs}, pa.string())

    def _count(self, query: Json) -> int:
        answer = self._ready().call("POST", f"/{self.indices.jobs}/_count", {"query": query})
        return int(self.client.whole(answer)["count"])

    def job(self, global_job_id: str) -> tuple[pa.Table, dict[str, str]] | None:
        jobs = self._ready().documents(self.indices.jobs, with_ids([global_job_id]))[:1]
        if not jobs:
            return None
        return as_table(jobs, JOB_SCHEMA), AdTexts.from_long_texts([jobs[0]["ad"]]).ad(0)

    def _own_after(self, seq: int) -> Json:
        self._ready()
        return all_of(
            equal("writer", self.writer), bounded("seq", gt=seq, lte=self.jobs.settled_seq)
        )

    def jobs_after(self, seq: int, limit: int) -> NextJobs:
        body = {"query": self._own_after(seq), "size": limit, "sort": ["seq"]}
        jobs = [
            hit["_source"] for hit in self.client.search(self.indices.jobs, body)["hits"]["hits"]
        ]
        if not jobs:
            return NextJobs([], JobBatch())
        ads = AdTexts.from_long_texts([job["ad"] for job in jobs])
        return NextJobs([job["seq"] for job in jobs], JobBatch(as_table(jobs, JOB_SCHEMA), ads))

    def count_after(self, seq: int) -> tuple[int, int]:
        return self._count(self._own_after(seq)), max(seq, self.jobs.settled_seq)

    def attempts(self, global_job_id: str) -> pa.Table:
        return attempts_of(self._ready(), self.indices, [global_job_id]).sort_by("number")

    def troubled_attempts(self, since: float, until: float) -> pa.Table:
        troubled = all_of(bounded("ended_at", gte=since, lt=until), none_of(equal("exit_code", 0)))
        return as_table(self._ready().documents(self.indices.attempts, troubled), ATTEMPT_SCHEMA)

    def attempts_among(self, keys: pa.Table) -> pa.Table:
        return attempts_of(self._ready(), self.indices, keys["global_job_id"].to_pylist())

    def usage(self, query: UsageQuery, seconds: float | None = None) -> pa.Table:
        return usage.read_usage(self._ready(), self.indices.jobs, query, seconds)

    def usage_span(self) -> tuple[float, float] | None:
        return usage.span(self._ready(), self.indices.jobs)

    def putting_run(
        self,
        key: str,
        schedd: str,
        packed: bytes,
        is_over: bool,
        posts: Mapping[int, int],
        at: float,
    ) -> list[BulkAction]:
        run = {"packed": base64.b64encode(packed).decode(), "is_over": is_over}
        return [
            self.state.putting(_POSTS, key, {"schedd": schedd, "results": list(posts.items())}, at),
            self.state.putting(_RUN, key, run, at),
            self.state.putting(_RUN_OVER, key, is_over or None, at),
        ]

    def keep_run(
        self, key: str, schedd: str, packed: bytes, is_over: bool, posts: Mapping[int, int]
    ) -> None:
        if self.kept_run(key) != (packed, is_over):
            with self.writing():
                # One by one, so that a run is marked as over only once it is stored.
                for write in self.putting_run(key, schedd, packed, is_over, posts, time.time()):
                    self.client.write([write])

    def kept_run(self, key: str) -> tuple[bytes, bool] | None:
        self._ready()
        run = self.state.get(_RUN, key)
        return (base64.b64decode(run["packed"]), run["is_over"]) if run else None

    def runs_kept_whole(self) -> set[str]:
        self._ready()
        return set(self.state.all(_RUN_OVER))

    def post_results(self, since: float) -> dict[tuple[str, int], int]:
        self._ready()
        runs = self.state.all(_POSTS, since).values()
        return {
            (run["schedd"], cluster): result for run in runs for cluster, result in run["results"]
        }

    def add_samples(
        self, start: float, seconds: float, step: int, samples: Sequence[trends.TrendSample]
    ) -> None:
        with scratch_session() as session:
            rows = trends.sample_rows(session, start, seconds, step, samples)
        # At this pace, too, the other servers' gaps and jobs are noticed.
        with self.writing(changes_ledger=True):
            self.trends.add(self.writer, rows)

    def trend(self, query: trends.TrendQuery) -> trends.TrendRows:
        self._ready()
        with self.trends.reading([query.topic], query.since, query.until) as session:
            return trends.read_trend(session, query)

    def trend_part(
        self,
        topics: Sequence[str],
        since: float,
        until: float,
        step: int,
        names: Sequence[str] = (),
    ) -> pa.Table:
        self._ready()
        with self.trends.reading(topics, since, until) as session:
            return trends.read_part(session, topics, since, until, step, names)

    def machine_sites(self, names: Sequence[str]) -> dict[str, str]:
        self._ready()
        return self.state.some(SITE, names)

    def add_machines(self, now: float, seen: Sequence[MachineAd]) -> None:
        with self.writing():
            self.machines.record(now, seen)

    def machines_seen(self, since: float) -> pa.Table:
        self._ready()
        return self.machines.latest(since)

    def machine_versions(self, machine: str) -> pa.Table:
        self._ready()
        return self.machines.versions(machine)

    def notes(self, kind: str) -> dict[str, Any]:
        self._ready()
        return self.state.all(f"note {kind}")

    def put_note(self, kind: str, key: str, value: Any) -> None:
        with self.writing():
            self.state.put(f"note {kind}", key, value)

    def tidy(self, now: float, keep_jobs: float | None, keep_trends: float | None) -> None:
        with self.writing(changes_ledger=True):
            self.trends.thin([self.writer, self.copied_writer], now, keep_trends)
            self.machines.thin(now, keep_trends)
            if keep_jobs:
                self._delete_before(now - keep_jobs)

    def _delete_before(self, limit: float) -> None:
        self.totals.cover_from(limit)
        self.client.delete_matching(self.indices.jobs, bounded("finished_at", lt=limit))
        old = {"query": bounded("ended_at", lt=limit), "_source": ["global_job_id"]}
        for hits in self.client.pages(self.indices.attempts, old):
            keys = pa.table({"global_job_id": [hit["_source"]["global_job_id"] for hit in hits]})
            kept = set(self.finished_among(keys).to_pylist())
            gone = (hit for hit in hits if hit["_source"]["global_job_id"] not in kept)
            self.client.write([BulkAction("delete", hit["_index"], hit["_id"]) for hit in gone])
        self.state.delete_before(limit)

    def verify(self, repair: bool) -> Verification:
        """OpenSearch tests its own files, so what is left to ask is whether every shard answers."""
        indices = self.indices
        for index in (indices.attempts, indices.trends, indices.machines, indices.state):
            self._ready().search(index, {"size": 0})
        found = self.client.search(indices.jobs, {"size": 0, "track_total_hits": True})
        return Verification(found["hits"]["total"]["value"])

    def backup(self, destination: Path) -> int:
        raise UserError(
            "With `store.url` set, the data is in OpenSearch. Back it up with that cluster's "
            "snapshots."
        )
