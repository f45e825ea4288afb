from dataclasses import replace

from condorscope.analysis.pool.trends import job_chart, resource_charts, series_chart
from condorscope.collect.freshness import clock
from condorscope.collect.trend_samples import sample_pools, samples_of
from condorscope.model.causes import Cause, Failure
from condorscope.store.machines import MachineAd
from condorscope.store.trends import TrendQuery
from tests.support.ads import ScriptedPool, child, job, parent, snapshot_of

DAY = 86400


def record(store, minute, down=False, **jobs):
    queues = {schedd: [job()] * count for schedd, count in jobs.items()}
    snapshot = snapshot_of(lab=ScriptedPool(queues=queues))
    if down:
        *others, last = snapshot.schedds
        last = replace(last, counts=last.counts.failed(Failure(Cause.REFUSED)))
        snapshot = replace(snapshot, schedds=(*others, last))
    store.trends.add_samples(60 * minute, 60, 60, sample_pools(snapshot, clock()))


def idle(store, until, points=400):
    series = job_chart(store.trends, TrendQuery("", 0, until, points), None).series
    return next(line for line in series if line.name == "idle")


def test_an_outage_is_a_gap_an_empty_queue_is_zero_and_a_part_is_marked(store):
    record(store, 0, ap1=3, ap2=4)
    record(store, 2, ap1=0, ap2=0)
    record(store, 3, down=True, ap1=5, ap2=9)
    line = idle(store, 239)
    assert (line.values, line.at_least) == ([7, None, 0, None], [None, None, None, 5])


def test_thinning_keeps_the_means(store):
    for minute, jobs in enumerate([2, 4, 9]):
        record(store, minute, ap1=jobs)
    record(store, 20, ap1=1)
    store.tidy(3 * DAY, None, None)
    assert idle(store, 1799).values == [5, 1]
    store.tidy(31 * DAY, None, None)
    assert idle(store, 1799).values == [4]
    store.tidy(31 * DAY, None, 30 * DAY)
    assert series_chart(store.trends, TrendQuery("jobs", 0, 1799, 9), ["idle"]).is_empty


def test_capacity_allocation_and_use_by_site_count_a_shared_startd_once(store):
    east = [parent(8, Cpus=6, GLIDEIN_Site="east"), child(GLIDEIN_Site="east", CpusUsage=0.5)]
    pools = {"a": ScriptedPool(east), "b": ScriptedPool([*east, parent(4, machine="other")])}
    store.trends.add_samples(0, 60, 60, sample_pools(snapshot_of(**pools), clock()))

    def cores(**scope):
        lines = resource_charts(store.trends, TrendQuery("", 0, 59, 9, **scope))["cores"].series
        return {line.name: line.values[0] for line in lines}

    assert cores() == cores(pool="b") == {"capacity": 12, "allocated": 2, "used": 0.5}
    assert cores(name="east")["capacity"] == 8


def test_a_machine_gets_a_version_only_when_it_changes(store):
    for time, memory in enumerate([8, 8, 16, 16, 32]):
        store.machines.record(
            time, [MachineAd("lab", "n1", None, False, 4, f"Memory = {memory}\n")]
        )
    versions = store.machines.versions("n1").to_pylist()
    assert [(v["since"], v["until"]) for v in versions] == [(4, 4), (2, 3), (0, 1)]
    store.tidy(31 * DAY, None, None)
    assert store.machines.versions("n1")["ad"].to_pylist() == ["Memory = 32\n"]


def test_a_sum_over_months_takes_in_its_edges_and_samples_that_come_late(store):
    def add(day, hour):
        samples = list(samples_of("cores", "lab", "slots", False, {("Hill", "capacity"): 1}))
        store.trends.add_samples(20_000 * 86400 + day * 86400 + hour * 3600, 3600, 3600, samples)

    def hours():
        part = store.trends.merged_samples(
            ["cores"], 20_000.5 * 86400, 20_060.5 * 86400, 0
        ).to_pylist()
        return [row["amount"] / 3600 for row in part if row["series"] == "capacity"]

    for day, hour in ((0, 11), (0, 12), (1, 0), (60, 0), (60, 11), (60, 12)):
        add(day, hour)
    assert hours() == hours() == [4]
    add(30, 0)
    assert hours() == [5]
