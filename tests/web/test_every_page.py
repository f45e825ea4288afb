"""Each kind of page, full and empty: it passes axe-core, and has the search box."""

import os
from pathlib import Path

import pytest

from condorscope.web import links
from tests.support.command import Server, condorscope
from tests.support.needs import eventually, need

LISTS = "/ /mosaic /jobs /waiting /workflows /failures /machines /gpus /shares /waste /find"
LISTS = [*LISTS.split(), "/contributors", "/sites", "/projects", "/map", "/report", "/users/chem"]
LISTS += ["/sites/Main-Campus", "/projects/SkySurvey", "/contributors/Lakeside College"]
VIOLATIONS = """async options => (await axe.run(options)).violations.flatMap(
    rule => rule.nodes.slice(0, 3).map(node => `${rule.id}: ${node.html} ${node.failureSummary}`))
"""


@pytest.fixture(scope="module")
def axe():
    script = Path(os.environ.get("TEST_AXE", "/nonexistent"), "node_modules/axe-core/axe.min.js")
    need(script.exists(), "axe-core: `npm install --prefix DIR axe-core`, and TEST_AXE=DIR")
    return script.read_text()


def faults_of(page, axe, server, paths):
    faults = []
    for path in paths:
        page.emulate_media(color_scheme="light")
        page.goto(server.url + path)
        page.evaluate(axe)
        found = page.evaluate(VIOLATIONS, {})
        page.emulate_media(color_scheme="dark")
        found += page.evaluate(VIOLATIONS, {"runOnly": ["color-contrast"]})
        if not page.locator("#find").count() and path != "/login":
            found.append("no search box")
        faults += (f"{path}: {fault}" for fault in found)
    page.complaints[:] = [said for said in page.complaints if "status of 4" not in said]
    return "\n".join(faults)


def test_full(page, axe, demo):
    jobs = [demo.api("jobs", status=s, limit=1)["jobs"][0] for s in ("idle", "held", "completed")]
    (node,) = demo.api("jobs", owner="astro", role="work", status="running", limit=1)["jobs"]
    dag = links.workflow(node["workflow_id"], node["schedd"])
    paths = [*LISTS, *(links.job(job["global_job_id"]) for job in jobs), "/find?q=e", "/nowhere"]
    paths += [dag, f"{dag}?node={node['dag_node']}", links.logs(node["global_job_id"])]
    paths += ["/machines/gpu002.demo.example", "/jobs?constraint=a=1"]
    faults = faults_of(page, axe, demo, paths)
    assert not faults, faults


@pytest.fixture(scope="module")
def empty(tmp_path_factory):
    """A pool that answers, and has nothing."""
    log = tmp_path_factory.mktemp("empty") / "log"
    server = Server(log, "--demo", "--demo-cores", 0)
    eventually(lambda: server.api("status")["history"]["behind"] == [])
    yield server
    server.stop()


def test_empty(page, axe, empty):
    faults = faults_of(page, axe, empty, LISTS)
    assert not faults, faults


def test_signing_in(page, axe, serve, tmp_path):
    data = "--data", tmp_path / "data"
    server = serve("--demo", "--demo-cores", 0, "--access", "users", *data)
    condorscope("user", "add", "jo", *data, stdin=b"long password\n")
    faults = faults_of(page, axe, server, ["/login"])
    page.get_by_label("Name").fill("jo")
    page.get_by_label("Password").fill("long password")
    page.get_by_role("button", name="Sign in").click()
    page.wait_for_selector("#account")
    faults += faults_of(page, axe, server, ["/account"])
    assert not faults, faults
