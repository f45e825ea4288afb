import threading

from condorscope.runtime.loop import Loop, stop_all
from condorscope.runtime.workers import WorkerPool
from tests.support.needs import eventually


class BlockedStep:
    def __init__(self):
        self.entered, self.released = threading.Event(), threading.Event()
        self.ended = 0

    def __call__(self):
        self.entered.set()
        self.released.wait(60)
        self.ended += 1


def blocked_loop():
    loop = Loop("blocked", step := BlockedStep(), 0.001)
    loop.start()
    assert step.entered.wait(30)
    return loop, step


def test_stop_returns_only_after_the_running_step_and_no_other_begins():
    loop, step = blocked_loop()
    loop.request_stop()
    assert step.ended == 0
    threading.Timer(0.1, step.released.set).start()
    loop.stop(30)
    assert (step.ended, loop.is_running) == (1, False)


def test_stop_all_gives_up_on_a_step_that_hangs_and_still_stops_the_others():
    stuck, step = blocked_loop()
    (resting := Loop("resting", lambda: None, 600)).start()
    stop_all([stuck, resting, Loop("never started", lambda: None, 600)], seconds=0.05)
    assert (step.ended, stuck.is_running) == (0, True)
    eventually(lambda: not resting.is_running)
    step.released.set()
    eventually(lambda: not stuck.is_running)
    assert step.ended == 1


def test_a_step_may_stop_its_own_loop():
    steps = []

    def step():
        loop.stop(600)
        steps.append("ended")

    (loop := Loop("once", step, 0.001)).start()
    eventually(lambda: not loop.is_running)
    assert steps == ["ended"]


def test_closing_the_workers_ends_a_step_that_waits_for_one_and_logs_no_fault(tmp_path, caplog):
    marker, unwound = tmp_path / "running", threading.Event()

    def step():
        try:
            code = f"import time; open({str(marker)!r}, 'w'); time.sleep(600)"
            workers.call(exec, code, deadline=600)
        finally:
            unwound.set()

    with WorkerPool(1) as workers:
        (loop := Loop("waiting", step, 600)).start()
        eventually(marker.exists)
    assert unwound.wait(30)
    unwound.clear()
    loop.wake()
    assert unwound.wait(30)
    loop.stop(30)
    assert not loop.is_running
    assert not caplog.records
