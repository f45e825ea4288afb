"""`status` and `job` say what condor_q and condor_history do, with and without a server."""

import json
import os
import re
import signal
import subprocess
from collections import Counter
from types import SimpleNamespace

import pytest

from condorscope.web import links
from tests.support.command import COMMAND, condorscope
from tests.support.needs import eventually, eventually_passes
from tests.support.pool import AP1, AP2, SCRIPT, submit_dag

pytestmark = pytest.mark.both_releases

FIGURES = ("total", "done", "failed", "running", "idle", "held")
WORK = """#!/bin/sh
echo "out of $1"; echo "error of $1" >&2
case $1 in 0|1) exit 0 ;; 2) exit 7 ;; *) exec sleep 3600 ;; esac
"""
SUBMIT = """
executable = work.sh
arguments = $(Process)
output = out.$(Cluster).$(Process)
error = err.$(Cluster).$(Process)
should_transfer_files = yes
log = work.log
"""
# Jobs 0 and 1 succeed, 2 fails and 3 runs. Then two can never match, and two are held.
MIXED = """
batch_name = mixed\u202e\x1b[31m
request_memory = ifThenElse(ProcId == 4 || ProcId == 5, 65536, 100)
periodic_hold = ProcId >= 6
periodic_hold_reason = "too late"
requirements = ProcId < 6
queue 8
"""


def oracle(pool, constraint):
    """The counts of some jobs, from condor_q and condor_history."""
    asked = "-constraint", constraint, "-af", "JobStatus", "ExitCode"
    lines = pool.run("condor_q", "-allusers", *asked) + pool.run("condor_history", *asked)
    words = {"1": "idle", "2": "running", "3": "removed", "5": "held"}
    return Counter(
        words.get(status) or ("done" if code == "0" else "failed")
        for status, code in map(str.split, lines.splitlines())
    )


def condor_q_total(pool, job):
    """The column TOTAL, which comes just before the jobs' ids."""
    return int(
        re.search(r" (\d+) \d+\.\d+\b.*\n\nTotal", pool.run("condor_q", "-allusers", job))[1]
    )


@pytest.fixture(scope="module")
def pool(new_pool):
    settings = "PERIODIC_EXPR_INTERVAL = 1\nJOB_EPOCH_HISTORY = $(SPOOL)/epoch_history\n"
    with new_pool(settings + "SCHEDD2.HISTORY_HELPER_MAX_HISTORY = 2\n") as started:
        started.write("work.sh", WORK, 0o755)
        yield started


def submit(pool, name, lines, schedd=AP1, owner="nobody"):
    path = pool.write(name, SUBMIT + lines)
    return int(
        pool.run("condor_submit", "-name", schedd, "-terse", path, owner=owner).split(".")[0]
    )


@pytest.fixture(scope="module")
def work(pool):
    """Work of the account `nobody` that has come to rest, and another user's job."""
    pool.write("node.sub", SUBMIT.replace("= $(Process)", "= $(n)") + "queue\n")
    pool.write("huge.sub", "executable = /bin/true\nrequest_cpus = 99\nqueue\n")
    pool.write("later.sub", "executable = /bin/true\ndeferral_time = time() + 86400\nqueue\n")
    nodes = {"A": 0, "B": 2, "C": 0, "D": 3, "E": 0}
    dag = "".join(f'JOB {name} node.sub\nVARS {name} n="{n}"\n' for name, n in nodes.items())
    pool.write("going.dag", dag + "PARENT B CHILD C\nPARENT D CHILD E\n")
    pool.write("inner.dag", "JOB A huge.sub\n")
    pool.write("stuck.dag", "SUBDAG EXTERNAL S inner.dag\n")
    pool.write("queued.dag", "JOB A later.sub\n")
    ids = SimpleNamespace(
        mixed=submit(pool, "mixed.sub", MIXED),
        late=submit(pool, "late.sub", "max_materialize = 2\nqueue 30\n"),
        others=pool.submit("bob", hold="true"),
        **{
            name: submit_dag(pool, f"{name}.dag", "nobody") for name in ("going", "stuck", "queued")
        },
    )
    rest = {
        f"ClusterId == {ids.mixed}": {"done": 2, "failed": 1, "running": 1, "idle": 2, "held": 2},
        f"ClusterId == {ids.late}": {"done": 2, "failed": 1, "running": 2},
        f"DAGManJobId == {ids.going}": {"done": 1, "failed": 1, "running": 1},
        "RequestCpus == 99 || DeferralTime > 0": {"idle": 2},
    }
    eventually(lambda: all(oracle(pool, which) == counts for which, counts in rest.items()), 150)
    return ids


