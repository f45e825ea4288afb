"""How far a schedd's history has been read, and what is known to be missing from it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from typing import NamedTuple

import pyarrow as pa

from condorscope.model.ads.texts import AdTexts, Mask, joined
from condorscope.model.jobs.attempts import ATTEMPT_SCHEMA
from condorscope.model.jobs.job import JOB_SCHEMA


class HistoryKind(StrEnum):
    """A schedd's two histories: a record for each finished job, or one for each attempt."""

    JOBS = "jobs"
    EPOCHS = "epochs"


class RecordMark(NamedTuple):
    """What identifies one record of a history."""

    global_job_id: str
    # Of an epoch record.
    attempt: int | None
    time: float | None


@dataclass(frozen=True)
class Cursor:
    """How far one history has been read, so that the next read can go on from there."""

    began_at: float
    # The last two records read, the newest first. A query stops at the second, so that
    # meeting the first proves that nothing lies between.
    marks: tuple[RecordMark, ...] = ()
    # In local files: the last banner read, and where it ended.
    banner: str | None = None
    offset: int = 0
    # Jobs that were there before it began are not counted as finishing now.
    backfilling: bool = False


class GapCause(StrEnum):
    """Why jobs were missed: the cap on one remote query, or the rotation of the files."""

    CAP = "cap"
    ROTATION = "rotation"


_REMEDIES = {
    GapCause.CAP: "More jobs ended than one remote query may scan. While its files still have "
    "them, run `condorscope import $(condor_config_val HISTORY)*` on that schedd's files, and "
    "raise HISTORY_HELPER_MAX_HISTORY there.",
    GapCause.ROTATION: "The schedd's history rotated past them. Import its older files if you "
    "kept them, and raise MAX_HISTORY_LOG or MAX_HISTORY_ROTATIONS there.",
}


@dataclass(frozen=True)
class Gap:
    """Jobs that left the queue between two records, and may not be stored."""

    pool: str
    schedd: str
    since: datetime | None
    until: datetime | None
    after_job: str | None
    before_job: str
    cause: GapCause
    remedy: str = ""

    def __post_init__(self) -> None:
        object.__setattr__(self, "remedy", _REMEDIES[self.cause])


@dataclass(frozen=True)
class Coverage:
    """The time from which a schedd's finished jobs have been collected."""

    pool: str
    schedd: str
    # Jobs that ended earlier are stored only if they were imported.
    since: datetime | None


class ReachLimit(StrEnum):
    """Why a history that was asked directly does not reach further back."""

    CAP = "cap"
    ROTATION = "rotation"
    SETTING = "setting"


@dataclass(frozen=True)
class HistoryReach:
    """How far back a schedd's history was read, for a question with no server and no store."""

    pool: str
    schedd: str
    # None if the history is empty.
    since: datetime | None
    # None if it reaches as far as was asked, or shows no sign of having lost anything.
    limit: ReachLimit | None


@dataclass(frozen=True)
class StoredExtent:
    """How far back the stored jobs reach."""

    # By schedd, when its earliest stored job ended. Jobs from event logs have no schedd.
    earliest: Mapping[str | None, float] = field(default_factory=dict)
    # Retention has deleted jobs that ended before this.
    deleted_before: float | None = None

    def with_jobs(self, jobs: pa.Table) -> "StoredExtent":
        """The extent once these jobs are stored too."""
        earliest = dict(self.earliest)
        firsts = jobs.group_by("schedd", use_threads=False).aggregate([("finished_at", "min")])
        for row in firsts.to_pylist():
            if (time := row["finished_at_min"]) is not None:
                earliest[row["schedd"]] = min(time, earliest.get(row["schedd"], time))
        return StoredExtent(earliest, self.deleted_before)


@dataclass(frozen=True)
class Ledger:
    """What the store knows of its own completeness: coverage, gaps and counts of finished jobs."""

    coverage: tuple[Coverage, ...] = ()
    gaps: tuple[Gap, ...] = ()
    # Jobs seen to finish, by pool, schedd and outcome.
    finished: Mapping[tuple[str, str, str], int] = field(default_factory=dict)
    extent: StoredExtent = field(default_factory=StoredExtent)
    # Set in place of all that where the schedds were read once, for one question.
    reach: tuple[HistoryReach, ...] | None = None
    unasked_schedds: int = 0

    @property
    def known_since(self) -> float | None:
        """The time before which finished jobs were deleted, or may never have been collected."""
        if self.reach is not None:
            return max((each.since.timestamp() for each in self.reach if each.since), default=None)
        earliest = self.extent.earliest
        read_since = [(each.schedd, each.since.timestamp()) for each in self.coverage if each.since]
        # A history that was empty when it was first read had lost nothing that we know of.
        starts = [earliest[s] for s, since in read_since if earliest.get(s, math.inf) <= since]
        first = min([*earliest.values(), *(since for _, since in read_since)], default=None)
        return max(filter(None, (*starts, self.extent.deleted_before or first)), default=None)


@dataclass(frozen=True)
class JobBatch:
    """Jobs and attempts that are stored in one write. `ads` has an ad for each row of `jobs`."""

    jobs: pa.Table = field(default_factory=JOB_SCHEMA.empty_table)
    ads: AdTexts = field(default_factory=lambda: AdTexts(0, {}))
    attempts: pa.Table = field(default_factory=ATTEMPT_SCHEMA.empty_table)

    @staticmethod
    def joined(parts: Sequence["JobBatch"]) -> "JobBatch":
        if len(parts) == 1:
            return parts[0]
        return JobBatch(
            pa.concat_tables(part.jobs for part in parts).combine_chunks(),
            joined([part.ads for part in parts]),
            pa.concat_tables(part.attempts for part in parts).combine_chunks(),
        )

    def filter(self, keep: Mask) -> "JobBatch":
        """Returns the jobs in `keep` with their ads, and no attempts."""
        return JobBatch(self.jobs if keep.all() else self.jobs.filter(keep), self.ads.filter(keep))


@dataclass
class WriteCounts:
    """How many of a write's jobs and attempts were new, known already or replaced."""

    new_jobs: int = 0
    known_jobs: int = 0
    # Their ad took the place of an event log's row, or of a partial ad.
    replaced_jobs: int = 0
    new_attempts: int = 0

    def add(self, more: "WriteCounts") -> None:
        for name, count in vars(more).items():
            setattr(self, name, getattr(self, name) + count)
