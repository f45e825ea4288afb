import re
import shlex
import time

import pytest
from playwright.sync_api import expect

from tests.support.command import Server, condorscope, condorscope_json
from tests.support.needs import eventually, eventually_passes
from tests.support.pool import AP1, AP2

POLICY = """
START = TARGET.Owner =!= "mallory"
STARTD_ATTRS = HasJobDeferral HasFileTransfer
HasJobDeferral = true
HasFileTransfer = true
LICENSE_LIMIT = 1
GROUP_NAMES = small
GROUP_QUOTA_small = 1
GROUP_ACCEPT_SURPLUS = false
SCHEDD2.MAX_JOBS_RUNNING = 1
START_LOCAL_UNIVERSE = TotalLocalJobsRunning < 0
"""
MEMORY = "TARGET.Memory >= RequestMemory"
# The submit commands; the verdict, cause and blocking clauses; and words of the answer.
STUCK = {
    "memory": ({"request_memory": 64000}, "no_match", [MEMORY], "28,672 MB; you ask for 64,000"),
    "cores": (
        {"request_cpus": 64},
        "no_match",
        ["TARGET.Cpus >= RequestCpus"],
        "request_cpus = 14",
    ),
    "both sizes": (
        {"request_cpus": 64, "request_memory": 64000},
        *("no_match", [MEMORY, "TARGET.Cpus >= RequestCpus"], "RequestMemory 28672 RequestCpus 14"),
    ),
    "system": (
        {"requirements": 'OpSys == "LINUS"'},
        "no_match",
        ['OpSys == "LINUS"'],
        'mean \\"LINUX',
    ),
    "spelling": (
        {"requirements": "HasFileTransfr"},
        "no_match",
        ["HasFileTransfr"],
        "mean HasFileTransfer?",
    ),
    "together": (
        {"requirements": 'SlotType == "Static"', "request_memory": 4000},
        *("no_match", ['SlotType == "Static"', MEMORY], "at once"),
    ),
    "gpu count": (
        {"request_gpus": 3},
        "no_match",
        ["TARGET.GPUs >= RequestGPUs"],
        "request_gpus = 2",
    ),
    "gpu kind": (
        {"request_gpus": 1, "require_gpus": "Capability > 9"},
        "no_match",
        ["countMatches(MY.RequireGPUs,TARGET.AvailableGPUs) >= RequestGPUs"],
        "Capability is 7.0",
    ),
    "docker": (
        {"universe": "docker", "docker_image": "x"},
        "no_match",
        ["TARGET.HasDocker"],
        "runs Docker",
    ),
    "container": (
        {"container_image": "docker://x"},
        *("no_match", ["TARGET.HasContainer", "TARGET.HasDockerURL"], "runs containers"),
    ),
    "refused": ({"owner": "mallory"}, "refused", ['TARGET.Owner =!= "mallory"'], "START"),
    "refused and too large": (
        {"owner": "mallory", "request_memory": 64000},
        "no_match",
        [MEMORY],
        "never",
    ),
    "busy": ({"request_cpus": 14}, "busy", [], "once running jobs end"),
    "gpus taken": (
        {"request_gpus": 1, "require_gpus": "Capability > 5"},
        "busy",
        [],
        "every GPU share",
    ),
    "licence": ({"concurrency_limits": "License"}, "limit", [], "license is reached: 1 of 1"),
    "quota": ({"accounting_group": "small"}, "limit", [], "small is at its quota"),
    "schedd": ({"schedd": AP2}, "limit", [], "MAX_JOBS_RUNNING"),
    "local": ({"universe": "local"}, "limit", [], "START_LOCAL_UNIVERSE"),
    "deferred": ({"deferral_time": int(time.time()) + 9000}, "limit", [], "deferred until"),
    "on hold": ({"hold": "true"}, "held", [], "condor_release"),
}


@pytest.fixture(scope="module")
def pool(new_pool):
    with new_pool(POLICY) as started:
        yield started


@pytest.mark.both_releases
def test_match_counts_agree_with_better_analyze(pool):
    """First, while the pool is idle: condor_q judges a partitionable slot by what is left."""
    wants = {"requirements": "TARGET.Cpus > 1", "request_gpus": 3}
    cluster = pool.submit(**wants)
    said = pool.run("condor_q", "-name", AP1, "-better-analyze", f"{cluster}.0")
    expected = {c: int(n) for n, c in re.findall(r"^\[\d+\] +(\d+)  ([^\[\n]+)$", said, re.M)}
    answer = condorscope_json("why", cluster, environment=pool.environment)
    found = {clause["text"]: clause["slots"] for clause in answer["clauses"]}
    pool.clear()
    # condor_q prints only the clauses that narrow the match, and parts of those.
    for clause in ("TARGET.Cpus > 1", "TARGET.GPUs >= RequestGPUs"):
        assert found[clause] == expected[clause], said
    assert re.search(rf"Of {answer['slots']['total']} (machines|slots)", said), said


@pytest.fixture(scope="module")
def stuck(pool):
    pool.submit("bob", request_gpus=2, concurrency_limits="license")
    pool.submit("bob", accounting_group="small")
    pool.submit("bob", AP2)
    eventually(lambda: pool.run("condor_status", "-af", "Activity").count("Busy") == 3)
    return {kind: pool.submit(**commands) for kind, (commands, *_) in STUCK.items()}


