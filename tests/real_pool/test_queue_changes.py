"""A real schedd's changes bring an old reading of its queue to what `condor_q` lists."""

import time

import pytest

from condorscope.collect.intake import AdIntake
from condorscope.collect.schedd.changes import outline, read_changes, with_changes
from condorscope.collect.schedd.reads import read_counts, read_detail
from condorscope.runtime.workers import WorkerPool
from condorscope.sources.htcondor.live import LivePool
from condorscope.sources.htcondor.pool_access import ScheddAddress
from tests.support.needs import eventually
from tests.support.pool import AP1

pytestmark = pytest.mark.both_releases
NAMES = {1: "idle", 2: "running", 5: "held"}


def test_each_kind_of_change_is_followed(new_pool):
    with new_pool() as pool, WorkerPool(1, environment=pool.environment) as workers:
        (ad,) = pool.ads("condor_status", "-schedd", AP1, attributes=["MyAddress"])
        address = ScheddAddress(AP1, ad["MyAddress"])

        def ask(function, *arguments):
            return workers.call(function, LivePool(), address, *arguments, deadline=60).value

        def listed():
            ads = pool.queue(AP1, "ClusterId", "ProcId", "JobStatus")
            return {f"{a['ClusterId']}.{a['ProcId']}": NAMES.get(a["JobStatus"]) for a in ads}

        def follow(settled):
            """Waits until the queue has come to rest, and then reads its changes once."""
            nonlocal detail, counts
            expected = eventually(lambda: settled(jobs := listed()) and jobs)
            known = outline(detail.jobs), detail.as_of
            earlier, counts = counts, ask(read_counts)
            changes = ask(read_changes, *known, counts, AdIntake(), earlier)
            detail = with_changes(detail, changes)
            assert {row["job_id"]: row["status"] for row in detail.jobs.to_pylist()} == expected
            return changes

        waiting = pool.submit("alice", AP1, 50, requirements="false")
        factory = pool.submit("bob", AP1, 9, "max_materialize=2", requirements="false")
        eventually(lambda: len(listed()) == 52)
        # Jobs that changed in the last seconds are read again in any case.
        time.sleep(6)
        counts, detail = ask(read_counts), ask(read_detail, 0, ())
        quiet = follow(bool)
        assert (len(quiet.jobs), quiet.listed) == (0, 0)

        running = pool.submit("carol", AP1)
        pool.run("condor_hold", "-name", AP1, f"{waiting}.7")
        assert len(follow(lambda jobs: jobs[f"{running}.0"] == "running").jobs) == 2

        # The factory makes up for its removed job, so the counts stay as they were.
        pool.run("condor_rm", "-name", AP1, f"{factory}.0", f"{waiting}.3", running)
        changes = follow(lambda jobs: f"{factory}.2" in jobs and len(jobs) == 51)
        assert len(changes.gone) == 3
