from playwright.sync_api import expect

from tests.support.needs import free_port


def test_it_says_that_it_is_simulated(demo):
    assert "Simulated pool" in demo.get("/").text


def test_it_refreshes_in_place_and_keeps_the_focus(page, demo):
    page.goto(demo.url)
    page.get_by_text("User priorities").first.focus()
    page.keyboard.press("Enter")
    stamp = page.locator(".stamp")
    expect(stamp).not_to_have_text(stamp.inner_text(), timeout=30_000)
    expect(page.locator("#priorities")).to_have_attribute("open", "")
    expect(page.locator("#priorities summary")).to_be_focused()


def test_the_chosen_theme_lasts(page, demo):
    page.goto(demo.url)
    page.get_by_role("button", name="Dark theme").click()
    page.reload()
    expect(page.locator("body")).to_have_css("background-color", "rgb(18, 22, 27)")


def test_a_page_that_lost_its_server_says_that_it_is_old(page, serve):
    server = serve("--demo", "--demo-cores", 0, "--interval", 1)
    page.goto(server.url)
    server.stop()
    expect(page.get_by_role("alert")).to_contain_text("may no longer be true", timeout=30_000)
    page.close()
    assert all("net::ERR_" in complaint for complaint in page.complaints)
    page.complaints.clear()


def test_the_switcher_shows_one_pool_and_why_it_is_down(page, serve):
    pools = [f"--pool={name}=127.0.0.1:{free_port()}" for name in ("east", "west")]
    page.goto(serve(*pools).url)
    page.get_by_role("link", name="west").click()
    jobs = page.get_by_role("region", name="Jobs", exact=True)
    expect(jobs).to_contain_text("Pool west is down (connection refused")
    expect(jobs).not_to_contain_text("east")
    expect(page.locator("#jobs-total")).to_have_count(0)
