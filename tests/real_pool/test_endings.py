"""Jobs of every ending: the event log and the history ad give the same row."""

import pytest

from tests.support.command import condorscope, condorscope_json
from tests.support.needs import eventually, eventually_passes
from tests.support.pool import AP1, OLDEST

pytestmark = pytest.mark.both_releases

SETTINGS = """
JOB_EPOCH_HISTORY = $(SPOOL)/epoch_history
DedicatedScheduler = "DedicatedScheduler@ap1@localhost"
STARTD_ATTRS = $(STARTD_ATTRS) DedicatedScheduler
UNUSED_CLAIM_TIMEOUT = 1
WANT_HOLD = TARGET.IsHog =?= true && TotalJobRunTime > 2
WANT_HOLD_SUBCODE = 102
WANT_HOLD_REASON = "memory usage exceeded request_memory"
PREEMPT = $(WANT_HOLD)
WANT_SUSPEND = false
POLLING_INTERVAL = 1
PERIODIC_EXPR_INTERVAL = 2
"""
FOREVER = "exec sleep 600"
ONLY_AT_FIRST = f"test -e $0.ran && exit 0; touch $0.ran; {FOREVER}"
# Each job's script and submit commands; then its outcome, and how each attempt ended.
JOBS = {
    "succeeds": ("sleep 2", {}, "succeeded", ["exited"]),
    "fails": ("exit 3", {}, "failed", ["exited"]),
    "crashes": ("kill -SEGV $$", {}, "killed", ["killed"]),
    "gpu": ("sleep 1", {"request_gpus": 1}, "succeeded", ["exited"]),
    "requeued": (
        "test -e $0.ran || ! touch $0.ran",
        {"max_retries": 2},
        "succeeded",
        ["exited", "exited"],
    ),
    "released": (ONLY_AT_FIRST, {}, "succeeded", ["held", "exited"]),
    "vacated": (ONLY_AT_FIRST, {}, "succeeded", ["evicted", "exited"]),
    "removed": (FOREVER, {}, "removed", ["removed"]),
    "held": (FOREVER, {}, "removed", ["held"]),
    "hog": (FOREVER, {"MY.IsHog": "true"}, "removed", ["held"]),
    "no_input": (
        "true",
        {"should_transfer_files": "yes", "transfer_input_files": "/no/such/file"},
        "removed",
        ["held"],
    ),
    "never_ran": ("true", {"requirements": "false"}, "removed", []),
    "local": ("sleep 1", {"universe": "local"}, "succeeded", None),
    "scheduler": ("sleep 1", {"universe": "scheduler"}, "succeeded", None),
    "drained": (ONLY_AT_FIRST, {"request_cpus": 2}, "succeeded", ["evicted", "exited"]),
    "parallel": (
        "sleep 2",
        {"universe": "parallel", "machine_count": 2, "request_cpus": 2},
        "succeeded",
        ["exited"],
    ),
}
SAME = (
    *("job_id", "status", "outcome", "exit_code", "exit_signal", "role", "reason"),
    *("hold_reason", "hold_message", "gpus", "time_implausible"),
)
TIMES = ("wall_seconds", "last_wall_seconds", "wasted_seconds", "queue_wait_seconds")


class Jobs:
    def __init__(self, pool):
        self.pool, self.clusters = pool, {}

    def submit(self, *names):
        for name in names:
            script, commands, *_ = JOBS[name]
            path = self.pool.write(f"{name}.sh", f"#!/bin/sh\n{script}\n", 0o755)
            usual = {"executable": path, "log": f"{name}.log", "should_transfer_files": "no"}
            self.clusters[name] = self.pool.submit(request_memory=200, **usual | commands)

    def wait_for(self, text, *names):
        for name in names:
            log = self.pool.work / f"{name}.log"
            eventually(lambda log=log: text in log.read_text(), 120)

    def interrupt(self, command, *names):
        for name in names:
            self.wait_for("executing", name)
            if JOBS[name][0] == ONLY_AT_FIRST:
                eventually((self.pool.work / f"{name}.sh.ran").exists)
            self.pool.run(command, self.clusters[name], owner="alice")


