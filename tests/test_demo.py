"""The product finds each of the demo's stories, at the places to which its tour leads."""

import html
import re
import shlex
from datetime import datetime, timedelta

import pytest
from playwright.sync_api import expect

from condorscope.demo import plan_demo
from condorscope.settings.schema import Settings
from tests.support.command import condorscope, condorscope_json
from tests.support.needs import eventually, eventually_passes

AP1, AP2 = "ap1.demo.example", "ap2.demo.example"
# A cluster's id is 800,000 and the seconds from the demo's origin to its submission.
FAILED_DAG, RESCUE, STUCK_DAG = (800_002 - hours * 3600 for hours in (20, 13, 8))
# For each stop of the tour, what its page and its command must both say.
FINDINGS = {
    "A black hole": "pilot007.demo.example",
    "A storage incident": "/mnt/projects",
    "A hung job": "It is stalled",
    "A rescued DAG": str(FAILED_DAG),
    "A stuck DAG": "coadd",
    "A wasteful user": "chem",
    "The problem log": f"Schedd {AP2} is down",
    "The past week": "neuro",
}


def tour(server):
    stop = r'<a href="([^"]+)">([^<]+)</a>\s*<span>[^<]+</span>\s*<code>condorscope ([^<]+)</code>'
    found = re.findall(stop, server.get("/").text)
    return {title: (html.unescape(link), shlex.split(command)) for link, title, command in found}


@pytest.mark.parametrize(("title", "finding"), FINDINGS.items())
def test_each_stop_of_the_tour_shows_its_story(demo, title, finding):
    link, arguments = tour(demo)[title]
    eventually(lambda: finding in demo.get(link).text)
    said = condorscope(*arguments, environment={"CONDORSCOPE_SERVER": demo.url}).stdout
    assert finding in " ".join(said.split())


def test_the_tour_stays_closed_as_the_page_refreshes(page, demo):
    page.goto(demo.url)
    expect(page.locator("#tour")).to_contain_text(f"CONDORSCOPE_SERVER={demo.url}")
    expect(page.locator("#tour li a")).to_have_text(list(FINDINGS))
    page.locator("#tour summary").click()
    page.evaluate("new Promise((done) => addEventListener('refreshed', done))")
    expect(page.locator("#tour ol")).to_be_hidden()


def test_the_rescued_dag_is_read_from_its_files_with_both_runs(demo):
    first, second = (demo.api(f"workflows/{AP1}/dag:{each}") for each in (FAILED_DAG, RESCUE))
    (failed,) = first["workflow"]["failed"]
    assert (failed["name"], failed["blocked"]) == ("stack_07", ["mosaic_1", "publish"])
    run = second["workflow"]
    assert (second["source"], run["notes"], run["rescued"]) == ("files", [], [FAILED_DAG])
    assert run["critical_path"] == ["calibrate", "stack_07", "mosaic_1", "publish"]
    # Three failures, and the success after the rescue.
    assert [node["attempts"] for node in run["nodes"] if node["name"] == "stack_07"] == [4]
    wanted = f'DAGManJobId == {FAILED_DAG} && DAGNodeName == "stack_07"'
    job = demo.api("jobs", constraint=wanted)["jobs"][0]["global_job_id"].replace("#", "%23")
    assert "checksum does not match" in demo.get(f"/logs/{job}", file="stderr").text


def test_the_stuck_dag_has_no_finish_and_a_running_one_has(demo):
    def check():
        stuck = demo.api(f"workflows/{AP2}/dag:{STUCK_DAG}")["workflow"]
        assert (stuck["state"], stuck["estimated_finish"], stuck["notes"]) == ("stuck", None, [])
        dags = demo.api("workflows", kind="dag")["workflows"]
        assert {dag["state"] for dag in dags if dag["estimated_finish"]} == {"running"}

    eventually_passes(check)


