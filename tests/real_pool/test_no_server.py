"""With no server and no store, an ordinary account gets what HTCondor's own tools say."""

import csv
import json
import signal
import subprocess
from collections import Counter
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import psutil
import pytest

from condorscope.client import Client
from tests.support.command import COMMAND
from tests.support.needs import eventually
from tests.support.pool import AP1, AP2

CAP = 6
STATUSES = {1: "idle", 2: "running", 3: "removed", 4: "completed", 5: "held"}


@pytest.fixture(scope="module")
def pool(new_pool):
    """The first schedd shows all its history, and the second only a part."""
    with new_pool(f"SCHEDD2.HISTORY_HELPER_MAX_HISTORY = {CAP}\n") as started:
        started.submit("alice", AP1, 2, arguments=1, request_memory=2000)
        started.submit("bob", AP1, 3, executable="/bin/false", arguments="x")
        started.run("condor_rm", "-name", AP2, started.submit("carol", AP2, 10, hold="true"))
        eventually(lambda: [len(started.history(s, "ProcId")) for s in (AP1, AP2)] == [5, 10], 120)
        started.wait_until_drained()
        eventually(lambda: "Claimed" not in started.run("condor_status", "-af", "State"))
        started.submit("alice", AP1, request_cpus=3)
        started.submit("alice", AP1, 2, requirements="false")
        started.submit("bob", AP1, hold="true")
        eventually(lambda: "Busy" in started.run("condor_status", "-af", "Activity"))
        eventually(lambda: 2 in [ad["JobStatus"] for ad in started.queue(AP1, "JobStatus")])
        yield started


def test_jobs_are_those_of_condor_q_and_condor_history(pool, as_user):
    wanted = "GlobalJobId", "JobStatus"
    shown = pool.ads("condor_history", "-name", AP2, attributes=wanted)
    ads = [*pool.queue(AP1, *wanted), *pool.history(AP1, *wanted), *shown]
    done = as_user("jobs", "--json")
    found = sorted((job["global_job_id"], job["status"]) for job in json.loads(done.stdout))
    assert found == sorted((ad["GlobalJobId"], STATUSES[ad["JobStatus"]]) for ad in ads)
    assert len(shown) == CAP
    assert f"The history of {AP1} reaches back at least to" in done.stderr
    assert f"The history of {AP2} reaches back only to" in done.stderr
    assert "HISTORY_HELPER_MAX_HISTORY" in done.stderr
    assert "may be only a part" in done.stderr


def test_a_constraint_and_a_range_reach_both_queue_and_history_and_times_are_local(pool, as_user):
    asked = r'regexp("^b\\w+$", Owner)', "--since", "1h", "--schedd", AP1.upper()
    done = as_user("jobs", *asked, "--columns", "job_id,finished_at", "--sort", "job_id")
    heading, *rows = (line.split() for line in done.stdout.splitlines())
    ends = {ad["ProcId"]: ad["CompletionDate"] for ad in pool.history(AP1) if ad["Owner"] == "bob"}
    tokyo = {n: datetime.fromtimestamp(end, ZoneInfo("Asia/Tokyo")) for n, end in ends.items()}
    assert heading == ["Job", "Finished", "(JST)"]
    assert rows == [
        *([f"2.{n}", *f"{tokyo[n]:%F %T}".split()] for n in range(3)),
        ["5.0", "\N{EN DASH}"],
    ]
    assert AP2 not in done.stderr


# In the manner of admins' scripts. Each picks some of the first schedd's jobs.
CONSTRAINTS = [
    "JobStatus == 4 && CompletionDate > time() - 3600",
    "CurrentTime - EnteredCurrentStatus < 86400 && JobStatus =!= 4",
    'stringListMember(Owner, "alice,carol")',
    'stringListIMember("BOB", Owner)',
    "ifThenElse(isUndefined(ExitCode), RequestCpus > 1, ExitCode != 0)",
    "(ExitCode ?: 7) == 7",
    "ExitCode =?= 0 ? RequestMemory >= 2000 : JobStatus == 5",
    'TARGET.Owner =?= undefined && MY.Owner == "bob"',
    'splitUserName(User)[0] == "alice"',
    r'regexp("\bfalse$", Cmd)',
    'substr(toLower(Cmd), -5) == "sleep" && size(Owner) == 5',
    "RequestDisk >= DiskUsage && ProcId % 2 == 1",
    '{Owner, "x"}[0] == "bob" && isUndefined(ToE.Nothing)',
    'member(JobStatus, {1, 5}) || strcat(ClusterId, ".", ProcId) == "2.1"',
    'unparse(Requirements) == "false" || replaceAll("[ob]", Owner, "x") == "xxx"',
    "[mb = RequestMemory; gb = mb / 1024.0].gb > 1.5 && (JobStatus & 4) != 0",
    'versioncmp(split(CondorVersion)[1], "9.0") > 0 && Owner isnt "bob"',
    "RemoteWallClockTime / (JobStatus - 1) >= 0 && NumJobStarts",
]


def test_constraints_find_what_condor_history_and_condor_q_find(pool, serve):
    server = serve("--schedd", AP1, environment=pool.environment)
    eventually(lambda: server.api("jobs", status="completed")["found"] == 5)
    for constraint in CONSTRAINTS:
        asked = "-constraint", constraint, "-af", "GlobalJobId"
        # A schedd cannot pass every constraint on to its helper for the history.
        theirs = pool.run("condor_history", "-file", pool.folder / "spool/history", *asked).split()
        theirs += pool.run("condor_q", "-name", AP1, "-allusers", *asked).split()
        ours = [job["global_job_id"] for job in server.api("jobs", constraint=constraint)["jobs"]]
        assert sorted(ours) == sorted(theirs), constraint
        assert 0 < len(theirs) < 9, constraint
    slots = pool.ads("condor_status", attributes=("OpSysAndVer", "TotalCpus"))
    found = server.api("stats", of="machines", by="OpSysAndVer", measure="max(TotalCpus + 1)")
    (row,) = found["rows"]
    assert row["key"] == [slots[0]["OpSysAndVer"]]
    assert row["figures"]["max(TotalCpus + 1)"]["value"] == slots[0]["TotalCpus"] + 1


