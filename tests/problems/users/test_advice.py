"""Advice by mail, on a clock that the test moves."""

import re
import time

from condorscope.auth.accounts import User
from tests.support.ads import finished
from tests.support.mailings import MAIL_SERVER, MailingServer

DAY = 86400
ADVICE = {"enabled": True, "mail_domain": "example.org", "least_core_hours": 50}


def work(cluster, owner="alice", cores=8, jobs=12):
    """Each job held its cores for an hour, and kept nine tenths of one busy."""
    end = int(time.time())
    ad = dict.fromkeys(("JobStartDate", "JobCurrentStartDate", "QDate"), end - 3600)
    ad |= {"CompletionDate": end, "EnteredCurrentStatus": end, "RemoteWallClockTime": 3600}
    ad |= {"RemoteUserCpu": 3220.0, "CommittedTime": 3600, "RequestCpus": cores, "MemoryUsage": 900}
    named = {"Owner": owner, "Cmd": f"/bin/{owner[0]}-fit.sh", "JobBatchName": "scan"}
    return [finished(cluster, proc, **ad, **named, TotalSubmitProcs=jobs) for proc in range(jobs)]


def advising(store, **advice):
    mail = {"mail_server": MAIL_SERVER}
    settings = {"access": "users", "sign_in": {"admins": ["root"]}, "user_notices": mail}
    return MailingServer(store, advice=ADVICE | advice, **settings)


def test_it_has_their_own_figures_and_lines_at_most_once_a_week(store, calendar):
    server, sent = advising(store), {}
    for day in range(10):
        server = advising(store) if day == 3 else server
        if day in (0, 6):
            server.finish(*work(day + 1), *work(day + 100, "bob", cores=1))
        if notices := server.step():
            sent[day] = notices
        calendar.now += DAY
    assert {day: [n.recipient for n in notices] for day, notices in sent.items()} == {
        1: ["alice@example.org"],
        8: ["alice@example.org"],
    }
    text = sent[1][0].message.text
    # 12 jobs of 7.1 idle cores for an hour.
    assert re.search(r"In 12 jobs, (at least )?85.2 core hours stood idle, which is 89%", text)
    assert "For a-fit.sh in scan, write in the submit file:\n    request_cpus = 1\n" in text
    assert "bob" not in text


def test_off_it_is_only_previewed_and_a_user_sees_only_their_own(embedded, calendar):
    server = advising(embedded, enabled=False, addresses={"bob": "robert@example.com"})
    server.finish(*work(1), *work(2, "bob", cores=16), *work(3, "eve@example.com,x", cores=32))
    for login in ("root", "alice"):
        server.services.accounts.set_user(login, User("none"))
    for _ in range(2):
        calendar.now += DAY
        assert server.step() == []
    with server.client("root") as admin, server.client("alice") as alice:
        mails = admin.get("/api/v1/advice").json()["mails"]
        assert [mail["to"] for mail in mails] == [None, "robert@example.com", "alice@example.org"]
        page = alice.get("/advice").text
        assert "request_cpus = 1" in page
        assert "b-fit.sh" not in page


def test_opting_out_needs_no_account_but_a_confirmation(embedded, calendar):
    server = advising(embedded)

    def a_week_later():
        calendar.now += 7 * DAY
        server.finish(*work(calendar.now // DAY))
        calendar.now += 1
        return server.step()

    server.step()
    (notice,) = a_week_later()
    key = {"key": re.search(r"/unsubscribe\?key=(\w+)", notice.message.text)[1]}
    with server.client() as stranger:
        assert "Send me no more advice" in stranger.get("/unsubscribe", params=key).text
        assert len(a_week_later()) == 1
        stopped = stranger.post("/unsubscribe", data=key, follow_redirects=True)
        assert "No more advice is sent" in stopped.text
        assert a_week_later() == []
        stranger.post("/unsubscribe", data=key | {"undo": "1"})
        assert len(a_week_later()) == 1
