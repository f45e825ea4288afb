"""What changes once there are many schedds, or a pool takes long to read."""

import threading
import weakref
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from types import SimpleNamespace

import pytest

from condorscope.analysis.machines.core_blocks import core_block_table
from condorscope.collect import freshness
from condorscope.collect.freshness import Reading, SourceState, clock, derived
from condorscope.collect.history import writes as history_writes
from condorscope.collect.history.writes import GatheredWrites
from condorscope.collect.polling import SourcePoller
from condorscope.collect.pool import watch as pool_watch
from condorscope.collect.schedd.watch import pause_after_details
from condorscope.demo import plan_demo
from condorscope.model.causes import Cause
from condorscope.model.errors import SourceError
from condorscope.model.history import Cursor, HistoryKind
from condorscope.runtime.loop import Loop
from condorscope.runtime.workers import TimedResult
from condorscope.settings.schema import Settings
from condorscope.store.history import HistoryProgress, HistoryStream, JobWrite
from tests.support.ads import ScriptedPool, batch, finished, job, slot, snapshot_of
from tests.support.needs import eventually
from tests.support.stored import stored


def write_of(schedd, *clusters):
    stream = HistoryStream("lab", schedd, HistoryKind.JOBS)
    ads = (finished(n, GlobalJobId=f"{schedd}#{n}.0#1", Mark=f"{schedd}{n}") for n in clusters)
    return JobWrite(batch(*ads), HistoryProgress(stream, Cursor(clusters[-1]), 1), stream)


def test_writes_together_store_what_each_would_alone(store):
    store.history.write(*write_of("a", 1))
    store.history.write_together([write_of("a", 1, 2), write_of("b", 1, 2, 3), write_of("a", 2, 4)])
    assert len(stored(store)) == 6
    assert store.history.ledger.finished == {("lab", s, "succeeded"): 3 for s in "ab"}
    assert store.history.cursor(HistoryStream("lab", "a", HistoryKind.JOBS)).began_at == 4
    assert store.jobs.job("b#3.0#1")[1]["Mark"] == '"b3"'


def test_many_schedds_share_a_transaction_and_one_bad_write_fails_alone(monkeypatch):
    sizes, arrived = [], threading.Event()

    def write_together(writes):
        sizes.append(len(writes))
        if len(sizes) > 20 and any(write.count_for.schedd == "s7" for write in writes):
            raise OSError

    monkeypatch.setattr(history_writes, "time", SimpleNamespace(sleep=lambda _: arrived.wait()))
    gathered = GatheredWrites(
        SimpleNamespace(history=SimpleNamespace(write_together=write_together))
    )
    writes = [write_of(f"s{n}", 1) for n in range(20)]
    arrived.set()
    list(map(gathered.write, writes))
    arrived.clear()
    with ThreadPoolExecutor(20) as threads:
        results = [threads.submit(gathered.write, write) for write in writes]
        eventually(lambda: len(gathered._waiting) == 20)
        arrived.set()
    assert sizes[20] == 20
    assert [n for n, result in enumerate(results) if result.exception()] == [7]


def test_a_slow_pool_is_read_less_often_and_still_found_down_within_an_interval(monkeypatch):
    asked, settings, start = [], Settings(demo={"cores": 50}), freshness.clock()

    def call(function, *arguments, **_):
        if "down" in asked:
            raise SourceError(Cause.REFUSED)
        asked.append(function.__name__)
        return TimedResult(function(*arguments), 9 if function.__name__ == "read_pool" else 0.01)

    plan = plan_demo(settings)
    poller = SourcePoller(plan, settings, SimpleNamespace(call=call))
    watch = pool_watch.PoolWatch(plan.pools[0], poller, lambda _: None)

    def step_at(seconds):
        monkeypatch.setattr(pool_watch, "clock", lambda: start + seconds)
        watch._step(plan.pools[0].collectors[0])
        return watch.ads.state(start + seconds)

    assert {step_at(seconds) for seconds in (0, 15, 30)} == {SourceState.FRESH}
    # The collector does not count as silent even if the next reading takes five times as long.
    (collector,) = watch.collectors.values()
    assert collector.state(collector.last.received + 15 + 5 * 9) is SourceState.FRESH
    assert step_at(45) is SourceState.FRESH
    assert asked == ["read_pool", "read_collector", "read_collector", "read_pool"]
    asked.append("down")
    assert step_at(15) is SourceState.DOWN


def test_what_is_derived_is_made_once_and_not_kept_for_each_change():
    first, made = Reading(0, None, 1), []
    other = Reading(0, None, 1)
    with ThreadPoolExecutor(8) as threads:
        list(threads.map(lambda _: derived([first, other], "k", lambda: made.append(1)), range(8)))
    assert made == [1]
    for n in range(50):
        assert derived([first, Reading(n, None, 1)], "k", lambda n=n: n) == n
    assert sum(map(len, first.derived.values())) == 3


def test_the_mosaic_is_not_kept_for_each_schedd_that_has_answered():
    queues = {f"ap{n}": [job(1, schedd=f"ap{n}")] for n in range(10)}
    whole = snapshot_of(lab=ScriptedPool([slot("a")], queues=queues))
    tables = [
        weakref.ref(core_block_table(replace(whole, schedds=some), clock(), Settings().mosaic))
        for some in (whole.schedds[:count] for count in range(10))
    ]
    assert sum(table() is not None for table in tables) == 3


@pytest.mark.parametrize(("faults", "logged"), [("KKKK", 1), ("KKVV", 2), ("KK-K", 2)])
def test_a_loop_logs_a_fault_once(caplog, faults, logged):
    left, done = list(faults), threading.Event()

    def step():
        if not left:
            return done.set()
        if fault := {"K": KeyError, "V": ValueError}.get(left.pop(0)):
            raise fault
        return None

    (loop := Loop("counts of ap", step, 0.001)).start()
    done.wait(30)
    loop.stop()
    assert caplog.text.count("counts of ap failed") == logged


def test_one_slow_read_of_a_small_queue_earns_no_rest():
    assert pause_after_details(5.0, jobs=300, share=0.01) == 0
    assert pause_after_details(1.2, jobs=20_000, share=0.01) == pytest.approx(100, rel=0.25)
