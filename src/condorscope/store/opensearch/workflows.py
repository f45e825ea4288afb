"""Keeps runs of DAGs in OpenSearch."""

import base64
import time
from collections.abc import Mapping

from condorscope.opensearch_client.documents import BulkAction
from condorscope.store.opensearch.database import OpenSearchDatabase
from condorscope.store.workflows import StoredRun, WorkflowStore

_RUN, _RUN_OVER, _POSTS = "run", "run over", "posts"


class OpenSearchWorkflows(WorkflowStore):
    """Implements `WorkflowStore` with three documents for each run in the state index."""

    def __init__(self, database: OpenSearchDatabase) -> None:
        self._database, self._state = database, database.state

    def action_for_run(
        self,
        key: str,
        schedd: str,
        data: bytes,
        is_finished: bool,
        posts: Mapping[int, int],
        at: float,
    ) -> list[BulkAction]:
        """Returns the writes that store a run, in the order in which they must be made."""
        run = {"packed": base64.b64encode(data).decode(), "is_over": is_finished}
        return [
            self._state.action_for(
                _POSTS, key, {"schedd": schedd, "results": list(posts.items())}, at
            ),
            self._state.action_for(_RUN, key, run, at),
            self._state.action_for(_RUN_OVER, key, is_finished or None, at),
        ]

    def save_run(
        self, key: str, schedd: str, data: bytes, is_finished: bool, posts: Mapping[int, int]
    ) -> None:
        if self.load_run(key) != (data, is_finished):
            with self._database.writing():
                # One by one, so that a run is marked as over only once it is stored.
                for write in self.action_for_run(
                    key, schedd, data, is_finished, posts, time.time()
                ):
                    self._database.client.write([write])

    def load_run(self, key: str) -> StoredRun | None:
        self._database.ready()
        run = self._state.get(_RUN, key)
        return StoredRun(base64.b64decode(run["packed"]), run["is_over"]) if run else None

    def finished_runs(self) -> set[str]:
        self._database.ready()
        return set(self._state.all(_RUN_OVER))

    def post_results(self, since: float) -> dict[tuple[str, int], int]:
        self._database.ready()
        runs = self._state.all(_POSTS, since).values()
        return {
            (run["schedd"], cluster): result for run in runs for cluster, result in run["results"]
        }
