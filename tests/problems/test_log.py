"""When a problem begins and ends, and that the log keeps it, on both stores."""

from dataclasses import replace

from condorscope.collect.freshness import Source
from condorscope.collect.snapshot import ExpectedMachine, ExpectedMachines, StoreState
from condorscope.model.causes import Cause, Failure
from condorscope.model.errors import StoreError
from condorscope.problems import log
from tests.support.ads import NOW, parent
from tests.support.problems import DOWN, DaemonPool, SimulatedServer, live_snapshot

SCHEDD, NODE = ("ScheddDown", "ap"), ("MachineMissing", "node2")
AT_ONCE = {
    f"HTCondor{name}": {"after": "0s"} for name in ("ScheddDown", "MachineMissing", "StoreFailing")
}


def lab(down=(), away=(), mark=None):
    names = ("node1", "node2", "node3")
    slots = [parent(machine=name) for name in names if name not in away]
    expected = {
        name: ExpectedMachine(name, "lab", mark=mark if name == "node2" else None) for name in names
    }
    snapshot = live_snapshot(down, lab=DaemonPool(slots, {"ap": []}))
    return replace(snapshot, expected=ExpectedMachines(expected))


def seconds(when):
    return when and when.timestamp() - NOW


def test_a_problem_waits_for_its_delay_outlives_a_restart_and_ends(store, calendar):
    server = SimulatedServer(store)
    for calendar.now, down in (
        (NOW, ["ap"]),
        (NOW + 100, []),
        (NOW + 110, ["ap"]),
        (NOW + 229, ["ap"]),
    ):
        assert server.see(lab(down)) == {}
    calendar.now = NOW + 230
    problem = server.see(lab(["ap"]))[SCHEDD]
    assert (seconds(problem.since), seconds(problem.opened_at)) == (110, 230)
    server.log.acknowledge(problem.id, "ann", "Rebooting it")

    server = SimulatedServer(store)
    starting = lab()
    starting = replace(starting, schedds=(replace(starting.schedds[0], counts=Source()),))
    assert seconds(server.see(starting)[SCHEDD].unknown_since) == 230
    again = server.see(lab(["ap"]))[SCHEDD]
    assert (again.id, again.unknown_since, again.acknowledged.note) == (
        problem.id,
        None,
        "Rebooting it",
    )
    calendar.now = NOW + 500
    assert server.see(lab()) == {}
    (ended,) = SimulatedServer(store).log.between(None, None)
    assert (ended.id, seconds(ended.until), ended.ending) == (problem.id, 500, None)


def test_what_ends_while_no_server_runs_is_known_until_the_last_round(store, calendar):
    server = SimulatedServer(store, rules=AT_ONCE)
    for calendar.now in (NOW, NOW + 100, NOW + 200):
        server.see(lab(["ap"]))
    calendar.now = NOW + 5000
    SimulatedServer(store, rules=AT_ONCE).see(lab())
    (ended,) = SimulatedServer(store).log.between(None, None)
    assert (seconds(ended.unknown_since), seconds(ended.until)) == (200, 5000)


def test_a_collectors_outage_is_one_problem_and_resolves_none(embedded, calendar):
    server = SimulatedServer(embedded, rules=AT_ONCE)
    server.see(lab(away=["node2"]))
    blind = lab(["lab"])
    unasked = Source(failure=Failure(Cause.NOT_ADVERTISED))
    blind = replace(blind, schedds=(replace(blind.schedds[0], counts=unasked),))
    for calendar.now in (NOW + 60, NOW + 4000):
        found = server.see(blind)
    assert {key: seconds(p.unknown_since) for key, p in found.items()} == {
        NODE: 60,
        ("CollectorDown", "cm"): None,
    }
    assert list(server.see(lab(away=["node2"]))) == [NODE]


