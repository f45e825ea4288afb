"""Decides what one subscriber has not been told yet, and keeps what they have."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from condorscope.analysis.status.answer import Batch
from condorscope.analysis.workflows.keys import stand_in_job
from condorscope.auth import policy
from condorscope.auth.viewer import Viewer
from condorscope.model.units.times import DAY
from condorscope.problems.users.holds import HeldJobs
from condorscope.problems.users.subscriptions import Subscription
from condorscope.problems.users.survey import OwnersWork, SeenHolds, key_of
from condorscope.settings.sections.user_notices import UserNoticeSettings

# Holds that keep coming are told after so long all the same.
_LONGEST_GATHERING = 1800
# Jobs that are released and held again, as by periodic_release, are told no more often.
_HELD_AGAIN_SECONDS = 3600
# After a longer outage, what ended earlier is no news any more.
LONGEST_LOOK_BACK = 7 * DAY


@dataclass
class ToldSoFar:
    """What a subscriber has been told of one pool. Each key starts with the schedd's name."""

    messages: int = 0
    last_message_at: float = 0
    # By workflow, its latest end that has been dealt with.
    ended: dict[str, float] = field(default_factory=dict)
    # By named batch, when the clusters began that have not yet ended together.
    began: dict[str, float] = field(default_factory=dict)
    stuck: list[str] = field(default_factory=list)
    # By workflow and cause: when the last job that was told of was held, and when that was told.
    held: dict[str, tuple[float, float]] = field(default_factory=dict)


@dataclass
class News:
    """What one message tells."""

    ended: list[Batch] = field(default_factory=list)
    stuck: list[Batch] = field(default_factory=list)
    held: list[HeldJobs] = field(default_factory=list)

    def __bool__(self) -> bool:
        return bool(self.ended or self.stuck or self.held)


def end_of(batch: Batch) -> float:
    return batch.finished_at.timestamp() if batch.finished_at else 0


def has_several_clusters(batch: Batch) -> bool:
    """Whether it goes by a name, under which more can be submitted at any time."""
    return batch.workflow_id.startswith(("batch:", "run:"))


def _schedd_of(key: str) -> str:
    return key.partition(" ")[0]


