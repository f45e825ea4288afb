import struct

from playwright.sync_api import expect


def test_the_map_pans_zooms_tells_and_saves_a_png_with_no_outside_request(page, demo):
    page.goto(demo.url + "/map")
    page.wait_for_selector("#map[data-drawn]")
    canvas, fitted = page.locator("#map canvas"), page.url
    page.locator("aside").get_by_text("Coastal Institute").click()
    canvas.press("Escape")
    expect(page.locator("#map .details h2:visible")).to_have_count(0)
    canvas.click()
    expect(page.locator("#map .details h2:visible")).to_have_text("Coastal Institute")
    views = {fitted, page.url}
    page.get_by_label("Zoom in").click()
    views.add(page.url)
    canvas.drag_to(canvas, target_position={"x": 600, "y": 100})
    assert len(views | {page.url}) == 4
    with page.expect_download() as download:
        page.get_by_text("Save as PNG").click()
    image = download.value.path().read_bytes()
    assert image.startswith(b"\x89PNG")
    assert struct.unpack(">I", image[16:20])[0] == 2 * canvas.evaluate("c => c.clientWidth")
    # A canvas of one colour would pack far smaller.
    assert len(image) > 60_000


def test_a_contributor_leads_to_its_site_an_entry_point_and_a_project(page, demo):
    page.goto(demo.url + "/contributors?name=lake")
    for name in ("Lakeside College", "Lakeside-College", "Lakeside-CE1"):
        page.locator("tbody th").get_by_role("link", name=name, exact=True).click()
    expect(page.locator(".chip")).to_contain_text("Lakeside-CE1")
    expect(page.locator("#chart-cores")).to_contain_text("contributed")
    page.get_by_role("link", name="Neutrinos").click()
    expect(page.locator(".pairs")).to_contain_text("Physics")
    expect(page.locator("#site-table")).to_contain_text("Main-Campus")


def test_a_list_sorts_with_the_unknown_last(demo):
    fields = [row["field"] for row in demo.api("projects", sort="-field")["rows"]]
    assert fields == [*sorted(filter(None, fields), reverse=True), None]
    assert "sorted by" in demo.get("/projects", 400, sort="x").text
