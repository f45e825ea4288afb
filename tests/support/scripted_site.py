"""The pages on a loopback port, over a schedd `ap` whose queue the test changes."""

import getpass
import socket
import threading
import time
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from types import SimpleNamespace

import httpx
import uvicorn

from condorscope.auth.passwords import Passwords
from condorscope.collect.intake import AdIntake
from condorscope.collect.job_reader import JobReader
from condorscope.collect.snapshot import HistoryReading, StoreState
from condorscope.model.ads.ad import PlainAd
from condorscope.server import offline_services
from condorscope.settings.schema import Settings
from condorscope.sources.classad.expressions import satisfies
from condorscope.store.jobs import in_this_process
from condorscope.web.app import create_app
from tests.support.ads import ScriptedPool, answered, batch, finished, job, snapshot_of, texts
from tests.support.inputs import QueuesOnly
from tests.support.problems import DOWN

PASSWORD = "correct horse"
DAGMAN = {"JobUniverse": 7, "Cmd": "/usr/bin/condor_dagman"}
START = int(time.time()) - 3000


def queued(cluster, proc=0, status=1, **more):
    """A job that was submitted within the last hour, and the later the higher its cluster."""
    at = START + cluster
    usual = {"JobStatus": status, "QDate": at, "EnteredCurrentStatus": at}
    if status == 2:
        usual |= {"JobStartDate": at, "JobCurrentStartDate": at, "NumJobStarts": 1}
    return job(cluster, proc, **usual | more)


def ended(cluster, proc=0, began=START + 100, at=START + 700, **more):
    times = dict.fromkeys(("JobStartDate", "JobCurrentStartDate"), began)
    times |= dict.fromkeys(("CompletionDate", "EnteredCurrentStatus"), at)
    times |= {"QDate": START + cluster, "RemoteWallClockTime": float(at - began)}
    return finished(cluster, proc, **times | {"CommittedTime": at - began} | more)


def node(name, dag=1):
    return {"DAGManJobId": dag, "DAGNodeName": name}


def offering(folder):
    """The settings that let the server read the test's own files in a folder."""
    return {"files": {"folders": [folder], "accounts": {"*": getpass.getuser()}}}


class ScriptedSite:
    def __init__(self, store, services):
        self.store, self.is_down, self.gaps, self.url = store, False, (), ""
        self.show([])
        workers = SimpleNamespace(for_viewer=in_this_process)
        workers.companion = workers
        self.services = replace(
            services,
            snapshot=self._snapshot,
            job_reader=self._reader,
            files=replace(services.files, workers=workers),
        )
        self.accounts = services.accounts

    def show(self, queue):
        """Replaces the schedd's queue."""
        self._pool = ScriptedPool(queues={"ap": list(queue)})
        self._read = snapshot_of(lab=self._pool)

    def finish(self, *ads):
        self.store.history.write(batch(*ads))

    def _snapshot(self):
        history = answered(HistoryReading(time.time(), True))
        schedd = self._read.schedds[0]
        counts, detail = (answered(each.last.value) for each in (schedd.counts, schedd.detail))
        schedd = replace(schedd, counts=counts, detail=detail, history=history)
        if self.is_down:
            schedd = replace(schedd, counts=DOWN, detail=DOWN, history=DOWN)
        pools = tuple(replace(each, ads=answered(each.ads.last.value)) for each in self._read.pools)
        stored = StoreState(replace(self.store.history.ledger, gaps=self.gaps), None)
        return replace(self._read, pools=pools, schedds=(schedd,), store=stored)

    def _whole_ads(self, schedd, constraint):
        queue = self._pool.queues["ap"]
        ads = texts(*[ad for ad in queue if satisfies(PlainAd(ad), constraint)][:1])
        detail = SimpleNamespace(jobs=AdIntake().rows(ads), as_of=time.time())
        return SimpleNamespace(ads=[ads.ad(row) for row in range(len(ads))], detail=detail)

    def _reader(self):
        daemons = QueuesOnly(self._pool)
        daemons.whole_ads = self._whole_ads
        return JobReader(self.store.jobs, self._snapshot(), daemons, 60)

    def add_users(self, *logins):
        for login in logins:
            Passwords(self.accounts).set(login, PASSWORD)

    def get(self, path, login=None, **parameters):
        return self.ask("GET", path, login, params=parameters or None)

    def ask(self, method, path, login=None, groups="", **more):
        """Asks as the proxy would for that login."""
        headers = {"X-Remote-User": login, "X-Groups": groups} if login else {}
        return self.http.request(method, path, headers=headers, **more)


@contextmanager
def scripted_site(store, **settings):
    """Its pages refresh every second."""
    with ExitStack() as stack:
        services = stack.enter_context(offline_services(Settings(interval=1, **settings), store))
        site = ScriptedSite(store, services)
        listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        site.url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        options = {"log_config": None, "lifespan": "off", "timeout_graceful_shutdown": 3}
        server = uvicorn.Server(uvicorn.Config(create_app(site.services), **options))
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        try:
            with httpx.Client(base_url=site.url, timeout=60, trust_env=False) as site.http:
                yield site
        finally:
            server.should_exit = True
            thread.join(10)
