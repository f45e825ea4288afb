"""What subscribers are told, of a scripted schedd on a clock that the test moves."""

import time
from types import SimpleNamespace

import pytest

from condorscope.auth.accounts import User
from condorscope.auth.viewer import Grant
from condorscope.model.causes import Cause, Failure
from condorscope.model.errors import StoreError
from condorscope.opensearch_client.endpoint import Endpoint
from condorscope.problems.users import survey
from condorscope.problems.users.subscriptions import EVENTS, WatchedWorkflow
from condorscope.store.folder import DataFolder
from condorscope.store.opensearch.store import OpenSearchStore
from tests.support.ads import NOW, finished, job
from tests.support.mailings import MAIL_SERVER, MailingServer

SETTINGS = {
    "access": "users",
    "user_notices": {"mail_server": MAIL_SERVER, "mail_domains": ["example.org"]},
}
SCAN = {"JobBatchName": "scan"}
DAGMAN = {"JobStatus": 2, "JobUniverse": 7, "Cmd": "/usr/bin/condor_dagman"}


@pytest.fixture
def told(calendar):
    def run(server, minutes=5):
        """The messages of so many minutes, in a round each but in at most three."""
        messages = []
        for _ in range(rounds := min(minutes, 3)):
            calendar.now += 60 * minutes // rounds
            messages += (notice.message for notice in server.step())
        return messages

    return run


def subscribed(store, queue=(), events=EVENTS, login="alice", owner=None, workflow=None):
    server = MailingServer(store, queue, **SETTINGS)
    server.services.accounts.set_user(login, User("none"))
    viewer = server.services.accounts.viewer_of(login)
    server.subscriptions.add(viewer, [owner or login], events, f"{login}@example.org", workflow)
    return server


def ended(cluster, proc=0, **more):
    now = int(time.time())
    return finished(cluster, proc, CompletionDate=now, EnteredCurrentStatus=now, **more)


def held(cluster, proc=0, **more):
    reason = f"Error from slot1_{proc}@node1: Job has gone over cgroup memory limit of 1024 MB."
    hold = {"JobStatus": 5, "HoldReasonCode": 34, "HoldReason": reason}
    return job(cluster, proc, **hold | {"EnteredCurrentStatus": int(time.time())} | more)


def titles(messages):
    return [message.title for message in messages]


def test_ten_thousand_jobs_held_over_minutes_are_one_message(embedded, told):
    server, queue, messages = subscribed(embedded), [], []
    for part in range(4):
        queue += [held(1, proc, **SCAN) for proc in range(part * 2500, (part + 1) * 2500)]
        server.show([*queue, held(2, Owner="bob")])
        messages += told(server, 2)
    (message,) = messages + told(server, 2)
    assert message.title == "10,000 jobs are held"
    assert "Each was held because it used more memory than it asked for." in message.text
    # Half as much again as the 1024 MB that it was stopped at.
    assert "request_memory = 1536 MB" in message.text


def test_holds_are_told_once_and_their_workflow_is_not_called_stuck_too(embedded, told, calendar):
    server = subscribed(embedded, queue := [held(cluster) for cluster in range(1, 9)])
    assert titles(told(server)) == ["8 jobs are held"]
    server = MailingServer(embedded, [*queue, held(1, 1)], **SETTINGS)
    told(server, 1)
    calendar.now += 7200
    assert told(server) == []
    server.show([held(1)])
    assert titles(told(server)) == ["1 job is held"]


def test_holds_under_the_name_of_a_batch_that_has_ended_are_news(embedded, told):
    server = subscribed(embedded, [held(1, **SCAN)], ["held"])
    assert titles(told(server)) == ["1 job is held"]
    server.finish(ended(1, **SCAN, JobStatus=3))
    server.show([])
    assert told(server) == []
    server.show([held(2, **SCAN)])
    assert titles(told(server)) == ["1 job is held"]


def test_a_hold_on_purpose_is_no_news_but_one_by_an_admin_is(embedded, told):
    def by(cluster, user):
        return held(cluster, HoldReasonCode=1, HoldReason=f"via condor_hold (by user {user})")

    queue = [by(1, "alice"), by(2, "root"), held(3, HoldReasonCode=15)]
    (message,) = told(subscribed(embedded, queue, ["held"]))
    assert message.title == "1 job is held"
    assert "Ask root why" in message.text


def test_an_end_is_told_once_and_only_when_it_is_certain(store, told):
    server = subscribed(store, [job(1, **SCAN), job(2, **SCAN)])
    assert told(server, 1) == []
    server.finish(ended(1, **SCAN))
    server.is_down = True
    assert told(server, 4) == []
    # The second has left the queue, and the history that has it is still being read.
    server.is_down, server.history_at = False, time.time()
    server.show([])
    assert told(server, 4) == []
    server.finish(ended(2, **SCAN, ExitCode=4))
    server.history_at = None
    (message,) = told(server, 3)
    assert message.title == "scan failed"
    assert "Of 2 jobs: 1 succeeded, 1 failed." in message.text
    assert told(MailingServer(store, **SETTINGS), 12) == []


