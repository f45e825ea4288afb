"""What can be asked of a pool, whether it is real, simulated or a saved dump."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple, Protocol

from condorscope.model.ads.ad import Ad, number
from condorscope.model.history import HistoryKind, RecordMark
from condorscope.model.vocabulary import JOB_STATUSES, UNKNOWN


class AdKind(StrEnum):
    """The kinds of ad in a collector, by their MyType."""

    SLOT = "Machine"
    SCHEDD = "Scheduler"
    NEGOTIATOR = "Negotiator"
    COLLECTOR = "Collector"
    SUBMITTER = "Submitter"
    ACCOUNT = "Accounting"


@dataclass(frozen=True)
class ScheddAddress:
    """What it takes to query a schedd without asking a collector where it is."""

    name: str
    address: str
    version: str | None = None
    # The pool whose token it is asked with.
    pool: str | None = None


@dataclass(frozen=True)
class HistoryQuery:
    """A request for at most `limit` records of a schedd's history, the newest first."""

    kind: HistoryKind
    limit: int
    # The scan goes from the newest record back, and ends before this one.
    stop_at: RecordMark | None = None
    # Of so many parts, by job id, only this one.
    part: tuple[int, int] = (0, 1)
    constraint: str = "true"
    # The scan also ends at the first job that left the queue before this time.
    not_before: float | None = None


@dataclass(frozen=True)
class QueuePosition:
    """How far a queue has been read. What entered it or changed its status later is news."""

    # By our own clock.
    read_at: float
    highest_cluster: int


class JobStatusRow(NamedTuple):
    """A queued job's id and status, which is all that it takes to see that one has left."""

    cluster_id: int
    proc_id: int
    status: str


def status_row(ad: Ad) -> JobStatusRow:
    cluster, proc, status = (int(number(ad, n) or 0) for n in ("ClusterId", "ProcId", "JobStatus"))
    return JobStatusRow(cluster, proc, JOB_STATUSES.get(status, UNKNOWN))


class LikeJobs(NamedTuple):
    """A group of queued jobs that agree in the attributes in `ad`."""

    ad: dict[str, str]
    jobs: int
    first_job_id: str
    last_job_id: str | None = None


@dataclass(frozen=True)
class HistoryLimits:
    """How much history a schedd scans and keeps. The defaults are HTCondor's lowest."""

    scanned_records: int = 10_000
    file_bytes: int = 20 << 20
    rotated_files: int = 2

    @property
    def kept_bytes(self) -> int:
        return self.file_bytes * self.rotated_files


class PoolAccess(Protocol):
    """The queries that a pool answers. A method that gets no answer raises SourceError.

    An instance is sent to a worker process with each query, so it is small and picklable.
    """

    def collector_ads(
        self, collector: str, kind: AdKind, attributes: Sequence[str], constraint: str = "true"
    ) -> Iterable[Ad]: ...

    def job_groups(self, schedd: ScheddAddress) -> list[tuple[Ad, int]]:
        """Returns the queue as ads with counts, each for jobs of one owner, status and role."""

    def factory_ads(self, schedd: ScheddAddress) -> list[Ad]:
        """Returns the ads of the clusters that use late materialization."""

    def job_pages(
        self,
        schedd: ScheddAddress,
        attributes: Sequence[str],
        constraint: str = "true",
        expected_jobs: int = 0,
    ) -> Iterator[list[Ad]]:
        """Yields the matching jobs' ads, a bounded number at a time."""

    def changed_job_pages(
        self,
        schedd: ScheddAddress,
        attributes: Sequence[str],
        since: QueuePosition,
        expected_jobs: int,
    ) -> Iterator[list[Ad]]:
        """Yields the ads of the jobs that are new or have changed their status, and DAGMan's."""

    def job_statuses(
        self, schedd: ScheddAddress, owners: Mapping[str, Collection[str]], since: QueuePosition
    ) -> list[JobStatusRow]:
        """Lists the jobs of each status's `owners` that have it, and those that have changed.

        It may list other jobs too.
        """

    def whole_job(self, schedd: ScheddAddress, constraint: str) -> Ad | None:
        """Returns every attribute of one queued job that matches the constraint."""

    def like_jobs(
        self, schedd: ScheddAddress, constraint: str, attributes: Sequence[str]
    ) -> list[LikeJobs]:
        """Groups the matching jobs by these attributes, and all that their expressions lead to."""

    def daemon_settings(self, address: str, pattern: str, within: str | None) -> dict[str, str]:
        """Returns a daemon's configuration values whose whole name matches the pattern.

        `within` is the daemon's pool, or a collector of it, and chooses the token.
        """

    def running_caps(self, schedd: ScheddAddress) -> list[Ad]:
        """Returns the schedd's records of the users and projects that have a MaxJobsRunning."""

    def priorities(self, negotiator: str, within: str | None) -> list[Ad]:
        """Returns the accountant's record of each user, also of those who have no job now."""

    def history(
        self, schedd: ScheddAddress, query: HistoryQuery, attributes: Sequence[str]
    ) -> list[Ad]:
        """Returns history records, the newest first. With no attributes, they are whole ads."""

    def history_limits(self, schedd: ScheddAddress) -> HistoryLimits: ...

    def history_files(self, schedd: ScheddAddress) -> dict[HistoryKind, Path]:
        """Returns those of the schedd's history files that can be read on this host."""

    def as_of(self, schedd: ScheddAddress | None = None) -> float | None:
        """Returns when the answers of that schedd, or else of the collector, were true."""
