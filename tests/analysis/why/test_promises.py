"""`will_start` is said only of a job that nothing holds back, and that there is room for."""

from itertools import product

import pytest
from hypothesis import given
from hypothesis import strategies as st

from condorscope.collect.pool.match_schedd import ScheddPolicy, UserJobCount
from condorscope.collect.pool.shares import LimitUse
from tests.support.ads import NOW, Expr, child
from tests.support.verdicts import (
    FITS,
    POLICY,
    by_cause,
    group,
    machine,
    negotiator,
    rows,
    user,
    waiting,
    why,
)

BOB = {"Owner": "bob"}
ACCESS_POINT = {
    "StartSchedulerUniverse": "TotalSchedulerJobsRunning < 3 && TARGET.Barred =!= true",
    # It is older than the counts of the queue.
    "TotalSchedulerJobsRunning": "0",
    "MaxRunningSchedulerJobsPerOwner": "2",
    "MaxJobsRunning": "10",
    "DetectedMemory": "4096",
    "DetectedCpus": "2",
}


def running(jobs, who="alice@x", universe=5, project=""):
    return UserJobCount(who, project, universe, 2, jobs)


def schedd(*counts, ad=None, **more):
    return ScheddPolicy(ad=ACCESS_POINT | (ad or {}), counts=list(counts), **more)


def test_no_more_jobs_are_promised_than_fit():
    found = rows([(waiting(), 8329)], machine("a"), machine("b", Cpus=3), machine("c", Memory=2100))
    assert by_cause(found) == {"free_slots": 8 + 3 + 2, "behind_own_jobs": 8329 - 13}


def test_jobs_that_started_since_the_slots_were_read_take_their_room_and_are_not_listed():
    found = rows([(waiting(), 6), (waiting(JobStatus=2, RequestCpus=2), 3)], machine("a"))
    assert by_cause(found) == {"free_slots": 8 - 3 * 2, "behind_own_jobs": 4}


def test_a_users_jobs_are_promised_in_the_order_of_their_priority_and_id():
    jobs = [(waiting(RequestCpus=2), 3), (waiting(), 9), (waiting(RequestCpus=4, JobPrio=5), 1)]
    promised = [row for row in rows(jobs, machine("a")) if row.verdict == "will_start"]
    assert [row.jobs for row in promised] == [1 + 2]


@pytest.mark.parametrize(
    ("ahead", "unread_jobs", "cause"),
    [
        ([(waiting(**BOB), 7)], 0, "free_slots"),
        ([(waiting(**BOB), 8)], 0, "contested"),
        ([(waiting(), 8)], 0, "behind_own_jobs"),
        ([(waiting("false", **BOB), 800)], 0, "free_slots"),
        ([(waiting(RequestMemory=Expr("TARGET.Memory"), **BOB), 1)], 0, "contested"),
        # A partitionable slot goes to one submitter in each cycle.
        ([(waiting(Owner=name), 1) for name in "bcd"], 0, "contested"),
        ([], 8, "contested"),
        # They have started since the slots were read.
        ([(waiting(JobStatus=2, **BOB), 8)], 0, "contested"),
    ],
)
def test_one_job_is_promised_only_what_the_jobs_ahead_leave(ahead, unread_jobs, cause):
    assert why(waiting(), machine("n"), ahead=ahead, unread_jobs=unread_jobs).cause == cause


@given(
    st.lists(st.integers(1, 6), min_size=1, max_size=3),
    st.lists(st.integers(1, 4), max_size=4),
    st.integers(1, 4),
)
def test_a_promised_job_fits_wherever_the_others_are_put(slots, others, cores):
    machines = [machine(f"n{number}", cores=size) for number, size in enumerate(slots)]
    ahead = [(waiting(RequestCpus=size, **BOB), others.count(size)) for size in set(others)]
    is_promised = why(waiting(RequestCpus=cores), *machines, ahead=ahead).verdict == "will_start"
    fits = []
    for places in product(range(len(slots)), repeat=len(others)):
        left = list(slots)
        for place, size in zip(places, others, strict=True):
            left[place] -= size if size <= left[place] else 0
        fits.append(max(left) >= cores)
    assert all(fits) or not is_promised
    assert is_promised or sum(others) + cores > max(slots)


def test_a_limit_is_shared_among_the_jobs_that_draw_on_it():
    limited = {"limits": [LimitUse("db", 2, 5)], "negotiator": negotiator({"db_limit": 5})}
    ad = waiting(ConcurrencyLimits="db")
    assert by_cause(rows([(ad, 7)], machine("n"), **limited)) == {
        "free_slots": 3,
        "concurrency_limit": 4,
    }
    rival = waiting(ConcurrencyLimits="db:3", **BOB)
    assert why(ad, machine("n"), ahead=[(rival, 1)], **limited).cause == "concurrency_limit"


