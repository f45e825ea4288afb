"""Reading only what changed must give the jobs that a reading in full gives."""

import random
from dataclasses import dataclass, field

import pytest

from condorscope.collect.intake import AdIntake
from condorscope.collect.schedd.changes import outline, read_changes, with_changes
from condorscope.collect.schedd.reads import read_counts, read_detail
from condorscope.collect.schedd.watch import pause_after_changes
from condorscope.sources.demo.pool import SimulatedPool
from condorscope.sources.htcondor.pool_access import ScheddAddress, status_row
from condorscope.sources.htcondor.queue_constraints import changed_since, with_status_and_owner
from tests.support.ads import ScriptedPool, job

START = 1_790_000_000
ADDRESS = ScheddAddress("ap", "<127.0.0.1:1>")


def statuses(detail):
    ids = zip(*(detail.jobs[name].to_pylist() for name in ("job_id", "status")), strict=True)
    return sorted(ids)


def follow(detail, pool, address):
    counts = read_counts(pool, address)
    changes = read_changes(pool, address, outline(detail.jobs), detail.as_of, counts, AdIntake())
    return with_changes(detail, changes), changes


def test_the_demos_queue_is_followed_through_an_hour():
    first = SimulatedPool(400, 1, START)
    address = ScheddAddress(first.world.schedds[0], "")
    detail, left = read_detail(first, address, 0, ()), 0
    for seconds in (15, 30, 90, 600, 615, 3600):
        pool = SimulatedPool(400, 1, START + seconds)
        detail, changes = follow(detail, pool, address)
        assert statuses(detail) == statuses(read_detail(pool, address, 0, ()))
        assert (detail.as_of, detail.full_as_of) == (START + seconds, START)
        left += len(changes.gone)
    assert left > 0


@dataclass
class Schedd(ScriptedPool):
    """Answers the constraints that a real schedd is sent. `meanwhile` runs before each query."""

    now: float = START
    meanwhile: list = field(default_factory=list)

    def as_of(self, schedd=None):
        return self.now

    def _matching(self, constraint):
        if self.meanwhile:
            self.meanwhile.pop(0)()
        return next(self.job_pages(ADDRESS, (), constraint.replace("time()", str(self.now))))

    def changed_job_pages(self, schedd, attributes, since, expected_jobs):
        yield self._matching(changed_since(since, self.now))

    def job_statuses(self, schedd, owners, since):
        constraint = f"{with_status_and_owner(owners)} || {changed_since(since, self.now)}"
        return list(map(status_row, self._matching(constraint)))


def queued(cluster, proc, status=1, since=START - 1000, **more):
    return job(cluster, proc, JobStatus=status, EnteredCurrentStatus=since, **more)


@pytest.mark.parametrize("seed", range(5))
def test_random_changes_are_followed(seed):
    dice = random.Random(seed)
    owners = [None, 'we"ird', *(f"user{n}" for n in range(10))]
    jobs = [queued(c, p, Owner=owners[c % 12]) for c in range(10, 40) for p in range(3)]
    pool = Schedd(queues={"ap": jobs})
    detail = read_detail(pool, ADDRESS, 0, ())
    for step in range(1, 9):
        pool.now += 15
        for ad in dice.sample(jobs, 12):
            ad |= {"JobStatus": dice.choice([1, 2, 5]), "EnteredCurrentStatus": pool.now - 7}
        for ad in dice.sample(jobs, dice.choice([0, 1, 12])):
            jobs.remove(ad)
        # Dated long ago, as by a slow submission.
        jobs += (queued(100 + step, p, Owner=dice.choice(owners)) for p in range(5))
        jobs.append(queued(10, 10 + step, Owner=owners[10], JobMaterializeDate=pool.now - 3))
        detail, _ = follow(detail, pool, ADDRESS)
        assert statuses(detail) == statuses(read_detail(pool, ADDRESS, 0, ()))


def test_a_cluster_that_is_committed_after_a_higher_one_is_found_by_the_counts():
    pool = Schedd(queues={"ap": (jobs := [queued(9, 0)])})
    detail = read_detail(pool, ADDRESS, 0, ())
    jobs += (queued(8, proc) for proc in range(60))
    assert len(follow(detail, pool, ADDRESS)[0].jobs) == 61


def test_a_job_that_starts_while_the_ids_are_listed_is_not_taken_to_have_left():
    pool = Schedd(queues={"ap": (jobs := [queued(1, proc) for proc in range(3)])})
    detail = read_detail(pool, ADDRESS, 0, ())
    del jobs[2]
    pool.now += 15
    started = {"JobStatus": 2, "EnteredCurrentStatus": pool.now}
    pool.meanwhile = [lambda: None, lambda: jobs[0].update(started)]
    assert statuses(follow(detail, pool, ADDRESS)[0]) == [("1.0", "running"), ("1.1", "idle")]


def test_the_ids_of_waiting_jobs_are_listed_only_when_one_has_left():
    jobs = [queued(1, 0, 2), *(queued(1, proc) for proc in range(1, 100))]
    pool = Schedd(queues={"ap": jobs})
    detail = read_detail(pool, ADDRESS, 0, ())
    assert follow(detail, pool, ADDRESS)[1].listed == 0
    del jobs[0]
    pool.now += 15
    pool.meanwhile = [lambda: jobs[0].update(JobStatus=2, EnteredCurrentStatus=pool.now)]
    detail, changes = follow(detail, pool, ADDRESS)
    assert changes.listed <= 1
    assert len(follow(detail, pool, ADDRESS)[0].jobs) == 99


def test_twenty_thousand_jobs_never_rest_for_as_long_as_an_interval():
    assert pause_after_changes(5.0, 20_000, listed_ids=20_000, all_jobs=20_000, share=0.01) < 15


@pytest.mark.parametrize(("jobs", "all_jobs"), [(200_000, 200_000), (20_000, 400_000)])
def test_a_huge_queue_or_pool_earns_a_rest(jobs, all_jobs):
    assert 60 < pause_after_changes(5.0, jobs, jobs, all_jobs, share=0.01) <= 120
