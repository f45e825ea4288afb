"""Zones, forms, the menu, charts and tables, as a reader meets them in a browser."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from playwright.sync_api import expect

from tests.support import layout
from tests.support.needs import eventually
from tests.support.pages import PLAIN_PAGES

KATHMANDU = ZoneInfo("Asia/Kathmandu")


def expect_error_beside(page, field, typed, said):
    expect(field).to_have_value(typed)
    expect(field).to_have_attribute("aria-invalid", "true")
    expect(field).to_be_focused()
    error = page.locator("form", has=field).locator(f"#{field.get_attribute('aria-describedby')}")
    expect(error).to_contain_text(said)
    page.complaints[:] = [each for each in page.complaints if "status of 400" not in each]


def test_a_first_visit_has_the_browsers_zone_in_text_axis_and_tooltip(page, demo):
    eventually(lambda: "chart-jobs" in demo.get("/").text, 120)
    layout.set_browser_zone(page, KATHMANDU.key)
    page.goto(demo.url + "/?since=24h")
    expect(page.locator("#zone summary")).to_contain_text("Times in Asia/Kat")
    updated = page.get_by_text("Updated").inner_text().removeprefix("Updated ")
    shown = datetime.strptime(updated, "%Y-%m-%d %H:%M:%S %z")
    assert shown.utcoffset() == timedelta(hours=5, minutes=45)
    assert abs(shown - datetime.now(UTC)) < timedelta(minutes=5)

    chart = page.locator("#chart-jobs")
    chart.locator(".nsewdrag").hover(force=True)
    tooltip = chart.locator(".hoverlayer")
    expect(tooltip).to_contain_text("+0545")
    axis, under_mouse = chart.evaluate("c => [c.layout.xaxis, c._hoverdata[0].x]")

    def local(in_utc):
        return datetime.fromisoformat(in_utc).replace(tzinfo=UTC).astimezone(KATHMANDU)

    expect(tooltip).to_contain_text(f"{local(under_mouse):%F %H:%M} +0545")
    ticks = [f"{t:%H:%M}" if t.hour else f"{t:%b} {t.day}" for t in map(local, axis["tickvals"])]
    assert len(ticks) > 1
    assert chart.locator(".xtick text").all_text_contents() == ticks


def test_a_typed_range_includes_its_last_day_and_follows_the_reader(page, demo):
    layout.set_browser_zone(page, "America/Chicago")
    page.goto(demo.url + "/waste")
    page.get_by_label("From", exact=True).fill("2026-03-07")
    page.get_by_label("Until", exact=True).fill("2026-03-08")
    page.get_by_role("button", name="Show").click()
    expect(page.locator(".understood")).to_contain_text("ends at 2026-03-09 00:00:00 CDT")
    assert "time_zone=America%2FChicago" in page.url
    page.locator("#menu").get_by_role("link", name="Failures").click()
    expect(page.get_by_label("Until", exact=True)).to_have_value("2026-03-08")
    twin = demo.get(page.get_by_text("This page as JSON").get_attribute("href")).json()
    assert (twin["since"], twin["until"]) == ("2026-03-07T06:00:00Z", "2026-03-09T05:00:00Z")


@pytest.mark.parametrize(
    ("path", "label", "typed", "said"),
    [
        ("/waste?since=7d", "Until", "soon", "is not a time"),
        ("/waste?since=1h", "Until", "2h", "Put the earlier first"),
        ("/sites", "From", "03/04/2026", "is ambiguous"),
        ("/mosaic", "Time to look back to", "in 2 hours", "is in the future"),
        ("/jobs", "ClassAd constraint", "Owner = 1", "^"),
        ("/machines", "ClassAd constraint on slots", '"<b>', "^"),
        ("/explore", "Measures", "sum(owner)", "is no number"),
        ("/explore", "Key 2", "a = 1", "^"),
        ("/jobs?columns=owner", "Another column: an attribute or an expression", "a = 1", "^"),
        ("/forecasts", "Time zone", "Mars/Olympus", "is no time zone"),
    ],
)
def test_bad_input_stays_in_its_field_with_the_error_beside_it(
    page, demo, path, label, typed, said
):
    page.goto(demo.url + path)
    field = page.locator(f'input[aria-label="{label}"]')
    field.evaluate("field => field.closest('details')?.setAttribute('open', '')")
    field.fill(typed)
    with page.expect_navigation():
        field.press("Enter")
    expect_error_beside(page, field, typed, said)
    assert page.url.startswith(demo.url + path.partition("?")[0])


def test_a_refused_search_shows_no_jobs_of_another_search(demo):
    assert 'id="found"' not in demo.get("/jobs", 400, owner="chem", since="soon").text


def test_a_refused_post_keeps_the_whole_form_on_its_page(page, demo):
    page.goto(demo.url + "/problems?since=7d")
    form = page.locator("#new-silence")
    form.get_by_label("Rule to silence").select_option("HTCondorScheddDown")
    form.get_by_label("Subject to silence").fill("ap9")
    form.get_by_label("For", exact=True).fill("a while")
    form.get_by_role("button", name="Silence").click()
    expect_error_beside(page, page.locator('[name="for"]'), "a while", "such as 30m")
    expect(form.get_by_label("Rule to silence")).to_have_value("HTCondorScheddDown")
    expect(form.get_by_label("Subject to silence")).to_have_value("ap9")
    expect(page.get_by_label("Subject", exact=True)).to_have_value("")
    expect(page).to_have_url(demo.url + "/problems?since=7d")
    assert page.locator("main").get_attribute("data-refresh") is None


def test_the_menu_has_every_page_and_opens_by_keyboard_on_a_phone(page, demo):
    page.goto(demo.url + "/forecasts")
    menu = page.get_by_role("navigation", name="Pages")
    expect(menu.get_by_role("group", name="Jobs").locator("[aria-current]")).to_have_text(
        "Forecasts"
    )
    listed = {each.get_attribute("href") for each in menu.get_by_role("link").all()}
    elsewhere = ("/explore/", "/find", "/unsubscribe")
    assert {path for path in PLAIN_PAGES if not path.startswith(elsewhere)} <= listed

    layout.resize(page, layout.PHONE)
    expect(menu).to_be_hidden()
    page.get_by_role("button", name="Menu").press("Enter")
    expect(menu.get_by_role("link").last).to_be_in_viewport()
    page.keyboard.press("Escape")
    expect(menu).to_be_hidden()
    for key in ("Enter", "Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.get_by_role("heading", level=1)).to_have_text("Problems")


def test_the_failure_rate_is_one_line_and_each_user_has_a_row(page, demo):
    page.goto(demo.url + "/failures?since=7d")
    drawn = page.evaluate("document.getElementById('chart-rates').data")
    assert [trace["name"] for trace in drawn if "lines" in trace["mode"]] == ["all jobs"]
    worst = page.locator("#rate-table tbody th").first.inner_text()
    rows = page.locator("#rate-rows svg")
    expect(rows.first).to_have_accessible_name(f"The failure rate of {worst} over time")
    assert rows.count() > 1
    plot, row = page.locator("#chart-rates .nsewdrag").bounding_box(), rows.first.bounding_box()
    assert (row["x"], row["width"]) == pytest.approx((plot["x"], plot["width"]), abs=2)


def test_on_a_phone_a_wide_table_is_a_labelled_list_that_still_sorts(page, demo):
    page.set_viewport_size(layout.PHONE)
    page.goto(demo.url + "/machines")
    page.get_by_role("link", name="Cores", exact=True).click()
    expect(page.locator("#machine-table table")).to_have_class("listed")
    cores = page.locator('tbody td[data-label="Cores"]').all_inner_texts()
    known = [int(each) for each in cores if each.isdigit()]
    assert len(set(known)) > 1
    assert known == sorted(known, reverse=True)
    page.get_by_text("This page as JSON").scroll_into_view_if_needed()
    page.evaluate("dispatchEvent(new Event('refreshed'))")
    expect(page.get_by_text("This page as JSON")).to_be_in_viewport()