@pytest.mark.parametrize(
    ("groups", "said"),
    [
        ([group("a", 4, 4), group("a.b", 2, 0, True)], "parent group a is at its quota: 4 of 4"),
        ([group("a", 4, 4), group("a.b", 2, 0)], "parent group a is at its quota: 4 of 4"),
        ([group("a", 4, 2), group("a.b", 2, 2)], "Its group a.b is at its quota: 2 of 2"),
        ([group("a", 4, 3), group("a.b", 2, 3, True)], "starts within"),
        ([group("a", 4, 4), group("a.b", 2, 2, True, regroups=True)], "starts within"),
    ],
)
def test_the_quota_of_each_group_above_a_job_counts(groups, said):
    ad = waiting(AccountingGroup="a.b.alice", RequestCpus=2)
    assert said in why(ad, machine("n"), shares=groups).summary


@pytest.mark.parametrize(
    ("policy", "attributes", "said"),
    [
        (schedd(running(2), user_caps={"alice@x": 2}), {}, "MaxJobsRunning allows: 2 of 2"),
        (schedd(running(2, "bob@x"), user_caps={"alice@x": 2}), {}, "starts within"),
        (
            schedd(running(1, "bob@x", project="sky"), project_caps={"sky": 1}),
            {"ProjectName": "Sky"},
            "project sky runs as many",
        ),
        (schedd(running(10, "bob@x")), {}, "MAX_JOBS_RUNNING allows: 10 of 10"),
        (schedd(ad={"CurbMatchmaking": "MaxJobsRunning > 1"}), {}, "CURB_MATCHMAKING"),
        (schedd(failure="timed out"), {}, "limits cannot be read (timed out)"),
        (schedd(running(2, universe=7)), {"JobUniverse": 7}, "JOBS_PER_OWNER allows: 2 of 2"),
        (schedd(running(3, "bob@x", 7)), {"JobUniverse": 7}, "START_SCHEDULER_UNIVERSE does not"),
        (schedd(), {"JobUniverse": 7, "Barred": True}, "START_SCHEDULER_UNIVERSE does not"),
        (schedd(), {"JobUniverse": 7, "RequestMemory": 9000}, "can never start"),
        (schedd(), {"JobUniverse": 7, "EnteredCurrentStatus": NOW - 600}, "not started it in 10"),
        (schedd(running(2, "bob@x", 7)), {"JobUniverse": 7}, "has room for it."),
        (schedd(), {"DeferralTime": NOW + 60}, "deferred until"),
        (schedd(), {"NumShadowStarts": 5, "NumJobStarts": 0}, "5 attempts to start it failed"),
        (schedd(), {"ConcurrencyLimits": Expr("TARGET.Rack")}, "depend on the machine"),
    ],
)
def test_what_a_schedd_holds_back(policy, attributes, said):
    answer = why(waiting(**attributes), machine("n"), schedd=policy)
    assert said in answer.summary
    assert (answer.verdict == "will_start") == (said in ("starts within", "has room for it."))


def test_under_a_users_cap_no_job_is_promised_while_later_ones_can_overtake_it():
    """The negotiator knows nothing of the cap, and the claims that are ready first win."""
    capped = schedd(running(1), user_caps={"alice@x": 3})
    one, two = [machine("a")], [machine("a"), machine("b")]
    for machines, jobs, promised in ((one, 9, 2), (two, 2, 2), (two, 3, 0)):
        found = rows([(waiting(), jobs)], *machines, schedd=capped)
        assert by_cause(found).get("free_slots", 0) == promised


def test_no_more_jobs_are_promised_than_a_schedds_expressions_allow():
    dagmen = [(waiting(JobUniverse=7), 9)]
    found = rows(dagmen, schedd=schedd(running(2, "bob@x", 7)))
    assert by_cause(found) == {"access_point": 1, "schedd_limit": 8}
    policy = {"START_VANILLA_UNIVERSE": "OWNER.JobsRunning < JOB.Most && SLOT.Fast"}
    machines = machine("slow", Fast=False), machine("fast", cores=4, Fast=True)
    for most, promised in ((3, 2), (99, 4), (1, 0)):
        found = rows(
            [(waiting(Most=most), 9)], *machines, schedd=schedd(running(1), settings=policy)
        )
        assert by_cause(found).get("free_slots", 0) == promised


@pytest.mark.parametrize(
    "setting", [{"NEGOTIATOR_JOB_CONSTRAINT": "Paid"}, {"NEGOTIATOR_SLOT_CONSTRAINT": "Cpus > 8"}]
)
def test_what_a_negotiator_leaves_out(setting):
    answer = why(waiting(), machine("n"), negotiator=negotiator(**setting))
    assert answer.cause == "negotiator_constraint"


