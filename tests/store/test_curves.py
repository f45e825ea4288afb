"""Jobs' curves in both stores: recording, our own restart, thinning, retention and copies."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from condorscope.collect.freshness import clock
from condorscope.model.curves.packing import attempts_of, packed_curves
from condorscope.model.curves.points import POINT_SCHEMA, CurvePoint, job_keys
from condorscope.model.rows import to_table
from condorscope.store.copy_to_opensearch import migrate
from condorscope.store.duckdb.store import EmbeddedStore
from condorscope.store.folder import DataFolder
from tests.support.curves import START, CurveRig, running

KEYS = job_keys(running(0, 0, cluster)[1]["GlobalJobId"] for cluster in (1, 2)).tolist()
DAY = 86400


def stored(store, keys=KEYS[:1]):
    return list(attempts_of(store.curves.points(keys), store.curves.packed(keys)))


def tidy(rig, age):
    rig.restart()
    rig.report()
    rig.recorder.tidy(rig.snapshot, clock(), START + age)


def test_a_curve_from_its_first_point_to_its_deletion(store):
    rig = CurveRig(store)
    for age in (300, 300, 600):
        rig.report(running(age, 0.5))
    assert store.curves.points(KEYS).num_rows == 2

    def second_attempt(age):
        return [running(age, {900: 1.0, 1200: 3.0}.get(age, 0.0), start=START + 800)]

    rig.watch(2400, second_attempt, since=900)
    rig.restart()
    assert list(rig.watch(6000, second_attempt, since=2400)) == [("1.0", "stalled")]
    first, second = stored(store)
    assert [(p.time - START, p.cpu_cores) for p in first] == [(300, 0.5), (600, 0.5)]
    assert [point.time - START for point in second] == list(range(900, 6001, 300))
    assert rig.findings(6000)["1.0", "stalled"].time.timestamp() == START + 1500

    tidy(rig, 6000 + 600)
    assert store.curves.packed(KEYS).num_rows == 0
    tidy(rig, 6000 + 700)
    assert (store.curves.points(KEYS).num_rows, len(rig.recorder.trends.rows)) == (0, 0)
    thin_first, thin = stored(store)
    assert (len(thin_first), len(thin) < len(second)) == (2, True)
    assert {point[:6] for point in thin} < {point[:6] for point in second}
    assert max(point.cpu_cores for point in thin) == 3

    tidy(rig, 90 * DAY + 3000)
    assert stored(store) == [thin]


def test_migrate_and_backup_carry_curves(embedded, opensearch_store, tmp_path):
    rig = CurveRig(embedded)
    rig.watch(600, lambda age: [running(age, 1.0)])
    rig.report(running(3000, 1.0, 2))
    tidy(rig, 3000)
    assert (len(embedded.curves.packed(KEYS)), len(embedded.curves.points(KEYS))) == (1, 1)
    for _ in range(2):
        migrate(embedded, opensearch_store, lambda *_: None)
    assert len(opensearch_store.curves.packed(KEYS)) == 1
    assert stored(opensearch_store, KEYS) == stored(embedded, KEYS)
    embedded.backup(tmp_path / "copy")
    with EmbeddedStore(DataFolder(tmp_path / "copy")) as copy:
        assert stored(copy, KEYS) == stored(embedded, KEYS)


def test_a_parallel_jobs_slots_add_up_and_absurd_figures_stop_nothing(embedded):
    rig = CurveRig(embedded)
    nodes = [running(300, cores, JobUniverse=11) for cores in (1.0, 0.5)]
    rig.report(*nodes, running(300, 1e300, 2, ResidentSetSize=1e308, StdoutMtime=1e308))
    tidy(rig, 3000)
    ((point,),) = stored(embedded)
    assert (point.cpu_cores, point.slot_cores, point.memory_bytes) == (1.5, 2, 200 * 2**20)


def amounts(most, unit):
    return st.none() | st.integers(0, most).map(lambda number: number * unit)


@settings(max_examples=40)
@given(st.lists(st.tuples(amounts(256, 0.25), *[amounts(2**30, 1024.0)] * 2), min_size=1))
def test_thinning_keeps_every_peak_and_invents_nothing(uses):
    points = [CurvePoint(7, START, START + 300 * n, *use) for n, use in enumerate(uses, 1)]
    packed = packed_curves(to_table(CurvePoint, points))
    (kept,) = attempts_of(POINT_SCHEMA.empty_table(), packed)
    assert {points[0], points[-1]} <= set(kept) <= set(points)
    for field in range(3, 6):
        assert max(p[field] or 0 for p in kept) == max(p[field] or 0 for p in points)
    assert len(packed["data"][0].as_py()) <= 120


@pytest.mark.parametrize(("age", "expected"), [(5, None), (300, 900.0)])
def test_memory_that_a_new_attempt_inherits_is_unknown(age, expected):
    points = [CurvePoint(7, 0, age, 1.0, 900.0), CurvePoint(7, 0, 600, 1.0, 100.0)]
    ((first, _),) = attempts_of(to_table(CurvePoint, points))
    assert first.memory_bytes == expected
