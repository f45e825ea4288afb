"""The demo is held to what tests/real_pool finds true of a real pool, at several moments."""

import re
from collections import Counter, defaultdict
from dataclasses import replace
from itertools import pairwise

import pytest

from condorscope.collect.history.reads import MARK_ATTRIBUTES
from condorscope.collect.intake import AdIntake
from condorscope.demo import _sample_at
from condorscope.model.history import HistoryKind
from condorscope.sources.demo.files import SimulatedFiles
from condorscope.sources.demo.history import history_ad
from condorscope.sources.demo.pool import SimulatedPool
from condorscope.sources.demo.stories import story_work
from condorscope.sources.htcondor.pool_access import AdKind, HistoryQuery, ScheddAddress
from tests.support import invariants

HOUR, DAY = 3600, 86400
ORIGIN = SimulatedPool.origin
# From the origin: before all stories, in the first run of the rescued DAG, in the storage incident,
# in the rescue, as the demo opens, and long after.
MOMENTS = -6 * DAY, -17 * HOUR, -14 * HOUR + 600, -12 * HOUR - 1800, 0, 40 * DAY + 1234


def schedds(pool):
    return [ScheddAddress(name, "") for name in pool.world.schedds]


def collected(pool, kind):
    return [ad.values for ad in pool.collector_ads("cm", kind, ())]


def queued(pool):
    return [ad.values for s in schedds(pool) for page in pool.job_pages(s, ()) for ad in page]


def finished(pool, most=10**6, kind=HistoryKind.JOBS, attributes=()):
    query = HistoryQuery(kind, most)
    return [ad.values for s in schedds(pool) for ad in pool.history(s, query, attributes)]


def reader(pool, job):
    def read(path):
        with SimulatedFiles(pool, invariants.schedd_of(job), job["Owner"]).open(path) as file:
            return file.read().decode()

    return read


@pytest.mark.parametrize(
    ("cores", "seed", "offset"), [*((900, 1, t) for t in MOMENTS), (50, 2, 77), (5100, 3, 77)]
)
def test_it_keeps_the_invariants_of_a_real_pool(cores, seed, offset):
    pool = SimulatedPool(cores, seed, now := ORIGIN + offset)
    queue, history = queued(pool), finished(pool, 600)
    invariants.check_slots(collected(pool, AdKind.SLOT), queue)
    told = collected(pool, AdKind.SCHEDD), collected(pool, AdKind.SUBMITTER)
    invariants.check_daemons(*told, queue)
    invariants.check_jobs(queue, history, now)
    invariants.check_no_child_before_its_parents(queue + history)
    dagmen = [job for job in queue if "DAG_NodesTotal" in job]
    assert dagmen
    # The history that was read need not reach back to a DAG's first jobs.
    work = story_work(pool.world, now, now)
    ended = [history_ad(job) for each in work for job in each.jobs if job.leaves_at <= now]
    for dagman in dagmen:
        invariants.check_dagman(dagman, queue + ended, reader(pool, dagman))


@pytest.fixture(scope="module")
def week():
    """The pool as the demo opens, with every job that it knows of."""
    pool = SimulatedPool(400, 1, ORIGIN)
    return pool, queued(pool), finished(pool)


def test_a_week_of_history_keeps_them_too(week):
    pool, queue, history = week
    invariants.check_jobs(queue, history, ORIGIN)
    invariants.check_no_child_before_its_parents(queue + history)
    assert min(job["EnteredCurrentStatus"] for job in history) < ORIGIN - 7 * DAY
    recent = [job for job in queue + history if job["QDate"] > ORIGIN - 7 * DAY]
    for dagman in (job for job in recent if "DAG_NodesTotal" in job and not job.get("ExitCode")):
        invariants.check_dagman(dagman, recent, reader(pool, dagman))
    procs = defaultdict(list)
    for job in (job for job in recent if job.get("ConcurrencyLimits") != "matlab:60"):
        procs[job["ClusterId"], job["TotalSubmitProcs"]].append(job["ProcId"])
    assert all(sorted(ids) == list(range(size)) for (_, size), ids in procs.items())


def runs_of(jobs):
    """Each job that had a slot, with the slot's name and when it had it."""
    for job in (job for job in jobs if job["JobUniverse"] == 5 and job["NumJobStarts"]):
        end = ORIGIN + 1 if job["JobStatus"] == 2 else job["EnteredCurrentStatus"]
        yield job, job.get("RemoteHost") or job["LastRemoteHost"], job["JobStartDate"], end


