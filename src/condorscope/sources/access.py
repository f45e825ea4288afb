"""What can be asked of a pool, whether it is real, simulated or a saved dump."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Protocol

from condorscope.model.ad import Ad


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

    def as_of(self, schedd: ScheddAddress | None = None) -> float | None:
        """When the answers of that schedd, or else of the collector, were true."""
