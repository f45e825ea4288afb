"""That trends are sampled once in each step."""

from types import SimpleNamespace

from condorscope.collect.store_maintenance import StoreMaintenance
from condorscope.model.tables import rows_of
from condorscope.settings.schema import Settings
from tests.support.ads import NOW, parent
from tests.support.problems import Calendar, DaemonPool, live_snapshot


def test_a_restart_within_a_step_does_not_count_it_twice(store, monkeypatch):
    calendar, start = Calendar(monkeypatch), NOW // 60 * 60
    snapshot = live_snapshot(lab=DaemonPool([parent(machine="node1")], {}))
    poller = SimpleNamespace(settings=Settings(interval=15))
    for calendar.now in (start + 1, start + 30, start + 61):
        StoreMaintenance(poller, store, lambda: snapshot, lambda: None)._sample()
    samples = rows_of(store.trends.merged_samples(["cores"], start, start + 120, 0))
    assert [row["amount"] for row in samples if row["series"] == "(known)"] == [120]
