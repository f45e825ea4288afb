"""Looks at the subscribers' work once for all of them, and says what has stood long enough to tell.

How long something has stood is known only in memory, so a restart delays a notice and loses none.
"""

from collections import defaultdict
from collections.abc import Collection, Hashable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from condorscope.analysis.jobs.queued import queued_jobs
from condorscope.analysis.status.answer import Batch
from condorscope.analysis.status.scope import BatchScope
from condorscope.analysis.status.served import served_batches
from condorscope.auth.viewer import LOCAL_USER
from condorscope.collect.freshness import clock
from condorscope.collect.job_reader import JobReader
from condorscope.collect.snapshot import ScheddState
from condorscope.problems.users.holds import HeldJobs, held_jobs
from condorscope.settings.sections.user_notices import UserNoticeSettings


class SeenHolds(NamedTuple):
    """Held jobs, with when they were first seen, and when the last of them were."""

    held: HeldJobs
    seen_at: float
    grown_at: float


@dataclass
class OwnersWork:
    """How one owner's work stands, on the schedds that can be read."""

    batches: list[Batch] = field(default_factory=list)
    # Those that only look ended so far, those that certainly have, and those long stuck.
    ending: list[Batch] = field(default_factory=list)
    ended: list[Batch] = field(default_factory=list)
    stuck: list[Batch] = field(default_factory=list)
    # The keys of those that are known not to be stuck.
    moving: set[str] = field(default_factory=set)
    holds: list[SeenHolds] = field(default_factory=list)


def key_of(batch: Batch) -> str:
    return f"{batch.schedd} {batch.workflow_id}"


class _Standing:
    """Since when each thing has had its value, in rounds that all saw it."""

    def __init__(self) -> None:
        self._earlier: dict[Hashable, tuple[object, float]] = {}
        self._latest: dict[Hashable, tuple[object, float]] = {}

    def next_round(self) -> None:
        self._earlier, self._latest = self._latest, {}

    def since(self, key: Hashable, value: object, now: float) -> float:
        earlier = self._earlier.get(key)
        self._latest[key] = earlier if earlier and earlier[0] == value else (value, now)
        return self._latest[key][1]


class WorkSurvey:
    """Follows the work in one pool from round to round."""

    def __init__(self, settings: UserNoticeSettings) -> None:
        self._settings, self._standing = settings, _Standing()

    def _has_ended(self, batch: Batch, schedd: ScheddState, now: float) -> bool:
        """Whether both the queue and the history were read again since it first looked so.

        Until then, a job may be on its way from one to the other, or a new one may be unseen.
        """
        figures = batch.state, batch.total, batch.finished_at, batch.unknown
        since = self._standing.since(("over", key_of(batch)), figures, now)
        queue = schedd.fresh_detail(clock())
        queue_read_from = now - (queue.age(clock()) or 0) - queue.seconds if queue else 0
        is_read_again = min(queue_read_from, schedd.history_read_from()) > since
        return is_read_again and now - since >= self._settings.settle

    def look(
        self,
        reader: JobReader,
        owners: Collection[str],
        since: float,
        unmatched: Collection[tuple[str, str]] | None,
        now: float,
    ) -> Mapping[str, OwnersWork]:
        """Surveys the reader's schedds, whose queues must be fresh. It asks no daemon."""
        schedds = {schedd.name: schedd for schedd in reader.snapshot.schedds}
        found = served_batches(reader, LOCAL_USER, BatchScope(tuple(owners), since), False)
        holds = held_jobs(queued_jobs(reader, LOCAL_USER).jobs, list(owners))
        work, standing = defaultdict[str, OwnersWork](OwnersWork), self._standing
        standing.next_round()
        # The store has other schedds' jobs too, whose queues are unknown here.
        for batch in (batch for batch in found.batches if batch.schedd in schedds):
            own, key = work[batch.owner or ""], key_of(batch)
            own.batches.append(batch)
            is_waiting = bool(batch.idle and not batch.running)
            if batch.is_over:
                is_certain = self._has_ended(batch, schedds[batch.schedd], now)
                (own.ended if is_certain else own.ending).append(batch)
            elif batch.state == "stuck" or (
                is_waiting and (batch.schedd, batch.workflow_id) in (unmatched or ())
            ):
                stuck_for = now - standing.since(("stuck", key), True, now)
                own.stuck += [batch] * (stuck_for >= self._settings.stuck_after)
            elif unmatched is not None or not is_waiting:
                own.moving.add(key)
        for held in holds:
            seen_at = standing.since(("held", held.key), True, now)
            grown_at = standing.since(("grown", held.key), (held.jobs, held.last_at), now)
            work[held.owner].holds.append(SeenHolds(held, seen_at, grown_at))
        return work
