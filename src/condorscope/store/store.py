"""A store as a whole: its life cycle, and an interface for each subject that it keeps."""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import Self

from condorscope.model.causes import Failure
from condorscope.store.curves import CurveStore
from condorscope.store.folder import DataFolder, DiskSpace
from condorscope.store.history import HistoryStore
from condorscope.store.jobs import ADS_PER_FILE, JobStore
from condorscope.store.machines import MachineStore
from condorscope.store.records import AccountStore, PositionStore, ProblemStore, Records
from condorscope.store.trends import TrendStore
from condorscope.store.usage import UsageStore
from condorscope.store.verification import Verification
from condorscope.store.workflows import WorkflowStore


class Store(ABC):
    """What `store/duckdb` and `store/opensearch` each implement. Any call may raise StoreError."""

    # How many jobs an import best writes at once.
    jobs_per_write = ADS_PER_FILE
    folder: DataFolder
    jobs: JobStore
    history: HistoryStore
    usage: UsageStore
    workflows: WorkflowStore
    trends: TrendStore
    curves: CurveStore
    machines: MachineStore
    accounts: AccountStore
    positions: PositionStore
    problems: ProblemStore
    # The schedds that are expected, so that one that is down is still missed after a restart.
    schedds: Records
    # By kind of forecast, its record and the forecasts whose truth has yet to come.
    forecasts: Records
    # By name, what a source of ads needs to go on where it left off.
    sources: Records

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
        """Why the store does not answer, or else why the last write failed, if it did."""

    def check(self) -> None:  # noqa: B027
        """Finds out whether a store on another server answers, and updates `failure`."""

    @property
    def disk(self) -> DiskSpace | None:
        """The room on the disk as of the last sample, or None if the data is on other machines."""
        return None

    @abstractmethod
    def tidy(self, now: float, keep_jobs: float | None, keep_trends: float | None) -> None:
        """Thins old trends and machine ads, and deletes what is older than so many seconds."""

    @abstractmethod
    def compact(self) -> bool:
        """Makes a part of the stored ads quicker to search. Returns False if none was left."""

    @abstractmethod
    def verify(self, repair: bool) -> Verification:
        """Reads all that is stored. With `repair`, it sets aside what is damaged."""

    @abstractmethod
    def backup(self, destination: Path) -> int:
        """Makes a data folder of this moment, and returns how many jobs it holds."""
