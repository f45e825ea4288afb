"""Tells failures that point to a common cause from programs that are broken by themselves."""

import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence

from condorscope.analysis.failures.endings import Ending
from condorscope.analysis.why.holds import INFRASTRUCTURE

# What one user's failures count for. It takes two strong users, three fair ones or six weak ones.
_STRONG, _FAIR, _WEAK, _ENOUGH = 3, 2, 1, 6
_FEWEST_RUNS, _SOUND_SHARE = 3, 0.6


def _is_sound(runs: Counter[str | None]) -> bool:
    return runs[None] >= max(_FEWEST_RUNS, _SOUND_SHARE * runs.total())


class IncidentEvidence:
    """Compares failures in one period with how the same work fares at other times."""

    def __init__(self, endings: Sequence[Ending]) -> None:
        self._runs: dict[Hashable, list[Ending]] = defaultdict(list)
        for ending in endings:
            self._runs[ending.submission].append(ending)
            self._runs[ending.work].append(ending)

    def _at_other_times(self, key: Hashable, failures: Sequence[Ending]) -> Counter[str | None]:
        """Counts by signature the runs that ended before these failures, or began after them."""
        first, last = failures[0].time, failures[-1].time
        return Counter(e.signature for e in self._runs[key] if e.time < first or e.started > last)

    def _weight(self, failures: Sequence[Ending], runs: int, is_shared: bool) -> int | None:
        """What like failures of one submission count for, or None if they are plainly its own.

        The submission had `runs` in the period. `is_shared` says that another user fails alike.
        """
        example = failures[0]
        if example.is_own_doing:
            return None
        on_pools_side = example.hold.side == INFRASTRUCTURE if example.hold else False
        submission, work = (
            self._at_other_times(key, failures) for key in (example.submission, example.work)
        )
        # Sound work fails now and then too, which must not vouch for another's bad program.
        usual = runs * (work[example.signature] + 0.5) / (work.total() + 1)
        is_unusual = len(failures) > usual + 3 * math.sqrt(usual) + 1
        if is_unusual and _is_sound(submission):
            return _STRONG
        if is_shared and (on_pools_side or (is_unusual and example.kind == "restart")):
            return _STRONG
        if is_unusual and _is_sound(work):
            # Its owner may have changed the program since.
            return _FAIR
        if not is_shared or work[example.signature] >= _FEWEST_RUNS:
            return None
        return _WEAK if 2 * len(failures) > runs else 0

    def with_common_cause(self, during: Sequence[Ending]) -> list[Ending]:
        """The failures among a period's endings that may have one cause, if enough says so."""
        failures, runs = [e for e in during if e.kind], Counter(e.submission for e in during)
        alike: dict[Hashable, list[Ending]] = defaultdict(list)
        users: dict[str | None, set[str]] = defaultdict(set)
        for ending in failures:
            alike[ending.submission, ending.signature].append(ending)
            users[ending.signature].add(ending.owner)
        weights, by_user = {}, Counter[str]()
        for key, some in alike.items():
            owner, is_shared = some[0].owner, len(users[some[0].signature]) > 1
            weights[key] = self._weight(some, runs[some[0].submission], is_shared)
            by_user[owner] = max(by_user[owner], weights[key] or 0)
        if by_user.total() < _ENOUGH:
            return []
        return [e for e in failures if weights[e.submission, e.signature] is not None]
