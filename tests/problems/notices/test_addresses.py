"""Addresses and the other settings under [notify]: their errors, and their secrets."""

import time

import pytest

from condorscope.model.errors import UsageError
from condorscope.problems.notices.addresses import NoticeAddress
from condorscope.problems.notices.ping import Ping
from condorscope.problems.notices.routing import check_notify_settings
from condorscope.settings.load import load_settings
from tests.support.receivers import SECRET


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        (
            f"mailtos://u:{SECRET}@mx.example?to=a@b.org,c@d.org",
            "at mx.example for a@b.org, c@d.org",
        ),
        (f"mailto://mx.example?user=u&pass={SECRET}", "at mx.example"),
        (f"mailto://{SECRET}:a/b@mx.example", ""),
        (f"json://hook.example/{SECRET}?+Authorization={SECRET}", "at hook.example"),
        (f"json://{SECRET}/x@hook.example", ""),
        (f"https://hooks.example/services/{SECRET}", "at hooks.example"),
        (f"slack://{SECRET}/b/c", ""),
        (f"ntfy://{SECRET}", ""),
        (f"json://[{SECRET}", ""),
    ],
)
def test_an_address_is_shown_without_its_secrets(url, shown):
    address = NoticeAddress(url)
    assert address.shown == f"{address.name} {shown}".strip()
    assert SECRET not in address.shown + address.id + repr(address)


def test_waiting_notices_survive_a_corrected_password():
    def id_of(password, to):
        return NoticeAddress(f"mailtos://u:{password}@mx.example?to={to}").id

    assert id_of("wrong", "a@b.org") == id_of("right", "a@b.org") != id_of("right", "c@b.org")


@pytest.mark.parametrize("mailbox", ["a@b.org,c@d.org", "a@b.org\nBcc: c@d.org", "a@b.org\n", "a"])
def test_a_recipient_is_one_mailbox(mailbox):
    with pytest.raises(UsageError):
        NoticeAddress("mailto://mx.example").to(mailbox)


ROUTE = f'[[notify.routes]]\nurls = ["json://127.0.0.1/{SECRET}"]\n'


@pytest.mark.parametrize(
    ("written", "error"),
    [
        (f'notify = "json://{SECRET}"', "notify: this is a table"),
        (f'[notify]\nurls = [["json://{SECRET}"]]', "notify.urls: give a list"),
        (f'[notify]\nurls = ["{SECRET}"]', r"notify.urls\[1\]: .* starts with its kind"),
        (f'[notify]\nurls = ["slak://{SECRET}"]', "cannot use this slak:// address"),
        (f'[notify]\nurls = ["https://a.example/{SECRET}"]', "with jsons:// in place of https"),
        (f'[notify]\nroutes = ["json://{SECRET}"]', r"routes\[1\]: this is a table"),
        (f'[notify]\nping_url = "ftp://{SECRET}"', "ping_url: give a URL"),
        (f'[notify]\npublic_url = "https://a:{SECRET}@b"', "takes no user"),
        ('[notify]\nrepeat = "often"', "notify.repeat"),
        ("[[notify.routes]]\nurls = []", "at least one address"),
        (ROUTE + 'rules = ["ScheddDown"]', "Did you mean HTCondorScheddDown"),
        (ROUTE + 'pools = ["lap"]', "'lap' is not watched. These are: lab"),
    ],
)
def test_a_mistake_gets_an_error_without_the_secret(tmp_path, written, error):
    (tmp_path / "site.toml").write_text(written)
    with pytest.raises(UsageError, match=error) as raised:
        check_notify_settings(load_settings({}, tmp_path / "site.toml"), ["lab"])
    assert SECRET not in str(raised.value)


def test_the_ping_goes_only_while_the_rules_run(webhook, caplog):
    for last_round_at in None, time.time() - 600, time.time():
        Ping(webhook.url("http"), lambda at=last_round_at: at).step()
    assert webhook.paths == [f"/{SECRET}"]

    webhook.status, ping = 404, Ping(webhook.url("http"), time.time)
    ping.step()
    ping.step()
    assert caplog.messages == ["The ping to `notify.ping_url` failed: HTTP status 404."]
