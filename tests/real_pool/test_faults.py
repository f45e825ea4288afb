"""Whatever breaks, the gauges tell the truth within three intervals, and recover."""

import threading
import time

import pytest
from playwright.sync_api import expect

from condorscope.collect.monitor import Monitor
from condorscope.collect.plan import plan_live
from condorscope.runtime.workers import WorkerPool
from condorscope.settings.schema import Settings
from tests.support.ads import scrape_of
from tests.support.command import condorscope
from tests.support.needs import eventually, eventually_passes, free_port
from tests.support.pool import AP1, AP2

INTERVAL = 2
# A scrape that waited for a stopped daemon would take 20 s.
NOT_WAITING = 5


@pytest.fixture(scope="module")
def pool(new_pool):
    with new_pool() as started:
        for schedd in (AP1, AP2):
            started.submit("alice", schedd, 3, requirements="false")
        yield started


@pytest.fixture
def server(pool, serve):
    started = serve("--interval", INTERVAL, environment=pool.environment)
    wait_until_whole(started.scrape)
    return started


def wait_until_whole(scrape):
    def check():
        figures = scrape()
        assert figures.by("schedd_up", "schedd") == {AP1: 1, AP2: 1}
        assert figures.total("allusers_jobs_by_owner_status", owner="alice") == 6
        assert (figures.value("pool_up"), figures.value("pool_capacity_cores")) == (1, 16)

    eventually_passes(check, 90)


def after_three_intervals(server):
    deadline = time.monotonic() + 3 * INTERVAL
    while time.monotonic() < deadline:
        server.http.get("/metrics", timeout=NOT_WAITING)
        time.sleep(0.2)
    return server.scrape()


@pytest.mark.parametrize("fault", ["paused", "killed"])
def test_a_schedd_that_stops(pool, server, page, fault):
    with getattr(pool, fault)(pool.schedd(AP2)):
        scrape = after_three_intervals(server)
        assert scrape.value("schedd_up", schedd=AP2) == scrape.value("schedd_allusers_up") == 0
        assert scrape.total("allusers_jobs_by_owner_status") is None
        assert scrape.value("jobs_running") is None
        assert scrape.total("jobs", schedd=AP2) is None

        direct = condorscope("why", "1.0", "--deadline", 3, environment=pool.environment)
        assert f"{AP2} cannot be asked" in direct.stderr
        pool.submit(fault, AP1, 2, hold="true")
        eventually(lambda: server.scrape().total("jobs", owner=fault) == 2, 15)
        page.goto(server.url)
        expect(page.get_by_role("status").first).to_contain_text(f"Schedd {AP2} is ")
        expect(page.locator("#jobs-idle")).to_have_text("≥ 3")
    wait_until_whole(server.scrape)


def test_a_killed_collector(pool, server):
    with pool.killed(pool.daemon("condor_collector")):
        scrape = after_three_intervals(server)
        assert scrape.value("pool_up") == scrape.value("collector_up") == 0
        assert scrape.value("machine_cpu_allocation_ratio") is None
        assert scrape.total("jobs", owner="alice") == 6
    capacities = set()

    def watched():
        scrape = server.scrape()
        capacities.add(scrape.value("pool_capacity_cores"))
        return scrape

    wait_until_whole(watched)
    # While it fills up again, its few ads do not pass for the pool.
    assert capacities <= {None, 16}


def test_killed_workers(server):
    workers = server.process.children()
    assert workers
    for worker in workers:
        worker.kill()
    killed_at = time.time()
    assert after_three_intervals(server).total("jobs", owner="alice") in (None, 3, 6)
    wait_until_whole(server.scrape)
    answered = server.scrape().by("source_last_success_timestamp_seconds", "source", "kind")
    assert answered[AP1, "job_counts"] > killed_at


def test_a_stalled_collection_loop(pool):
    flowing = threading.Event()
    flowing.set()

    class Stalling(WorkerPool):
        def call(self, *arguments, **options):
            answer = super().call(*arguments, **options)
            flowing.wait()
            return answer

    settings = Settings(interval=INTERVAL)
    with (
        Stalling(environment=pool.environment) as workers,
        Monitor(plan_live(settings, workers), settings, workers) as monitor,
    ):
        wait_until_whole(lambda: scrape_of(monitor.snapshot))
        flowing.clear()
        time.sleep(3 * INTERVAL)
        stalled = scrape_of(monitor.snapshot)
        flowing.set()
        assert stalled.value("pool_up") == stalled.value("schedd_allusers_up") == 0
        assert stalled.total("jobs") is None
        wait_until_whole(lambda: scrape_of(monitor.snapshot))


def test_a_standby_collector_stands_in(pool, serve):
    dead = f"127.0.0.1:{free_port()}"
    server = serve("--pool", f"{dead},{pool.address}", environment=pool.environment)
    wait_until_whole(server.scrape)
    assert server.scrape().by("collector_up", "collector") == {dead: 0, pool.address: 1}
