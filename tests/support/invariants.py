"""What holds in any HTCondor pool at rest. The tests apply it to a real pool and to the demo.

Each function takes ads as dictionaries, and `read` returns the text of a file that an ad names.
"""

import re
from collections import Counter, defaultdict

IDLE, RUNNING, REMOVED, COMPLETED, HELD = range(1, 6)
SCHEDULER_UNIVERSE = 7
RESOURCES = ("Cpus", "Memory", "GPUs")


def _in_slots(jobs):
    return [job for job in jobs if job["JobUniverse"] != SCHEDULER_UNIVERSE]


def schedd_of(job):
    return job["GlobalJobId"].partition("#")[0]


def check_slots(slots, queued):
    """Running jobs and claimed slots are the same, and a slot's parts add up to it."""
    assert len({slot["Name"] for slot in slots}) == len(slots)
    claimed = {slot["Name"]: slot for slot in slots if slot["State"] == "Claimed"}
    running = [job for job in _in_slots(queued) if job["JobStatus"] == RUNNING]
    assert sorted((job["RemoteHost"], job["GlobalJobId"]) for job in running) == sorted(
        (name, slot["GlobalJobId"]) for name, slot in claimed.items()
    )
    for job in running:
        slot = claimed[job["RemoteHost"]]
        assert slot["RemoteOwner"] == job["User"]
        assert slot["Cpus"] >= job["RequestCpus"]
    parts = defaultdict(list)
    for slot in (slot for slot in slots if slot.get("DynamicSlot")):
        parts[slot["Machine"], slot["SlotID"]].append(slot)
    for whole in (slot for slot in slots if slot.get("PartitionableSlot")):
        own = parts.pop((whole["Machine"], whole["SlotID"]), [])
        for name in RESOURCES:
            assert whole.get(name, 0) >= 0
            # A backfill slot also shrinks by what the primary slots use.
            if whole.get("BackfillSlot"):
                continue
            taken = sum(part.get(name, 0) for part in own)
            assert whole.get(name, 0) + taken == whole.get(f"TotalSlot{name}", 0)
    assert not parts


def check_daemons(schedds, submitters, queued):
    """What the schedds tell the collector is what their queues hold."""
    jobs = Counter((schedd_of(job), job["User"], job["JobStatus"]) for job in _in_slots(queued))
    told = Counter()
    for ad in submitters:
        for name, status in (("IdleJobs", IDLE), ("RunningJobs", RUNNING), ("HeldJobs", HELD)):
            told[ad["ScheddName"], ad["Name"], status] += ad[name]
    assert +told == jobs
    for schedd in schedds:
        own = (n for (name, _, s), n in jobs.items() if (name, s) == (schedd["Name"], RUNNING))
        assert schedd["ShadowsRunning"] == sum(own)


def check_jobs(queued, finished, now):
    """No job is there twice, ids rise with time, and each job's times and counts are in order."""
    jobs = [*queued, *finished]
    assert len({job["GlobalJobId"] for job in jobs}) == len(jobs)
    assert {job["JobStatus"] for job in finished} <= {REMOVED, COMPLETED}
    for schedd in set(map(schedd_of, jobs)):
        clusters = sorted({(j["ClusterId"], j["QDate"]) for j in jobs if schedd_of(j) == schedd})
        dates = [date for _, date in clusters]
        assert dates == sorted(dates)
    for job in jobs:
        names = "QDate", "JobStartDate", "JobCurrentStartDate", "CompletionDate"
        times = [*(job[name] for name in names if job.get(name)), now]
        assert times == sorted(times), job
        assert job["QDate"] <= job["EnteredCurrentStatus"] <= now
        assert job["ProcId"] < job["TotalSubmitProcs"]
        assert ("HoldReason" in job) == (job["JobStatus"] == HELD)
        if job["JobStatus"] == COMPLETED or job.get("HoldReasonCode") == 34:
            assert job["NumJobStarts"] >= 1
            assert job["RemoteWallClockTime"] <= job["EnteredCurrentStatus"] - job["QDate"] + 1


def _nodes_by_dag(jobs):
    """For each DAGMan job, the jobs of each of its nodes in the order of their submission."""
    found = defaultdict(lambda: defaultdict(list))
    for job in sorted(jobs, key=lambda job: job["ClusterId"]):
        if "DAGManJobId" in job:
            found[schedd_of(job), job["DAGManJobId"]][job["DAGNodeName"]].append(job)
    return found


def check_no_child_before_its_parents(jobs):
    """It passes over a parent with no job, which an earlier run or a short history explains."""
    for nodes in _nodes_by_dag(jobs).values():
        for first, *_ in nodes.values():
            for parent in nodes.keys() & first["DAGParentNodeNames"].split(","):
                last = nodes[parent][-1]
                assert last["JobStatus"] == COMPLETED, first
                assert last["EnteredCurrentStatus"] <= first["QDate"]


def check_dagman(dagman, jobs, read):
    """A DAGMan job's counts equal those of its jobs and its files. It is for a DAG's latest run."""
    words = "Done", "Prerun", "Queued", "Postrun", "Ready", "Unready", "Failed", "Futile"
    counts = [dagman[f"DAG_Nodes{word}"] for word in words]
    assert sum(counts) == dagman["DAG_NodesTotal"]
    nodes = _nodes_by_dag(jobs)[schedd_of(dagman), dagman["ClusterId"]]
    queued = [tries for tries in nodes.values() if tries[-1]["JobStatus"] in (IDLE, RUNNING, HELD)]
    assert len(queued) == dagman["DAG_NodesQueued"]
    path = dagman["UserLog"].removesuffix(".dagman.log")
    said = read(f"{path}.dagman.out").rpartition("STARTING UP")[2]
    table = re.findall(r"===\n\S+ \S+ ([ \d]+)\n", said)[-1]
    assert list(map(int, table.split())) == counts
    assert ("EXITING WITH STATUS" in said) == (dagman["JobStatus"] == COMPLETED)
    logged = re.findall(r"^000 \((\d+)\.(\d+)\.", read(f"{path}.nodes.log"), re.MULTILINE)
    assert sorted((int(cluster), int(proc)) for cluster, proc in logged) == sorted(
        (job["ClusterId"], job["ProcId"]) for tries in nodes.values() for job in tries
    )