def test_groups_are_those_that_htcondors_tools_print(pool, as_user):
    # The second is an expression in the ads, of attributes that no field needs.
    keys = 'strcat(Owner, "/", JobStatus)', "isUndefined(Requirements) ? RequestDisk : -1"
    asked = "-name", AP1, "-af:t", *keys
    lines = pool.run("condor_history", *asked) + pool.run("condor_q", "-allusers", *asked)
    found = json.loads(
        as_user("stats", "--schedd", AP1, "--by", keys[0], "--by", keys[1], "--json").stdout
    )
    ours = {"\t".join(map(str, row["key"])): row["jobs"] for row in found["rows"]}
    assert ours == Counter(lines.splitlines())


def test_failures_are_the_failed_jobs(as_user):
    found = json.loads(as_user("failures", "--schedd", AP1, "--json").stdout)
    assert (found["groups"][0]["jobs"], found["groups"][0]["command"]) == (3, "false")
    assert [reach["schedd"] for reach in found["history"]["reach"]] == [AP1]


def test_a_report_sums_the_history_and_marks_a_part(pool, as_user):
    found = json.loads(as_user("report", "--by", "owner", "--json").stdout)
    bobs = [ad for ad in pool.history(AP1) if ad["Owner"] == "bob"]
    rows = {row["name"]: row for row in found["rows"]}
    # Alice's third job is the one that runs.
    assert (rows["alice"]["jobs"], rows["bob"]["jobs"]) == (3, 3)
    seconds = sum(ad["RemoteWallClockTime"] for ad in bobs)
    assert rows["bob"]["core_hours"] == pytest.approx(seconds / 3600, abs=1e-6)
    assert found["basis"]["is_partial"]


@pytest.mark.filterwarnings("ignore::condorscope.client.PartialAnswer")
def test_python_asks_the_pool_too(pool, monkeypatch):
    monkeypatch.setenv("CONDOR_CONFIG", pool.environment["CONDOR_CONFIG"])
    ads = {ad["GlobalJobId"]: ad for ad in pool.history(AP1) if ad["Owner"] == "alice"}
    with Client(pool=pool.address) as client:
        waste = client.waste("memory", owner="alice", since="1h", until="now", schedd=AP1)
        held = {row.job.global_job_id: row.held for row in waste.jobs}
        assert held == {key: ads[key]["MemoryProvisioned"] * 2**20 for key in held}
        # So short a job may end before its memory is measured.
        assert len(held) + waste.unmeasured_jobs == len(ads) == 2
        assert client.job("2.1", schedd=AP1).job.exit_code == 1
        batches = client.status("bob", schedd=AP1).batches
        assert [(batch.failed, batch.held) for batch in batches] == [(3, 0), (0, 1)]
        assert client.wait("1", schedd=AP1, timeout=60).outcome == "reached"


def test_machines_are_those_of_condor_status_and_need_no_schedd(pool, as_user):
    slots = pool.ads("condor_status", attributes=("Machine", "Cpus", "State"))
    cores = Counter()
    for slot in slots:
        cores[slot["State"]] += slot["Cpus"]
    with pool.paused(pool.schedd(AP1)), pool.paused(pool.schedd(AP2)):
        done = as_user("machines", "RemoteOwner =!= undefined", "--csv")
        assert "No machine matches" in as_user("machines", "Cpus > 99").stderr
    (row,) = csv.DictReader(done.stdout.splitlines())
    assert (row["machine"], row["jobs"], done.stderr) == (slots[0]["Machine"], "1", "")
    assert (float(row["allocated_cores"]), float(row["capacity_cores"])) == (cores["Claimed"], 16)


def test_a_schedd_that_hangs_is_named_and_its_jobs_are_not_called_none(pool, as_user):
    with pool.paused(pool.schedd(AP2)):
        some = as_user("jobs", "--count", "--deadline", 6)
    none = as_user("report", "--schedd", "gone@localhost", status=1)
    assert some.stdout == "9\n"
    assert f"The queued jobs of {AP2} are missing (timed out" in some.stderr
    assert f"The finished jobs of {AP2} are missing (timed out" in some.stderr
    assert "gone@localhost cannot be asked (not in the collector" in none.stderr
    assert none.stdout == ""


def test_a_command_that_is_stopped_leaves_nothing_behind(pool, user_environment):
    ports = {c.laddr.port for c in pool.schedd(AP2).net_connections() if c.status == "LISTEN"}

    def waits_for_the_schedd():
        with suppress(psutil.Error):
            links = (link for worker in command.children() for link in worker.net_connections())
            return any(link.raddr and link.raddr.port in ports for link in links)
        return False

    with pool.paused(pool.schedd(AP2)):
        command = psutil.Popen(
            [*COMMAND, "jobs", "--deadline", "200"], env=user_environment, stderr=subprocess.PIPE
        )
        try:
            eventually(waits_for_the_schedd)
            assert list(Path(user_environment["TMPDIR"]).glob("*/*.duckdb"))
            command.send_signal(signal.SIGTERM)
            assert (command.communicate(timeout=60)[1], command.returncode) == (b"", 143)
        finally:
            if command.poll() is None:
                command.kill()
