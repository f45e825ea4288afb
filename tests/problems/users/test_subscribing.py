"""The addresses that users may give, and their routes."""

import re

import pytest

from condorscope.auth.accounts import User
from condorscope.model.errors import Forbidden, UsageError
from condorscope.problems.notices.addresses import apprise_service
from condorscope.problems.notices.message import Message
from condorscope.problems.users.addresses import address_of_user
from condorscope.settings.sections.user_notices import UserNoticeSettings
from tests.support.ads import finished, job
from tests.support.mailings import MAIL_SERVER, PUBLIC_URL, MailingServer
from tests.support.notices import Sender
from tests.support.problems import Calendar
from tests.support.receivers import SECRET, Webhook

# These are only parsed: nothing is sent to them.
HOOKS = {"https://hooks.example.org": "json", "https://hooks.slack.com": "slack"}
ALLOWED = {"mail_server": MAIL_SERVER, "mail_domains": ["example.org"], "webhooks": HOOKS}
PATH = "/api/v1/subscriptions"


def test_by_default_no_address_is_allowed():
    with pytest.raises(Forbidden):
        address_of_user(UserNoticeSettings(), "ada@example.org")


@pytest.mark.parametrize(
    "written",
    [
        *("", "ada@example.com", "ada@example.org.example.com", "ada@sub.example.org"),
        *("ada@example.org,bob@example.org", "ada@example.org\n", "bob%example.com@example.org"),
        *("ada@example.org?from=root@example.org", "mailto://example.org?to=ada@example.org"),
        *("jsons://hooks.example.org/key", "http://hooks.example.org/key"),
        *("https://hooks.example.org:8443/key", "https://hooks.example.org@example.com/key"),
        *("https://hooks.example.org/key?+Host=x", "https://hooks.example.org/key?template=/etc/x"),
        *("https://hooks.example.org/a/../key", "https://hooks.example.org/key%3Fmethod=PUT"),
        *("https://hooks.example.org/" + "key" * 200, "https://hooks.slack.com/key"),
    ],
)
def test_any_other_address_is_refused_and_not_repeated(written):
    with pytest.raises(UsageError, match="Give one of: NAME@") as refusal:
        address_of_user(UserNoticeSettings(**ALLOWED), written)
    assert "key" not in str(refusal.value)


def test_a_slack_url_keeps_its_three_parts():
    written = "https://hooks.slack.com/services/T1A/B2B/c3C"
    service = apprise_service(address_of_user(UserNoticeSettings(**ALLOWED), written).url)
    assert (service.token_a, service.token_b, service.token_c) == ("T1A", "B2B", "c3C")


@pytest.mark.parametrize(
    ("kind", "path", "posted"),
    [
        ("json", "/a/key", "/a/key"),
        ("mattermost", "/x/hooks/key", "/x/hooks/key"),
        ("ntfy", "/key", "/"),
    ],
)
def test_a_plain_url_reaches_just_that_place(embedded, kind, path, posted):
    with Webhook() as webhook:
        host = f"http://127.0.0.1:{webhook.port}"
        address = address_of_user(UserNoticeSettings(webhooks={host: kind}), host + path)
        sender = Sender(embedded.problems)
        sender.outbox.put("key", address, Message("Title", "Text"))
        sender.deliver()
    assert webhook.paths == [posted]
    assert kind != "ntfy" or webhook.posts[0]["topic"] == "key"


@pytest.fixture
def server(embedded):
    limited = ALLOWED | {"most_per_user": 2}
    made = MailingServer(
        embedded, [job(1), job(2, Owner="bob")], access="users", user_notices=limited
    )
    for login in ("alice", "bob"):
        made.services.accounts.set_user(login, User("none"))
    return made


def test_a_user_manages_their_own_within_their_limit(server):
    hook, mail = f"https://hooks.example.org/{SECRET}", {"to": "alice@example.org"}
    server.finish(finished(7))
    with server.client("alice") as alice, server.client("bob") as bob:
        assert alice.post(PATH, json=mail | {"job": "2"}).status_code == 403
        assert alice.post(PATH, json=mail | {"owner": "bob"}).status_code == 403
        assert "is over already" in alice.post(PATH, json=mail | {"job": "7"}).text
        assert alice.post(PATH, json=mail | {"events": []}).status_code == 400
        assert alice.post("/account/notices", data=mail | {"job": "x"}).status_code == 400
        assert alice.post("/account/notices", data={"to": hook, "held": "on"}).status_code == 303
        for events in (["ends"], ["fails"]):
            made = alice.post(PATH, json=mail | {"job": "1.0", "events": events}).json()
        assert made["workflow"]["id"] == "cluster:1"
        assert "can have 2 subscriptions" in alice.post(PATH, json=mail).text
        assert [(each["events"], each["to"]) for each in alice.get(PATH).json()] == [
            (["held"], "https://hooks.example.org/…"),
            (["fails"], "alice@example.org"),
        ]
        page = alice.get("/account").text
        assert "All workflows of alice" in page
        assert SECRET not in page
        assert "hunter2" not in page
        assert bob.get(PATH).json() == []
        assert bob.delete(f"{PATH}/{made['id']}").status_code == 404
        alice.delete(f"{PATH}/{made['id']}")
        assert len(alice.get(PATH).json()) == 1


def test_the_link_in_a_message_stops_it_without_an_account(server, monkeypatch):
    calendar, viewer = Calendar(monkeypatch), server.services.accounts.viewer_of("alice")
    server.subscriptions.add(viewer, ["alice"], ["ends"], "alice@example.org")
    server.finish(finished(1))
    server.step()
    calendar.now += 200
    (notice,) = server.step()
    assert notice.recipient == "alice@example.org"
    key = re.search(rf"{PUBLIC_URL}/unsubscribe\?key=(\w+)", notice.message.text)[1]
    with server.client() as stranger:
        assert stranger.get(PATH).status_code == 401
        assert "Stop it" in stranger.get("/unsubscribe", params={"key": key}).text
        for wrong in ("", "é", key[:-8], key[2:]):
            assert stranger.post("/unsubscribe", data={"key": wrong}).status_code == 404
        assert len(server.subscriptions.all()) == 1
        stopped = stranger.post("/unsubscribe", data={"key": key}, follow_redirects=True)
        assert (stopped.request.method, "has been stopped" in stopped.text) == ("GET", True)
    assert server.subscriptions.all() == []
