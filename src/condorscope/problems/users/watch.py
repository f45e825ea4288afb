"""Tells subscribers of their work. With no subscriber it looks at no job."""

import logging
import time
from collections.abc import Callable, Collection, Iterator, Mapping
from copy import deepcopy
from dataclasses import dataclass, field, replace

from pydantic import TypeAdapter

from condorscope.analysis.status.answer import Batch
from condorscope.analysis.status.scope import BatchScope
from condorscope.analysis.status.served import served_batches
from condorscope.auth.viewer import LOCAL_USER, Viewer
from condorscope.collect.freshness import clock
from condorscope.collect.job_reader import JobReader
from condorscope.model.errors import LimitExceeded, StoreError, UserError
from condorscope.model.units.formatting import dates_in
from condorscope.model.units.periods import time_zone
from condorscope.problems.notices.addresses import NoticeAddress
from condorscope.problems.notices.mail import public_url
from condorscope.problems.notices.message import Message
from condorscope.problems.notices.outbox import Outbox
from condorscope.problems.users.news import (
    LONGEST_LOOK_BACK,
    News,
    SubscribersView,
    ToldSoFar,
    end_of,
    has_several_clusters,
    note_told,
)
from condorscope.problems.users.opt_out import OptOut, OptOuts
from condorscope.problems.users.subscriptions import Subscription, Subscriptions
from condorscope.problems.users.survey import OwnersWork, WorkSurvey, key_of
from condorscope.problems.users.wording import news_letter
from condorscope.runtime.loop import Loop
from condorscope.settings.schema import Settings
from condorscope.store.records import ProblemStore

_SHARE_OF_TIME, _LONGEST_PAUSE = 0.02, 600
# A round as short as this is repeated as often as `interval` asks.
_QUICK_SECONDS = 0.5
# For a schedd's clock, and for rounds that are far apart.
_SLACK_SECONDS = 3600
_CURSOR_SECONDS = 300
_MOST_RECOUNTS = 10

log = logging.getLogger(__name__)


@dataclass
class _Progress:
    """One subscription's record in one pool.

    A message is saved in it together with the note that it was told, and only then put into the
    outbox. So a server that dies at any point neither loses nor repeats it.
    """

    told: ToldSoFar = field(default_factory=ToldSoFar)
    unsent: Message | None = None
    # Its one workflow has ended, so the subscription goes once `unsent` has.
    is_over: bool = False


_PROGRESS = TypeAdapter(_Progress)


@dataclass
class _Round:
    """What all subscriptions share in one look at one pool."""

    pool: str
    now: float
    reader: JobReader
    work: Mapping[str, OwnersWork]
    # By schedd that could be read, the earliest end that is looked at.
    reach: dict[str, float]
    recounts: dict[tuple[str | None, float], list[Batch]] = field(default_factory=dict)

    # Ends that a later round has to tell, and that must therefore stay within reach.
    untold: list[Batch] = field(default_factory=list)

    def as_a_whole(self, batch: Batch, told: ToldSoFar) -> Batch | None:
        """A named batch with all the clusters of this run of it, and none of an earlier one.

        It is None if this round has done its share of such counting.
        """
        key, seen_from = key_of(batch), min(self.reach.values())
        began = told.began.get(key) or (told.ended[key] + 1 if key in told.ended else None)
        if not has_several_clusters(batch) or began is None or not batch.submitted_at:
            return batch
        if began >= seen_from and batch.submitted_at.timestamp() >= began:
            return batch
        if (asked := (batch.owner, began)) not in self.recounts:
            if len(self.recounts) >= _MOST_RECOUNTS:
                return None
            scope = BatchScope((batch.owner or "",), began)
            self.recounts[asked] = served_batches(self.reader, LOCAL_USER, scope, False).batches
        return next((each for each in self.recounts[asked] if key_of(each) == key), batch)