def test_the_rules_have_logged_each_fault_of_the_week_for_as_long_as_it_lasted(demo):
    logged = demo.api("problems", since="8d")["problems"]

    def minutes(rule):
        own = (p for p in logged if p["rule"] == f"HTCondor{rule}" and p["until"])
        spans = (
            datetime.fromisoformat(p["until"]) - datetime.fromisoformat(p["since"]) for p in own
        )
        return sorted(span // timedelta(minutes=1) for span in spans)

    assert (minutes("ScheddOverloaded"), minutes("ScheddDown")) == ([35, 50, 70], [20])
    # Its reading counts as old from 15 minutes into a pause of two hours.
    assert (minutes("GpuReadingOld"), minutes("WorkflowFailed")) == ([104], [60])
    assert len(minutes("Incident")) == 1
    an_hour_ago = (datetime.now().astimezone() - timedelta(hours=1)).timestamp()
    lasting = {
        p["rule"].removeprefix("HTCondor")
        for p in logged
        if not p["until"] and datetime.fromisoformat(p["since"]).timestamp() < an_hour_ago
    }
    assert lasting >= {"BlackHole", "MachineMissing", "WorkflowStuck", "HeavyWaste"}


def test_a_store_goes_on_with_the_pool_that_it_began_with(store, monkeypatch):
    def origin_at(now):
        with monkeypatch.context() as patch:
            patch.setattr("condorscope.demo.time", type("Clock", (), {"time": lambda: now}))
            return plan_demo(Settings(demo={"cores": 0}), store).access.origin

    assert origin_at(1_800_000_123) == origin_at(1_800_090_000) == 1_800_000_000


def test_its_first_page_waits_for_the_past_and_it_leaves_no_file(serve, tmp_path):
    (scratch := tmp_path / "scratch").mkdir()
    server = serve("--demo", "--demo-cores", 50, environment={"TMPDIR": str(scratch)}, ready=False)
    first = server.get("/")
    # On a very busy machine it opens anyway, 25 s after the start.
    assert "still being read" not in first.text or first.elapsed > timedelta(seconds=15)
    eventually_passes(lambda: server.api(f"workflows/{AP1}/dag:{RESCUE}"))
    server.stop()
    assert list(scratch.iterdir()) == []


def test_a_submit_file_is_checked_against_the_simulated_slots(demo, tmp_path):
    def check(memory, status):
        file = tmp_path / "job.sub"
        file.write_text(
            f"executable = /bin/true\ngetenv = true\nrequest_memory = {memory}\nqueue 3"
        )
        return condorscope_json("check", file, "--server", demo.url, status=status)

    fits, too_large = check("2 GB", 0), check("300 GB", 1)
    assert (fits["schedd"], fits["jobs"], fits["never_runs"]) == (AP1, 3, False)
    assert fits["verdict"] in ("busy", "will_start")
    # The largest machine has 192 GiB.
    assert (too_large["verdict"], too_large["never_runs"]) == ("no_match", True)
    assert "196,608 MB" in too_large["summary"]
    odd = {"ad": {"cmd": '"a"\nowner = "b"'}, "first": "", "places": {}, "queued_at": ["f", 1]}
    refused = demo.http.post("/api/v1/check", json={"schedd": AP1, "user": "u", "sets": [odd]})
    assert (refused.status_code, "one line" in refused.text) == (400, True)


def test_the_public_gets_no_tour_check_metrics_or_user_even_on_loopback(serve):
    server = serve("--demo", "--demo-cores", 300, "--access", "public")
    assert tour(server) == {}
    assert "does not offer that" in server.get("/api/v1/check", 403).text
    jobs = {"schedd": AP1, "user": "u", "sets": []}
    assert server.http.post("/api/v1/check", json=jobs).status_code == 403
    for path in ("/metrics", "/jobs", "/account", "/api/v1/usage?by=owner"):
        server.get(path, 403)
    for path in ("/", "/map", "/contributors", "/report"):
        assert 'href="/jobs' not in server.get(path).text
    assert server.api("status")["queues"]["total"]["owners"] is None
