"""The store on OpenSearch. The data folder then holds only this server's identity and socket."""

from contextlib import suppress
from pathlib import Path

import pyarrow as pa

from condorscope.model.causes import Failure
from condorscope.model.errors import StoreError, UserError
from condorscope.opensearch_client.documents import BulkAction
from condorscope.opensearch_client.endpoint import Endpoint
from condorscope.store.folder import DataFolder
from condorscope.store.jobs import Runner, in_this_process
from condorscope.store.migrations.opensearch import recompute_outdated, upgrade
from condorscope.store.migrations.recomputing import Evaluator
from condorscope.store.opensearch.attributes import HAS_ATTRIBUTES, Settler
from condorscope.store.opensearch.curves import OpenSearchCurves
from condorscope.store.opensearch.database import OpenSearchDatabase
from condorscope.store.opensearch.filters import bounded, none_of
from condorscope.store.opensearch.history import OpenSearchHistory
from condorscope.store.opensearch.job_writes import JobWriter
from condorscope.store.opensearch.jobs import OpenSearchJobs
from condorscope.store.opensearch.machines import OpenSearchMachines
from condorscope.store.opensearch.records import OpenSearchLeases, OpenSearchRecords
from condorscope.store.opensearch.trends import OpenSearchTrends
from condorscope.store.opensearch.usage import OpenSearchUsage
from condorscope.store.opensearch.workflows import OpenSearchWorkflows
from condorscope.store.records import AccountStore, PositionStore, ProblemStore
from condorscope.store.store import Store
from condorscope.store.verification import Verification


class OpenSearchStore(Store):
    """The store on OpenSearch. It opens while the server is down, and each use tries again."""

    def __init__(
        self,
        folder: DataFolder,
        endpoint: Endpoint,
        prefix: str,
        run: Runner = in_this_process,
        evaluate: Evaluator | None = None,
        settle: Settler | None = None,
    ) -> None:
        self.folder, self._evaluate = folder, evaluate
        self.database = database = OpenSearchDatabase(
            endpoint, prefix, folder.identity, self._recover
        )
        # Copied trends stand apart, so that another `migrate` can replace them.
        self.copied_writer = f"{database.writer}-copied"
        self.job_writer = JobWriter(database.client, database.indices, database.writer, settle)
        self.jobs = OpenSearchJobs(database, self.job_writer, run)
        self.history: OpenSearchHistory = OpenSearchHistory(database, self.job_writer)
        self.usage = OpenSearchUsage(database)
        self.workflows: OpenSearchWorkflows = OpenSearchWorkflows(database)
        self.trends: OpenSearchTrends = OpenSearchTrends(database, self.history)
        self.machines: OpenSearchMachines = OpenSearchMachines(database)
        self.curves: OpenSearchCurves = OpenSearchCurves(database)
        self.accounts = AccountStore(lambda kind: OpenSearchRecords(database, kind))
        self.positions = PositionStore(lambda kind: OpenSearchRecords(database, kind))
        self.problems = ProblemStore(
            lambda kind: OpenSearchRecords(database, kind), OpenSearchLeases(database)
        )
        self.schedds = OpenSearchRecords(database, "schedd")
        self.forecasts = OpenSearchRecords(database, "forecast")
        self.sources = OpenSearchRecords(database, "source")
        try:
            folder.mark()
            with suppress(StoreError):
                database.connect()
        except OSError as error:
            raise UserError(f"Cannot write to {folder.path}: {error.strerror}.") from None

    def _close(self) -> None:
        self.database.client.close()

    @property
    def failure(self) -> Failure | None:
        return self.database.failure

    def check(self) -> None:
        self.database.check()

    def _recover(self) -> None:
        """Upgrades the indices, and takes account of any write that broke off."""
        client, indices = self.database.client, self.database.indices
        upgrade(client, indices)
        self.job_writer.settle()
        if self._evaluate:
            recompute_outdated(client, indices, self.job_writer, self._evaluate)
        self.history.update_counters()
        self.history.read_extent()
        self.history.read_ledger()

    def tidy(self, now: float, keep_jobs: float | None, keep_trends: float | None) -> None:
        with self.history.updating_ledger():
            self.trends.thin([self.database.writer, self.copied_writer], now, keep_trends)
            self.machines.thin(now, keep_trends)
            if keep_jobs:
                self._delete_before(now - keep_jobs)
            # This also notices what other servers have imported or deleted.
            self.history.read_extent()

    def compact(self) -> bool:
        # Asked first, since a write that has nothing to do would clear the failure of the last.
        if not self.database.ready().count(self.database.indices.jobs, none_of(HAS_ATTRIBUTES)):
            return False
        with self.database.writing():
            return self.job_writer.index_attributes()

    def _delete_before(self, limit: float) -> None:
        client, indices = self.database.client, self.database.indices
        self.history.cover_from(limit)
        if client.count(indices.jobs, too_old := bounded("finished_at", lt=limit)):
            self.history.record_deletion(limit)
            client.delete_matching(indices.jobs, too_old)
        old = {"query": bounded("ended_at", lt=limit), "_source": ["global_job_id"]}
        for hits in client.pages(indices.attempts, old):
            keys = pa.table({"global_job_id": [hit["_source"]["global_job_id"] for hit in hits]})
            kept = set(self.jobs.finished_among(keys).to_pylist())
            gone = (hit for hit in hits if hit["_source"]["global_job_id"] not in kept)
            client.write([BulkAction("delete", hit["_index"], hit["_id"]) for hit in gone])
        self.database.state.delete_before(limit)

    def verify(self, repair: bool) -> Verification:
        """Checks that every shard answers. OpenSearch tests its own files."""
        client, indices = self.database.ready(), self.database.indices
        others = indices.attempts, indices.trends, indices.machines, indices.state
        for index in (*others, indices.points, indices.curves):
            client.search(index, {"size": 0})
        found = client.search(indices.jobs, {"size": 0, "track_total_hits": True})
        return Verification(found["hits"]["total"]["value"])

    def backup(self, destination: Path) -> int:
        raise UserError(
            "With `store.url` set, the data is in OpenSearch. Back it up with OpenSearch's own "
            "snapshots."
        )