def test_a_submitter_that_skips_matchmaking_is_promised_nothing():
    def cause(*skipped):
        return why(waiting(), machine("n"), skipped_submitters=frozenset(skipped)).cause

    assert cause(("ap", "alice@x")) == "negotiator_constraint"
    assert cause(("ap", "bob@x"), ("other", "alice@x")) == "free_slots"


def test_a_job_that_has_sat_through_cycles_beside_its_slot_is_promised_nothing():
    rejected = {"LastRejMatchReason": "no match found ", "LastRejMatchTime": NOW - 30}
    old = waiting(EnteredCurrentStatus=NOW - 615, **rejected)
    answer = why(old, machine("n"))
    assert (answer.verdict, answer.summary) == (
        "unknown",
        "It fits 1 free slot, yet it has sat through at least 10 cycles of negotiation. "
        "HTCondor's last reason is: no match found.",
    )
    assert why(old, machine("n", EnteredCurrentState=NOW - 20)).verdict == "will_start"
    assert why(old, machine("n"), cycle_seconds=400).verdict == "will_start"
    assert why(old, machine("n"), stalled_seconds=500).cause == "negotiator_stalled"
    crowd = [(waiting(**BOB), 99)]
    behind = why(old, machine("n"), ahead=crowd)
    assert (behind.cause, "last reason is: no match" in behind.summary) == ("contested", True)
    assert why(old, machine("n"), ahead=crowd, is_matching=False).cause == "unexplained"


BY_PRIORITY = {"PREEMPTION_REQUIREMENTS": "RemoteUserPrio > SubmitterUserPrio * 1.2"}
PREFERS_ALICE = {"Rank": '/Expr(TARGET.Owner == "alice")/'}


@pytest.mark.parametrize(
    ("slot", "policy", "alice", "cause"),
    [
        ({}, {"PREEMPTION_REQUIREMENTS": "False"}, user(), "full"),
        (PREFERS_ALICE, {}, user(priority=9e9), "preempts_by_rank"),
        (PREFERS_ALICE, {"NEGOTIATOR_CONSIDER_PREEMPTION": "false"}, user(), "full"),
        (PREFERS_ALICE | {"CurrentRank": 1.0}, {}, user(), "full"),
        (PREFERS_ALICE | {"RetirementTimeRemaining": 60}, {}, user(), "full"),
        ({}, BY_PRIORITY, user(), "preempts_by_priority"),
        (
            {},
            {"PREEMPTION_REQUIREMENTS": 'TARGET.Owner =?= "alice"'},
            user(),
            "preempts_by_priority",
        ),
        ({}, BY_PRIORITY, user(priority=900), "full"),
        # She has her share of the pool already: 500 against 1,000 is two thirds.
        ({}, BY_PRIORITY, user(use=6), "full"),
        ({"CurrentRank": 1.0}, BY_PRIORITY, user(), "full"),
        ({"RemoteUser": "alice@x"}, {"PREEMPTION_REQUIREMENTS": "true"}, user(), "full"),
    ],
)
def test_preemption(slot, policy, alice, cause):
    usual = POLICY | {"Rank": 0.0, "CurrentRank": 0.0, "RemoteUser": "bob@x"}
    slots = machine("n", Cpus=0, Rank=slot.get("Rank", 0.0)), child(machine="n", **usual | slot)
    shares = [alice, user("bob@x", 1000, 8)]
    facts = {"shares": shares, "negotiator": negotiator(**policy), "cores": 8}
    assert why(waiting(), *slots, **facts).cause == cause
    promised = sum(
        r.jobs for r in rows([(waiting(), 5)], *slots, **facts) if r.verdict == "will_start"
    )
    assert promised == (cause != "full")


@pytest.mark.parametrize(("clause", "jobs"), [("Memory > 5120", 3), ("Cpus % 2 == 0", 1)])
def test_each_job_changes_what_a_slot_offers_the_next(clause, jobs):
    found = rows([(waiting(f"{FITS} && {clause}"), 9)], machine("n"))
    assert by_cause(found)["free_slots"] == jobs


def test_a_machines_rank_goes_before_a_quota():
    claimed = child(machine="n", **POLICY | PREFERS_ALICE, CurrentRank=0.0, RemoteUser="bob@x")
    slots = machine("n", **PREFERS_ALICE), claimed
    found = rows([(waiting(AccountingGroup="a.alice"), 3)], *slots, shares=[group("a", 1, 1)])
    assert by_cause(found) == {"preempts_by_rank": 1, "behind_own_jobs": 2}
