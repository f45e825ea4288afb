"""When the digest and the report go out, on a clock that the test moves."""

from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from condorscope.model.errors import UsageError
from condorscope.opensearch_client.endpoint import Endpoint
from condorscope.problems.digest.schedule import Schedule
from condorscope.settings.load import load_settings
from condorscope.store.folder import DataFolder
from condorscope.store.opensearch.store import OpenSearchStore
from tests.support.ads import finished
from tests.support.mailings import MailingServer

HOUR, DAY, DAILY = 3600, 86400, {"every": "day", "at": "07:00"}


def at(written):
    return int(datetime.fromisoformat(written).timestamp())


@pytest.fixture
def calendar(calendar):
    calendar.now = at("2026-09-21T12:00Z")
    return calendar


def periods(notices):
    return [notice.message.text.splitlines()[0] for notice in notices]


@pytest.mark.parametrize(
    ("every", "time", "now", "due"),
    [
        ("day", "07:00", "2026-03-28T06:00Z", "2026-03-28T06:00Z"),
        ("day", "07:00", "2026-03-29T04:59Z", "2026-03-28T06:00Z"),
        ("day", "07:00", "2026-03-29T05:00Z", "2026-03-29T05:00Z"),
        # Berlin skips 02:30 on the one day, and has it twice on the other.
        ("day", "02:30", "2026-03-29T12:00Z", "2026-03-29T01:30Z"),
        ("day", "02:30", "2026-10-25T01:45Z", "2026-10-25T00:30Z"),
        ("week", "07:00", "2026-03-30T04:00Z", "2026-03-23T06:00Z"),
        ("month", "00:30", "2026-03-31T22:29Z", "2026-02-28T23:30Z"),
    ],
)
def test_it_falls_due_by_the_clocks_of_its_zone(every, time, now, due):
    assert Schedule(every, time, ZoneInfo("Europe/Berlin")).latest(at(now)) == at(due)


def test_a_healthy_week_sends_exactly_its_seven_digests(store, calendar):
    server, sent = MailingServer(store, digest=DAILY), []
    for _ in range(7 * 24):
        sent += server.step()
        calendar.now += HOUR
    days = ["Mon Sep 21", "Tue Sep 22", "Wed Sep 23", "Thu Sep 24", "Fri Sep 25", "Sat Sep 26"]
    days += ["Sun Sep 27", "Mon Sep 28"]
    assert periods(sent) == [
        f"From {days[n]} 07:00 until {days[n + 1]} 07:00, time zone UTC." for n in range(7)
    ]


def test_after_a_week_down_one_goes_out_once_the_history_has_caught_up(embedded, calendar):
    assert MailingServer(embedded, digest=DAILY).step() == []
    stopped, calendar.now = calendar.now, calendar.now + 7 * DAY
    server = MailingServer(embedded, digest=DAILY)
    server.history_at = stopped
    assert server.step() == []
    server.history_at = None
    assert periods(server.step()) == [
        "From Mon Sep 21 07:00 until Mon Sep 28 07:00, time zone UTC."
    ]
    assert server.step() == MailingServer(embedded, digest=DAILY).step() == []


def test_a_schedd_that_stays_down_delays_it_by_an_hour_and_is_named(embedded, calendar):
    server = MailingServer(embedded, digest=DAILY)
    server.step()
    server.is_down, calendar.now = True, calendar.now + DAY
    assert server.step() == []
    calendar.now += HOUR
    (notice,) = server.step()
    assert "The latest finished jobs of ap may be missing" in notice.message.text
    assert notice.message.title.endswith("gaps in the data")


def test_a_death_before_it_is_noted_repeats_nothing(embedded, calendar):
    server = MailingServer(embedded, digest=DAILY)
    server.step()
    before, calendar.now = embedded.problems.schedules.load(), calendar.now + DAY
    assert len(server.step()) == 1
    embedded.problems.schedules.save_many(before)
    assert MailingServer(embedded, digest=DAILY).step() == []


def test_a_changed_time_sends_nothing_at_once(embedded, calendar):
    MailingServer(embedded, digest=DAILY).step()
    assert MailingServer(embedded, digest=DAILY | {"at": "8:00"}).step() == []


def test_two_servers_send_one(opensearch_store, opensearch, prefix, tmp_path, calendar):
    with OpenSearchStore(DataFolder(tmp_path / "two"), Endpoint(opensearch.url), prefix) as second:
        servers = [MailingServer(each, digest=DAILY) for each in (opensearch_store, second)]
        sent = []
        for _ in range(3):
            sent += [notice for server in servers for notice in server.step()]
            calendar.now += DAY
            servers.reverse()
    assert len(periods(sent)) == len(set(periods(sent))) == 2


def test_the_report_is_of_a_calendar_month_and_has_the_files_of_its_page(embedded, calendar):
    monthly = {"every": "month", "by": "owner", "time_zone": "Europe/Berlin"}
    server = MailingServer(embedded, mailed_report=monthly)
    server.step()

    def ending(cluster, end):
        times = {"CompletionDate": end, "EnteredCurrentStatus": end, "QDate": end - 700}
        return finished(cluster, **times, JobStartDate=end - 600, JobCurrentStartDate=end - 600)

    calendar.now = at("2026-10-01T05:00Z")
    ends = ("2026-08-31T21:00Z", "2026-08-31T23:00Z", "2026-09-30T21:00Z", "2026-09-30T23:00Z")
    server.finish(*(ending(number, at(end)) for number, end in enumerate(ends, 1)))
    (notice,) = server.step()
    assert notice.message.title == "Usage by owner, from 2026-09-01 until 2026-10-01"
    assert ["Total", "2", "0.33", "0"] in map(str.split, notice.message.text.splitlines())
    asked = {"by": "owner", "since": "2026-09", "until": "2026-10", "time_zone": "Europe/Berlin"}
    with server.client() as client:
        assert {each.name: each.content for each in notice.message.attachments} == {
            name: client.get(f"/api/v1/{name}", params=asked).content
            for name in ("usage.html", "usage.csv")
        }


@pytest.mark.parametrize(
    ("toml", "words"),
    [
        ('[digest]\nevery = "day"', "^`digest.every` needs `digest.urls` or `notify.urls`"),
        ('[digest]\nat = "25:00"', "not a time of day"),
        ('digest = "mailto://a:hunter2@example.org"', "this is a table"),
        ('[user_notices]\nmail_server = ["mailto://a:hunter2@example.org"]', "give one Apprise"),
        ('[user_notices]\nmail_domains = ["example.org"]', "needs a `mail_server`"),
        ('[user_notices.webhooks]\n"https://example.org" = "slack"', "only for https://hooks"),
        ("[advice]\nenabled = true", "needs `user_notices.mail_server`"),
    ],
)
def test_settings_that_cannot_work_are_refused(tmp_path, toml, words):
    (file := tmp_path / "settings.toml").write_text(toml)
    with pytest.raises(UsageError, match=words) as refusal:
        load_settings({}, file, {})
    assert "hunter2" not in str(refusal.value)
