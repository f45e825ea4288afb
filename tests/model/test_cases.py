"""Small files whose right result is known, each standing for a kind of fault."""

from pathlib import Path

from condorscope.model.units.times import DAY
from condorscope.sources.files.node_list import read_node_list
from condorscope.store.usage import UsageQuery
from tests.support.ads import NOW
from tests.support.stored import import_paths, stored

CASES = Path(__file__).parents[1] / "data/cases"


def column(store, case, name):
    import_paths(store, CASES / "history" / case)
    return [job[name] for job in stored(store)]


def test_a_request_that_follows_the_use_hides_no_waste(store):
    assert column(store, "memory-expression", "idle_memory_byte_hours") == [3 * 2**30]


def test_a_user_is_no_project(store):
    assert column(store, "user-in-accounting-group", "project") == [None, "group_physics"]


def test_a_start_in_1970_adds_no_core_hours(store):
    assert column(store, "started-in-1970", "time_implausible") == [False, True]
    (usage,) = store.usage.sums(UsageQuery("owner", [NOW - 365 * DAY, NOW])).to_pylist()
    assert (usage["jobs"], usage["untimed_jobs"], usage["core_seconds"]) == (2, 1, 3600)


def test_a_node_list_with_a_rack_column():
    nodes, problems = read_node_list(CASES / "nodes/with-a-rack-column.csv")
    assert ([(n.name, n.cores) for n in nodes], problems) == ([("node01", 64), ("node02", 32)], [])
