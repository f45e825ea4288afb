"""Runs of DAGs, which are stored because the next run overwrites their files."""

from collections.abc import Mapping
from typing import NamedTuple, Protocol


class StoredRun(NamedTuple):
    """What a DAG's files said of one run."""

    # JSON, packed with zstd.
    data: bytes
    is_finished: bool


class WorkflowStore(Protocol):
    """Keeps each run under the GlobalJobId of its DAGMan job."""

    def save_run(
        self, key: str, schedd: str, data: bytes, is_finished: bool, posts: Mapping[int, int]
    ) -> None:
        """Stores a run if it has changed. `posts` has POST scripts' results by cluster id."""

    def load_run(self, key: str) -> StoredRun | None: ...

    def finished_runs(self) -> set[str]:
        """Returns the keys of the runs that were stored after they ended."""

    def post_results(self, since: float) -> dict[tuple[str, int], int]:
        """Returns POST scripts' results by schedd and cluster id, of runs stored since a time."""
