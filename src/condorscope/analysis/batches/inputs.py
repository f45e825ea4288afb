"""What a batch's analysis reads beyond its jobs' rows: from a server, or from the schedd."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from condorscope.collect.direct_schedds import DirectSchedds
from condorscope.collect.schedd.ad_values import (
    FEW_JOBS,
    AdValues,
    among,
    read_ad_values,
)
from condorscope.model.tables import Row
from condorscope.sources.files.log_pages import LogPage, read_log
from condorscope.sources.files.user_files import OwnFiles

MOST_MATCHES, _MOST_FINISHED = 1000, 200_000


class BatchInputs(Protocol):
    """The ads and files of one schedd's jobs. A method that gets no answer raises UserError."""

    @property
    def schedd(self) -> str: ...

    def schedd_version(self) -> str | None:
        """The schedd's CondorVersion."""

    def ads_of(self, jobs: Sequence[Row], attributes: Sequence[str]) -> AdValues:
        """Some attributes of these jobs. A job whose ad is no longer to be had is left out."""

    def ads_meeting(self, owner: str, constraint: str, attributes: Sequence[str]) -> AdValues:
        """Some attributes of an owner's queued and finished jobs that meet a constraint."""

    def file_page(self, owner: str, path: str, end: int | None = None) -> LogPage:
        """The page of an owner's file that ends at byte `end`, or else its last page."""


@dataclass(frozen=True)
class DirectInputs:
    """Asks the schedd's queue and history, and opens files as the user who runs the command."""

    pool: DirectSchedds
    schedd: str

    def schedd_version(self) -> str | None:
        address = self.pool.entry(self.schedd).address
        return address.version if address else None

    def _read(self, constraint: str, attributes: Sequence[str], most: int) -> AdValues:
        pool = self.pool
        arguments = pool.access, pool.entry(self.schedd).address, constraint, attributes, most
        return pool.workers.for_viewer(
            read_ad_values, *arguments, deadline=pool.options.search_seconds
        )

    def ads_of(self, jobs: Sequence[Row], attributes: Sequence[str]) -> AdValues:
        # For a few jobs, the history is searched only until the last of them is found.
        most = len(jobs) if len(jobs) <= FEW_JOBS else _MOST_FINISHED
        has_finished = any(job["outcome"] for job in jobs)
        return self._read(among(jobs), attributes, most if has_finished else 0) if jobs else {}

    def ads_meeting(self, owner: str, constraint: str, attributes: Sequence[str]) -> AdValues:
        return self._read(constraint, attributes, MOST_MATCHES)

    def file_page(self, owner: str, path: str, end: int | None = None) -> LogPage:
        return read_log(OwnFiles(), path, end, None)
