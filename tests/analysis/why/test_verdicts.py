"""Cases that the real pool cannot be made to show. tests/real_pool has the rest."""

from dataclasses import replace

import pytest

from condorscope.analysis.why.answer import PoolFacts, Situation
from condorscope.analysis.why.one_job import explain_job
from condorscope.analysis.why.pool_wide import diagnose_queues
from condorscope.collect.pool.match_reads import read_slot_ads
from condorscope.collect.pool.shares import SubmitterShare
from condorscope.sources.htcondor.pool_access import LikeJobs
from tests.support.ads import NOW, ScriptedPool, job, parent, texts

POLICY = {
    "Start": True,
    "Requirements": "/Expr(START && WithinResourceLimits)/",
    "WithinResourceLimits": "/Expr(TARGET.RequestMemory <= MY.Memory)/",
}


def machine(name, **attributes):
    return parent(**{"machine": name} | POLICY | attributes)


def waiting(requirements="TARGET.Memory >= RequestMemory", **attributes):
    return texts(job(**attributes)).ad(0) | {"Requirements": requirements}


def situation(*slots, shares=(), **more):
    pool = ScriptedPool(list(slots))
    facts = PoolFacts(
        "lab", "cm", read_slot_ads(pool, "cm", ()), frozenset(), None, list(shares), [], {}
    )
    return pool, Situation(NOW, None, [facts], **more)


def why(ad, *slots, **more):
    pool, known = situation(*slots, **more)
    return explain_job(pool, ad, "ap", known)[0]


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
    user = SubmitterShare("alice@x", False, None, 9000, None, None, None, 4, 1)
    rival = replace(user, name="bob@x", priority=500)
    rejected = {"LastRejMatchReason": "insufficient priority ", "LastRejMatchTime": NOW - 5}
    answer = why(waiting(**rejected), machine("n"), shares=[user, rival])
    assert (answer.cause, "1 waiting user ahead" in answer.evidence[0]) == ("user_priority", True)
    assert why(waiting(**rejected, LastMatchTime=NOW), machine("n")).verdict == "will_start"
    assert why(waiting(), machine("n"), shares=[replace(user, ceiling=4)]).cause == "ceiling"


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
    queues = {"ap": (known, [LikeJobs(waiting('OpSys == "LINUX"'), 7, "1.0")])}
    groups, free = diagnose_queues(pool, known.pools, queues, True, 60)
    assert [(group.verdict, group.owners) for group in groups] == [("will_start", {"alice": 7})]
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
