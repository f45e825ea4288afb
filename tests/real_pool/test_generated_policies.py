"""The real pool bears out what `why` says of generated policies and jobs.

Each seed is one pool. To run more: TEST_WHY_SEEDS=1-5 TEST_WHY_CASES=30, and pytest's -s prints
how many cases were right.
"""

import os
import re
import shlex
import subprocess
import sys
import time
from collections import Counter
from datetime import datetime

import pytest

from tests.support.command import Server
from tests.support.needs import eventually
from tests.support.policy_generator import PolicyGenerator
from tests.support.pool import AP1, OLDEST

FIRST, _, LAST = os.environ.get("TEST_WHY_SEEDS", "0").partition("-")
SEEDS = range(int(FIRST), int(LAST or FIRST) + 1)
CASES = int(os.environ.get("TEST_WHY_CASES", 10))
CYCLES = 3
# These say that not all of some jobs can start, and not which will.
UNORDERED = re.compile("more jobs wait for that room|can take that first")
# What a schedd sends for condor_reschedule. That tool would have it sent again and again.
RESCHEDULE = """
import htcondor2 as h
h.send_command(h.Collector().locate(h.DaemonType.Negotiator), 421, None)
"""


class SteppedPool:
    """A real pool whose negotiator runs a cycle only when it is told to."""

    def __init__(self, pool):
        self.pool = pool

    def jobs(self):
        ads = self.pool.queue(AP1, "ClusterId", "ProcId", "JobStatus", "JobUniverse")
        return {f"{ad['ClusterId']}.{ad['ProcId']}": ad for ad in ads}

    def running(self):
        return {job_id for job_id, ad in self.jobs().items() if ad["JobStatus"] == 2}

    def submit(self, submission):
        cluster = self.pool.submit(submission.owner, AP1, submission.count, **submission.commands)
        return [f"{cluster}.{proc}" for proc in range(submission.count)]

    def _state(self):
        """The jobs that run in slots, or False while the collector and the schedd disagree."""
        jobs = self.jobs()
        in_slots = {i for i, ad in jobs.items() if (ad["JobStatus"], ad["JobUniverse"]) == (2, 5)}
        idle = sum((ad["JobStatus"], ad["JobUniverse"]) == (1, 5) for ad in jobs.values())
        slots = self.pool.ads("condor_status", attributes=("State", "JobId"))
        claimed = {
            slot.get("JobId") for slot in slots if slot["State"] not in ("Unclaimed", "Owner")
        }
        submitters = self.pool.ads("condor_status", "-submitters", attributes=("IdleJobs",))
        agree = claimed == in_slots and sum(ad["IdleJobs"] for ad in submitters) == idle
        return agree and [in_slots]

    def settle(self):
        def is_still():
            before = self._state()
            time.sleep(1)
            return before and before == self._state()

        eventually(is_still, 90)

    def negotiate(self):
        log = self.pool.folder / "log/NegotiatorLog"

        def cycles():
            return log.read_text().count("Finished Negotiation Cycle")

        before = cycles()
        environment = os.environ | self.pool.environment
        subprocess.run([sys.executable, "-c", RESCHEDULE], env=environment, check=True)
        eventually(lambda: cycles() > before, 60)
        self.settle()

    def started_within(self, cycles, expected=None):
        """The jobs that run after any of so many cycles. It stops early once `expected` all do."""
        started = set()
        for _ in range(cycles):
            self.negotiate()
            started |= self.running()
            if expected is not None and expected <= started:
                break
        return started


def answers_of(server, job_ids):
    """Asks about each job, once the server has read the pool again."""
    now = time.time()

    def has_caught_up():
        times = [source["as_of"] for source in server.api("status")["sources"]]
        return all(each and datetime.fromisoformat(each).timestamp() > now for each in times)

    def answer(job_id):
        found = server.api(f"why/{job_id}", schedd=AP1)
        as_of = found["slots_as_of"]
        is_old = as_of and datetime.fromisoformat(as_of).timestamp() < now - 1
        # A server that had to wait for a core calls its readings stale.
        return not is_old and found["cause"] != "slots_unknown" and found

    eventually(has_caught_up, 60)
    return {job_id: eventually(lambda i=job_id: answer(i), 60) for job_id in job_ids}


