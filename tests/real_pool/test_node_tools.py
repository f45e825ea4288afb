import os
import re
import socket
import time

import psutil
import pytest

from condorscope.sources.htcondor.probe_commands import ScheddByCommands
from condorscope.sources.htcondor.probe_description import SubmitRefused
from tests.support.command import condorscope, condorscope_json
from tests.support.gpus import A
from tests.support.needs import eventually, free_port
from tests.support.pool import AP1, AP2, SCRIPT
from tests.support.site import PROBED, Checked

# It keeps the right to read the checkout, wherever that is.
AS_JOBS_ACCOUNT = ["setpriv", "--reuid=nobody", "--inh-caps=+dac_override"]
AS_JOBS_ACCOUNT += ["--ambient-caps=+dac_override"]


@pytest.fixture(scope="module")
def pool(new_pool):
    refusing = (
        "SUBMIT_REQUIREMENT_NAMES = Day\nSUBMIT_REQUIREMENT_Day = (MaxRuntime ?: 0) <= 86400\n"
    )
    with new_pool(refusing) as pool:
        pool.submit("alice", AP1, 2, 'MY.ProjectName="Stars"', request_cpus=2, request_memory=3072)
        # Its second process leaves its parent.
        script = pool.write("detach", "#!/bin/sh\n(setsid sleep 3599 &)\nexec sleep 3600\n", 0o755)
        # condor_who mixes up the processes of two schedds' jobs that have one id.
        pool.submit("bob", AP2, 1, hold="true")
        pool.submit("bob", AP2, 1, executable=script, request_gpus=1)
        eventually(lambda: pool.run("condor_status", "-af", "Activity").count("Busy") == 3)
        yield pool


def own_startd(pool, *arguments):
    pid = pool.daemon("condor_startd").pid
    return next(s for s in condorscope_json("who", *arguments)["startds"] if s["pid"] == pid)


def test_who_agrees_with_condor_who(pool):
    def agree():
        said = pool.run(
            "condor_who", "-af", "JobId", "RemoteUser", "ClientMachine", "Cpus", "Memory", "JobPid"
        )
        theirs = {tuple(line.split()[:5]) for line in said.splitlines() if "@" in line}
        startd = own_startd(pool)
        ours = {
            (
                j["job_id"],
                f"{j['user']}@localhost",
                j["ap_hostname"],
                f"{j['cpus']:.0f}",
                f"{j['memory_bytes'] / 2**20:.0f}",
            )
            for j in startd["jobs"]
        }
        assert ours == theirs
        assert len(ours) == 3
        return startd

    startd = eventually(agree)
    assert f" {startd['version']} " in pool.run("condor_version")
    assert [job["project"] for job in startd["jobs"]].count("Stars") == 2
    table = pool.run("condor_who")
    for job in startd["jobs"]:
        assert re.search(rf"{job['user']}@.* {job['job_id']} .* {job['pid']} ", table)
        assert psutil.Process(job["pid"]).ppid() == job["starter_pid"]
    heading = "PROJECT USER AP_HOSTNAME JOBID RUNTIME MEMORY DISK CPUs EFCY PID STARTER"
    assert heading in " ".join(condorscope("who").stdout.split())


def test_a_process_that_left_its_parent_is_traced_to_its_job_and_its_card(pool, driver):
    def detached():
        found = (
            p for p in psutil.process_iter(["cmdline"]) if p.info["cmdline"] == ["sleep", "3599"]
        )
        return next((p for p in found if str(pool.folder) in str(p.environ())), False)

    pid = eventually(detached).pid
    assert [job["user"] for job in own_startd(pool, "--pid", pid)["jobs"]] == ["bob"]
    driver.says(processes=f"{A}, {pid}, 900\n")
    process = condorscope_json("gpu", environment=driver.environment)["cards"][0]["processes"][0]
    (ad,) = (ad for ad in pool.queue(AP2, "GlobalJobId", "RemoteHost") if "RemoteHost" in ad)
    assert (process["origin"], process["owner"]) == ("htcondor", "bob")
    assert process["global_job_id"] == ad["GlobalJobId"]
    assert process["slot"] == ad["RemoteHost"].partition("@")[0]
    assert (
        "not part of an HTCondor job" in condorscope("who", "--pid", os.getpid(), status=1).stderr
    )