@pytest.fixture(scope="module")
def jobs(new_pool):
    with new_pool(SETTINGS) as pool:
        jobs = Jobs(pool)
        jobs.submit(*list(JOBS)[:-2])
        jobs.interrupt("condor_hold", "released", "held")
        jobs.interrupt("condor_vacate_job", "vacated")
        jobs.interrupt("condor_rm", "removed")
        jobs.wait_for("was held", "released", "held", "hog", "no_input")
        hog = f"{jobs.clusters['hog']}.0"
        jobs.why_hog = condorscope_json("why", hog, "--schedd", AP1, environment=pool.environment)
        pool.run("condor_release", jobs.clusters["released"], owner="alice")
        stuck = (jobs.clusters[name] for name in ("held", "hog", "no_input", "never_ran"))
        pool.run("condor_rm", *stuck, owner="alice")
        pool.wait_until_drained()
        jobs.submit("drained")
        eventually((pool.work / "drained.sh.ran").exists)
        pool.run("condor_drain", "-graceful", "-resume-on-completion", "slot1@localhost")
        pool.wait_until_drained()
        jobs.submit("parallel")
        pool.wait_until_drained()
        pool.run("condor_drain", "-reason", "new kernel", "slot1@localhost")
        yield jobs


def test_a_drained_machine_says_so_with_the_reason(jobs):
    def check():
        found = condorscope_json("machines", environment=jobs.pool.environment)["machines"]
        assert [(row["closure"], row["reason"]) for row in found] == [("drained", "new kernel")]

    eventually_passes(check)


def imported(folder, *files):
    condorscope("import", "--data", folder, *files)
    return {job["cluster_id"]: job for job in condorscope_json("jobs", "--data", folder)}


def test_the_event_log_and_the_history_ad_give_the_same_row(jobs, tmp_path):
    logged = imported(tmp_path / "logs", *jobs.pool.work.glob("*.log"))
    recorded = imported(tmp_path / "history", jobs.pool.folder / "spool/history")
    ads = {ad["ClusterId"]: ad for ad in jobs.pool.history(AP1)}
    assert logged.keys() == recorded.keys() == set(jobs.clusters.values())
    for name, cluster in jobs.clusters.items():
        ours, theirs, ad = logged[cluster], recorded[cluster], ads[cluster]
        assert theirs["outcome"] == JOBS[name][2], name
        fields = list(SAME)
        if theirs["role"] == "work" and theirs["starts"]:
            fields += ["cores", "machine"] + ["memory_bytes"] * (name != "parallel")
        assert {f: ours[f] for f in fields} == {f: theirs[f] for f in fields}, name
        # A claim that could not be activated counts in the ad, and leaves no event.
        if ad.get("NumShadowStarts", 0) <= max(1, ad["NumJobStarts"]):
            assert ours["starts"] == theirs["starts"], name
            for field in TIMES:
                assert ours[field] == pytest.approx(theirs[field], abs=5), (name, field)
    sizes = {name: logged[jobs.clusters[name]] for name in ("parallel", "gpu")}
    assert (sizes["parallel"]["cores"], sizes["gpu"]["gpus"]) == (2 * 2, 1)


@pytest.mark.parametrize("source", ["event logs", "history files", "the schedd"])
def test_each_attempt_ends_as_it_was_made_to(jobs, source, serve, tmp_path):
    pool, data = jobs.pool, tmp_path / "data"
    if source == "the schedd":
        server = serve("--interval", 2, environment=pool.environment)
    else:
        logs, spool = pool.work.glob("*.log"), pool.folder.glob("spool/*history")
        imported(data, *(logs if source == "event logs" else spool))
        server = serve("--data", data, "--pool", "127.0.0.1:1")
    eventually(lambda: server.api("jobs")["found"] == len(JOBS))

    def attempts(name):
        story = server.api(f"jobs/{jobs.clusters[name]}.0")
        return [a for a in story["attempts"] if "activate" not in (a["reason"] or "")]

    def check():
        expected = {name: job[3] for name, job in JOBS.items() if job[3] is not None}
        assert {name: [a["ending"] for a in attempts(name)] for name in expected} == expected

    eventually_passes(check, 20)
    assert [a["exit_code"] for a in attempts("requeued")] == [1, 0]
    if pool.release != OLDEST:
        assert "draining" in attempts("drained")[0]["reason"]
    groups = server.api("failures")["groups"]
    failed = {
        server.api(f"jobs/{g['example'].replace('#', '%23')}")["job"]["cluster_id"] for g in groups
    }
    assert not failed & {jobs.clusters[name] for name in ("released", "held", "removed")}
    assert failed >= {jobs.clusters[name] for name in ("fails", "crashes", "hog", "no_input")}
    sides = {group["example"]: group["blame"] for group in groups}
    for name in ("hog", "no_input"):
        key = server.api(f"jobs/{jobs.clusters[name]}.0")["job"]["global_job_id"]
        assert sides[key] == "user", name


def test_a_machines_own_memory_hold_is_understood(jobs):
    assert "more memory than it asked for" in jobs.why_hog["summary"]
