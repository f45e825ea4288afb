import os
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from condorscope.collect.workers import Workers
from condorscope.model.failure import Cause, SourceError
from tests.support.needs import eventually


@pytest.fixture
def workers():
    with Workers(1) as started:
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

    def is_gone(child):
        return not child.is_running() or child.status() == psutil.STATUS_ZOMBIE

    eventually(lambda: all(map(is_gone, children)))