def test_no_slot_ever_ran_two_jobs_at_once(week):
    by_slot = defaultdict(list)
    for _, slot, start, end in runs_of(week[1] + week[2]):
        by_slot[slot].append((start, end))
    assert all(a[1] <= b[0] for runs in by_slot.values() for a, b in pairwise(sorted(runs)))


@pytest.mark.parametrize("offset", MOMENTS[:5])
def test_the_trends_of_a_moment_are_what_the_history_says_of_it(week, offset):
    (pool, queue, history), then, sampled = week, ORIGIN + offset, Counter()
    for sample in _sample_at(pool, AdIntake(), then):
        sampled[sample.topic, sample.series] += sample.value
    jobs = queue + history
    ran = [job for job, _, start, end in runs_of(jobs) if start <= then < end]
    assert sampled["cores", "allocated"] == sum(job["RequestCpus"] for job in ran) > 200
    left = sum(job["EnteredCurrentStatus"] <= then for job in history)
    in_queue = sum(job["QDate"] <= then for job in jobs) - left
    assert sum(sampled["jobs", status] for status in ("idle", "running", "held")) == in_queue


def test_a_jobs_epoch_records_and_event_log_tell_what_its_ad_does(week):
    pool, _, history = week
    attempts = Counter(ad["GlobalJobId"] for ad in finished(pool, kind=HistoryKind.EPOCHS))
    work = [job for job in history if job["JobUniverse"] == 5]
    assert attempts == {job["GlobalJobId"]: job["NumJobStarts"] for job in work}
    kinds = "JobStatus", "NumJobStarts", "NumHolds", "ExitCode", "ExitSignal"
    plain = (job for job in work if "DAGManJobId" not in job)
    for job in {tuple(map(job.get, kinds)): job for job in plain}.values():
        log = reader(pool, job)(job["UserLog"])
        events = re.findall(rf"^(\d+) \({job['ClusterId']}\.{job['ProcId']:03}\.", log, re.M)
        assert (events[0], events[-1]) == ("000", "005" if job["JobStatus"] == 4 else "009")
        assert events.count("001") == job["NumJobStarts"]
        assert events.count("012") == job.get("NumHolds", 0)
        has_failed = job.get("ExitCode") or job.get("ExitSignal")
        assert bool(reader(pool, job)(f"{job['Iwd']}/{job['Err']}")) == bool(has_failed)


@pytest.mark.parametrize("kind", HistoryKind)
def test_a_listing_of_the_history_is_that_of_its_whole_ads(week, kind):
    whole = finished(week[0], 500, kind)
    expected = [{name: ad[name] for name in MARK_ATTRIBUTES if name in ad} for ad in whole]
    assert finished(week[0], 500, kind, MARK_ATTRIBUTES) == expected


def test_a_survey_dag_ends_before_the_next_needs_its_lanes_and_one_is_always_under_way():
    world = SimulatedPool(50, 1).world
    work = story_work(world, ORIGIN - 7 * DAY, ORIGIN + 60 * DAY)
    runs = [run for each in work for run in each.dag_runs if "stack_frames" in run.path]
    assert max(run.leaves_at - run.starts_at for run in runs) < 6 * HOUR
    runs.sort(key=lambda run: run.starts_at)
    assert all(later.starts_at < earlier.leaves_at for earlier, later in pairwise(runs))


def test_its_files_only_grow_and_are_its_owners_alone(week, tmp_path):
    pool, queue, _ = week
    dagman = next(job for job in queue if job.get("JobBatchName", "").startswith("deep_field"))
    for path in (dagman["UserLog"].replace("dagman.log", n) for n in ("dagman.out", "nodes.log")):
        times = range(dagman["QDate"], ORIGIN, 1999)
        texts = [reader(replace(pool, stopped_at=t), dagman)(path) for t in times]
        assert all(later.startswith(earlier) for earlier, later in pairwise(texts))
        assert texts[0] != texts[-1]
    (real := tmp_path / f"deep_field-{dagman['ClusterId']}").mkdir()
    (real / "deep_field.dag").write_text("A file of this host")
    for job, path in (
        (dagman | {"Owner": "hep"}, dagman["UserLog"]),
        (dagman, str(real / "deep_field.dag")),
        (dagman, f"{dagman['Iwd']}/../../..{real}/deep_field.dag"),
        (dagman, f"{dagman['Iwd']}/deep_field.dag.rescue001"),
    ):
        with pytest.raises(FileNotFoundError):
            reader(pool, job)(path)
