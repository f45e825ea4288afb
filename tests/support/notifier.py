"""A problem log with its notifier, fed by the test, on a calendar that the test moves."""

import secrets
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial

from condorscope.model.problems import Problem
from condorscope.problems.catalog import configured_rules
from condorscope.problems.log import ProblemLog
from condorscope.problems.notices.addresses import NoticeAddress
from condorscope.problems.notices.notifier import AdminNotifier
from condorscope.problems.notices.outbox import Departure, Outbox
from condorscope.settings.schema import Settings
from tests.support.notices import PUBLIC_URL, MemoryStore

ADMIN = "json://127.0.0.1/admin"


class Desk:
    """Keeps in `sent` the address and the message of each notice that leaves the outbox."""

    def __init__(self, calendar, rules=None, **notify):
        notify = {"urls": [ADMIN], "public_url": PUBLIC_URL} | notify
        self.calendar, self.settings = calendar, Settings(notify=notify, rules=rules or {})
        self.rules, self.store, self.sent = configured_rules(self.settings), MemoryStore(), []
        self.restart()

    def restart(self, log=None):
        addresses = map(NoticeAddress, self.settings.notify.all_urls)
        self.log = log or ProblemLog(self.store, "one")
        self.outbox = Outbox(self.store, addresses, date=lambda: self.calendar.now)
        self.notifier = AdminNotifier(self.log, self.outbox, self.rules, self.settings)
        self.log.refresh(["lab", "grid"], 60)

    @property
    def titles(self):
        return [message.title for _, message in self.sent]

    def moment(self):
        return datetime.fromtimestamp(self.calendar.now, UTC)

    def begin(self, rule="ScheddDown", subject="ap", pool="lab", **more):
        found, now = self.rules[f"HTCondor{rule}"], self.moment()
        problem = Problem(
            *(secrets.token_hex(6), found.name, subject, found.about, pool),
            *(found.severity, f"{subject} is down", ["It said nothing."], "/#sources", now, now),
        )
        self.log.record(lambda known: [replace(problem, **more)])
        return problem.id

    def change(self, problem_id, **changes):
        self.log.update({problem_id: lambda problem: replace(problem, **changes)})

    def end(self, *problem_ids, **more):
        if problem_ids:
            end = partial(replace, until=self.moment(), **more)
            self.log.update(dict.fromkeys(problem_ids, end))

    def deliver(self):
        urls = self.outbox.urls()
        for notice in self.outbox.waiting():
            self.sent.append((urls[notice.url_id], notice.message))
            self.outbox.remove(notice.id, Departure(self.calendar.now, is_delivered=True))

    def wait(self, seconds, step=15, is_delivering=True):
        for _ in range(seconds // step):
            self.calendar.now += step
            self.notifier.step()
            if is_delivering:
                self.deliver()