def test_glideins_are_told_apart_and_none_of_their_programs_is_run(pool, tmp_path):
    for name, age in (("live", 290 - 60), ("stale", 310), ("dead", None)):
        folder = tmp_path / f"job_{name}/glide_{name}"
        (folder / "main/condor/bin").mkdir(parents=True)
        (folder / "main/condor/bin/condor_who").write_text(f"#!/bin/sh\ntouch {tmp_path}/ran\n")
        (folder / "main/condor/bin/condor_who").chmod(0o755)
        if age is None:
            # A reader that opened this plainly would wait for ever.
            os.mkfifo(folder / "glidein_config")
        else:
            (folder / "glidein_config").write_text(
                "GLIDEIN_SiteWMS SLURM\nGLIDEIN_SiteWMS_JobId 77\n"
            )
            (folder / "_GLIDE_LEASE_FILE").touch()
            os.utime(folder / "_GLIDE_LEASE_FILE", (time.time() - age,) * 2)
    found = condorscope_json("who", "--scratch", tmp_path)["startds"]
    assert {
        s["glidein_folder"].rpartition("_")[2]: (s["state"], s["batch_system"], s["batch_job"])
        for s in found
        if s["glidein_folder"]
    } == {
        "live": ("no_startd", "SLURM", "77"),
        "stale": ("stale", "SLURM", "77"),
        "dead": ("stale", None, None),
    }
    assert not (tmp_path / "ran").exists()


def test_site_check_passes_and_finds_each_planted_fault(pool, tmp_path):
    home = pool.work / "home"
    home.mkdir()
    environment = pool.environment | {"_CONDOR_SEC_CLAIMTOBE_USER": "grid"}

    def probe(*more, home=home):
        return Checked(
            home,
            "--probe",
            "htcondor",
            "--schedd",
            AP1,
            "--wait",
            60,
            *more,
            environment=environment,
            under=AS_JOBS_ACCOUNT,
        )

    with socket.create_server(("127.0.0.1", 0)) as listener:
        sound = probe("--connect", f"127.0.0.1:{listener.getsockname()[1]}")
    assert sound.passed >= {*PROBED, "outbound_connections"}, sound.checks
    probe("--cores", 64).fails(job_shape="no slot of the pool is that large")
    probe("--hours", 48).fails(job_shape="Day")
    # The pool's workers see only its own folder.
    probe("--scratch", "/proc", "--connect", f"127.0.0.1:{free_port()}", home=tmp_path).fails(
        shared_home="cannot read", scratch_subfolders="/proc", outbound_connections="cannot connect"
    )
    eventually(lambda: {ad["Owner"] for ad in pool.queue(AP1, "Owner")} == {"alice"})


def test_the_light_installs_probe_goes_through_htcondors_commands(pool, tmp_path, monkeypatch):
    for name in ("condor_status", "condor_q", "condor_submit", "condor_rm"):
        (tmp_path / name).write_text(f'#!/bin/sh\nexec {SCRIPT} exec {pool.folder} {name} "$@"\n')
        (tmp_path / name).chmod(0o755)
    path = f"{tmp_path}:{os.environ['PATH']}"
    for name, value in {**pool.script_environment, "AS": "grid", "PATH": path}.items():
        monkeypatch.setenv(name, value)
    schedd = ScheddByCommands(AP1)
    assert f"$CondorVersion: {schedd.version} " in pool.run("condor_version")
    script = pool.write("probe/run.sh", "#!/bin/sh\nexit 7\n", 0o755)
    job_id = schedd.submit(script, 1, 128, 60)
    eventually(lambda: schedd.job(job_id).get("ExitCode") == 7)
    schedd.remove(job_id)
    eventually(lambda: schedd.job(job_id) is None)
    schedd.remove(job_id)
    assert [schedd.is_too_large(cores, 128) for cores in (14, 15)] == [False, True]
    with pytest.raises(SubmitRefused, match="Day"):
        schedd.submit(script, 1, 128, 48 * 60)
    with pytest.raises(SubmitRefused, match="no schedd named ap9@localhost"):
        ScheddByCommands("ap9@localhost")
