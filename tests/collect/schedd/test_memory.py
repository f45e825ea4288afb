"""A schedd that is down stays expected through a restart, for as long as it would without one."""

import pytest

from condorscope.collect.freshness import clock
from condorscope.collect.schedd.memory import ScheddMemory
from condorscope.collect.schedd.roster import ScheddRoster
from condorscope.model.daemons import Daemon


def advertised(name, port):
    return Daemon(name, f"<127.0.0.1:{port}>", None, 100, 100, None)


def started(store, pools):
    memory, roster = ScheddMemory(store.schedds, pools), ScheddRoster(pools, None, forget_after=60)
    for schedd, missing_since in memory.load():
        roster.restore(schedd, missing_since)
    return memory, roster


def expected(roster):
    return sorted((e.name, roster.pools_of(e), e.address is not None) for e in roster.entries)


def test_a_schedd_that_left_is_expected_after_a_restart_until_its_time_is_up(store):
    now, (memory, roster) = clock(), started(store, ["lab"])
    roster.update("lab", [advertised("up", 1), advertised("down", 2)], now - 100)
    roster.update("lab", [advertised("up", 1)], now - 40)
    memory.save(roster.remembered(memory.date_of))

    memory, roster = started(store, ["lab"])
    roster.update("lab", [advertised("up", 1)], now)
    roster.forget("lab", now + 15, set())
    assert expected(roster) == [("down", ("lab",), False), ("up", ("lab",), True)]
    roster.forget("lab", now + 25, set())
    memory.save(roster.remembered(memory.date_of))
    assert expected(started(store, ["lab"])[1]) == [("up", ("lab",), False)]


@pytest.mark.parametrize(("port_in_b", "schedds"), [(1, 1), (2, 2)])
def test_twins_stay_one_and_namesakes_two(embedded, port_in_b, schedds):
    for restarts in range(2):
        memory, roster = started(embedded, ["a", "b"])
        assert len(roster.entries) == schedds * restarts
        roster.update("a", [advertised("ap", 1)], 0)
        roster.update("b", [advertised("ap", port_in_b)], 0)
        assert len(roster.entries) == schedds
        memory.save(roster.remembered(memory.date_of))


def test_the_schedds_of_a_pool_that_is_not_watched_are_neither_expected_nor_deleted(embedded):
    for pool in ("a", "b"):
        memory, roster = started(embedded, [pool])
        assert roster.entries == []
        roster.update(pool, [advertised(f"ap-{pool}", 1)], 0)
        memory.save(roster.remembered(memory.date_of))
    assert expected(started(embedded, ["a"])[1]) == [("ap-a", ("a",), False)]