def by_cluster(answer):
    return {batch["cluster_id"]: batch for batch in answer["batches"] if batch["schedd"] == AP1}


def agrees_with_htcondor(pool, work, answer):
    batches = by_cluster(answer)
    assert work.others not in batches
    for cluster, which in (
        (work.mixed, "ClusterId"),
        (work.late, "ClusterId"),
        (work.going, "DAGManJobId"),
    ):
        expected = oracle(pool, f"{which} == {cluster}") + Counter(
            total=condor_q_total(pool, cluster)
        )
        assert {name: batches[cluster][name] for name in FIGURES} == {
            name: expected[name] for name in FIGURES
        }
    assert (batches[work.late]["pending"], batches[work.late]["unknown"]) == (25, 0)
    states = [batches[cluster]["state"] for cluster in (work.going, work.stuck, work.queued)]
    assert states == ["running", "stuck", "queued"]
    assert [(t["kind"], t["jobs"], t["text"]) for t in batches[work.mixed]["troubles"]] == [
        ("held", 2, "too late"),
        ("failed", 1, "exit code 7"),
        ("idle", 2, "no machine has 64 GiB of memory"),
    ]


def test_status_equals_condor_q_plus_condor_history(pool, work, as_user):
    eventually_passes(
        lambda: agrees_with_htcondor(pool, work, json.loads(as_user("status", "--json").stdout))
    )
    text = as_user("status").stdout
    assert "\\u202e" in as_user("status", "--json").stdout
    assert "no text" in as_user("status", "\udcff", status=2).stderr
    assert max(map(len, text.splitlines())) <= 80
    assert "2 idle: no machine has 64 GiB of memory" in text
    assert f"Next: condorscope why {work.queued}" not in text
    assert "JST" in text
    assert not {"\x1b", "\u202e"} & set(text)
    assert work.others in by_cluster(json.loads(as_user("status", "--all", "--json").stdout))
    one = json.loads(as_user("status", work.stuck, "--schedd", AP1, "--json").stdout)["batches"]
    assert [(b["state"], b["parent"]) for b in one] == [("stuck", None), ("stuck", work.stuck)]


def test_a_server_gives_the_same_and_its_pages_say_stuck(pool, work, serve):
    server = serve("--interval", 2, environment=pool.environment)

    def check():
        done = condorscope("status", "nobody", "--json", "--server", server.url)
        agrees_with_htcondor(pool, work, json.loads(done.stdout))
        rows = {row["id"]: row for row in server.api("workflows")["workflows"]}
        for name in ("going", "stuck", "queued"):
            key, state = f"dag:{getattr(work, name)}", name.replace("going", "running")
            whole = server.api(f"workflows/{AP1}/{key}")["workflow"]
            assert [(each["status"], each["state"]) for each in (rows[key], whole)] == [
                ("running", state)
            ] * 2
            assert f">{state}<" in server.get(f"/workflows/{AP1}/{key}").text
        # One of its jobs runs, so it is not stuck, but it will never be done.
        (mixed,) = (key for key, row in rows.items() if row["total"] == 8)
        said = " ".join(server.get(links.workflow(mixed, AP1)).text.split())
        assert "2 idle jobs cannot start now: no machine has 64 GiB of memory." in said
        assert "Some of its idle jobs cannot start now." in said

    eventually_passes(check, 120)
    asked = "--server", server.url, "--schedd", AP1
    assert "error of 2" in condorscope("job", f"{work.mixed}.2", *asked).stdout
    condorscope("wait", f"{work.mixed}.0", *asked)
    assert "exit code 7" in condorscope("wait", work.mixed, *asked, status=1).stderr
    condorscope("wait", f"{work.mixed}.3", "--timeout", "0s", *asked, status=3)


def test_a_schedds_short_name_is_refused_at_once_with_the_whole_one(pool, work, serve):
    server, short = serve(environment=pool.environment), AP1.partition("@")[0]
    for source in ((), ("--server", server.url)):
        for command in (("wait", work.mixed), ("status", "--all"), ("jobs",)):
            done = condorscope(
                *command, "--schedd", short, *source, environment=pool.environment, status=None
            )
            assert done.returncode
            assert f"Give its whole name: {AP1}." in done.stderr


