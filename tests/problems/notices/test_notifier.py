"""What the admin is told and when, on a simulated clock."""

from dataclasses import replace

import pytest

from condorscope.collect.snapshot import ExpectedMachine, ExpectedMachines
from condorscope.model.errors import StoreError
from condorscope.model.problems import AddressState
from condorscope.model.units.times import DAY
from condorscope.problems import log
from condorscope.problems.notices.addresses import NoticeAddress
from condorscope.problems.notices.message import Message
from tests.support.ads import NOW, parent
from tests.support.notices import PUBLIC_URL
from tests.support.notifier import ADMIN, Desk
from tests.support.problems import DaemonPool, SimulatedServer, live_snapshot

HOUR = 3600
OTHER = "json://127.0.0.1/other"


@pytest.fixture
def desk(calendar):
    return Desk(calendar)


def test_a_notice_says_what_since_when_and_what_to_do_and_its_recovery_how_long(desk):
    problem = desk.begin()
    start = f"{desk.moment():%Y-%m-%d %H:%M:%S} UTC"
    desk.wait(15)
    assert desk.sent == []
    desk.wait(735)
    desk.end(problem)
    desk.wait(DAY, step=600)

    assert desk.titles == [
        "ap is down [lab]",
        "Recovered after 12 min 30 s (was: ap is down) [lab]",
    ]
    notice = desk.sent[0][1]
    for words in start, "It said nothing.", "SchedLog", f"{PUBLIC_URL}/problems/{problem}":
        assert words in notice.text
        assert words in notice.html
    told = desk.log.own()[0].told
    assert [(each.kind, bool(each.delivered_at)) for each in told] == [
        ("opened", True),
        ("ended", True),
    ]


def test_a_restart_at_any_moment_neither_loses_nor_repeats(desk, monkeypatch):
    def die(*_, **__):
        raise SystemExit

    problem = desk.begin()
    desk.log.save()
    monkeypatch.setattr(desk.outbox, "put", die)
    with pytest.raises(SystemExit):
        desk.wait(30)
    for step in range(12):
        desk.restart()
        desk.wait(15, is_delivering=step % 3 == 2)
        if step == 0:
            desk.end(problem)
    assert [title.split()[0] for title in desk.titles] == ["ap", "Recovered"]


def test_the_store_being_down_is_told_once(desk):
    desk.store.is_down = True
    problem = desk.begin("StoreFailing", "store", None)
    desk.wait(300)
    assert desk.titles == ["store is down"]
    with pytest.raises(StoreError):
        desk.log.save()
    desk.store.is_down = False
    desk.outbox.refresh()
    desk.end(problem)
    desk.restart()
    desk.wait(300)
    assert desk.titles[1:] == ["Recovered after 5 min (was: store is down)"]


def test_an_end_is_worded_as_what_it_is(desk):
    gone, unseen = desk.begin(subject="gone"), desk.begin(subject="unseen")
    desk.wait(60)
    desk.end(gone, ending="It is no longer watched.")
    desk.change(unseen, unknown_since=desk.moment())
    desk.wait(540)
    desk.end(unseen)
    desk.wait(60)
    assert desk.titles == [
        "2 schedds have HTCondorScheddDown [lab]",
        "Closed without a recovery: gone is down [lab]",
        "Recovered after at most 10 min (was: unseen is down) [lab]",
    ]


def test_no_recovery_for_an_event_or_for_what_was_never_told(calendar):
    desk = Desk(calendar, rules={"HTCondorWorkflowFailed": {"notify": True}})
    desk.end(desk.begin())
    desk.begin("JobHeldLong", "ada")
    event = desk.begin("WorkflowFailed", "dag")
    desk.wait(9 * HOUR, step=300)
    desk.end(event)
    desk.wait(HOUR)
    assert desk.titles == ["dag is down [lab]"]


@pytest.mark.parametrize(("repeat", "reminders"), [("4h", 2), ("3h", 3), ("0s", 0)])
def test_what_stays_open_is_repeated_together(calendar, repeat, reminders):
    desk = Desk(calendar, repeat=repeat)
    desk.begin()
    desk.wait(HOUR)
    desk.begin("CollectorDown", "cm")
    desk.wait(9 * HOUR, step=60)
    assert desk.titles[2:] == ["Still open: ap is down (and 1 more) [lab]"] * reminders


@pytest.mark.parametrize("cause", ["acknowledged", "silenced", "unknown", "undelivered"])
def test_no_repeat(desk, cause):
    problem = desk.begin()
    desk.wait(60, is_delivering=cause != "undelivered")
    if cause == "acknowledged":
        desk.log.acknowledge(problem, "ann", "")
    elif cause == "silenced":
        desk.log.silence(None, "ap", DAY, "ann")
    elif cause == "unknown":
        desk.change(problem, unknown_since=desk.moment())
    desk.wait(13 * HOUR, step=600, is_delivering=False)
    desk.deliver()
    assert desk.titles == ["ap is down [lab]"]


def test_a_silenced_problem_is_told_when_its_silence_ends(desk):
    desk.log.silence("HTCondorScheddDown", None, HOUR, "ann")
    desk.begin()
    desk.wait(HOUR - 15)
    assert desk.sent == []
    desk.wait(60)
    assert desk.titles == ["ap is down [lab]"]


