"""`at` on the pages and in the API."""

import re
import time
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from condorscope.analysis.pool.capacity import ResourceUse
from condorscope.client import Client, PartialAnswer
from condorscope.model.units.times import iso_time
from condorscope.problems.log import ProblemLog
from condorscope.web.routes.past.view import cores_beyond_sample
from tests.support.needs import eventually, free_port
from tests.support.offline import offline_client
from tests.support.problem_log import logged, problem

MACHINE = "/machines/gpu002.demo.example"


@pytest.fixture
def at(demo):
    """A moment that the demo has a sample of, once it has filled in its past."""
    written = iso_time(time.time() // 1800 * 1800 - 7200)
    eventually(lambda: demo.api("status", at=written)["record"]["kind"] == "sample", 120)
    return written


@pytest.fixture
def machine(demo, at):
    """One that was sampled then, and ran a job."""
    names = demo.api("mosaic", at=at)["machines"]["names"]
    found = (demo.api(f"machines/{name}", at=at) for name in names)
    return next(each for each in found if each["sizes"] and each["blocks"][0]["job_id"])


def test_the_demos_three_views_of_a_moment_agree(demo, at, machine):
    cores = demo.api("status", at=at)["slots"]["total"]["cores"]
    legend = {entry["key"]: entry["cores"] for entry in demo.api("mosaic", at=at)["legend"]}
    assert 0.8 * cores["allocated"] <= legend["ran"] <= cores["capacity"]
    assert machine["blocks"] == demo.api("blocks", machine=machine["name"], at=at)
    assert (
        sum(block["cores"] for block in machine["blocks"]) == machine["sizes"]["cores"]["capacity"]
    )
    with Client(demo.url) as pool:
        assert pool.overview_at(at).slots.total.cores.allocated == cores["allocated"]
        with pytest.warns(PartialAnswer, match="The records begin"):
            assert pool.overview_at("last year").queues.total is None


@pytest.mark.parametrize("path", ["/", "/mosaic", MACHINE])
def test_a_page_goes_back_stays_there_and_returns(page, demo, at, path):
    page.goto(demo.url + path)
    page.get_by_label("Time to look back to").fill(at[11:16])
    page.get_by_role("button", name="Look back").click()
    banner = page.locator("#past")
    expect(banner).to_contain_text(f"{at[:10]} {at[11:19]} UTC")
    expect(page.locator("main")).not_to_have_attribute("data-refresh", re.compile(""))
    mosaic = page.get_by_role("link", name="Mosaic", exact=True)
    expect(mosaic).to_have_attribute("href", f"/mosaic?at={at.replace(':', '%3A')}")
    banner.get_by_role("link", name="+5 min").click()
    expect(banner).to_contain_text(f"{at[11:15]}5:00 UTC")
    banner.get_by_role("link", name="Back to now").click()
    expect(banner).to_have_count(0)


def test_the_mosaic_tells_of_a_job_of_then(page, demo, at, machine):
    page.goto(f"{demo.url}/mosaic?at={at}&filter={machine['name']}")
    block = machine["blocks"][0]
    page.locator("#mosaic canvas").press("ArrowLeft")
    expect(page.locator("#mosaic .tip")).to_contain_text(f"Job{block['job_id']}")
    expect(page.locator("#mosaic .tip")).not_to_contain_text("Efficiency")


@pytest.mark.parametrize(
    ("asked", "said"),
    [
        ({"at": "in 2 hours"}, "is in the future"),
        ({"at": "03/04/2026"}, "is ambiguous"),
        ({"at": "<blink>"}, "is not a time"),
        ({"at": "1h", "since": "2h"}, "Give one"),
    ],
)
def test_a_time_that_cannot_be_shown_is_refused_with_its_cause(demo, asked, said):
    for path in ("/", "/mosaic", MACHINE, "/api/v1/status", "/api/v1/mosaic", f"/api/v1{MACHINE}"):
        answer = demo.get(path, 400, **asked).text
        assert said in answer
        assert path.startswith("/api/") or ('name="at"' in answer and "<blink>" not in answer)


def test_the_demos_charts_and_history_reach_back_a_week(demo):
    eventually(lambda: demo.api("status", at="167h")["record"]["kind"] == "sample", 120)
    assert {demo.api("status", at=f"{n}h")["record"]["kind"] for n in (165, 166)} == {"sample"}
    assert demo.api("jobs", since="7d", limit=1)["history"]["known_since"] is None


def test_a_machine_says_when_its_jobs_held_more_than_its_sample():
    def beyond(sampled):
        jobs = [SimpleNamespace(global_job_id=key, cores=n) for key, n in (("a", 6), ("b", 4))]
        blocks = [*jobs, SimpleNamespace(global_job_id=None, cores=6)]
        past = SimpleNamespace(blocks=blocks, sizes={"cores": ResourceUse(16, sampled)})
        return cores_beyond_sample(past)

    assert (beyond(4), beyond(10)) == (10, None)


def test_a_range_in_words_says_what_was_understood(demo):
    assert "“3 March 2025” is 2025-03-03 00:00:00 UTC." in demo.get("/", since="3 March 2025").text


def test_problems_are_those_open_then_without_their_later_words(store):
    rule = "HTCondorMachineMissing"
    spells = {"before": (900, 700), "then": (700, 300), "still": (800, None), "after": (300, None)}
    problems = [problem(name, rule, name, *ago) for name, ago in spells.items()]
    logged(ProblemLog(store.problems, "server"), problems)
    with offline_client(store) as client:
        found = client.get("/api/v1/status", params={"at": "10m"}).json()["problems"]
        shown = client.get("/", params={"at": "10m"}).text
    assert [each["subject"] for each in found] == ["still", "then"]
    assert ("MachineMissing" in shown, "in trouble" in shown) == (True, False)


def test_a_stranger_sees_totals_and_nothing_of_the_present(serve):
    server = serve("--pool", f"lab=127.0.0.1:{free_port()}", "--access", "public")
    assert "connection refused" in server.get("/").text
    assert "connection refused" not in server.get("/", at="1d").text
    assert server.api("status", at="1d")["problems"] is None
    for path in ("/mosaic", "/api/v1/mosaic", "/api/v1/machines/a", "/api/v1/blocks"):
        assert server.get(path, None, at="1d", machine="a").status_code in (401, 403)
