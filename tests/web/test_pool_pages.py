import pytest
from playwright.sync_api import expect

from tests.support.needs import free_port

PAGES = ["/mosaic", "/jobs", "/waiting", "/machines", "/shares", "/waste", "/users/chem"]
PAGES += ["/workflows", "/failures"]


@pytest.mark.parametrize(
    "path", [*PAGES, "/machines/gpu002.demo.example", "/shares?name=hep@demo.example"]
)
def test_a_page_loads_and_fits_a_phone(page, demo, path):
    page.set_viewport_size({"width": 375, "height": 800})
    assert page.goto(demo.url + path).ok
    assert page.evaluate("document.documentElement.scrollWidth") <= 375
    assert demo.get(page.get_by_text("This page as JSON").get_attribute("href")).json()


def test_with_the_pool_down_every_page_says_so(serve):
    server = serve("--pool", f"lab=127.0.0.1:{free_port()}")
    assert [path for path in PAGES if "Pool lab is down" not in server.get(path).text] == []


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
