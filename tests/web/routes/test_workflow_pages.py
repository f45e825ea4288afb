"""The list of workflows, and the pages of a workflow, a node and a log, in a browser."""

import os
import re

import pytest
from playwright.sync_api import expect

from condorscope.connection.job import ask_for_job
from condorscope.connection.target import Target
from condorscope.model.history import Gap, GapCause
from condorscope.model.units.times import moment
from tests.support.scripted_site import (
    DAGMAN,
    START,
    ended,
    node,
    offering,
    queued,
    scripted_site,
)

RUNNING, HELD = 2, 5
DAG = "/workflows/ap/dag:1"
TEN_NODES = queued(1, status=RUNNING, **DAGMAN, DAG_NodesTotal=10, JobBatchName="main.dag+1")


@pytest.fixture
def site(embedded, tmp_path, page):
    with scripted_site(embedded, **offering(tmp_path)) as started:
        yield started
        page.goto("about:blank")


def written(path, text, at):
    path.write_text(text)
    os.utime(path, (at, at))


def test_the_list_counts_running_and_idle_and_keeps_up(site, page):
    # A DAG counts nodes: the two jobs of `wide` are one node, which runs.
    wide = [queued(2, 0, RUNNING, **node("wide")), queued(2, 1, **node("wide"))]
    nodes = [*wide, queued(3, **node("b")), queued(4, **node("c")), queued(5, 0, HELD, **node("d"))]
    scan = [queued(9, n, RUNNING if n < 3 else 1, JobBatchName="scan") for n in range(5)]
    site.show([TEN_NODES, *nodes, *scan])
    page.goto(f"{site.url}/workflows")

    def figures(name):
        return page.locator("tbody tr", has_text=name).locator("td.number")

    expect(page.locator("thead .number")).to_have_text(
        ["Done", "Running", "Idle", "Held", "Failed", "Total"]
    )
    expect(figures("main.dag")).to_have_text(["0", "1", "2", "1", "0", "10"])
    expect(figures("scan")).to_have_text(["0", "3", "2", "0", "0", "5"])

    page.get_by_label("Part of a name").fill("half typed")
    site.finish(ended(9, JobBatchName="scan"))
    expect(figures("scan")).to_have_text(["1", "2", "2", "0", "0", "5"])
    site.is_down = True
    expect(figures("scan")).to_have_text(["1", *[re.compile(r"^\D$")] * 3, "0", "1"])
    expect(page.get_by_label("Part of a name")).to_have_value("half typed")


def test_a_troubled_workflow_has_its_answer_first_and_at_most_one_banner(site, page):
    site.finish(ended(2, ExitCode=1, **node("a")))
    site.show([TEN_NODES, queued(3, 0, HELD, **node("b"))])
    site.gaps = (Gap("lab", "ap", moment(START), moment(START + 50), "1.0", "2.0", GapCause.CAP),)
    page.set_viewport_size({"width": 390, "height": 750})
    page.goto(site.url + DAG)
    expect(page.locator("#summary")).to_have_text(
        "It is stuck: nothing of it runs, and nothing can start. "
        "0 of 10 nodes are done, 1 failed, and 1 is held."
    )
    expect(page.locator("#standstill")).to_be_in_viewport()
    expect(page.locator("main .notice:visible")).to_have_count(1)

    site.is_down = True
    expect(page.locator("#summary")).to_contain_text("How it stands now is unknown")
    expect(page.locator("main .notice:visible")).to_have_count(1)
    page.locator("#data-notice summary").click()
    expect(page.locator("#gaps")).to_be_visible()


def test_a_node_page_follows_its_node(site, page):
    site.show([TEN_NODES, queued(2, **node("a"))])
    page.goto(f"{site.url}{DAG}?node=a")
    expect(page.locator("#summary")).to_contain_text("Its job is idle")
    site.finish(ended(2, **node("a")))
    expect(page.locator("#summary")).to_contain_text("It is done")
    site.finish(ended(1, **DAGMAN))
    expect(page.locator("main")).not_to_have_attribute("data-refresh", re.compile(""))


def test_a_batch_page_outlasts_its_jobs_way_to_the_store_and_sees_the_next_submit(site, page):
    site.show([queued(9, 0, RUNNING, JobBatchName="scan")])
    page.goto(f"{site.url}/workflows/ap/batch:alice:scan")
    with page.expect_response(lambda response: response.status == 404):
        site.show([])
    with page.expect_response(lambda response: response.status == 404):
        expect(page.locator("#summary")).to_contain_text("It is running")
    expect(page.locator("#contact")).to_be_hidden()
    site.finish(ended(9, JobBatchName="scan", ExitCode=1))
    expect(page.locator("#summary")).to_contain_text("It failed")
    site.show([queued(10, JobBatchName="scan")])
    expect(page.locator("#summary")).to_contain_text("0 of 2 jobs are done, and 1 failed.")
    # Sections have come and gone around the squares, which must still lead to their jobs.
    page.locator("#grid canvas").focus()
    page.keyboard.press("ArrowRight")
    expect(page.locator("#grid .tip")).to_have_text(re.compile("9.0: failed|10.0: idle"))
    page.complaints[:] = [each for each in page.complaints if "status of 404" not in each]