def test_job_tells_of_a_finished_a_waiting_and_a_running_job(pool, work, as_user, tmp_path):
    def job(proc, **more):
        arguments = "job", f"{work.mixed}.{proc}", "--schedd", AP1, "--json"
        return json.loads(condorscope(*arguments, environment=pool.environment | more).stdout)

    failed = job(2)
    assert (failed["status"], failed["activity"], failed["samples"]) == ("completed", None, [])
    assert [(a["machine"], a["exit_code"]) for a in failed["attempts"]] == [("localhost", 7)]
    assert failed["stderr"]["lines"] == ["error of 2"]
    assert (job(4)["why"]["verdict"], job(4)["stderr"]) == ("no_match", None)
    assert "error of 2" in as_user("job", f"{work.mixed}.2", "--schedd", AP1).stdout

    assert "condor_tail" in job(3, PATH="/nowhere")["stdout"]["refusal"]
    settings = " ".join(f"{name}={value}" for name, value in pool.script_environment.items())
    tail = f'#!/bin/sh\nAS=nobody {settings} exec {SCRIPT} exec {pool.folder} condor_tail "$@"\n'
    (tmp_path / "condor_tail").write_text(tail)
    (tmp_path / "condor_tail").chmod(0o755)

    def check():
        running = job(3, PATH=f"{tmp_path}:{os.environ['PATH']}")
        assert (running["stdout"]["lines"], running["stdout"]["is_fetched"]) == (["out of 3"], True)
        assert running["stderr"]["lines"] == ["error of 3"]
        # It sleeps, which is no proof that it is stalled.
        assert (running["activity"], len(running["samples"])) == ("unknown", 1)

    eventually_passes(check)


def test_an_id_on_two_schedds_gets_a_choice_and_a_log_makes_up_for_the_history(pool, work):
    # Job 3 keeps each cluster in the queue. The history shows two of the six that end.
    unlogged = submit(pool, "unlogged.sub", "log =\nqueue 4\n", AP2, "carol")
    eventually(lambda: len(pool.history(AP2, "ProcId")) == 3)
    logged = submit(pool, "logged.sub", "log = carol.log\nqueue 4\n", AP2, "carol")
    eventually(lambda: len(pool.history(AP2, "ProcId")) == 6)

    def check():
        done = condorscope("status", "carol", "--json", environment=pool.environment)
        counts = {
            batch["cluster_id"]: [
                batch[n] for n in ("total", "done", "failed", "running", "unknown")
            ]
            for batch in json.loads(done.stdout)["batches"]
        }
        assert counts == {unlogged: [4, 0, 0, 1, 3], logged: [4, 2, 1, 1, 0]}

    eventually_passes(check)
    assert unlogged == work.mixed
    for command in ("status", "job", "wait", "why"):
        said = condorscope(command, f"{unlogged}.3", environment=pool.environment, status=2).stderr
        assert f"Name one: --schedd {AP1} or --schedd {AP2}" in said


def test_watch_follows_the_log_while_the_schedd_says_nothing(pool, work):
    gate = pool.work / "gate"
    script = pool.write("gated.sh", f"#!/bin/sh\nuntil [ -e {gate} ]; do sleep 0.2; done\n", 0o755)
    cluster = pool.submit("dana", AP1, 2, executable=script, log=pool.work / "gated.log")
    eventually(lambda: oracle(pool, f"ClusterId == {cluster}") == {"running": 2})
    eventually(lambda: (pool.work / "gated.log").read_text().count("Job executing") == 2)
    command = [*COMMAND, "status", str(cluster), "--schedd", AP1, "--watch", "--json"]
    environment = os.environ | pool.environment
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as watching:
        try:
            assert json.loads(watching.stdout.readline())["batches"][0]["running"] == 2
            queries = pool.folder.joinpath("log/SchedLog").read_text().count("aggregating")
            gate.touch()
            last = json.loads(watching.stdout.readlines()[-1])["batches"][0]
        finally:
            watching.send_signal(signal.SIGKILL)
    assert (last["state"], last["done"], last["running"]) == ("done", 2, 0)
    assert pool.folder.joinpath("log/SchedLog").read_text().count("aggregating") == queries
