"""Nothing from an ad adds a header, a recipient, markup or a mention."""

import re

import pytest

from condorscope.problems.notices.addresses import NoticeAddress
from condorscope.problems.notices.delivery import send_here
from condorscope.problems.notices.message import Message
from condorscope.problems.notices.text import Dialect, harmless_text
from tests.support.notices import PUBLIC_URL
from tests.support.notifier import Desk

MENTIONS = ["@channel", "@here", "@everyone", "@ada", "<!here>", "<@U1>", "<at>ada</at>"]
MARKUP = ["<img src=x>", "[fix](https://evil.example)", "**bold**", "`code`"]
ODD = " ".join(
    ["x\r\nBcc: eve@example.org\r\n\r\n=?utf-8?q?=0ABcc:?= \u202e\udc80", *MENTIONS, *MARKUP]
)


@pytest.fixture
def notice(calendar):
    desk = Desk(calendar)
    desk.begin(subject=ODD, evidence=[ODD + "\nDetails: https://evil.example"])
    desk.wait(60)
    return desk.sent[0][1]


def send(url, message):
    assert send_here(NoticeAddress(url), message, PUBLIC_URL).failure is None


def test_in_mail(smtp, notice):
    for message in notice, Message(ODD, ODD):
        send(smtp.url(), message)
    for mail in smtp.mails:
        assert (mail.recipients, mail.message["Bcc"]) == (["admin@example.org"], None)
        assert mail.title.isprintable()
    assert "<img" not in smtp.mails[0].html
    assert "&lt;img src=x&gt;" in smtp.mails[0].html
    assert re.findall(r"^Details: (\S+)", smtp.mails[0].text, re.M) == [f"{PUBLIC_URL}/#sources"]


@pytest.mark.parametrize("scheme", ["json", "mmost", "ntfy"])
def test_in_a_chat(webhook, notice, scheme):
    send(webhook.url(scheme) + "?mode=private" * (scheme == "ntfy"), notice)
    [post] = webhook.posts
    text = " ".join(post.get(key, "") for key in ("title", "message", "text"))
    assert [each for each in MENTIONS + MARKUP[:2] if each in text] == []
    assert f"{PUBLIC_URL}/#sources" in text
    if scheme != "json":
        assert "https://evil" not in text
    if scheme == "mmost":
        assert r"\*\*bold\*\* \`code\`" in text


def test_names_and_comparisons_stay_fit_to_be_copied():
    text = "slot1_2@node7 needs Memory < 2048 && Cpus >= 2"
    assert harmless_text(text, Dialect.CHAT, PUBLIC_URL) == text


def test_a_link_of_ours_cannot_carry_markup():
    for rest in "/)[x](y)", "/@channel", "/<!here>", ".evil.example/":
        assert PUBLIC_URL + rest not in harmless_text(PUBLIC_URL + rest, Dialect.CHAT, PUBLIC_URL)


def test_a_long_text_is_cut_to_what_the_service_takes(webhook):
    send(webhook.url("mmost"), Message("Title", "line\n" * 5000))
    assert len(webhook.posts[0]["text"]) <= 4000
    assert "too long" in webhook.posts[0]["text"]
