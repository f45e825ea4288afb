"""One job's answer does not read every queue of a large pool."""

from types import SimpleNamespace

import pytest

from condorscope.analysis.why import explanation, queues
from tests.support.ads import ScriptedPool, snapshot_of


@pytest.mark.parametrize(
    ("idle", "read", "unread"),
    [
        ({"own": 10, "a": 24_000, "b": 900}, ["own", "b", "a"], 0),
        ({"own": 10, "a": 24_500, "b": 900}, ["own", "b"], 24_500),
        ({"own": 30_000, "a": 5}, [], 30_005),
    ],
)
def test_rivals_past_the_limit_are_counted_and_not_read(monkeypatch, idle, read, unread):
    snapshot = snapshot_of(lab=ScriptedPool(queues={"own": [], "a": [], "b": []}))
    monkeypatch.setattr(queues, "advertised_idle_jobs", lambda pools: idle)
    monkeypatch.setattr(queues, "rival_jobs", lambda source, schedd, *_: [schedd.name])
    explainer = explanation.JobExplainer(None, None, 60)
    found = explainer._rivals(snapshot, snapshot.schedds[0], SimpleNamespace(pools=[]), [], {})
    assert (found.queues, found.unread_jobs) == (read, unread)