def test_a_flapping_machine_is_one_problem_and_each_outage_of_a_schedd_its_own(embedded, calendar):
    server = SimulatedServer(embedded, rules=AT_ONCE)
    for minute in (0, 10, 20, 52):
        calendar.now = NOW + 60 * minute
        server.see(lab(["ap"], ["node2"]))
        calendar.now += 60
        server.see(lab())
    spells = server.log.between(None, None)[::-1]
    of_node = [
        (seconds(p.since), seconds(p.until), p.recurrences) for p in spells if p.subject == "node2"
    ]
    assert of_node == [(0, 21 * 60, 2), (52 * 60, 53 * 60, 0)]
    assert len(spells) == 2 + 4


def test_an_end_that_is_no_recovery_says_so(embedded, calendar):
    server = SimulatedServer(embedded, rules=AT_ONCE)
    server.see(lab(["ap"], ["node2", "node3"]))
    server.see(replace(lab(away=["node2", "node3"], mark="maintenance"), schedds=()))
    SimulatedServer(embedded, rules={"HTCondorMachineMissing": {"enabled": False}}).see(lab())
    assert {p.subject: p.ending for p in SimulatedServer(embedded).log.current()} == {
        "ap": "It is no longer watched.",
        "node2": "It is now marked as in maintenance.",
        "node3": "Its rule is turned off.",
    }


def test_a_silence_covers_its_rule_or_subject_until_it_lapses(store, calendar):
    server = SimulatedServer(store, rules=AT_ONCE)
    server.log.silence("HTCondorMachineMissing", "NODE2", 60, "ann")

    def silenced():
        found = SimulatedServer(store, rules=AT_ONCE).see(lab(["ap"], ["node2", "node3"]))
        return {subject for (_, subject), problem in found.items() if problem.silenced}

    assert silenced() == {"node2"}
    server.log.silence("HTCondorScheddDown", None, 120, "ann")
    calendar.now += 61
    assert silenced() == {"ap"}


def test_ended_problems_are_filed_by_month_and_deleted_in_time(store, calendar, monkeypatch):
    server = SimulatedServer(store, rules=AT_ONCE)
    server.see(lab(["ap"]))
    server.see(lab())
    monkeypatch.setattr(log, "clock", lambda: 10**12)
    calendar.now += 86400
    server.log.tidy(keep_seconds=10**7)
    reader = SimulatedServer(store).log
    assert (len(reader.between(NOW - 1, NOW + 1)), reader.current()) == (1, [])
    assert reader.between(NOW + 1, None) == reader.between(None, NOW - 1) == []
    calendar.now += 2 * 10**7
    server.log.tidy(keep_seconds=10**7)
    assert SimulatedServer(store).log.between(None, None) == []


def test_what_happens_while_the_store_is_down_is_saved_when_it_is_back(
    embedded, calendar, monkeypatch
):
    def refuse(values):
        raise StoreError(DOWN.failure)

    server = SimulatedServer(embedded, rules=AT_ONCE)
    with monkeypatch.context() as broken:
        broken.setattr(embedded.problems.current, "save_many", refuse)
        failing = replace(lab(["ap"]), store=StoreState(None, DOWN.failure))
        assert set(server.see(failing)) == {SCHEDD, ("StoreFailing", "store")}
    server.see(lab(["ap"]))
    stored = SimulatedServer(embedded).log.current()
    assert {p.subject: p.until is None for p in stored} == {"ap": True, "store": False}


def test_of_two_servers_one_writes_and_the_other_takes_over(
    opensearch_store, calendar, monkeypatch
):
    def see(name, snapshot):
        monkeypatch.setattr(opensearch_store.database, "writer", name)
        return servers[name].see(snapshot)

    servers = {name: SimulatedServer(opensearch_store, name, rules=AT_ONCE) for name in "ab"}
    first = see("a", lab(["ap"]))[SCHEDD]
    calendar.now += 5
    assert see("b", lab(["ap"]))[SCHEDD].id == first.id
    assert (len(servers["a"].log.own()), servers["b"].log.own()) == (1, [])
    calendar.now += 61
    assert SimulatedServer(opensearch_store, "c").log.current()[0].unknown_since
    assert see("b", lab(["ap"]))[SCHEDD].id == first.id
    see("a", lab())
    assert (servers["a"].log.own(), len(servers["b"].log.own())) == ([], 1)
    assert see("b", lab()) == {}
