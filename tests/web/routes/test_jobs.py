import csv
import io
import json

import pytest
from playwright.sync_api import expect

from condorscope.model.caveats import CAVEATS_HEADER
from condorscope.web import links
from tests.support.ads import as_history, finished
from tests.support.command import condorscope
from tests.support.needs import free_port

ODD = '<img src=x onerror="alert(1)">/?#'


def test_filters_sorting_columns_and_paging_live_in_the_address(page, demo):
    page.goto(demo.url + "/jobs?until=1h")
    filters = page.get_by_role("navigation", name="Filters")
    promised = filters.get_by_role("listitem").filter(has_text="astro").locator("span").inner_text()
    filters.get_by_role("link", name="astro").click()
    assert int(promised.replace(",", "")) == pytest.approx(
        int(page.locator("#found").inner_text().split()[0].replace(",", "")), abs=5
    )
    page.get_by_role("link", name="Wall time").click()
    page.get_by_text("Choose columns").click()
    page.get_by_label("Core hours", exact=True).check()
    page.get_by_role("button", name="Apply").click()
    page.get_by_role("link", name="Next").click()
    assert all(
        part in page.url for part in ("owner=astro", "sort=-wall", "core_hours", "offset=50")
    )
    expect(page.get_by_role("columnheader", name="Core hours")).to_be_visible()
    exported = demo.get(page.get_by_role("link", name="CSV").get_attribute("href")).text
    rows = list(csv.DictReader(io.StringIO(exported)))
    assert {row["owner"] for row in rows} == {"astro"}
    assert float(rows[0]["wall_seconds"]) > float(rows[-1]["wall_seconds"])


def test_a_bad_constraint_is_kept_in_its_box_under_a_pointer(demo):
    text = demo.get("/jobs", 400, constraint="Owner = 1").text
    assert 'value="Owner = 1"' in text
    assert "Owner = 1\n      ^" in text


def test_a_job_page_tells_the_story_and_filters_its_ad(page, demo):
    wanted = 'Owner == "chem" && ExitCode == 0 && JobStatus == 4'
    (job,) = demo.api("jobs", constraint=wanted, limit=1)["jobs"]
    page.goto(demo.url + links.job(job["global_job_id"]))
    expect(page.locator("#summary")).to_contain_text("It succeeded after")
    expect(page.locator("#better")).to_contain_text("request_cpus = 1")
    page.get_by_label("Filter the attributes").fill("exitcode")
    expect(page.locator("#ad tr:visible")).to_have_count(1)
    page.get_by_role("link", name="chem").click()
    expect(page.locator("#chart-jobs .scatterlayer .trace").first).to_be_visible()


def test_the_overviews_charts_have_the_outage_as_a_gap(page, demo):
    page.goto(demo.url + "/?since=30h")
    # The first trace only carries the times for the tooltip.
    running = page.locator("#chart-jobs .scatterlayer .trace").nth(1)
    expect(running.locator("path.js-line")).to_have_count(2, timeout=60_000)


def test_odd_text_stays_text_and_a_users_figures_add_up(page, serve, tmp_path):
    ads = [
        finished(1, Owner=ODD, Cmd=ODD, schedd="a/b?"),
        finished(2, Owner=ODD, RequestCpus=3, ExitCode=1),
    ]
    condorscope("import", "--data", tmp_path / "data", stdin=as_history(ads).encode())
    server = serve("--data", tmp_path / "data", "--pool", f"127.0.0.1:{free_port()}")
    page.goto(server.url + "/jobs")
    expect(page.locator("#found")).to_have_text("≥ 2 jobs")
    page.get_by_role("link", name="1.0").click()
    page.get_by_role("link", name=ODD).click()
    expect(page.get_by_role("heading", level=1)).to_have_text(ODD)
    user = server.api(links.user(ODD).lstrip("/"), since="2026-01-01")
    assert (user["outcomes"]["succeeded"], user["outcomes"]["failed"], user["queue"]) == (
        1,
        1,
        None,
    )
    assert user["use"]["core_hours"] == pytest.approx(4 * 600 / 3600)
    assert user["use"]["cpu_efficiency"] == pytest.approx(2 * 300 / (4 * 600))


def test_an_export_has_a_limit(serve, tmp_path):
    limit = {"CONDORSCOPE_SEARCH_MAX_EXPORT_JOBS": "5"}
    server = serve("--demo", "--demo-cores", 50, environment=limit)
    assert "more than an export may hold" in server.get("/api/v1/jobs.csv", 422).text
    assert len(server.get("/api/v1/jobs.csv", limit=5).text.splitlines()) == 6


def test_a_download_that_begins_before_the_history_says_so(demo):
    def kinds(since):
        answer = demo.get("/api/v1/jobs.csv", since=since, limit=1)
        return [caveat["kind"] for caveat in json.loads(answer.headers.get(CAVEATS_HEADER, "[]"))]

    assert "range" in kinds("2001-01-01")
    assert "range" not in kinds("1m")