def test_a_machine_that_comes_and_goes_is_told_of_twice(desk):
    problem = desk.begin("MachineMissing", "node")
    for returns in range(1, 10):
        desk.wait(600)
        desk.end(problem)
        desk.wait(600)
        desk.change(problem, until=None, recurrences=returns)
    desk.end(problem)
    desk.wait(HOUR)
    assert [title.split()[0] for title in desk.titles] == ["node", "Recovered"] * 2
    assert "came and went for 3 h" in desk.sent[-1][1].text


def test_a_schedd_that_comes_and_goes_is_told_of_three_times(desk, monkeypatch):
    monkeypatch.setattr(log, "clock", lambda: desk.calendar.now)
    desk.restart()
    for _ in range(18):
        problem = desk.begin()
        desk.wait(300)
        desk.end(problem)
        desk.wait(420)
        desk.log.tidy(DAY)
    desk.wait(HOUR)
    assert [title.split()[0] for title in desk.titles] == ["ap", "Recovered"] * 3


def test_routes(calendar):
    routes = [
        {"urls": [OTHER], "pools": ["grid"], "exclusive": True},
        {"urls": [OTHER], "rules": ["HTCondorJobHeldLong", "HTCondorCollectorDown"]},
    ]
    desk = Desk(calendar, routes=routes)
    for rule, subject, pool in (
        ("ScheddDown", "ap1", "lab"),
        ("ScheddDown", "ap2", "grid"),
        ("CollectorDown", "cm", "lab"),
        ("JobHeldLong", "ada", "lab"),
        ("NoticesFailing", NoticeAddress(ADMIN).name, None),
    ):
        desk.begin(rule, subject, pool)
        desk.wait(60)
    assert [(url, message.title.split()[0]) for url, message in desk.sent] == [
        *((ADMIN, "ap1"), (OTHER, "ap2")),
        *((ADMIN, "cm"), (OTHER, "cm"), (OTHER, "ada")),
    ]


def test_a_notice_that_finds_the_outbox_full_goes_later(desk):
    for number in range(240):
        desk.outbox.put(str(number), NoticeAddress(ADMIN), Message("Old", "Old"), is_urgent=True)
    desk.begin()
    desk.wait(120)
    assert desk.titles[240:] == ["ap is down [lab]"]


@pytest.mark.parametrize(("minutes", "at_once"), [(5, 1), (45, 1), (120, 1), (180, 50)])
def test_a_bad_night_with_500_machines_lost_sends_at_most_five_messages(desk, minutes, at_once):
    lost = []
    # Each minute while something changes, and more seldom in between.
    for minute in sorted({*range(0, 600, 10), *range(min(minutes, 120)), *range(420, 470)}):
        desk.calendar.now = NOW + 60 * minute
        while len(lost) < min(500, (minute * 500 // minutes // at_once + 1) * at_once):
            lost.append(desk.begin("MachineMissing", f"node{len(lost)}"))
        # After seven hours they come back, over 50 minutes.
        desk.end(*lost[max(0, (minute - 420) * 10) : max(0, (minute - 419) * 10)])
        desk.wait(60, step=60)
    assert len(desk.titles) <= 5, desk.titles
    told = {(each.told[0].kind, each.told[-1].kind) for each in desk.log.own()}
    assert told == {("opened", "ended")}
    assert any(title.startswith("500 machines are missing, ") for title in desk.titles)


def served(desk):
    """The desk's notifier behind the real rules."""
    server = SimulatedServer(type("Store", (), {"problems": desk.store}))
    desk.restart(server.log)
    return server


def lab(machines, away=0):
    names = [f"node{number}" for number in range(machines)]
    pool = DaemonPool([parent(machine=name) for name in names[away:]], {"ap": []})
    expected = ExpectedMachines({name: ExpectedMachine(name, "lab") for name in names})
    return replace(live_snapshot(lab=pool), expected=expected)


def test_a_healthy_week_sends_nothing_and_the_bad_night_after_it_little(desk, calendar):
    server = served(desk)
    for hour in range(7 * 24):
        # Each day a machine reboots, which takes less than its rule's delay.
        for away in (1, 1, 0) if hour % 24 == 0 else (0,):
            server.see(lab(3, away))
            desk.wait(120, step=120)
        calendar.now = NOW + (hour + 1) * HOUR
    assert desk.sent == []

    for away in (*range(20, 501, 160), 500, 500, 300, 0, 0):
        server.see(lab(501, away))
        desk.wait(HOUR if away == 500 else 600, step=300)
    assert 2 <= len(desk.titles) <= 5, desk.titles
    assert desk.titles[-1].startswith("Recovered: 500 machines")


def test_an_address_that_fails_is_a_problem(desk, calendar):
    server, name = served(desk), "json address 1234"
    failing = AddressState("id", name, f"{name} at hook", True, 2, None, None, "it is down")
    for calendar.now in (NOW, NOW + 300):
        found = server.see(lab(1), addresses=[failing])
    assert "at hook: it is down" in found["NoticesFailing", name].evidence[0]
    untried = server.see(lab(1), addresses=[replace(failing, failure=None)])
    assert untried["NoticesFailing", name].unknown_since
    assert server.see(lab(1), addresses=[replace(failing, failure=None, waiting=0)]) == {}
