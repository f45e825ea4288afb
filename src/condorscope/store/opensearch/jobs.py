"""Reads jobs, their ads and their attempts from OpenSearch."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress

import pyarrow as pa

from condorscope.model.ads.texts import AdTexts
from condorscope.model.errors import StoreError
from condorscope.model.history import JobBatch
from condorscope.model.jobs.attempts import ATTEMPT_SCHEMA
from condorscope.model.jobs.job import JOB_SCHEMA
from condorscope.model.units.times import DAY
from condorscope.opensearch_client.documents import Json, as_table
from condorscope.store.jobs import JobStore, NextJobs, Runner
from condorscope.store.opensearch.database import OpenSearchDatabase
from condorscope.store.opensearch.filters import all_of, any_of, bounded, equal, none_of, with_ids
from condorscope.store.opensearch.job_writes import JobWriter, attempts_of
from condorscope.store.opensearch.selection import KEEP_ALIVE, OpenSearchSelection
from condorscope.store.query import Selection

_ADS_AT_ONCE = 2000


class OpenSearchJobs(JobStore):
    """Implements `JobStore` on the monthly indices of jobs and attempts."""

    def __init__(self, database: OpenSearchDatabase, writer: JobWriter, run: Runner) -> None:
        self._database, self._indices = database, database.indices
        self._writer, self._run = writer, run

    def revision_of(self, schedds: Iterable[str | None]) -> int:
        return self._database.revisions.of(schedds)

    @contextmanager
    def select(
        self,
        selection: Selection,
        queued: pa.Table | None = None,
        seconds: float | None = None,
        streams: bool = False,
    ) -> Iterator[OpenSearchSelection]:
        client = self._database.ready()
        point_in_time = client.api.create_pit(
            index=self._indices.jobs, keep_alive=KEEP_ALIVE, allow_partial_pit_creation=False
        )["pit_id"]
        try:
            selected = OpenSearchSelection(
                client,
                point_in_time,
                selection,
                queued,
                None if streams else seconds,
                self._run,
                seconds or DAY,
            )
            selected.drop_stored_from_queued()
            selected.apply_constraint()
            yield selected
        finally:
            with suppress(StoreError):
                client.api.delete_pit(body={"pit_id": [point_in_time]})

    def finished_among(self, keys: pa.Table, since: float | None = None) -> pa.Array:
        wanted = set(keys["global_job_id"].to_pylist())
        # A queue can hold far more jobs than have finished lately.
        recent = bounded("finished_at", gte=since)
        if since is None or self._count(recent) > len(wanted):
            recent = all_of(recent, with_ids(wanted))
        jobs = self._database.ready().documents(self._indices.jobs, recent, ["global_job_id"])
        return pa.array(wanted & {job["global_job_id"] for job in jobs}, pa.string())

    def _count(self, query: Json) -> int:
        return self._database.ready().count(self._indices.jobs, query)

    def job(self, global_job_id: str) -> tuple[pa.Table, dict[str, str]] | None:
        jobs = self._database.ready().documents(self._indices.jobs, with_ids([global_job_id]))[:1]
        if not jobs:
            return None
        return as_table(jobs, JOB_SCHEMA), AdTexts.from_long_texts([jobs[0]["ad"]]).ad(0)

    def ads_of(self, keys: Sequence[str], attributes: Sequence[str] | None) -> list[AdTexts]:
        client, parts = self._database.ready(), []
        wanted = {name.lower() for name in attributes or ()}
        for start in range(0, len(keys), _ADS_AT_ONCE):
            query = with_ids(keys[start : start + _ADS_AT_ONCE])
            jobs = client.documents(self._indices.jobs, query, ["ad"])
            ads = AdTexts.from_long_texts([job["ad"] for job in jobs])
            parts.append(
                ads.rewritten(
                    lambda it: it if attributes is None or it.name.lower() in wanted else None
                )
            )
        return parts

    def _own_after(self, seq: int) -> Json:
        self._database.ready()
        return all_of(
            equal("writer", self._database.writer),
            bounded("seq", gt=seq, lte=self._writer.settled_seq),
        )

    def jobs_after(self, seq: int, limit: int) -> NextJobs:
        body = {"query": self._own_after(seq), "size": limit, "sort": ["seq"]}
        jobs = [
            hit["_source"]
            for hit in self._database.client.search(self._indices.jobs, body)["hits"]["hits"]
        ]
        if not jobs:
            return NextJobs([], JobBatch())
        ads = AdTexts.from_long_texts([job["ad"] for job in jobs])
        return NextJobs([job["seq"] for job in jobs], JobBatch(as_table(jobs, JOB_SCHEMA), ads))

    def count_after(self, seq: int) -> tuple[int, int]:
        return self._count(self._own_after(seq)), max(seq, self._writer.settled_seq)

    def under_way(self, at: float, fields: Sequence[str], machine: str | None = None) -> pa.Table:
        started = any_of(bounded("started_at", lte=at), bounded("last_started_at", lte=at))
        there = any_of(equal("machine", machine), bounded("starts", gt=1)) if machine else all_of()
        query = all_of(bounded("finished_at", gt=at), started, there)
        jobs = self._database.ready().documents(self._indices.jobs, query, list(fields))
        return as_table(jobs, pa.schema(map(JOB_SCHEMA.field, fields)))

    def attempts(self, global_job_id: str) -> pa.Table:
        return attempts_of(self._database.ready(), self._indices, [global_job_id]).sort_by("number")

    def troubled_attempts(self, since: float, until: float) -> pa.Table:
        troubled = all_of(bounded("ended_at", gte=since, lt=until), none_of(equal("exit_code", 0)))
        return as_table(
            self._database.ready().documents(self._indices.attempts, troubled), ATTEMPT_SCHEMA
        )

    def attempts_among(self, keys: pa.Table) -> pa.Table:
        return attempts_of(self._database.ready(), self._indices, keys["global_job_id"].to_pylist())
