"""The account page and sharing, in a browser."""

import re

import pytest
from playwright.sync_api import expect

from tests.support.accessibility import violations
from tests.support.mailings import MAIL_SERVER
from tests.support.scripted_site import DAGMAN, PASSWORD, ended, node, queued, scripted_site

MAIL = {"mail_server": MAIL_SERVER, "mail_domains": ["example.org"]}
DAG = "/workflows/ap/dag:1"


@pytest.fixture
def site(embedded):
    with scripted_site(embedded, access="users", user_notices=MAIL) as started:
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
    expect(alice.get_by_label("Who sees it")).to_have_value("bobb")
    expect(alice.get_by_label("Who sees it")).to_have_accessible_description(
        "There is no user bobb here, so nothing was changed. Did you mean bob?"
    )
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


def test_each_form_shows_its_error_beside_the_field_and_keeps_what_was_typed(site, signed_in):
    page = signed_in("alice", "/account")

    def refuse(button, typed, wrong, error):
        for label, text in typed.items():
            page.get_by_label(label).fill(text)
        page.get_by_role("button", name=button).click()
        expect(page.get_by_label(wrong)).to_have_accessible_description(re.compile(error))
        for label, text in typed.items():
            expect(page.get_by_label(label)).to_have_value("" if "assword" in label else text)

    refuse("Make a token", {"Name": " ", "Days": "30"}, "Name", "what the token is for")
    refuse("Subscribe", {"Send to": "alice@example.com"}, "Send to", "does not send to that")
    refuse("Subscribe", {"Send to": "alice@example.org", "Job id": "x"}, "Job id", "such as 1234")
    passwords = {"Current password": "a guess", "New password": "another long one"}
    refuse("Change password", passwords, "Current password", "not your current")
    page.get_by_role("button", name="Sign out").click()
    refuse("Sign in", {"Name": "alice", "Password": "a guess"}, "Password", "is wrong")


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