class SubscriberWatch:
    """Looks at each pool once a round for all subscribers. One server holds each pool's lease."""

    def __init__(
        self,
        settings: Settings,
        store: ProblemStore,
        subscriptions: Subscriptions,
        outbox: Outbox,
        reader: Callable[[], JobReader],
        unmatched: Callable[[], Collection[tuple[str, str]] | None],
    ) -> None:
        self._settings, self._own, self._store = settings, settings.user_notices, store
        self._subscriptions, self._outbox = subscriptions, outbox
        self._reader, self._unmatched = reader, unmatched
        self._opt_outs, self._surveys = OptOuts(store), dict[str, WorkSurvey]()
        self._pause, self._last_fault = 2 * settings.interval, ""
        self.loop = Loop("user notices", self.step, self._pause)
        outbox.add_addresses(self._addresses)

    def _addresses(self) -> Iterator[NoticeAddress]:
        if self._own.mail_server:
            yield NoticeAddress(self._own.mail_server)
        yield from filter(None, map(self._subscriptions.address_of, self._subscriptions.all()))

    def step(self) -> float:
        started = clock()
        try:
            if active := self._active():
                reader = self._reader()
                for pool in reader.snapshot.pools:
                    self._look_at(pool.name, reader, active)
        except UserError as error:
            if not isinstance(error, StoreError) and str(error) != self._last_fault:
                log.warning("Users' notices are delayed: %s", error)
            self._last_fault = str(error)
        seconds = clock() - started
        rest = 0 if seconds < _QUICK_SECONDS else min(seconds / _SHARE_OF_TIME, _LONGEST_PAUSE)
        self._pause = max(2 * self._settings.interval, rest)
        return self._pause

    def _active(self) -> list[tuple[Subscription, Viewer, NoticeAddress]]:
        """The subscriptions that can be served. It removes those of users who are gone."""
        found = [(each, self._subscriptions.reader_of(each)) for each in self._subscriptions.all()]
        self._subscriptions.remove(each.id for each, viewer in found if each.login and not viewer)
        return [
            (s, viewer, to)
            for s, viewer in found
            if viewer and (to := self._subscriptions.address_of(s))
        ]

    def _holds_lease(self, pool: str) -> bool:
        return self._store.leases.claim(f"user notices {pool}", max(120, 3 * self._pause))

    def _look_at(
        self, pool: str, reader: JobReader, active: list[tuple[Subscription, Viewer, NoticeAddress]]
    ) -> None:
        schedds = [s for s in reader.snapshot.schedds if s.pool == pool and s.fresh_detail(clock())]
        if not schedds or not self._holds_lease(pool):
            self._surveys.pop(pool, None)
            return
        reader, now = (
            replace(reader, snapshot=replace(reader.snapshot, schedds=tuple(schedds))),
            time.time(),
        )
        cursors = self._store.notice_cursors.load()
        first = max(min(each.created_at for each, *_ in active), now - LONGEST_LOOK_BACK)
        reach = {s.name: max(cursors.get(s.name, 0), first) - _SLACK_SECONDS for s in schedds}
        owners = {owner for each, *_ in active for owner in each.owners}
        survey = self._surveys.setdefault(pool, WorkSurvey(self._own))
        work = survey.look(reader, owners, min(reach.values()), self._unmatched(), now)
        # The survey may have outlasted the lease.
        if not self._holds_lease(pool):
            return
        this, records = _Round(pool, now, reader, work, reach), self._store.told_users(pool)
        stored = records.load()
        for subscription, viewer, address in active:
            progress = _PROGRESS.validate_python(stored.get(subscription.id, {}))
            self._serve(this, subscription, viewer, address, progress)
        known = {each.id for each in self._subscriptions.all()}
        records.save_many(dict.fromkeys(stored.keys() - known))
        untold = [*this.untold, *(batch for own in work.values() for batch in own.ending)]
        for schedd in schedds:
            ends = (end_of(b) for b in untold if b.schedd == schedd.name and b.finished_at)
            until = min(schedd.history_read_from(), *ends, now)
            if until > cursors.get(schedd.name, 0) + _CURSOR_SECONDS:
                self._store.notice_cursors.save(schedd.name, until)

    def _serve(
        self,
        this: _Round,
        subscription: Subscription,
        viewer: Viewer,
        address: NoticeAddress,
        saved: _Progress,
    ) -> None:
        records, progress = self._store.told_users(this.pool), saved
        if not saved.unsent and not saved.is_over:
            progress = self._advanced(this, subscription, viewer, deepcopy(saved.told))
            if progress != saved:
                records.save(subscription.id, _PROGRESS.dump_python(progress, mode="json"))
        key = f"user {subscription.id} {this.pool} {progress.told.messages}"
        if progress.unsent:
            try:
                self._outbox.put(key, address, progress.unsent, subscription=subscription.id)
            except LimitExceeded:
                return
            progress = replace(progress, unsent=None)
            records.save(subscription.id, _PROGRESS.dump_python(progress, mode="json"))
        # After a restart, only the subscription can tell the outbox its address.
        if progress.is_over and not self._outbox.is_waiting(key, address):
            self._subscriptions.remove([subscription.id])

    def _advanced(
        self, this: _Round, subscription: Subscription, viewer: Viewer, told: ToldSoFar
    ) -> _Progress:
        """Works out a subscription's next record, with the message that is due, if one is."""
        works = (this.work[owner] for owner in subscription.owners if owner in this.work)
        view, now = SubscribersView(subscription, viewer, works), this.now
        view.forget(told, this.reach, now)
        view.note_beginnings(told)
        is_paused, ends, wanted = now - told.last_message_at < self._own.pause, [], []
        for batch in view.new_ends(told, this.reach):
            if not view.is_news(batch):
                ends.append(batch)
            elif is_paused or not (whole := this.as_a_whole(batch, told)):
                this.untold.append(batch)
            else:
                ends.append(batch)
                wanted += [whole] * view.wants_end_of(whole)
        news = News()
        if not is_paused:
            news = News(wanted, view.newly_stuck(told), view.newly_held(told, self._own, now))
        note_told(told, ends, news, now)
        is_over = bool(ends and subscription.workflow)
        if not news:
            return _Progress(told, None, is_over)
        with dates_in(time_zone(self._settings.accounting.time_zone)):
            letter = news_letter(news, self._opt_outs.link(OptOut("subscription", subscription.id)))
        return _Progress(told, letter.message(public_url(self._settings)), is_over)
