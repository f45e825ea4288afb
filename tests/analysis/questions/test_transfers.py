"""The ads have the attributes as HTCondor's shadow and schedd write them."""

import pytest

from condorscope.analysis.jobs.search import FILTERS, JobSearch, search_jobs
from condorscope.analysis.jobs.selecting import JobFilter
from condorscope.analysis.questions.transfers import ANY_FAILED, transfers
from condorscope.auth.viewer import LOCAL_USER, member
from tests.support.ads import NOW, Expr, ScriptedPool, batch, finished, job
from tests.support.inputs import reader_asking

START = NOW - 600
BY_PLUGIN = (
    "Transfer input files failure at execution point slot1@n using protocol osdf. Details: x"
)
BY_CEDAR = "Transfer output files failure at access point ap while receiving files from slot1@n."


def stats(**sizes):
    members = (
        f"{name}SizeBytesLastRun = 1; {name}FilesCountTotal = 2; {name}SizeBytesTotal = {size}"
        for name, size in sizes.items()
    )
    return Expr(f"[ {'; '.join(members)} ]")


def timed(way, start, seconds):
    return {f"Transfer{way}Started": start, f"Transfer{way}Finished": start + seconds}


ADS = [
    finished(
        1,
        MachineAttrSite0="A",
        TransferInputStats=stats(Cedar=100, HTTPS=5 * 2**30),
        TransferOutputStats=stats(Cedar=7),
        BytesRecvd=100.0,
        **timed("In", START, 50) | timed("Out", NOW - 10, 10),
    ),
    # Its output's times are of an earlier attempt.
    finished(
        2,
        MachineAttrSite0="B",
        TransferInputStats=stats(Cedar=20),
        TransferOutputStats=stats(),
        NumHoldsByReason=Expr("[ TransferInputError = 2; UserRequest = 1 ]"),
        NumVacatesByReason=Expr("[ TransferInputError = 2 ]"),
        LastHoldReason=BY_PLUGIN,
        **timed("In", START, 30) | timed("Out", START - 900, 400),
    ),
    finished(3, Owner="bob", MachineAttrSite0="A", BytesRecvd=3000.0, BytesSent=0.0),
    finished(
        4,
        Owner="bob",
        NumVacatesByReason=Expr("[ TransferInputError = 1; TransferInputErrorS3 = 1 ]"),
    ),
    finished(5, Owner="carol", NumHoldsByReason=Expr("[ UserRequest = 1 ]")),
    finished(6, Owner="carol", LastHoldReasonCode=13, LastHoldReason="Error from slot1@n"),
]
HELD = job(7, Owner="bob", JobStatus=5, HoldReasonCode=12, HoldReason=BY_CEDAR)


@pytest.fixture
def reader(store):
    store.history.write(batch(*ADS))
    return reader_asking(store, ScriptedPool(queues={"ap": [HELD]}))


def count(reader, parameters, constraint=None):
    filters = {name: parameters[name] for name in FILTERS if name in parameters}
    search = JobSearch(constraint, filters, None, None, parameters.get("where", []))
    return search_jobs(reader, LOCAL_USER, search, 0, 0, with_facets=False).found


def test_sums_and_the_jobs_behind_them(reader):
    found = transfers(reader, LOCAL_USER, JobFilter())
    assert [
        (g.name, g.jobs, g.input_bytes.value, g.output_bytes.value, g.seconds.value, g.failed_jobs)
        for g in (found.total, *found.users, *found.sites)
    ] == [
        (None, 7, 5 * 2**30 + 3120, 7, 90, 4),
        ("alice", 2, 5 * 2**30 + 120, 7, 90, 1),
        ("bob", 3, 3000, 0, None, 2),
        ("carol", 2, None, None, None, 1),
        ("A", 2, 5 * 2**30 + 3100, 7, 60, 0),
        ("B", 1, 20, None, 30, 1),
        (None, 4, None, None, None, 3),
    ]
    assert (found.total.share_of_wall_time, found.total.input_bytes.known) == (90 / 1200, 3)
    assert [(p.protocol, p.direction, p.jobs, p.bytes, p.failed_jobs) for p in found.protocols] == [
        ("https", "input", 1, 5 * 2**30, 0),
        ("(unknown)", "input", 1, 3000, 1),
        ("cedar", "input", 2, 120, 0),
        ("cedar", "output", 1, 7, 1),
        ("osdf", "input", 0, None, 1),
        ("s3", "input", 0, None, 1),
    ]
    assert found.summary.startswith("Jobs moved 5 GiB in and 7 B out.")
    assert "took 1 min 30 s" in found.summary
    for group in (found.users[1], *found.sites):
        behind = count(reader, group.search), count(reader, group.search, ANY_FAILED)
        assert behind == (group.jobs, group.failed_jobs)
    for use in found.protocols:
        assert count(reader, {}, use.failed_constraint) == use.failed_jobs
        assert use.protocol == "(unknown)" or count(reader, {}, use.constraint) == use.jobs


def test_a_user_learns_nothing_from_the_ads_of_others(reader):
    found = transfers(reader, member(owners=frozenset({"carol"}), login="carol"), JobFilter())
    assert (found.only_own, found.total.jobs, found.total.input_bytes.value) == (True, 2, None)
    assert [(p.protocol, p.failed_jobs) for p in found.protocols] == [("(unknown)", 1)]
    assert found.summary.startswith("No ad says how much data was moved.")
