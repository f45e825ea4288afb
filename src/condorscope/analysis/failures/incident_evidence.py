"""Tells failures that point to a common cause from programs that are broken by themselves."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from condorscope.analysis.failures.timeline import (
    EndingTimeline,
    Positions,
    Run,
    RunColumns,
    WorkKey,
    grouped,
    is_among,
)
from condorscope.analysis.why.holds import INFRASTRUCTURE
from condorscope.model.ads.texts import Mask
from condorscope.model.tables import counts_in_parts, distinct_rows, rows_of

# What one user's failures count for. It takes two strong users, three fair ones or six weak ones.
_STRONG, _FAIR, _WEAK, _ENOUGH = 3, 2, 1, 6
_FEWEST_RUNS, _SOUND_SHARE = 3, 0.6
_SAME_WORK = ("submission", "work")


class _AtOtherTimes(NamedTuple):
    """Some work's runs that ended before a set of failures, or began after them."""

    runs: int
    succeeded: int
    failed_alike: int

    @property
    def is_sound(self) -> bool:
        return self.succeeded >= max(_FEWEST_RUNS, _SOUND_SHARE * self.runs)


class _LikeFailures(NamedTuple):
    """The failures of one submission with one signature, in a period."""

    first: Run
    last_time: float
    failures: int
    # All that the submission ran in the period.
    runs: int


class IncidentEvidence:
    """Compares failures in one period with how the same work fares at other times."""

    def __init__(self, timeline: EndingTimeline, periods: Sequence[slice]) -> None:
        self._timeline = timeline
        self._longest = max(runs.seconds.max(initial=0) for _, runs in timeline.stretches()).item()
        # By signature, all runs of the work that has failed in any of the periods.
        self._totals: dict[WorkKey, Counter[int]] = defaultdict(Counter)
        for name in _SAME_WORK:
            failing: set[int] = set()
            for runs in (timeline.runs[period] for period in periods):
                failing.update(np.unique(runs.column(name)[runs.signature > 0]).tolist())
                timeline.unload()
            counted = counts_in_parts(
                pa.table({"key": runs.column(name), "signature": runs.signature}).filter(
                    is_among(runs.column(name), failing)
                )
                for _, runs in timeline.stretches()
            )
            for row in rows_of(counted):
                self._totals[name, row["key"]][row["signature"]] = row["count"]

    def _at_other_times(self, name: str, sets: Sequence[_LikeFailures]) -> list[_AtOtherTimes]:
        """Counts, for each set, all runs of its submission or work less those that overlap it."""
        timeline, values = self._timeline, [getattr(like.first, name) for like in sets]
        start, end = min(like.first.time for like in sets), max(like.last_time for like in sets)

        def overlaps(runs: RunColumns) -> Mask:
            return is_among(runs.column(name), values) & (runs.time - runs.seconds <= end)

        around = timeline.runs[timeline.where(overlaps, start, end + self._longest)]
        columns, found = (around.time, around.time - around.seconds, around.signature), []
        by_value = {
            value: [column[places] for column in columns]
            for value, places in grouped(around.column(name)).items()
        }
        for like, value in zip(sets, values, strict=True):
            (ended, started, signatures), alike = by_value[value], like.first.signature
            signatures = signatures[(ended >= like.first.time) & (started <= like.last_time)]
            total = self._totals[name, value]
            counts = (total[s] - int(np.count_nonzero(signatures == s)) for s in (0, alike))
            found.append(_AtOtherTimes(total.total() - len(signatures), *counts))
        return found

    def _weight(
        self, like: _LikeFailures, submission: _AtOtherTimes, work: _AtOtherTimes, is_shared: bool
    ) -> int | None:
        """What like failures of one submission count for, or None if they are plainly its own.

        `is_shared` says that another user fails alike.
        """
        mode = self._timeline.modes[like.first.mode]
        if mode.is_own_doing:
            return None
        on_pools_side = mode.hold.side == INFRASTRUCTURE if mode.hold else False
        # Sound work fails now and then too, which must not vouch for another's bad program.
        usual = like.runs * (work.failed_alike + 0.5) / (work.runs + 1)
        is_unusual = like.failures > usual + 3 * math.sqrt(usual) + 1
        if is_unusual and submission.is_sound:
            return _STRONG
        if is_shared and (on_pools_side or (is_unusual and mode.kind == "restart")):
            return _STRONG
        if is_unusual and work.is_sound:
            # Its owner may have changed the program since.
            return _FAIR
        if not is_shared or work.failed_alike >= _FEWEST_RUNS:
            return None
        return _WEAK if 2 * like.failures > like.runs else 0

    def with_common_cause(self, during: Positions) -> Positions:
        """The failures among a period's endings that may have one cause, if enough says so."""
        every = self._timeline.runs
        if not len(failures := during[every.signature[during] > 0]):
            return failures
        submissions, counts = np.unique(every.submission[during], return_counts=True)
        kinds = {name: every.column(name)[failures] for name in ("submission", "signature")}
        of_set = distinct_rows(pa.table(kinds), list(kinds))[0]
        members = list(grouped(of_set).values())
        firsts, lasts = (failures[[own[end] for own in members]] for end in (0, -1))
        sets = list(
            map(
                _LikeFailures,
                self._timeline.at(firsts),
                every.time[lasts].tolist(),
                map(len, members),
                counts[submissions.searchsorted(every.submission[firsts])].tolist(),
            )
        )
        pairs = {(like.first.signature, like.first.owner) for like in sets}
        users, by_user, weights = Counter(signature for signature, _ in pairs), Counter[int](), []
        at_other_times = (self._at_other_times(name, sets) for name in _SAME_WORK)
        for like, submission, work in zip(sets, *at_other_times, strict=True):
            weights.append(self._weight(like, submission, work, users[like.first.signature] > 1))
            by_user[like.first.owner] = max(by_user[like.first.owner], weights[-1] or 0)
        if by_user.total() < _ENOUGH:
            return failures[:0]
        kept: Positions = failures[np.array([weight is not None for weight in weights])[of_set]]
        return kept
