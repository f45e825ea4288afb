"""What every store answers. `embedded` and `cluster` each do it their own way."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, NamedTuple, Protocol, Self

import pyarrow as pa

from condorscope.model.causes import Failure
from condorscope.model.history import Cursor, Gap, JobBatch, Ledger, WriteCounts
from condorscope.store.duckdb.ledger import HistoryProgress, HistoryStream
from condorscope.store.duckdb.machines import MachineAd
from condorscope.store.duckdb.trends import TrendQuery, TrendRows, TrendSample
from condorscope.store.duckdb.usage import UsageQuery
from condorscope.store.duckdb.verification import Verification
from condorscope.store.folder import DataFolder, DiskSpace
from condorscope.store.query import Order, Selection, Sum


class SelectedJobs(Protocol):
    """The stored jobs of a selection, together with any from the queues."""

    # Left out, since the constraint needs their ads, and those are lost or cannot be read.
    unread_jobs: int

    def counts(self, keys: Sequence[str]) -> pa.Table:
        """Jobs by those fields, as `jobs`."""

    def counts_by_each(self, keys: Sequence[str]) -> dict[str, pa.Table]: ...

    def counts_since(self, times: Sequence[float]) -> list[int]:
        """The queued jobs count in each."""

    def sums(self, keys: Sequence[str], sums: Mapping[str, Sum]) -> pa.Table:
        """By those fields, with their number of jobs as `jobs`."""

    def fields(self, names: Sequence[str], limit: int) -> pa.Table:
        """Of up to so many jobs, in no order."""

    def start_of_last(self, jobs: int) -> float | None:
        """From when on only so many of the jobs finished. None if there are no more than that."""

    def page(self, order: Order, limit: int, offset: int = 0) -> pa.Table: ...

    def stream(self, order: Order, limit: int | None) -> Iterator[pa.Table]: ...


class NextJobs(NamedTuple):
    """Jobs in the order in which they were stored, with the number of each."""

    seqs: list[int]
    batch: JobBatch


class JobWrite(NamedTuple):
    """The arguments of `Store.write`."""

    batch: JobBatch
    progress: HistoryProgress | None = None
    count_for: HistoryStream | None = None


class Store(ABC):
    folder: DataFolder
    # Kept in memory, so that a scrape never waits for the store. None until it could be read.
    ledger: Ledger | None = None
    # As of the last sample. None where the data is not on this machine.
    disk: DiskSpace | None = None
    revision = 0

    def revision_of(self, schedds: Iterable[str | None]) -> int:
        """It rises with each write of those schedds' jobs, and maybe with others."""
        return self.revision

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._close()
        self.folder.release()

    @abstractmethod
    def _close(self) -> None: ...

    @property
    @abstractmethod
    def failure(self) -> Failure | None:
        """Why the last write failed, if it did."""

    @abstractmethod
    def write(
        self,
        batch: JobBatch,
        progress: HistoryProgress | None = None,
        count_for: HistoryStream | None = None,
    ) -> WriteCounts:
        """The cursor moves only if all is stored, and a failed write can be repeated.

        New jobs add to the counters of the schedd in `count_for`.
        """

    def write_together(self, writes: Sequence[JobWrite]) -> None:
        """As `write` for each in turn. A store may have a quicker way."""
        for write in writes:
            self.write(*write)

    @abstractmethod
    def cursor(self, stream: HistoryStream) -> Cursor | None: ...

    @abstractmethod
    def replace_gap(self, gap: Gap, rest: Gap | None) -> None: ...

    @abstractmethod
    def select(
        self,
        selection: Selection,
        queued: pa.Table | None = None,
        seconds: float | None = None,
        streams: bool = False,
    ) -> AbstractContextManager[SelectedJobs]:
        """Every answer within it is of the same moment. A stream has no time limit.

        `queued` has passed the selection's times and constraint already.
        """

    @abstractmethod
    def finished_among(self, keys: pa.Table, since: float | None = None) -> pa.Array:
        """Which of these `global_job_id` are stored. `since` narrows where to look."""

    @abstractmethod
    def job(self, global_job_id: str) -> tuple[pa.Table, dict[str, str]] | None: ...

    @abstractmethod
    def jobs_after(self, seq: int, limit: int) -> NextJobs:
        """Of those stored through this data folder. The first is after -1."""

    @abstractmethod
    def count_after(self, seq: int) -> tuple[int, int]:
        """How many of them there are, and the number of the last, or else `seq`."""

    @abstractmethod
    def attempts(self, global_job_id: str) -> pa.Table: ...

    @abstractmethod
    def troubled_attempts(self, since: float, until: float) -> pa.Table: ...

    @abstractmethod
    def attempts_among(self, keys: pa.Table) -> pa.Table: ...

    @abstractmethod
    def usage(self, query: UsageQuery, seconds: float | None = None) -> pa.Table: ...

    @abstractmethod
    def usage_span(self) -> tuple[float, float] | None:
        """In whole days."""

    @abstractmethod
    def keep_run(
        self, key: str, schedd: str, packed: bytes, is_over: bool, posts: Mapping[int, int]
    ) -> None: ...

    @abstractmethod
    def kept_run(self, key: str) -> tuple[bytes, bool] | None:
        """With whether it was over."""

    @abstractmethod
    def runs_kept_whole(self) -> set[str]: ...

    @abstractmethod
    def post_results(self, since: float) -> dict[tuple[str, int], int]: ...

    @abstractmethod
    def add_samples(
        self, start: float, seconds: float, step: int, samples: Sequence[TrendSample]
    ) -> None: ...

    @abstractmethod
    def trend(self, query: TrendQuery) -> TrendRows: ...

    @abstractmethod
    def trend_part(
        self,
        topics: Sequence[str],
        since: float,
        until: float,
        step: int,
        names: Sequence[str] = (),
    ) -> pa.Table:
        """Stored samples, merged into such steps, or with a step of 0 into one."""

    @abstractmethod
    def machine_sites(self, names: Sequence[str]) -> dict[str, str]: ...

    @abstractmethod
    def add_machines(self, now: float, seen: Sequence[MachineAd]) -> None: ...

    @abstractmethod
    def machines_seen(self, since: float) -> pa.Table: ...

    @abstractmethod
    def machine_versions(self, machine: str) -> pa.Table: ...

    @abstractmethod
    def notes(self, kind: str) -> dict[str, Any]:
        """Small JSON values by key, such as how far each feed has come."""

    @abstractmethod
    def put_note(self, kind: str, key: str, value: Any) -> None:
        """None removes it."""

    @abstractmethod
    def tidy(self, now: float, keep_jobs: float | None, keep_trends: float | None) -> None:
        """Thins what is old, and deletes what is older than those many seconds."""

    @abstractmethod
    def verify(self, repair: bool) -> Verification:
        """Reads all that is stored. With `repair`, it sets aside what is damaged."""

    @abstractmethod
    def backup(self, destination: Path) -> int:
        """Makes a data folder of this moment, and returns how many jobs it holds."""
