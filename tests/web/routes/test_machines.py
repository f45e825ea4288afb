import html
import re

import pytest
from playwright.sync_api import expect

from tests.support.ads import as_long, child, parent, slot
from tests.support.needs import eventually, free_port
from tests.support.pages import NAMED_PAGES, PLAIN_PAGES

# The page that stops a mail is open to anyone, and so says nothing of the pool.
PAGES = [path for path in (*PLAIN_PAGES, *NAMED_PAGES) if path != "/unsubscribe"]


@pytest.mark.parametrize(
    "path", [*PAGES, "/machines/gpu002.demo.example", "/shares?name=hep@demo.example"]
)
def test_a_page_links_to_itself_as_json(demo, path):
    (link,) = re.findall(r'href="([^"]*)">This page as JSON', demo.get(path).text)
    assert demo.get(html.unescape(link)).json()


def test_with_the_pool_down_every_page_says_so(serve):
    server = serve("--pool", f"lab=127.0.0.1:{free_port()}")
    said = re.compile(
        "Pool lab is down|running jobs of lab are missing|slots of lab cannot be read"
    )
    # Whether the pool has a schedd of some name is unknown, so that page is unavailable.
    pages = {p: server.get(p, 503 if p.startswith("/schedds/") else 200).text for p in PAGES}
    assert [path for path, text in pages.items() if not said.search(text)] == []


def test_the_mosaic_works_by_keyboard_and_keeps_its_view_in_the_address(page, demo):
    page.goto(demo.url + "/mosaic")
    for choice in ("owner", "site", "colour-blind"):
        page.get_by_role("link", name=choice, exact=True).click()
    page.get_by_placeholder("Filter").fill("gpu0")
    page.keyboard.press("Enter")
    page.locator(".legend").get_by_role("link", name="vision").click()
    wanted = ("colour=owner", "group=site", "palette=colour-blind", "filter=gpu0", "highlight=name")
    assert all(part in page.url for part in wanted)
    page.locator(".legend a").last.focus()
    page.keyboard.press("Tab")
    page.keyboard.press("ArrowRight")
    expect(page.locator("#mosaic .tip")).to_contain_text("Wall time")
    page.keyboard.press("Enter")
    expect(page.locator("#summary")).to_contain_text("gpu002.demo.example")


def test_the_demo_has_a_job_for_each_verdict(demo):
    verdicts = {group["verdict"] for group in demo.api("waiting")["groups"]}
    assert verdicts >= {"no_match", "refused", "limit", "held"}


def test_machines_sort_and_search(demo):
    cores = [m["capacity_cores"] for m in demo.api("machines", sort="-capacity_cores")["machines"]]
    assert cores == sorted(cores, reverse=True)
    found = demo.api("machines", constraint='OpSys == "windows"')["machines"]
    assert {machine["machine"][:3] for machine in found} == {"lab"}
    assert "write ==" in demo.get("/machines", 400, constraint="a = 1").text


def test_a_dags_grid_leads_by_keyboard_to_a_node_and_its_log(page, demo):
    page.goto(demo.url + "/workflows?kind=dag&status=done")
    page.locator("#workflow-table tbody th a").first.click()
    page.locator("#grid canvas").focus()
    page.keyboard.press("ArrowRight")
    page.keyboard.press("Enter")
    page.get_by_role("link", name="Logs").first.click()
    expect(page.locator("#log")).to_contain_text("starts on survey000.demo.example")


def test_the_demos_black_hole_is_in_the_page_its_export_and_the_metrics(demo):
    found = demo.api("failures")
    assert [hole["machine"] for hole in found["black_holes"]] == ["pilot007.demo.example"]
    group = next(g for g in found["groups"] if "was a black hole" in g["evidence"][0])
    rows = demo.get("/api/v1/failures.csv", group=group["id"]).text.splitlines()[1:]
    assert {row.split(",")[5] for row in rows} == {"pilot007.demo.example"}
    assert len(rows) == pytest.approx(group["jobs"], abs=3)
    eventually(lambda: demo.scrape().value("black_holes") == 1)


def test_a_machine_that_takes_no_jobs_says_why(serve, page, tmp_path):
    drain = {"Draining": True, "DrainReason": "<new> kernel"}
    ads = [
        parent(machine="open"),
        parent(machine="empty", State="Drained", **drain),
        *(parent(machine="busy", **drain), child(machine="busy", GlobalJobId="ap#1.0#1")),
        *(slot(machine="half", State="Drained"), slot("slot2", machine="half")),
        slot(machine="desk", State="Owner"),
        slot(machine="sick", NODE_IS_HEALTHY=False),
    ]
    (tmp_path / "dump").write_text(as_long(ads))
    server = serve("--replay", tmp_path / "dump")
    found = server.api("machines")["machines"]
    assert {row["machine"]: (row["presence"], row["closure"], row["reason"]) for row in found} == {
        "open": ("online", None, None),
        "empty": ("online", "drained", "<new> kernel"),
        "busy": ("online", "draining", "<new> kernel"),
        "half": ("online", "partly_draining", None),
        "desk": ("online", "kept_by_owner", None),
        "sick": ("unwell", None, "NODE_IS_HEALTHY is false"),
    }
    page.goto(server.url + "/machines")
    page.get_by_role("link", name="Online but drained 1").click()
    expect(page.locator("#machine-table tbody tr")).to_contain_text(["<new> kernel"])
    page.get_by_role("link", name="empty").click()
    expect(page.locator("#closed")).to_contain_text(re.compile("is drained.*<new> kernel", re.S))