def is_borne_out(answer, has_started, all_started):
    if answer["verdict"] in ("will_start", "not_waiting"):
        return has_started
    if UNORDERED.search(answer["summary"]):
        return not all_started
    return answer["verdict"] != "unknown" and not has_started


def printed_commands(answer):
    lines = (re.search(r"`(condor_(?:qedit|release) .*)`", line) for line in answer["suggestions"])
    return [shlex.split(found[1]) for found in lines if found]


@pytest.mark.both_releases
@pytest.mark.parametrize("seed", SEEDS)
def test_the_pool_bears_out_each_verdict(new_pool, release, seed, tmp_path):
    generated = PolicyGenerator(f"{release} {seed}", CASES, has_user_caps=release != OLDEST)
    with new_pool(generated.settings) as pool:
        stepped, cases = SteppedPool(pool), generated.cases
        for case in cases:
            for command in case.admin:
                pool.run(*command)
            for submission in case.running:
                stepped.submit(submission)
        stepped.settle()
        # The second cycle corrects the accountant, which first charges all of a partitionable slot.
        stepped.started_within(2)
        # A policy can keep out even a job that was meant to be there first.
        pool.run("condor_rm", "-name", AP1, "-constraint", "JobStatus == 1", check=False)
        jobs = {c.number: [i for each in c.asked for i in stepped.submit(each)] for c in cases}
        options = "--interval", 3, "--data", tmp_path / "data"
        server = Server(tmp_path / "log", *options, environment=pool.environment)
        try:
            stepped.settle()
            eventually(lambda: server.api("shares")["caps_unknown"] is None, 60)
            answers = answers_of(server, [job_id for ids in jobs.values() for job_id in ids])
            groups = server.api("waiting")["groups"]
            started = stepped.started_within(CYCLES)

            # Empty machines are a job's best chance.
            never = {i for i, answer in answers.items() if answer["verdict"] == "no_match"}
            held = {i for i, answer in answers.items() if answer["verdict"] == "held"}
            pool.run("condor_rm", "-name", AP1, *(stepped.jobs().keys() - never - held))
            stepped.settle()
            started |= stepped.started_within(1) & never

            firsts = [ids[0] for ids in jobs.values() if ids[0] in never | held]
            advised = answers_of(server, firsts)
            for answer in advised.values():
                for command in printed_commands(answer):
                    pool.run(*command)
            # Advice that is not enough says so.
            fixed = {
                job_id
                for job_id, answer in advised.items()
                if printed_commands(answer)
                if "may still wait" not in str(answer["suggestions"])
            }
            stepped.settle()
            still_waiting = fixed - stepped.started_within(CYCLES, fixed)
        finally:
            server.stop()

    wrong = {
        number: [
            (job_id, job_id in started, advised.get(job_id, answers[job_id])["summary"])
            for job_id in ids
            if job_id in still_waiting
            or not is_borne_out(answers[job_id], job_id in started, started.issuperset(ids))
        ]
        for number, ids in jobs.items()
    }
    wrong = {number: f"{found}\n{cases[number]}" for number, found in wrong.items() if found}
    promised = {job_id for job_id, answer in answers.items() if answer["verdict"] == "will_start"}
    print(
        f"\n{release}, seed {seed}: {len(cases) - len(wrong)} of {len(cases)} cases right;",
        f"{len(answers)} jobs, {len(promised - started)} false promises, {len(fixed)} fixes;",
        dict(Counter(f"{a['verdict']}/{a['cause']}" for a in answers.values())),
    )
    print(*wrong.values(), sep="\n")
    assert promised
    assert (promised - started, never & started, still_waiting) == (set(), set(), set())
    # The rest are jobs that were promised nothing and started, as HTCondor overshoots a quota.
    assert len(wrong) <= len(cases) // 10
    on_the_page = Counter(group["verdict"] for group in groups for _ in range(group["jobs"]))
    assert on_the_page == Counter(answer["verdict"] for answer in answers.values()), groups