@pytest.fixture(scope="module")
def server(pool, stuck, tmp_path_factory):
    folder = tmp_path_factory.mktemp("why")
    started = Server(
        folder / "log", "--interval", 5, "--data", folder / "data", environment=pool.environment
    )
    yield started
    started.stop()


@pytest.mark.parametrize("kind", STUCK)
def test_a_stuck_job_gets_the_right_verdict_and_clause(server, stuck, kind):
    commands, verdict, blocking, said = STUCK[kind]

    def check():
        answer = server.get(f"/api/v1/why/{stuck[kind]}.0", schedd=commands.get("schedd", AP1))
        assert (answer.json()["verdict"], answer.json()["blocking"]) == (verdict, blocking)
        assert said in answer.text

    eventually_passes(check, 40)


def test_the_command_needs_no_server(pool, stuck):
    def why(*arguments, **options):
        return condorscope(
            "why", *arguments, "--pool", pool.address, environment=pool.environment, **options
        )

    assert "concurrency limit license is reached" in why(f"{stuck['licence']}.0").stdout
    assert '"verdict": "not_waiting"' in why("1.0", "--schedd", AP2, "--json").stdout
    assert (
        "Name one: --schedd ap1@localhost or --schedd ap2@localhost" in why("2.0", status=2).stderr
    )
    assert "There is no job 999.0" in why("999.0", status=1).stderr


def test_the_pool_wide_page_accounts_for_every_waiting_job_and_free_core(server, page):
    answer = server.api("waiting")
    by_verdict = {}
    for group in answer["groups"]:
        by_verdict[group["verdict"]] = by_verdict.get(group["verdict"], 0) + group["jobs"]
    expected = [verdict for _, verdict, *_ in STUCK.values()]
    assert by_verdict == {verdict: expected.count(verdict) for verdict in expected}
    assert {row["reason"]: row["cores"] for row in answer["free_cores"]} == {"held_back": 13}
    page.goto(server.url + "/waiting")
    page.get_by_role("row").filter(has_text="runs Docker").get_by_role("link").last.click()
    expect(page.locator("#why")).to_contain_text("TARGET.HasDocker blocks")


def test_fair_share_has_the_quota_and_the_limit(server):
    def check():
        answer = server.api("shares")
        groups = [share for share in answer["shares"] if share["is_group"]]
        figures = [(g["name"], g["quota"], g["use"], g["idle_demand"]) for g in groups]
        assert figures == [("small", 1, 1, 1)], answer
        assert answer["limits"] == [{"name": "license", "used": 1, "cap": 1}]
        assert server.scrape().value("concurrency_limit_cap", limit="license") == 1

    eventually_passes(check)


def test_a_cluster_gets_the_same_answer_with_and_without_a_server(pool, server):
    exits = {"executable": "/bin/sh", "arguments": "\"-c 'exit $(Process)'\""}
    idle = {"requirements": "ProcId < 2", "universe": "scheduler"}
    cluster = pool.submit("carol", AP1, 3, **exits, **idle)
    pool.run("condor_hold", "-name", AP1, "-reason", "It fills /home", f"{cluster}.2", owner="root")

    def check():
        answer = server.api(f"why/{cluster}", schedd=AP1)
        assert answer["cluster_jobs"] == {"held": 1, "failed": 1, "succeeded": 1}
        assert answer["summary"].startswith("It is held because root ran condor_hold on it, with")
        assert f"Job {cluster}.1: It failed with exit code 1" in answer["evidence"][-1]
        return answer

    answer = eventually_passes(check, 40)
    assert condorscope_json("why", cluster, "--schedd", AP1, environment=pool.environment) == answer
    pool.run("condor_rm", "-name", AP1, cluster)


def test_following_a_suggestion_makes_the_job_run(pool, server, stuck):
    for schedd in (AP1, AP2):
        pool.run("condor_rm", "-name", schedd, "-constraint", f"ClusterId != {stuck['both sizes']}")
    answer = server.api(f"why/{stuck['both sizes']}.0", schedd=AP1)
    pool.run(*shlex.split(re.search("`(condor_qedit.*)`", answer["suggestions"][-1])[1]))
    eventually(lambda: pool.queue(AP1, "JobStatus") == [{"JobStatus": 2}], 120)
    pool.clear()


def test_a_hold_is_explained(pool):
    cluster = pool.submit(should_transfer_files="yes", transfer_output_files="absent", arguments=0)
    eventually(lambda: pool.queue(AP1, "JobStatus") == [{"JobStatus": 5}], 30)
    answer = condorscope_json("why", cluster, "--schedd", AP1, environment=pool.environment)
    assert (answer["cause"], answer["side"]) == ("transfer_output_error", "user")
    assert "no such file" in answer["summary"]


def test_with_no_negotiator_a_job_that_fits_will_not_start(pool):
    pool.clear()
    with pool.killed(pool.daemon("condor_negotiator")):
        answer = condorscope_json(
            "why", pool.submit(), "--schedd", AP1, environment=pool.environment
        )
    assert (answer["verdict"], answer["cause"]) == ("limit", "no_negotiator")
