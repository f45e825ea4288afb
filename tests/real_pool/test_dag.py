import json
import re
import shutil
import subprocess
import time
from pathlib import Path

import classad2
import pytest
from playwright.sync_api import expect

from condorscope.web import links
from tests.support import invariants
from tests.support.command import COMMAND, condorscope, condorscope_json
from tests.support.needs import eventually
from tests.support.pool import AP1

DAG = """
NODE_STATUS_FILE status 1 ALWAYS-UPDATE
JOB flaky step.sub
VARS flaky do="test -e once || ! touch once"
RETRY flaky 2
JOB forgiven step.sub
VARS forgiven do="exit 3"
SCRIPT POST forgiven /bin/true
JOB condemned step.sub
SCRIPT PRE condemned /bin/true
SCRIPT POST condemned /usr/bin/test -e mended
JOB gate step.sub
VARS gate do="echo at the gate; until test -e open; do sleep 1; done"
SPLICE part inner.dag
SUBDAG EXTERNAL nested inner.dag
JOB last step.sub
PARENT flaky forgiven CHILD part
PARENT condemned gate part nested CHILD last
"""
STEP = """executable = /bin/sh
transfer_executable = false
should_transfer_files = no
arguments = "-c '$(do:true)'"
output = $(JOB).out
queue
"""
WORDS = ["waiting", "ready", "pre", "submitted", "post", "done", "failed", "futile"]


@pytest.fixture(scope="module")
def pool(new_pool):
    with new_pool("NEGOTIATOR_INTERVAL = 1\n") as started:
        yield started


@pytest.fixture
def server(pool, serve, tmp_path):
    (tmp_path / "site.toml").write_text(
        f'[files]\nfolders = ["{pool.work}"]\naccounts = {{"*" = "nobody"}}'
    )
    return serve("--interval", 2, "--config", tmp_path / "site.toml", environment=pool.environment)


def dagmans_own(pool):
    text = (pool.work / "status").read_text() if (pool.work / "status").exists() else ""
    ads = classad2.parseAds(text, classad2.ParserType.New) if "StatusEnd" in text else []
    return {ad["Node"]: WORDS[ad["NodeStatus"]] for ad in ads if ad["Type"] == "NodeStatus"}


def ours(workflow):
    queued = dict.fromkeys(("idle", "running", "held"), "submitted")
    return {node["name"]: queued.get(node["status"], node["status"]) for node in workflow["nodes"]}


def submit_dag(pool, name, *options):
    return int(
        re.search(r"cluster (\d+)", pool.run("condor_submit_dag", *options, name, owner="dana"))[1]
    )