def test_a_log_is_followed_from_when_it_is_empty_and_waits_for_its_reader(site, page, tmp_path):
    def grow(first, last):
        with log.open("a") as file:
            file.writelines(f"line {number}\n" for number in range(first, last + 1))

    def expect_end(last):
        expect(page.locator("#log")).to_contain_text(f"line {last}\n")
        below = "box => box.scrollHeight - box.scrollTop - box.clientHeight"
        assert page.locator("#log").evaluate(below) < 5

    (log := tmp_path / "out").touch()
    site.show([queued(2, 0, RUNNING, Out=str(log))])
    page.goto(f"{site.url}/logs/2.0")
    expect(page.locator("#caution")).to_contain_text("stays on its machine until it ends")
    grow(1, 200)
    expect_end(200)
    # More than a page, so that the first lines drop out.
    grow(201, 9000)
    expect_end(9000)

    page.locator("#log").evaluate("box => box.scrollTo(0, 100)")
    expect(page.get_by_text("paused while you read")).to_be_visible()
    grow(9001, 9100)
    page.evaluate("new Promise(done => addEventListener('refreshing', done))")
    page.evaluate("new Promise(done => addEventListener('refreshing', done))")
    assert "line 9100" not in page.locator("#log").text_content()
    page.get_by_role("button", name="Follow").click()
    expect_end(9100)


def test_an_earlier_attempts_log_says_whose_output_it_shows(site, page, tmp_path):
    same = {"Out": str(tmp_path / "out"), **node("a")}
    # The retry is so quick that the file's time alone would pass for the first attempt's.
    first = ended(2, at=START + 200, ExitCode=1, Err=str(tmp_path / "2.err"), **same)
    second = ended(3, began=START + 201, at=START + 202, Err=str(tmp_path / "3.err"), **same)
    site.finish(first, second)
    site.show([TEN_NODES])
    written(tmp_path / "out", "second try\n", START + 202)
    written(tmp_path / "2.err", "first try\n", START + 201)
    for start in (f"{DAG}?node=a", "/jobs/2.0"):
        page.goto(site.url + start)
        page.get_by_role("link", name="Logs").first.click()
        expect(page.locator("#caution")).to_contain_text("not the output of job 2.0")
    page.get_by_role("link", name="stderr").click()
    expect(page.locator("#log")).to_have_text("first try")
    expect(page.locator("#caution")).to_have_count(0)
    page.go_back()
    page.get_by_role("link", name="Go to that attempt").click()
    expect(page.locator("h1")).to_have_text("Logs of job 3.0")
    expect(page.locator("#caution")).to_have_count(0)


def test_a_file_that_another_run_wrote_has_a_caution(embedded, tmp_path):
    out = {"Out": str(tmp_path / "out")}
    written(tmp_path / "out", "text\n", START + 2000)
    late = {"began": START + 2500, "at": START + 2600}
    own = {"began": START + 1500, "at": START + 2600}
    cases = {
        "after this job had stopped": ended(2, **out),
        "before this job's last attempt began": ended(3, **late, **out),
        "has started 3 times": ended(4, **own, NumJobStarts=3, **out),
    }
    with scripted_site(embedded, **offering(tmp_path)) as site:
        site.finish(*cases.values(), ended(5, **own, **out))
        site.show([idle := queued(6, **out)])
        for said, ad in (cases | {"has not run": idle}).items():
            found = site.get(f"/api/v1/logs/{ad['ClusterId']}.0", find="text").json()
            assert said in found["caution"]
        assert site.get("/api/v1/logs/5.0").json()["caution"] is None


def test_the_job_command_shows_no_retrys_stderr_as_the_first_attempts(embedded, tmp_path):
    same = {"Err": str(tmp_path / "err"), **node("a")}
    written(tmp_path / "err", "second try\n", START + 202)
    with scripted_site(embedded, **offering(tmp_path)) as site:
        site.finish(
            ended(2, at=START + 200, ExitCode=1, **same),
            ended(3, began=START + 201, at=START + 202, **same),
        )
        target = Target.of({"server": site.url}, None)
        first, second = (ask_for_job(target, key, None)[0].stderr for key in ("2.0", "3.0"))
    assert (first.lines, second.lines) == ([], ["second try"])
    assert "a later attempt" in first.refusal
