"""Reads a schedd's history back to a given time, and finds out whether it reaches that far."""

import logging
import math
from dataclasses import dataclass, replace

from condorscope.collect.history.passes import RECORDS_PER_QUERY, ROTATION_SLACK, HistoryFollower
from condorscope.collect.history.reads import MARK_ATTRIBUTES, list_records, marks_of
from condorscope.model.ads.texts import picked
from condorscope.model.history import HistoryKind, HistoryReach, ReachLimit, RecordMark
from condorscope.model.units.times import moment
from condorscope.sources.classad.evaluated_ads import EvaluatedAds
from condorscope.sources.classad.to_texts import texts_of
from condorscope.sources.htcondor.pool_access import HistoryQuery, PoolAccess, ScheddAddress

_FIRST_LISTING, _GROWTH = 1000, 4
# Records are in the order in which jobs left the queue, which is only about that of their dates.
# So a listing has passed a time once so many in a row are older by so many seconds.
_OLDER_IN_A_ROW, _SLACK_SECONDS = 200, 600
_SIZE_SAMPLE = 50

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class HistoryListing:
    """The newest records of a history, the newest first."""

    marks: list[RecordMark]
    # About when each was written. None for a job that may have stayed in the queue after its end.
    written_at: list[float | None]

    def has_passed(self, time: float) -> bool:
        """Whether the records that follow these are all of jobs that ended before `time`."""
        last = [at for at in self.written_at if at is not None][-_OLDER_IN_A_ROW:]
        return len(last) == _OLDER_IN_A_ROW and max(last) < time - _SLACK_SECONDS

    @property
    def whole_since(self) -> float | None:
        """The time from which on every job that ended is among these."""
        oldest = next((at for at in reversed(self.written_at) if at is not None), None)
        return oldest or max((mark.time for mark in self.marks if mark.time), default=None)


def list_newest(access: PoolAccess, schedd: ScheddAddress, query: HistoryQuery) -> HistoryListing:
    """Asks a schedd which records it has, and when they were written. It runs in a worker."""
    ads = texts_of(access.history(schedd, query, (*MARK_ATTRIBUTES, "LeaveJobInQueue")))
    codes, policies = ads.codes("LeaveJobInQueue")
    keys = EvaluatedAds(ads).text("GlobalJobId").array.to_pylist()
    pairs = zip(keys, picked(policies, codes).to_pylist(), strict=True)
    stayed = {key for key, policy in pairs if policy not in (None, "false")}
    marks, is_epoch = marks_of(ads, query.kind), query.kind is HistoryKind.EPOCHS
    return HistoryListing(
        marks,
        [mark.time if is_epoch or mark.global_job_id not in stayed else None for mark in marks],
    )


def mean_record_bytes(access: PoolAccess, schedd: ScheddAddress) -> float:
    """Measures the newest records of a schedd's job history. It runs in a worker."""
    ads = texts_of(access.history(schedd, HistoryQuery(HistoryKind.JOBS, _SIZE_SAMPLE), ()))
    return ads.text_bytes() / max(len(ads), 1)


@dataclass(frozen=True)
class HistoryLookBack:
    """Stores the recent part of one history, by remote queries of at most `most` records."""

    follower: HistoryFollower
    access: PoolAccess
    schedd: ScheddAddress
    most: int

    def read(self, since: float | None, constraint: str = "true") -> HistoryReach:
        """Stores the records from `since` on that meet a constraint, and says how far that got."""
        listing = self._list(since)
        self._fetch(listing.marks, since, constraint)
        start = HistoryListing(
            listing.marks[: self.most], listing.written_at[: self.most]
        ).whole_since
        is_reached = since is not None and start is not None and start < since
        limit = None if is_reached else self._limit(len(listing.marks))
        stream = self.follower.stream
        return HistoryReach(stream.pool, stream.schedd, moment(start), limit)

    def start_of_newest(self, jobs: int, constraint: str) -> float | None:
        """The time since which so many jobs that meet a constraint have ended, if it is known."""
        query = HistoryQuery(self.follower.stream.kind, jobs, constraint=constraint)
        listing: HistoryListing = self.follower.call(list_newest, self.access, self.schedd, query)
        times = [at for at in listing.written_at if at is not None]
        return min(times) if len(times) == jobs else None

    def _list(self, since: float | None) -> HistoryListing:
        """Lists ever more records, since a schedd's own `since` stops at the first older one."""
        size = self.most + 1 if since is None else _FIRST_LISTING
        while True:
            query = HistoryQuery(self.follower.stream.kind, min(size, self.most + 1))
            listing: HistoryListing = self.follower.call(
                list_newest, self.access, self.schedd, query
            )
            is_all = len(listing.marks) < query.limit or size > self.most
            if is_all or listing.has_passed(since or 0):
                return listing
            size *= _GROWTH

    def _fetch(self, listed: list[RecordMark], since: float | None, constraint: str) -> None:
        follower, kind = self.follower, self.follower.stream.kind
        start = -math.inf if since is None else int(since - _SLACK_SECONDS)
        wanted = [mark for mark in listed[: self.most] if mark.time is None or mark.time >= start]
        if not wanted:
            return
        dated_by = "EpochWriteDate" if kind is HistoryKind.EPOCHS else "EnteredCurrentStatus"
        in_range = "true" if since is None else f"({dated_by} < {start}) =!= true"
        query = HistoryQuery(
            kind, 2 * self.most, _mark_after(listed, wanted[-1]), constraint=in_range
        )
        if constraint != "true":
            query = replace(query, constraint=f"{in_range} && ({constraint})")
            if not (wanted := follower.call(list_records, self.access, self.schedd, query)):
                return
            query = replace(query, stop_at=_mark_after(listed, wanted[-1]))
        if len(wanted) > RECORDS_PER_QUERY:
            log.info(
                "Reading %s records of %s's history. A shorter range (--since) takes less time.",
                f"{len(wanted):,}",
                self.schedd.name,
            )
        _, last, _ = follower.fetch(self.access, self.schedd, query, wanted, counted=False)
        follower.write(last, counted=False)

    def _limit(self, records: int) -> ReachLimit | None:
        """Finds what ended a listing of so many records. None if it seems to be all."""
        limits = self.follower.limits
        if records > self.most:
            return ReachLimit.SETTING
        if records >= limits.scanned_records:
            return ReachLimit.CAP
        if not records or self.follower.stream.kind is HistoryKind.EPOCHS:
            return None
        size = records * self.follower.call(mean_record_bytes, self.access, self.schedd)
        return ReachLimit.ROTATION if size >= ROTATION_SLACK * limits.kept_bytes else None


def _mark_after(listed: list[RecordMark], last: RecordMark) -> RecordMark | None:
    """The first record after `last` at which a scan can stop, and not stop too soon.

    A job can be in a history twice, and a scan would stop at its newer record.
    """
    end = len(listed) - listed[::-1].index(last) if last in listed else len(listed)
    newer = {(mark.global_job_id, mark.attempt) for mark in listed[:end]}
    return next((m for m in listed[end:] if (m.global_job_id, m.attempt) not in newer), None)
