"""A server's mail loops and routes over a scripted pool, stepped by the test on its own clock."""

import tempfile
import time
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import httpx

from condorscope.collect.intake import AdIntake
from condorscope.collect.snapshot import HistoryReading, StoreState
from condorscope.mailings import recurring_sends, subscriber_watch
from condorscope.problems.notices.outbox import Departure
from condorscope.server import offline_services
from condorscope.settings.schema import Settings
from condorscope.store.folder import socket_address
from condorscope.store.jobs import in_this_process
from condorscope.web.app import create_app
from condorscope.web.listening import serving_on_socket
from tests.support.ads import ScriptedPool, answered, batch, snapshot_of, texts
from tests.support.inputs import reader_of
from tests.support.problems import DOWN

PUBLIC_URL = "https://scope.example.org"
# Nothing is delivered from here, so nothing connects to it.
MAIL_SERVER = "mailto://scope:hunter2@127.0.0.1:1?from=scope@example.org&to=admin@example.org"


class MailingServer:
    """Watches the schedd `ap` of the pool `lab`. Make a second on the same store to restart it."""

    def __init__(self, store, queue=(), **settings):
        self.store, self.unmatched = store, set()
        self.is_down, self.history_at, self.gaps = False, None, ()
        self.show(queue)
        notify = {"urls": [MAIL_SERVER], "public_url": PUBLIC_URL}
        with offline_services(Settings(**{"notify": notify} | settings), store) as services:
            self.services = replace(
                services,
                snapshot=self.snapshot,
                job_reader=self._reader,
                unmatched=lambda: self.unmatched,
                workers=SimpleNamespace(for_viewer=in_this_process),
            )
        self.outbox, self.subscriptions = services.outbox, services.subscriptions
        self.sends, self.watch = recurring_sends(self.services), subscriber_watch(self.services)

    def show(self, queue):
        """Replaces the schedd's queue."""
        self._queue = list(queue)
        self._snapshot = snapshot_of(lab=ScriptedPool(queues={"ap": self._queue}))

    def _reader(self):
        def whole_ads(schedd, constraint):
            ads = [ad for ad in self._queue if ad["GlobalJobId"] in constraint]
            return SimpleNamespace(
                ads=[{}], detail=SimpleNamespace(jobs=AdIntake().rows(texts(*ads)), as_of=None)
            )

        reader = reader_of(self.store, self.snapshot())
        reader.daemons.whole_ads = whole_ads
        return reader

    def finish(self, *ads):
        self.store.history.write(batch(*ads))

    def snapshot(self):
        """The history has just been read, unless `history_at` says when it last was."""
        history = answered(HistoryReading(self.history_at or time.time(), True))
        schedd = replace(self._snapshot.schedds[0], history=replace(history, query_seconds=0))
        if self.is_down:
            schedd = replace(schedd, counts=DOWN, history=DOWN)
        stored = StoreState(replace(self.store.history.ledger, gaps=self.gaps), None)
        return replace(self._snapshot, schedds=(schedd,), store=stored)

    def step(self):
        """Runs each loop once, and returns what they put into the outbox, as if delivered."""
        for send in self.sends:
            send.step()
        self.watch.step()
        notices = self.outbox.waiting()
        for notice in notices:
            self.outbox.remove(notice.id, Departure(time.time(), is_delivered=True))
        return notices

    @contextmanager
    def client(self, login=None):
        """Calls its routes with a user's token, or with none."""
        headers = {}
        if login:
            secret = self.services.accounts.add_token("test", "user", login, (), None)[1]
            headers = {"Authorization": f"Bearer {secret}"}
        with (
            tempfile.TemporaryDirectory() as folder,
            serving_on_socket(create_app(self.services), Path(folder)),
            socket_address(Path(folder)) as address,
            httpx.Client(
                transport=httpx.HTTPTransport(uds=address),
                base_url="http://localhost",
                headers=headers,
                timeout=60,
            ) as client,
        ):
            yield client
