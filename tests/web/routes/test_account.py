"""The account page and sharing, in a browser."""

import pytest
from playwright.sync_api import expect

from tests.support.accessibility import violations
from tests.support.scripted_site import DAGMAN, PASSWORD, ended, node, queued, scripted_site

DAG = "/workflows/ap/dag:1"


@pytest.fixture
def site(embedded):
    with scripted_site(embedded, access="users") as started:
        started.add_users("alice", "bob")
        started.finish(ended(3, **node("step", 2)))
        dags = queued(1, status=2, **DAGMAN), queued(2, status=2, **DAGMAN, **node("inner"))
        started.show(dags)
        yield started


@pytest.fixture
def signed_in(browser, site):
    """Opens a page as a user, in a browser of their own."""
    contexts, errors = [], []

    def open_as(login, path):
        contexts.append(browser.new_context())
        page = contexts[-1].new_page()
        page.on("pageerror", lambda error: errors.append(str(error)))
        page.request.post(f"{site.url}/login", form={"login": login, "password": PASSWORD})
        page.goto(site.url + path)
        return page

    yield open_as
    for context in contexts:
        context.close()
    assert errors == []


def test_a_share_from_a_wrong_name_to_its_end_on_an_open_page(site, signed_in):
    alice = signed_in("alice", DAG)
    alice.locator("#sharing summary").click()
    alice.get_by_label("Who sees it").fill("bobb")
    alice.get_by_role("button", name="Save").click()
    expect(alice.locator("main")).to_contain_text("There is no user bobb here")
    alice.goto(site.url + DAG)
    alice.locator("#sharing summary").click()
    alice.get_by_label("Who sees it").fill("bob")
    alice.get_by_role("button", name="Save").click()
    expect(alice.locator("#sharing summary")).to_have_text("Shared with bob")

    bob = signed_in("bob", "/account")
    bob.get_by_role("link", name="DAG 1").click()
    bob.get_by_role("link", name="Its jobs").click()
    expect(bob.locator("tbody td:first-child")).to_have_count(3)
    expect(bob.get_by_role("link", name="3.0", exact=True)).to_be_visible()
    bob.goto(f"{site.url}/workflows/ap/dag:2")

    alice.locator("#sharing summary").click()
    alice.get_by_role("button", name="Stop sharing").click()
    expect(bob.locator("h1")).to_have_text("No longer shared")
    expect(bob.locator("main")).to_contain_text("This workflow of alice is no longer shared")
    expect(bob.locator("#contact")).to_be_hidden()


def test_a_reload_makes_no_second_token_and_an_expired_one_is_marked(site, signed_in, axe):
    site.accounts.add_token("old", "user", "alice", (), 1e-9)
    page = signed_in("alice", "/account")
    page.get_by_label("Name").fill("laptop")
    page.get_by_role("button", name="Make a token").click()
    assert site.accounts.viewer_with(page.locator("#secret").inner_text()).login == "alice"
    assert violations(page, axe) == []
    page.reload()
    expect(page.locator("#token-table tbody th")).to_have_text(["old", "laptop"])
    expect(page.locator("#token-table .state")).to_have_text(["expired", "valid"])
    expect(page.locator("#secret")).to_have_count(0)
    assert [cookie["name"] for cookie in page.context.cookies() if "token" in cookie["name"]] == []


def test_behind_a_proxy_the_owner_is_warned_of_a_name_that_has_not_been_seen(embedded, page):
    with scripted_site(embedded, access="proxy", sign_in={"proxies": ["127.0.0.1"]}) as site:
        site.show([queued(1, status=2, **DAGMAN)])
        site.get("/account", "bob")
        page.set_extra_http_headers({"X-Remote-User": "alice"})
        page.goto(site.url + DAG)
        page.locator("#sharing summary").click()
        page.get_by_label("Who sees it").fill("bob, kimm")
        page.get_by_role("button", name="Save").click()
        expect(page.get_by_text("This server has not seen kimm sign in yet")).to_be_visible()
        page.goto("about:blank")