def test_of_two_servers_one_tells_and_the_other_takes_over(
    opensearch_store, opensearch, prefix, tmp_path, told, calendar
):
    first = subscribed(opensearch_store, queue := [held(1)])
    with OpenSearchStore(DataFolder(tmp_path / "two"), Endpoint(opensearch.url), prefix) as store:
        second = MailingServer(store, queue, **SETTINGS)
        both = SimpleNamespace(step=lambda: first.step() + second.step())
        assert titles(told(both, 3)) == ["1 job is held"]
        second.finish(ended(2, **SCAN))
        calendar.now += 3600
        assert titles(told(second, 3)) == ["scan succeeded"]


def test_what_ended_while_the_server_was_down_is_told_despite_a_pause(embedded, told, calendar):
    told(subscribed(embedded, [job(1)]))
    calendar.now += 3600
    server = MailingServer(embedded, [held(2)], **SETTINGS)
    server.finish(ended(1, **SCAN))
    calendar.now += 2 * 86400
    server.history_at = NOW
    assert titles(told(server, 3)) == ["1 job is held"]
    server.history_at = None
    assert titles(told(server, 12)) == ["scan succeeded"]


def test_a_death_before_the_outbox_has_it_loses_nothing(embedded, told, monkeypatch):
    def dies(*_, **named):
        raise StoreError(Failure(Cause.OTHER))

    server = subscribed(embedded)
    server.finish(ended(1, **SCAN))
    monkeypatch.setattr(server.outbox, "put", dies)
    assert told(server) == []
    assert titles(told(MailingServer(embedded, **SETTINGS), 15)) == ["scan succeeded"]


def test_a_named_batch_counts_all_of_this_run_and_none_of_the_last(embedded, told, calendar):
    server = subscribed(embedded, [job(1, **SCAN), job(2, **SCAN)], ["fails"])
    told(server, 1)
    server.finish(ended(1, **SCAN, ExitCode=1))
    for _ in range(3):
        calendar.now += 7200
        assert told(server, 1) == []
    server.finish(ended(2, **SCAN))
    (message,) = told(server)
    assert "Of 2 jobs: 1 succeeded, 1 failed." in message.text
    server.finish(ended(3, **SCAN, QDate=calendar.now - 10))
    assert told(server, 15) == []


def test_what_ended_before_the_subscription_is_no_news(embedded, told, calendar):
    calendar.now += 60
    server = subscribed(embedded)
    server.finish(finished(1))
    assert told(server) == []


def test_a_stuck_workflow_is_told_once_also_while_matching_is_unknown(embedded, told, calendar):
    server, messages = subscribed(embedded, [job(1, **SCAN)]), []
    for unmatched in ({("ap", "batch:alice:scan")}, None, {("ap", "batch:alice:scan")}):
        server.unmatched = unmatched
        assert told(server, 2) == []
        calendar.now += 1800
        messages += told(server, 1)
    assert titles(messages) == ["scan is stuck"]
    assert "condorscope why 1 --schedd ap" in messages[0].text


def test_one_workflow_has_its_subdags_and_its_subscription_ends_with_it(embedded, told):
    inner = {"DAGManJobId": 3, "DAGNodeName": "S"}
    queue = [job(3, **DAGMAN), job(5, **DAGMAN, **inner), held(6, DAGManJobId=5), held(9)]
    server = subscribed(embedded, queue, workflow=WatchedWorkflow("ap", "dag:3", "main"))
    assert titles(told(server, 15)) == ["1 job is held"]
    over = DAGMAN | {"JobStatus": 4}
    server.finish(ended(5, **over, **inner), ended(6, DAGManJobId=5), ended(9))
    assert told(server) == []
    server.finish(ended(3, **over, JobBatchName="main"))
    assert titles(told(server)) == ["main succeeded"]
    assert told(server, 1) == []
    assert server.subscriptions.all() == []


@pytest.mark.parametrize("change", ["nothing", "share", "user"])
def test_the_readers_rights_count_as_they_are_when_it_is_sent(embedded, told, change):
    workflow, grant = WatchedWorkflow("ap", "cluster:1", "1"), Grant("ap", "alice", "cluster:1")
    server = subscribed(embedded, [held(1)], login="bob", owner="alice", workflow=workflow)
    server.services.accounts.share(grant, "cluster:1", ["bob"])
    assert told(server, 1) == []
    if change == "share":
        server.services.accounts.share(grant, "cluster:1", [])
    if change == "user":
        server.services.accounts.remove_user("bob")
    assert len(told(server)) == (change == "nothing")
    assert len(server.subscriptions.all()) == (change != "user")


def test_text_from_an_ad_stays_text(embedded, told):
    server = subscribed(embedded, [held(1, JobBatchName="<b>x</b>", HoldReason="a `<img src=x>`")])
    (message,) = told(server)
    assert "&lt;b&gt;x" in message.html
    assert "<img" not in message.html


def test_the_jobs_are_read_once_for_all_subscribers_and_not_for_none(embedded, told, monkeypatch):
    surveys, served = [], survey.served_batches
    monkeypatch.setattr(survey, "served_batches", lambda *a: surveys.append(a) or served(*a))
    queue = [held(number, Owner=f"user{number}") for number in range(1, 31)]
    server = MailingServer(embedded, queue, **SETTINGS | {"access": "proxy"})
    assert (told(server), surveys) == ([], [])
    for login in (ad["Owner"] for ad in queue):
        viewer = server.services.accounts.viewer_of(login)
        server.subscriptions.add(viewer, [login], EVENTS, f"{login}@example.org")
    assert titles(told(server, 3)) == ["1 job is held"] * 30
    assert len(surveys) == 3