class SubscribersView:
    """The part of a survey that one subscription is about, and that its user may see now."""

    def __init__(
        self, subscription: Subscription, viewer: Viewer, works: Iterable[OwnersWork]
    ) -> None:
        self._subscription, self._viewer, self._works = subscription, viewer, list(works)
        self._own: set[str] = set()
        # The sub-DAGs of those, whose ends are only steps of theirs, each with its outermost DAG.
        self._inner: dict[str, str] = {}
        for batch in (batch for work in self._works for batch in work.batches):
            above = f"{batch.schedd} dag:{batch.parent}"
            if above in self._own or above in self._inner:
                self._inner[key_of(batch)] = self._inner.get(above, above)
            elif self._covers(batch.schedd, batch.owner, batch.workflow_id):
                self._own.add(key_of(batch))

    def _covers(self, schedd: str, owner: str | None, workflow_id: str) -> bool:
        one = self._subscription.workflow
        if one and (one.schedd, one.id) != (schedd, workflow_id):
            return False
        return policy.sees_job(self._viewer, stand_in_job(schedd, owner, workflow_id))

    def _among(self, name: str) -> list[Batch]:
        return [b for work in self._works for b in getattr(work, name) if key_of(b) in self._own]

    def _holds(self) -> Iterator[SeenHolds]:
        for seen in (seen for work in self._works for seen in work.holds):
            key = f"{seen.held.schedd} {seen.held.workflow_id}"
            if key in self._own or key in self._inner:
                yield seen

    def forget(self, told: ToldSoFar, reach: Mapping[str, float], now: float) -> None:
        """Drops what cannot come up again. `reach` has, by schedd read, the earliest end seen."""
        moving = {key for work in self._works for key in work.moving}
        open_ones = {key_of(batch) for batch in self._among("batches") if not batch.is_over}
        holds = {seen.held.key for seen in self._holds()}
        told.ended = {
            k: at
            for k, at in told.ended.items()
            if at >= reach.get(_schedd_of(k), now - LONGEST_LOOK_BACK)
        }
        told.began = {
            k: at for k, at in told.began.items() if k in self._own or _schedd_of(k) not in reach
        }
        maybe_stuck = open_ones - moving
        told.stuck = [k for k in told.stuck if k in maybe_stuck or _schedd_of(k) not in reach]
        # Whatever is submitted under the name of a batch that has ended is new work.
        over = tuple(f"{key_of(batch)} " for batch in self._among("ended"))
        told.held = {
            key: times
            for key, times in told.held.items()
            if not key.startswith(over)
            if key in holds or _schedd_of(key) not in reach or now - times[1] < _HELD_AGAIN_SECONDS
        }

    def note_beginnings(self, told: ToldSoFar) -> None:
        """Keeps when each named batch began, as its first clusters may be long over at its end."""
        for batch in filter(has_several_clusters, self._among("batches")):
            key = key_of(batch)
            if batch.submitted_at and not batch.is_over:
                began = max(batch.submitted_at.timestamp(), told.ended.get(key, 0) + 1)
                told.began.setdefault(key, began)

    def new_ends(self, told: ToldSoFar, reach: Mapping[str, float]) -> list[Batch]:
        """The workflows that have ended since they were last dealt with."""
        return [
            batch
            for batch in self._among("ended")
            if end_of(batch) >= reach[batch.schedd]
            if end_of(batch) > told.ended.get(key_of(batch), 0)
        ]

    def is_news(self, batch: Batch) -> bool:
        """Whether an end came after the subscription. That of its one workflow always counts."""
        wish = self._subscription
        # Whoever uses condor_run is waiting for it at a terminal.
        is_later = end_of(batch) >= int(wish.created_at) and not batch.workflow_id.startswith(
            "run:"
        )
        return is_later or wish.workflow is not None

    def wants_end_of(self, batch: Batch) -> bool:
        events = self._subscription.events
        return "ends" in events or ("fails" in events and batch.state != "done")

    def newly_stuck(self, told: ToldSoFar) -> list[Batch]:
        events = self._subscription.events
        keys = (f"{seen.held.schedd} {seen.held.workflow_id}" for seen in self._holds())
        holding = {self._inner.get(key, key) for key in keys}
        return [
            batch
            for batch in (self._among("stuck") if "sticks" in events else ())
            if key_of(batch) not in told.stuck
            # The message about its holds says the same, and more.
            if not ("held" in events and key_of(batch) in holding and batch.state == "stuck")
        ]

    def newly_held(
        self, told: ToldSoFar, settings: UserNoticeSettings, now: float
    ) -> list[HeldJobs]:
        """The holds that are news, once no more have come for a while."""

        def is_news(held: HeldJobs) -> bool:
            last_at, told_at = told.held.get(held.key, (-1, 0))
            return held.first_at > last_at and now - told_at >= _HELD_AGAIN_SECONDS

        holds = self._holds() if "held" in self._subscription.events else ()
        if not (new := [seen for seen in holds if is_news(seen.held)]):
            return []
        is_quiet = now - max(seen.grown_at for seen in new) >= settings.settle
        is_overdue = now - min(seen.seen_at for seen in new) >= _LONGEST_GATHERING
        return [seen.held for seen in new] if is_quiet or is_overdue else []


def note_told(told: ToldSoFar, ends: Collection[Batch], news: News, now: float) -> None:
    """Records a message, and the `ends` that were dealt with, also those that were not wanted."""
    for batch in ends:
        told.ended[key_of(batch)] = end_of(batch)
        told.began.pop(key_of(batch), None)
    told.stuck += map(key_of, news.stuck)
    told.held |= {held.key: (held.last_at, now) for held in news.held}
    if news:
        told.messages, told.last_message_at = told.messages + 1, now
