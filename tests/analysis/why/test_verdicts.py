"""Cases that the real pool cannot be made to show. tests/real_pool has the rest."""

import shlex

import pytest

from condorscope.analysis.why.one_job import ScheddQueue
from condorscope.analysis.why.pool_wide import diagnose_queues
from condorscope.sources.htcondor.pool_access import LikeJobs
from tests.support.ads import NOW, Expr
from tests.support.verdicts import FITS, machine, rows, situation, user, waiting, why


def test_the_smallest_set_of_three_clauses():
    slots = [
        machine(f"n{n}", **{name: name != lacks for name in "ABC"}) for n, lacks in enumerate("ABC")
    ]
    assert why(waiting("A && Memory > 1 && B && C"), *slots).blocking == ["A", "B", "C"]


def test_a_suggestion_is_for_a_machine_that_would_take_the_job():
    slots = machine("big", memory=64000, Start=False), machine("small", memory=8200)
    assert why(waiting(RequestMemory=99000), *slots).edits == {"RequestMemory": 8192}


@pytest.mark.parametrize(
    ("attributes", "verdict", "cause"),
    [
        ({}, "will_start", "free_slots"),
        ({"Memory": 0}, "busy", "full"),
        ({"Offline": True}, "busy", "machines_down"),
        ({"State": "Drained", "Requirements": False}, "refused", "draining"),
        ({"Start": False}, "refused", "start"),
    ],
)
def test_the_state_of_the_only_machine(attributes, verdict, cause):
    answer = why(waiting(), machine("n", **attributes))
    assert (answer.verdict, answer.cause) == (verdict, cause)


def test_priority_and_ceiling():
    alice, rival = user(priority=9000, use=4), user("bob@x")
    rejected = {"LastRejMatchReason": "insufficient priority ", "LastRejMatchTime": NOW + 1}
    answer = why(waiting(**rejected), machine("n"), shares=[alice, rival])
    assert (answer.cause, "1 waiting user ahead" in answer.evidence[0]) == ("user_priority", True)
    assert why(waiting(**rejected, LastMatchTime=NOW + 2), machine("n")).verdict == "will_start"
    assert why(waiting(), machine("n"), shares=[user(use=4, ceiling=4)]).cause == "ceiling"


def test_it_says_unknown_rather_than_guess():
    assert why(waiting("false"), machine("n"), unread_pools=["far"]).verdict == "unknown"
    assert why(waiting(JobUniverse=9)).verdict == "unknown"
    passed_by = {"LastRejMatchReason": "no match found", "LastRejMatchTime": NOW}
    assert (
        why(waiting(**passed_by, EnteredCurrentStatus=NOW - 5000), machine("n")).verdict
        == "unknown"
    )


@pytest.mark.parametrize(
    ("code", "subcode", "side", "edits"),
    [
        (34, 102, "user", {"RequestMemory": 1536}),
        (21, 102, "user", {"RequestMemory": 1536}),
        (21, 0, "either", {}),
        (49, 0, "user", {}),
        (13, 5, "infrastructure", {}),
        (999, 0, "either", {}),
    ],
)
def test_holds(code, subcode, side, edits):
    answer = why(waiting(JobStatus=5, HoldReasonCode=code, HoldReasonSubCode=subcode))
    assert (answer.verdict, answer.side, answer.edits) == ("held", side, edits)


def test_why_cores_are_free():
    pool, known = situation(
        machine("fits", cores=1),
        machine("full", cores=2, Memory=0),
        machine("small", cores=4, Memory=512),
        machine("refuses", cores=8, Start=False),
        machine("other", cores=16, OpSys="WINDOWS"),
        machine("owned", cores=32, State="Owner", Start=False),
    )
    queues = [ScheddQueue(known, [LikeJobs(waiting('OpSys == "LINUX"'), 1, "1.0")])]
    groups, free, _ = diagnose_queues(pool, known.pools, queues, True, 60)
    assert [(group.verdict, group.owners) for group in groups] == [("will_start", {"alice": 1})]
    reasons = ["matchable", "stranded", "too_small", "refusing", "unwanted", "unavailable"]
    assert {row.reason: row.cores for row in free} == {r: 2**n for n, r in enumerate(reasons)}
    out_of_time = diagnose_queues(pool, known.pools, queues, True, -1)
    assert (out_of_time[0][0].cause, out_of_time[1][1].reason) == ("not_analysed", "unknown")


@pytest.mark.parametrize(
    ("ending", "said"),
    [({"ExitCode": 4}, "exit code 4"), ({"ExitBySignal": True, "ExitSignal": 9}, "signal 9")],
)
def test_a_completed_job_says_how_it_ended(ending, said):
    assert f"completed, with {said}" in why(waiting(JobStatus=4, **ending)).summary


@pytest.mark.parametrize(
    ("reason", "side", "said", "advice"),
    [
        ("via condor_hold (by user alice)", "nobody", "ran condor_hold", "served its purpose"),
        ("later (by user alice)", "nobody", "with the reason: later.", "no longer holds"),
        ("It fills /home (by user root)", "either", "reason: It fills /home.", "ask root before"),
        ("via condor_hold (by user condor@x)", "either", "gave no reason", "Ask condor why"),
    ],
)
def test_a_hold_by_hand_says_who_and_why(reason, side, said, advice):
    answer = why(waiting(JobStatus=5, HoldReasonCode=1, HoldReason=reason))
    assert (answer.side, said in answer.summary, advice in answer.suggestions[0]) == (
        side,
        True,
        True,
    )


