"""The digest's figures, against arithmetic."""

from dataclasses import replace

import pytest
from pydantic import TypeAdapter

from condorscope.auth.accounts import User
from condorscope.collect.trend_samples import samples_of
from condorscope.model.history import Gap, GapCause
from condorscope.model.problems import Problem, SubjectKind
from condorscope.model.units.formatting import DASH
from condorscope.model.units.times import moment
from condorscope.problems.digest.figures import Digest
from condorscope.problems.digest.wording import digest_letter
from tests.support.ads import NOW, finished, job
from tests.support.mailings import MailingServer
from tests.support.problems import Calendar

HOUR, DAY = 3600, 86400


def ran(cluster, ago, waited=60, cores=1, **more):
    """It ran for an hour and kept half a core busy."""
    end = NOW - ago
    times = dict.fromkeys(("JobStartDate", "JobCurrentStartDate"), end - HOUR)
    times |= {"CompletionDate": end, "EnteredCurrentStatus": end, "QDate": end - HOUR - waited}
    used = {"RemoteWallClockTime": HOUR, "CommittedTime": HOUR, "RemoteUserCpu": 1800.0}
    return finished(cluster, **times, **used, RemoteSysCpu=0.0, RequestCpus=cores, **more)


def watch_slots(store, ago, hours, allocated):
    slots = {("", "capacity"): 10, ("", "allocated"): allocated}
    samples = list(samples_of("cores", "lab", "slots", False, slots))
    store.trends.add_samples(NOW - ago, hours * HOUR, 60, samples)


def problem(subject, since, until=None, **more):
    return Problem(
        *(subject, "HTCondorScheddDown", subject, SubjectKind.SCHEDD, "lab", "critical"),
        *(f"{subject} is down", [], "/", moment(NOW - since), moment(NOW - since)),
        until=until and moment(NOW - until),
        **more,
    )


def filled(store, monkeypatch, **settings):
    Calendar(monkeypatch)
    server = MailingServer(store, [job(30, QDate=NOW - 500)], **settings)
    server.finish(
        ran(1, 3 * DAY),
        *(ran(2 + n, DAY + HOUR) for n in range(8)),
        *(ran(10 + n, HOUR, waited=10 * (n + 1)) for n in range(9)),
        ran(20, HOUR, waited=1000, cores=7, Owner="bob", ExitCode=3, Cmd="/home/bob/private.sh"),
    )
    watch_slots(store, DAY, 24, allocated=6)
    log = server.services.problems
    log.refresh(["lab"], 60)
    long_over, short = problem("old", 3 * DAY, 2 * DAY), problem("short", 600)
    bobs = replace(problem("bob's work", 600, owner="bob"), rule="HTCondorWorkflowStuck")
    log.record(lambda known: [long_over, short, problem("ap", 3 * HOUR, HOUR), bobs])
    return server


def test_its_figures(store, monkeypatch):
    server = filled(store, monkeypatch)
    watch_slots(store, 2 * DAY, 24, allocated=4)
    with server.client() as client:
        digest, page = client.get("/api/v1/digest").json(), client.get("/digest").text
    hours = {"capacity_hours": 240, "allocated_hours": 144, "share": 0.6, "earlier_share": 0.4}
    assert digest["capacity"] == [{"resource": "cores", **hours}]
    assert (digest["usage"]["core_hours"], digest["earlier_usage"]["core_hours"]) == (16, 8)
    assert [(u["name"], u["core_hours"]) for u in digest["top_users"]] == [("alice", 9), ("bob", 7)]
    assert list(digest["waits"].values()) == [10, (450 + 1000) / 10, 1000, 50, 90, 1, 500]
    assert (digest["failures"]["jobs"], digest["failures"]["failed"]) == (10, 1)
    assert [(u["owner"], u["wasted"]) for u in digest["waste"][0]["users"]] == [
        ("bob", 6.5),
        ("alice", 4.5),
    ]
    assert digest["gaps"] == []
    for words in (
        "60% of cores allocated, 3 problems",
        "60% of the cores were allocated, against 40% before: 144 of 240 core hours.",
        "+100%",
        "Critical: ap is down. From Mon Sep 21 11:13, for 2 h. 1 more of this kind, 1 of them",
    ):
        assert words in page


def test_a_count_with_the_running_jobs_is_not_compared_with_one_without(embedded, monkeypatch):
    server = filled(embedded, monkeypatch)
    started = dict.fromkeys(
        ("JobStartDate", "JobCurrentStartDate", "EnteredCurrentStatus"), NOW - 60
    )
    server.show(
        [
            job(
                30,
                JobStatus=2,
                NumJobStarts=1,
                ShadowBday=NOW - 60,
                ServerTime=NOW,
                RemoteWallClockTime=0,
                **started,
            )
        ]
    )
    Calendar(monkeypatch).now += 5
    with server.client() as client:
        digest = TypeAdapter(Digest).validate_json(client.get("/api/v1/digest").content)
    lines = [" ".join(line.split()) for line in digest_letter(digest).text(None).splitlines()]
    assert f"Jobs ended or running 11 {DASH} {DASH}" in lines


def test_a_step_that_reaches_beyond_the_period_adds_no_capacity(embedded, monkeypatch):
    server = filled(embedded, monkeypatch)
    watch_slots(embedded, HOUR, 2, allocated=5)
    with server.client() as client:
        (use,) = client.get("/api/v1/digest?since=1h").json()["capacity"]
    assert (use["capacity_hours"], use["allocated_hours"]) == (10, 5)


def test_a_part_is_marked_and_never_compared(embedded, monkeypatch):
    server = filled(embedded, monkeypatch)
    watch_slots(embedded, 2 * DAY, 12, allocated=4)

    def digest_with_gap(ago):
        gap = Gap("lab", "ap", moment(NOW - ago - 60), moment(NOW - ago), None, "", GapCause.CAP)
        server.gaps = (gap,)
        return client.get("/api/v1/digest").json(), client.get("/digest").text

    with server.client() as client:
        digest, page = digest_with_gap(DAY + HOUR)
        assert (digest["is_partial"], digest["earlier_usage"]) == (False, None)
        assert digest["capacity"][0]["earlier_share"] is None
        assert "not compared" in page
        digest, page = digest_with_gap(HOUR)
        assert "≥ 16" in page
        assert "The history of ap has a gap" in digest["gaps"][0]
        server.is_down = True
        assert client.get("/api/v1/digest").json()["waits"]["idle_now"] is None
        earlier = client.get("/digest", params={"since": "4d", "until": "84h"}).text
        assert "None was seen while the pool was watched" in earlier
        assert "no problem" not in earlier
        assert client.get("/api/v1/digest", params={"since": "2030"}).status_code == 400


@pytest.mark.parametrize(("login", "is_shown"), [("alice", False), ("root", True)])
def test_it_has_only_what_its_reader_may_see(embedded, monkeypatch, login, is_shown):
    server = filled(embedded, monkeypatch, access="users", sign_in={"admins": ["root"]})
    server.services.accounts.set_user(login, User("none"))
    with server.client(login) as client:
        text = client.get("/api/v1/digest").text
        assert ("private.sh" in text, "bob's work" in text) == (is_shown, is_shown)
        assert is_shown or client.post("/api/v1/digest/send").status_code == 403
