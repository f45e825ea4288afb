"""What can be asked of a pool, whether it is real, simulated or a saved dump."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple, Protocol

from condorscope.model.ads.ad import Ad
from condorscope.model.history import HistoryKind, RecordMark


class AdKind(StrEnum):
    SLOT = "Machine"
    SCHEDD = "Scheduler"
    NEGOTIATOR = "Negotiator"
    COLLECTOR = "Collector"
    SUBMITTER = "Submitter"
    ACCOUNT = "Accounting"


@dataclass(frozen=True)
class ScheddAddress:
    name: str
    address: str
    version: str | None = None
    # The pool whose token it is asked with.
    pool: str | None = None


@dataclass(frozen=True)
class HistoryQuery:
    kind: HistoryKind
    limit: int
    # The scan goes from the newest record back, and ends before this one.
    stop_at: RecordMark | None = None
    # Of so many parts, by job id, only this one.
    part: tuple[int, int] = (0, 1)
    constraint: str = "true"


class LikeJobs(NamedTuple):
    ad: dict[str, str]
    jobs: int
    first_job_id: str


@dataclass(frozen=True)
class HistoryLimits:
    """By default, the lowest that HTCondor has shipped."""

    scanned_records: int = 10_000
    file_bytes: int = 20 << 20
    rotated_files: int = 2

    @property
    def kept_bytes(self) -> int:
        return self.file_bytes * self.rotated_files


class PoolAccess(Protocol):
    """Sent to a worker process with each query, so it is small and picklable.

    A method that gets no answer raises SourceError.
    """

    def collector_ads(
        self, collector: str, kind: AdKind, attributes: Sequence[str], constraint: str = "true"
    ) -> Iterable[Ad]: ...

    def job_groups(self, schedd: ScheddAddress) -> list[tuple[Ad, int]]:
        """Ads that each stand for some number of jobs of one owner, status and role."""

    def factory_ads(self, schedd: ScheddAddress) -> list[Ad]:
        """The cluster ads of late materialization."""

    def job_pages(
        self,
        schedd: ScheddAddress,
        attributes: Sequence[str],
        constraint: str = "true",
        expected_jobs: int = 0,
    ) -> Iterator[list[Ad]]:
        """Job ads, a bounded number at a time."""

    def whole_job(self, schedd: ScheddAddress, constraint: str) -> Ad | None:
        """One job that meets it."""

    def like_jobs(
        self, schedd: ScheddAddress, constraint: str, attributes: Sequence[str]
    ) -> list[LikeJobs]:
        """Jobs that agree in these attributes, and in all that their expressions lead to."""

    def daemon_settings(self, address: str, pattern: str, within: str | None) -> dict[str, str]:
        """Those whose whole name matches. `within` is the daemon's pool, or a collector of it."""

    def history(
        self, schedd: ScheddAddress, query: HistoryQuery, attributes: Sequence[str]
    ) -> list[Ad]:
        """The newest first. With no attributes, whole ads."""

    def history_limits(self, schedd: ScheddAddress) -> HistoryLimits: ...

    def history_files(self, schedd: ScheddAddress) -> dict[HistoryKind, Path]:
        """Those that can be read on this host."""

    def as_of(self, schedd: ScheddAddress | None = None) -> float | None:
        """When the answers of that schedd, or else of the collector, were true."""
