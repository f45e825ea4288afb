"""The finished jobs that are stored, with their ads and attempts."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any, NamedTuple, Protocol

import pyarrow as pa

from condorscope.model.ads.texts import AdTexts
from condorscope.model.ads.values import AdExpression, Values
from condorscope.model.history import JobBatch
from condorscope.store.query import Order, Selection, Sum


class ScannedJobs(NamedTuple):
    """Some fields of some jobs, and what each expression gives in their ads."""

    fields: pa.Table
    values: list[Values]


class SelectedJobs(Protocol):
    """The stored jobs of a selection, together with any from the queues."""

    # Left out, since an expression needs their ads, and those are lost or cannot be read.
    unread_jobs: int

    def counts(self, keys: Sequence[str]) -> pa.Table:
        """Groups the jobs by these fields, with the size of each group in the column `jobs`."""

    def counts_by_each(self, keys: Sequence[str]) -> dict[str, pa.Table]:
        """Returns `counts` by each of these fields alone."""

    def counts_since(self, times: Sequence[float]) -> list[int]:
        """Counts the jobs that finished from each time on. Queued jobs count in each."""

    def sums(self, keys: Sequence[str], sums: Mapping[str, Sum]) -> pa.Table:
        """Groups the jobs by these fields, with a column for each sum and `jobs` for the size."""

    def fields(self, names: Sequence[str], limit: int) -> pa.Table:
        """Returns these fields of at most `limit` jobs, in no order."""

    def scan(
        self, fields: Sequence[str], expressions: Sequence[AdExpression]
    ) -> Iterator[ScannedJobs]:
        """Yields all jobs in parts, in no order. Queued ones must bring each `value_column`."""

    def page(
        self, order: Order, limit: int, offset: int = 0, expressions: Sequence[AdExpression] = ()
    ) -> pa.Table:
        """Returns one page of the sorted jobs, with a `value_column` for each expression."""

    def stream(
        self, order: Order, limit: int | None, expressions: Sequence[AdExpression] = ()
    ) -> Iterator[pa.Table]:
        """Yields the sorted jobs in parts, for an export."""


class NextJobs(NamedTuple):
    """Jobs in the order in which they were stored, with the number of each."""

    seqs: list[int]
    batch: JobBatch


# How many ads fill a file of the embedded store, and how many such files are merged to hold.
ADS_PER_FILE, ADS_PER_LARGE_FILE = 4096, 50_000
# Fewer fill a large file if they have so many attributes between them.
VALUES_PER_LARGE_FILE = 10_000_000


class Runner(Protocol):
    """Runs a function where it can be stopped at a deadline."""

    def __call__(
        self, function: Callable[..., Any], /, *arguments: Any, deadline: float
    ) -> Any: ...


def in_this_process(function: Callable[..., Any], /, *arguments: Any, deadline: float) -> Any:
    """A `Runner` that calls the function directly, and so cannot stop it."""
    return function(*arguments)


class JobStore(Protocol):
    """Reads the stored jobs. `HistoryStore` writes them."""

    def select(
        self,
        selection: Selection,
        queued: pa.Table | None = None,
        seconds: float | None = None,
        streams: bool = False,
    ) -> AbstractContextManager[SelectedJobs]:
        """Opens a view of the selected jobs, in which every answer is of the same moment.

        The caller has applied the selection's times and constraint to `queued` already. A job
        that has been stored since the caller looked at the queues counts once, as stored. `seconds`
        limits the queries. With `streams`, it limits only the search by constraint.
        """

    def job(self, global_job_id: str) -> tuple[pa.Table, dict[str, str]] | None:
        """Returns a job's row and its whole ad, or None if it is not stored."""

    def ads_of(self, keys: Sequence[str], attributes: Sequence[str] | None) -> list[AdTexts]:
        """Returns these attributes, or for None all, of the stored jobs with these GlobalJobIds."""

    def finished_among(self, keys: pa.Table, since: float | None = None) -> pa.Array:
        """Returns those `global_job_id` of `keys` that are stored and finished from `since` on."""

    def under_way(self, at: float, fields: Sequence[str], machine: str | None = None) -> pa.Table:
        """Returns these fields of the jobs that had started by a time, and finished after it.

        With `machine`, it leaves out those whose only attempt was on another.
        """

    def attempts(self, global_job_id: str) -> pa.Table:
        """Returns a job's attempts in order."""

    def attempts_among(self, keys: pa.Table) -> pa.Table:
        """Returns the attempts of each `global_job_id` in `keys`."""

    def troubled_attempts(self, since: float, until: float) -> pa.Table:
        """Returns the attempts that ended in a period in any way but with exit code 0."""

    def jobs_after(self, seq: int, limit: int) -> NextJobs:
        """Returns the next jobs that this server stored after a sequence number, or after -1."""

    def count_after(self, seq: int) -> tuple[int, int]:
        """Returns how many jobs follow a sequence number, and the last one's number or `seq`."""

    def revision_of(self, schedds: Iterable[str | None]) -> int:
        """Returns a number that rises whenever jobs of these schedds change, for cache keys."""