def test_a_dag_matches_dagmans_own_status_while_it_runs_when_it_fails_and_when_rescued(
    pool, server, serve, page, tmp_path
):
    pool.write("step.sub", STEP)
    pool.write("inner.dag", "JOB a step.sub\nJOB b step.sub\nPARENT a CHILD b\n")
    file = pool.write("main.dag", DAG)
    first = submit_dag(pool, "main.dag")
    watching = subprocess.Popen(
        [*COMMAND, "dag", file, "--watch", "--json"], stdout=subprocess.PIPE
    )

    def served(cluster):
        return server.api(f"workflows/{AP1}/dag:{cluster}")

    def from_the_logs_alone():
        copy = shutil.copytree(
            pool.work, tmp_path / "copy", ignore=shutil.ignore_patterns("status")
        )
        found = condorscope_json("dag", copy / "main.dag")
        shutil.rmtree(copy)
        return found

    try:
        at_the_gate = {"done": 5, "failed": 1, "submitted": 1, "futile": 1}
        eventually(
            lambda: (
                sorted(dagmans_own(pool).values())
                == sorted(w for w, n in at_the_gate.items() for _ in range(n))
            ),
            150,
        )
        assert ours(from_the_logs_alone()) == ours(served(first)["workflow"]) == dagmans_own(pool)
        assert ours(condorscope_json("dag", first, environment=pool.environment)) == dagmans_own(
            pool
        )
        page.goto(server.url + links.workflow(f"dag:{first}", AP1))
        expect(page.locator("#obstacles")).to_contain_text("Failed: condemned")
        page.locator(".graph").get_by_text("gate", exact=True).last.click()
        page.get_by_role("link", name="Logs").click()
        expect(page.locator("#log")).to_have_text("at the gate")
        page.goto("about:blank")
        pool.write("open", "")
        failed = json.loads(watching.communicate(timeout=120)[0])
    finally:
        watching.kill()
    assert (watching.returncode, failed["status"], ours(failed)) == (1, "failed", dagmans_own(pool))
    assert {d["name"] for d in failed["disagreements"]} == {"forgiven", "condemned"}
    assert [n["subdag"]["status"] for n in failed["nodes"] if n["subdag"]] == ["done"]
    eventually(
        lambda: (
            {o["dag_node"] for o in server.api("failures")["overturned"]}
            == {"forgiven", "condemned"}
        )
    )
    eventually(lambda: server.api("jobs", role="dagman", outcome="failed")["found"] == 1)

    def is_kept():
        time.sleep(2)
        away = (log := pool.work / "main.dag.dagman.out").rename(pool.work / "away")
        try:
            return served(first)["source"] == "kept"
        finally:
            away.rename(log)

    eventually(is_kept, 120)

    pool.write("mended", "")

    def suggested():
        return {line for group in server.api("failures")["groups"] for line in group["commands"]}

    (command,) = suggested()
    submitted = pool.run("sh", "-c", f"cd / && {command}", owner="dana")
    second = int(re.search(r"cluster (\d+)", submitted)[1])
    eventually(lambda: set(dagmans_own(pool).values()) == {"done"}, 120)
    pool.wait_until_drained()
    history = pool.history(AP1)
    invariants.check_jobs([], history, time.time())
    invariants.check_no_child_before_its_parents(history)
    rescuer = next(job for job in history if job["ClusterId"] == second)
    invariants.check_dagman(rescuer, history, lambda path: Path(path).read_text())
    eventually(lambda: suggested() == set())
    rescued = from_the_logs_alone()
    assert (rescued["status"], rescued["rescued"], ours(rescued)) == (
        "done",
        [first],
        dagmans_own(pool),
    )
    attempts = {node["name"]: node["attempts"] for node in rescued["nodes"]}
    assert attempts == dict.fromkeys(attempts, 1) | {"flaky": 2, "condemned": 2}
    assert rescued["critical_path"][-2:] == ["condemned", "last"]
    assert (served(first)["source"], ours(served(first)["workflow"])) == ("kept", ours(failed))
    earlier = condorscope_json("dag", first, environment=pool.environment)
    assert (earlier["status"], ours(earlier)) == ("failed", ours(failed))
    assert "has run again since" in earlier["notes"][-1]
    assert ("condemned", 1, 2) in [
        (d["name"], d["attempt"], d["attempts"]) for d in rescued["disagreements"]
    ]
    # A server that was not there at the time has kept nothing of that run.
    late = serve(
        "--config",
        tmp_path / "site.toml",
        "--data",
        tmp_path / "late",
        environment=pool.environment,
    )
    eventually(lambda: late.api("status")["history"]["behind"] == [])
    found = late.api(f"workflows/{AP1}/dag:{first}")
    assert (found["source"], ours(found["workflow"])) == ("files", ours(failed))
    assert [run["id"] for run in eventually(lambda: served(second)["earlier_runs"])] == [
        f"dag:{first}"
    ]


def test_why_names_what_stops_a_dag_or_a_node(pool, server):
    pool.write("large.sub", "executable = /bin/true\nrequest_memory = 99000\nqueue\n")
    pool.write(
        "stuck.dag", "JOB a large.sub\nJOB b large.sub\nJOB c large.sub\nPARENT a b CHILD c\n"
    )
    cluster = submit_dag(pool, "stuck.dag", "-maxjobs", 1)

    def why(*more):
        return condorscope_json(
            "why", cluster, "--schedd", AP1, *more, environment=pool.environment
        )

    eventually(lambda: why()["verdict"] == "no_match")
    assert "The throttle maxjobs = 1 holds back" in " ".join(why()["evidence"])
    page_of_it = f"/workflows/{AP1}/dag:{cluster}"
    eventually(lambda: "None of its jobs is running" in server.get(page_of_it, None).text)
    assert "2 unfinished parents" in why("--node", "c")["summary"]
    pool.write("stuck.dag.halt", "")
    assert "stuck.dag.halt" in why("--server", server.url)["summary"]
    assert "halted" in condorscope("dag", cluster, "--server", server.url).stdout
    pool.clear()


def test_a_path_or_link_to_someone_elses_file_shows_nothing(pool, server):
    (pool.work / "roots").write_text("hunter2")
    (pool.work / "pointer").symlink_to(pool.work / "roots")
    for output in (pool.work / "roots", pool.work / "pointer", "/etc/passwd"):
        cluster = pool.submit("eve", AP1, 1, f'MY.Out="{output}"', hold="true")
        log = server.api(f"logs/{cluster}.0", schedd=AP1, file="stdout")
        assert (log["paths"]["stdout"], log["page"]) == (str(output), None)
        assert re.search("does not belong to eve|not under a folder", log["refusal"])
