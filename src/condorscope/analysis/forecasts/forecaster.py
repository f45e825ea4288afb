"""The forecaster of waits and run times: a survival curve from the spans of like jobs.

Its constants are counts and ratios, but for the length of a burst, so it fits no one pool's pace.
"""

from typing import NamedTuple

import numpy as np

from condorscope.analysis.forecasts.spans import Codes, Likeness, Spans
from condorscope.analysis.forecasts.survival import Flags, Floats, SurvivalCurve

# A forecast rests on so many of the latest spans, and on so many earlier ones of the same owner.
_OF_POOL, _OF_OWNER = 1000, 400
_FEWEST_SPANS = 10
# A group of this many gets half of the weight that a large one would.
_HALF_TRUSTED = 3
# The most that a group takes of the weight that closer groups left. A wait depends more on the
# state of the whole pool than a run time does.
_SHARE_FOR_WAITS, _SHARE_FOR_RUNS = 0.4, 0.8
# By how far back a span is in its group.
_RECENCY = 1 / (np.arange(_OF_POOL + _OF_OWNER) + 4)
_POOL_RECENCY = np.sqrt(_RECENCY)


class Estimate(NamedTuple):
    """How long a job should wait or run, and how many spans that rests on."""

    curve: SurvivalCurve
    spans: int
    of_owner: int
    # Those of the owner's that are of the same work.
    of_work: int
    # Those of anyone's that have the same request.
    of_request: int


class Forecaster:
    """Forecasts a job's wait or run time at any moment, from what was known by then.

    The spans may reach beyond that moment, as they do in a replay. One that had not ended counts
    as lasting at least until then. If the spans that ended before `since` are missing, say so.
    """

    def __init__(self, spans: Spans, is_wait: bool, since: float = -np.inf) -> None:
        self._is_wait, self._since = is_wait, since
        # Only the 1st, 4th, 9th... job of a burst is kept, so that n jobs count as the root of n.
        self._spans = spans.take(np.flatnonzero(np.sqrt(spans.ranks_in_bursts()) % 1 == 0))
        self._by_owner = np.argsort(self._spans.owner, kind="stable")
        self._owners = self._spans.owner[self._by_owner]
        self._line = np.log1p(self._spans.ahead)

    def _latest(self, owner: int, now: float) -> Codes:
        """The places of the spans that a forecast rests on, the latest first."""
        known = int(self._spans.begin.searchsorted(now))
        first = max(0, known - _OF_POOL)
        owners = self._owners
        own = self._by_owner[owners.searchsorted(owner) : owners.searchsorted(owner, "right")]
        own = own[: own.searchsorted(first)][-_OF_OWNER:]
        return np.concatenate([own, np.arange(first, known)])[::-1]

    def estimate(self, like: Likeness, now: float) -> Estimate | None:
        """Returns None if too few spans had begun, or none had ended."""
        spans, places = self._spans, self._latest(like.owner, now)
        begin, end = spans.begin[places], spans.end[places]
        has_ended = (end <= now) & spans.is_whole[places]
        if len(places) < _FEWEST_SPANS or not has_ended.any():
            return None
        owner, request = spans.owner[places] == like.owner, spans.request[places] == like.request
        work = owner & (spans.work[places] == like.work)
        gap = np.log1p(like.ahead) - self._line[places]
        if self._is_wait:
            # A job with as long a line before it is the better guide.
            groups = work & request, owner, request
            weights = _weights(groups, np.exp(-np.abs(gap)), _SHARE_FOR_WAITS)
        else:
            weights = _weights((work & request, work, owner), np.ones(len(gap)), _SHARE_FOR_RUNS)
        # A line that starts all at once adds nothing to a wait, and one that starts job by job adds
        # in proportion. The root is halfway between the two.
        stretch = np.exp(gap / 2)
        seen_from = (self._since - begin) * stretch if self._since > begin[-1] else None
        seconds = (np.minimum(end, now) - begin) * stretch
        curve = SurvivalCurve.estimate(seconds, has_ended, weights, seen_from)
        return Estimate(curve, len(places), int(owner.sum()), int(work.sum()), int(request.sum()))


def _weights(groups: tuple[Flags, ...], nearness: Floats, share: float) -> Floats:
    """Hands out a weight of 1: to each group from the closest on, and the rest to all spans."""
    weights, left = np.zeros(len(nearness)), 1.0
    for group in groups:
        if len(members := group.nonzero()[0]):
            near = nearness[members]
            size, parts = near.sum(), near * _RECENCY[: len(members)]
            given = left * share * size / (size + _HALF_TRUSTED)
            weights[members] += parts * (given / parts.sum())
            left -= given
    parts = nearness * _POOL_RECENCY[: len(nearness)]
    return np.asarray(weights + parts * (left / parts.sum()))
