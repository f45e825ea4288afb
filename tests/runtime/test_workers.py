import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from condorscope.model.causes import Cause
from condorscope.model.errors import LimitExceeded, SourceError
from condorscope.runtime.workers import Lane, WorkerPool
from tests.support.needs import eventually, is_gone


@pytest.fixture
def workers():
    with WorkerPool(1) as started:
        yield started


def test_a_worker_is_kept_until_a_call_hangs(workers):
    first = workers.call(os.getpid, deadline=30).value
    assert workers.call(os.getpid, deadline=30).value == first != os.getpid()
    with pytest.raises(SourceError) as raised:
        workers.call(time.sleep, 600, deadline=0.2)
    assert raised.value.failure.cause is Cause.TIMED_OUT
    assert not psutil.pid_exists(first)
    assert workers.call(os.getpid, deadline=30).value != first


def test_a_call_that_kills_its_worker_is_reported(workers):
    with pytest.raises(SourceError) as raised:
        workers.call(os._exit, 3, deadline=30)
    assert raised.value.failure.cause is Cause.CRASHED


def test_a_hanging_call_gives_up_its_place(workers):
    busy = psutil.Process(workers.call(os.getpid, deadline=30).value)
    with ThreadPoolExecutor() as threads:
        hanging = threads.submit(workers.call, time.sleep, 600, deadline=600, patience=0.1)
        eventually(lambda: workers.call(os.getpid, deadline=30).value != busy.pid)
        assert not hanging.done()
        workers.close()


def test_no_worker_outlives_a_killed_server(serve):
    server = serve("--demo", "--demo-cores", 50)
    children = server.process.children()
    server.process.kill()
    assert children
    eventually(lambda: all(map(is_gone, children)))


def test_a_servers_workers_are_its_own_children_also_after_their_template_is_killed():
    script = """
import os, psutil
from condorscope.runtime.workers import WorkerPool
with WorkerPool(1) as workers:
    workers.start_for_server()
    for round in range(3):
        worker = psutil.Process(workers.call(os.getpid, deadline=30).value)
        print(worker.ppid() == os.getpid(), "worker_template" in " ".join(worker.cmdline()))
        for child in psutil.Process().children() if round == 0 else [worker]:
            child.kill()
print(psutil.Process().children())
"""
    printed = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout
    assert printed.splitlines() == ["True True", "True False", "True True", "[]"]


def test_what_the_template_has_prepared_is_there_in_a_new_worker():
    script = """
import functools, os
from condorscope.runtime.workers import WorkerPool
with WorkerPool(1) as workers:
    workers.start_for_server()
    workers.prepare_new_workers(functools.partial(os.chdir, "/proc"))
    print(workers.call(os.getcwd, deadline=30).value)
"""
    printed = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout
    assert printed == "/proc\n"


def test_a_call_past_the_memory_limit_is_refused_and_the_next_is_answered():
    with WorkerPool(1, memory_mb=300) as workers:
        with pytest.raises(LimitExceeded, match="worker_memory_mb"):
            workers.for_viewer(bytearray, 400_000_000, deadline=30)
        assert workers.for_viewer(bytearray, 2, deadline=30) == bytes(2)


def test_searches_that_fill_their_lane_hold_up_no_other_and_give_way(workers):
    usual = workers.call(os.nice, 0, deadline=30).value
    assert workers.for_viewer(os.nice, 0, deadline=30) > usual
    with ThreadPoolExecutor() as threads:
        searches = [threads.submit(workers.for_viewer, time.sleep, 99, deadline=99) for _ in "ab"]
        for lane in (Lane.HEALTHY, Lane.LOOKUP):
            assert workers.call(os.nice, 0, deadline=30, lane=lane).value == usual
        assert workers.call(abs, -1, deadline=30, lane=Lane.HISTORY).value == 1
        assert not any(search.done() for search in searches)
        workers.close()
