from condorscope.collect.schedd.roster import ScheddRoster
from condorscope.model.daemons import Daemon


def schedd(name="ap", port=1, started=100):
    return Daemon(name, f"<127.0.0.1:{port}>", None, started, started, None)


def names(roster):
    return [entry.name for entry in roster.entries]


def test_a_schedd_that_left_is_expected_until_the_time_passes():
    roster = ScheddRoster(["lab"], None, forget_after=60)
    roster.update("lab", [schedd()], now=0)
    roster.update("lab", [], now=10)
    roster.forget("lab", now=69, answering=set())
    assert names(roster) == ["ap"]
    roster.forget("lab", now=70, answering=set(roster.entries))
    assert names(roster) == ["ap"]
    roster.forget("lab", now=70, answering=set())
    assert names(roster) == []


def test_a_listed_schedd_stays_for_good_and_others_are_ignored():
    roster = ScheddRoster(["lab"], ["AP", "never-seen"], forget_after=60)
    roster.update("lab", [schedd(), schedd("other", 2)], now=0)
    roster.update("lab", [], now=10)
    roster.forget("lab", now=10**9, answering=set())
    assert names(roster) == ["ap", "never-seen"]


def test_a_schedd_in_two_pools_is_one_and_namesakes_are_two():
    roster = ScheddRoster(["a", "b", "c"], None, forget_after=60)
    for pool, port in (("b", 1), ("a", 1), ("c", 2)):
        roster.update(pool, [schedd(port=port)], now=0)
    assert [roster.pools_of(entry) for entry in roster.entries] == [("a", "b"), ("c",)]


def test_a_renamed_schedd_is_not_read_under_both_names():
    roster = ScheddRoster(["lab"], None, forget_after=60)
    roster.update("lab", [schedd("old"), schedd("new", started=200)], now=0)
    assert [entry.name for entry in roster.entries if entry.address] == ["new"]