# As condor_submit and the startd of 25.14 write them.
NEW_DISK_CLAUSE = (
    'versionGE(split(TARGET.CondorVersion)[1],"25.12.0") || (TARGET.Disk >= RequestDisk)'
)
NEW_SLOT = {
    "CondorVersion": "$CondorVersion: 25.14.1 $",
    "WithinResourceLimits": "/Expr((TARGET.RequestDisk - (Cached ?: 0)) <= MY.Disk)/",
}


@pytest.mark.parametrize("requirements", [NEW_DISK_CLAUSE, "true"])
def test_a_disk_request_that_is_an_expression_is_shown_as_its_value(requirements):
    ad = waiting(requirements, RequestDisk=Expr("MAX({ 1024,90000 }) * 1024"))
    answer = why(ad, machine("n", **NEW_SLOT))
    assert answer.blocking == ["TARGET.Disk >= RequestDisk"]
    assert answer.summary.endswith("offers 10,000,000 KB; you ask for 92,160,000.")
    assert 9_000_000 < answer.edits["RequestDisk"] < 10_000_000


@pytest.mark.parametrize(
    ("request_", "said"),
    [
        ("TARGET.Memory * 2", "which no machine can meet"),
        ("Unset * 2", "undefined without Unset"),
        ("ifThenElse(MemoryUsage is undefined, 99999, MemoryUsage)", "you ask for 99,999"),
    ],
)
def test_a_request_that_can_never_match_is_not_busy(request_, said):
    """The MemoryUsage in a claimed slot's ad is that of another job, and goes with it."""
    claimed = machine("n", SlotType="Static", State="Claimed", MemoryUsage=3)
    answer = why(waiting(RequestMemory=Expr(request_)), claimed)
    assert (answer.verdict, answer.edits) == ("no_match", {"RequestMemory": 8192})
    assert said in answer.summary


def test_an_empty_slot_never_gets_more_disk_than_it_has_now():
    ad = waiting("TARGET.Disk >= RequestDisk", RequestDisk=9_900_000)
    assert why(ad, machine("n", Disk=9_000_000)).verdict == "no_match"
    assert why(ad, machine("n", Disk=9_000_000, Cpus=7)).verdict == "busy"


@pytest.mark.parametrize(
    ("requirements", "left", "verdict"),
    [
        ("TARGET.Cpus <= 2", 2, "will_start"),
        ("TARGET.Cpus <= 2", 8, "unknown"),
        ("time() > 99999999999", 8, "unknown"),
        ('time() > 99999999999 && OpSys == "DOS"', 8, "no_match"),
    ],
)
def test_never_is_not_said_of_a_clause_that_can_come_true(requirements, left, verdict):
    assert why(waiting(requirements), machine("n", Cpus=left)).verdict == verdict


def test_a_command_is_printed_only_if_the_job_then_matches():
    misspelt = why(waiting('OpSys == "LINUS" && Memory > 1'), machine("n"))
    assert shlex.split(misspelt.suggestions[-1].split("`")[1])[-2:] == [
        "Requirements",
        '(TARGET.OpSys == "LINUX") && (Memory > 1)',
    ]
    refused = why(waiting(RequestMemory=99000), machine("n", Start=False))
    assert (refused.edits, "not enough" in refused.suggestions[-1]) == ({}, True)
    taken = why(waiting(RequestMemory=99000), machine("n", Memory=100))
    assert "may still wait" in taken.suggestions[1]


def test_jobs_share_a_row_only_if_they_get_the_same_advice():
    held = {"JobStatus": 5, "HoldReasonCode": 34, "HoldReasonSubCode": 102}
    jobs = [
        (waiting(RequestMemory=99000), 5),
        (waiting(RequestMemory=99000, Owner="bob"), 1),
        (waiting(f'{FITS} && OpSys == "BSD"', RequestMemory=99000), 4),
        (waiting(RequestMemory=1024, **held), 3),
        (waiting(RequestMemory=2048, **held), 2),
    ]
    found = rows(jobs, machine("n"), machine("small", memory=2048, OpSys="BSD"))
    assert [row.jobs for row in found] == [6, 4, 3, 2]
    sizes = ("= 8192", "= 2048", "= 1536 MB", "= 3 GB")
    assert all(size in row.suggestions[0] for size, row in zip(sizes, found, strict=True))


def test_a_hold_warns_if_no_machine_has_the_memory_that_it_suggests():
    held = waiting(JobStatus=5, HoldReasonCode=34, HoldReasonSubCode=102, RequestMemory=8000)
    assert "can never match" in why(held, machine("n")).suggestions[1]
    assert "still wait" not in str(why(held, machine("n", memory=64000)).suggestions)


def test_a_clause_with_a_list_stays_on_one_line():
    answer = why(waiting('member(Cpus, {4, 8}) && OpSys == "LINUS"'), machine("n"))
    assert answer.new_requirements == '(member(Cpus, { 4, 8 })) && (TARGET.OpSys == "LINUX")'
