"""Tells the admin of problems, each once, also across restarts and servers.

A notice is first noted in its problems' `told`, and only then put in the outbox. So a server that
dies in between, or the one that takes over, finds the note and puts it in under the same key.
"""

import secrets
import time
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial

from condorscope.model.errors import LimitExceeded, StoreError
from condorscope.model.problems import Problem, Telling
from condorscope.problems.log import ProblemLog
from condorscope.problems.notices.addresses import NoticeAddress
from condorscope.problems.notices.mail import public_url
from condorscope.problems.notices.outbox import Departure, Outbox
from condorscope.problems.notices.routing import NoticeRoutes
from condorscope.problems.notices.schedule import NoticeSchedule
from condorscope.problems.notices.wording import NoticeWriter
from condorscope.problems.rule import Rule
from condorscope.settings.schema import Settings

# Of a problem's tellings to one address, the first is kept and so many of the last.
_KEPT_TELLINGS = 10


def _at(epoch_seconds: float) -> datetime:
    return datetime.fromtimestamp(int(epoch_seconds), UTC)


def _with_telling(telling: Telling, problem: Problem) -> Problem:
    same = [each for each in problem.told if each.address_id == telling.address_id]
    dropped = same[1 : 1 - _KEPT_TELLINGS]
    return replace(problem, told=[*(each for each in problem.told if each not in dropped), telling])


def _with_departure(key: str, departure: Departure, problem: Problem) -> Problem:
    """A notice that was given up told nobody, so what is still open is told anew."""
    told = [
        replace(each, delivered_at=_at(departure.at)) if each.notice_key == key else each
        for each in problem.told
        if departure.is_delivered or each.notice_key != key
    ]
    return replace(problem, told=told)


class AdminNotifier:
    """Call `step` after each round of the rules, on the same thread."""

    def __init__(
        self, problems: ProblemLog, outbox: Outbox, rules: Mapping[str, Rule], settings: Settings
    ) -> None:
        self._problems, self._outbox, self._rules = problems, outbox, rules
        self._url, self._routes = public_url(settings), NoticeRoutes(settings.notify, rules)
        self._schedules = {
            address: NoticeSchedule(address.id, settings.notify, rules)
            for address in (outbox.admin_addresses if outbox.is_sending else ())
        }
        # In epoch seconds. While it is recent, problems are being found and told.
        self.last_step_at: float | None = None

    def step(self) -> None:
        now = time.time()
        for address, schedule in self._schedules.items():
            self._follow_up(address, now)
            due = schedule.due(self._routed_to(address), now)
            key = f"problems {secrets.token_hex(8)}"
            tellings = due.inherited | {
                problem_id: Telling(kind, address.shown, _at(now), None, address.id, key)
                for problem_id, kind in due.kinds.items()
            }
            self._update({it: partial(_with_telling, told) for it, told in tellings.items()})
            if due.kinds:
                self._put(key, address, due.kinds, now)
        self.last_step_at = now

    def _current(self) -> Sequence[Problem]:
        return [problem for problem in self._problems.own() if problem.rule in self._rules]

    def _routed_to(self, address: NoticeAddress) -> list[Problem]:
        return [p for p in self._problems.own() if self._routes.leads_to(p, address)]

    def _update(self, changes: Mapping[str, Callable[[Problem], Problem]]) -> None:
        # The log keeps them in memory until the store is back, so that its outage can be told.
        with suppress(StoreError):
            if changes:
                self._problems.update(changes)

    def _put(self, key: str, address: NoticeAddress, kinds: Mapping[str, str], now: float) -> None:
        message = NoticeWriter(self._rules, self._url, self._current(), now).message(kinds)
        # The follow-up tries again once there is room.
        with suppress(LimitExceeded):
            self._outbox.put(key, address, message, is_urgent=True)

    def _follow_up(self, address: NoticeAddress, now: float) -> None:
        """Notes which notices were delivered, and puts in those that never reached the outbox."""
        undelivered = defaultdict[tuple[datetime, str], dict[str, str]](dict)
        for problem in self._current():
            for each in problem.told:
                if each.address_id == address.id and not each.delivered_at:
                    undelivered[each.queued_at, each.notice_key][problem.id] = each.kind
        for (_, key), kinds in sorted(undelivered.items()):
            if self._outbox.is_waiting(key, address):
                continue
            with suppress(StoreError):
                if departure := self._outbox.departure(key, address):
                    self._update(dict.fromkeys(kinds, partial(_with_departure, key, departure)))
                else:
                    self._put(key, address, kinds, now)
