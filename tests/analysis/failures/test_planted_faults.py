"""Seeded simulations with planted faults."""

import random
import tempfile
from collections import Counter, namedtuple
from pathlib import Path

import pyarrow as pa
import pytest

from condorscope.analysis.failures import black_holes, timeline
from condorscope.analysis.failures.black_holes import MachinesNow, find_black_holes
from condorscope.analysis.failures.ending_files import EndingFiles
from condorscope.analysis.failures.endings import FIELDS, in_order_of_time, mask_specifics
from condorscope.analysis.failures.groups import group_failures
from condorscope.analysis.failures.incidents import find_incidents
from condorscope.model.jobs.endings import exit_name
from condorscope.model.jobs.job import JOB_SCHEMA
from tests.support.ads import NOW, as_history, finished
from tests.support.command import condorscope, condorscope_json

HOURS = 12 * 3600
COLUMNS = {name: JOB_SCHEMA.field(name).type for name in FIELDS}
COLUMNS |= {"time": "f8", "seconds": "f8", "kind": "str", "signature": "str", "is_last": "bool"}
Ending = namedtuple("Ending", COLUMNS, defaults=[None] * len(COLUMNS))


def ending(time, machine, owner, kind=None, seconds=900, **job):
    key = {
        "global_job_id": f"{machine}#{time}",
        "job_id": "1.0",
        "schedd": "ap",
        "status": "completed",
    }
    own = {
        "owner": owner,
        "command": "run",
        "workflow_id": owner,
        "working_folder": f"/home/{owner}",
    }
    how = {"seconds": seconds, "kind": kind, "signature": kind and f"{kind} 1", "is_last": True}
    return Ending(time=time, machine=machine, **key | own | job | how)


def ordinary(dice, machines=40, users=8):
    """Users fail at their own rates, some of them often, and half of that fast."""
    rates = {f"u{n}": dice.choice([0, 0.01, 0.05, 0.1, 0.3]) for n in range(users)}
    for machine in range(machines):
        for _ in range(80):
            owner = dice.choice(list(rates))
            failed = dice.random() < rates[owner]
            seconds = (
                dice.uniform(1, 30) if failed and dice.random() < 0.5 else dice.uniform(600, 1200)
            )
            yield ending(
                dice.uniform(0, HOURS), f"m{machine}", owner, "exit" if failed else None, seconds
            )


def examined(endings, now=None, part_size=10**6):
    columns = zip(*sorted(endings, key=lambda e: e.time), strict=True)
    table = pa.table(list(map(list, columns)), schema=pa.schema(COLUMNS))
    with tempfile.TemporaryDirectory() as folder:
        files = EndingFiles(Path(folder))
        for first in range(0, len(table), part_size):
            files.add(in_order_of_time(table.slice(first, part_size), {}))
        runs = timeline.EndingTimeline(files, is_private=lambda owner: False)
        incidents = find_incidents(runs)
        holes = find_black_holes(runs, now or MachinesNow(HOURS + 600))
        return incidents, holes, group_failures(runs, {})[0]


def test_black_holes_are_found_within_20_failures_and_healthy_machines_are_not_blamed():
    tally = Counter()
    for seed in range(40):
        dice = random.Random(seed)
        starts = {f"m{n}": dice.uniform(0.3, 0.9) * HOURS for n in range(1 + seed % 3)}
        endings = [e for e in ordinary(dice) if e.time < starts.get(e.machine, HOURS)]
        for machine, start in starts.items():
            kind, owners = dice.choice(["exit", "hold", "restart"]), dice.choice([1, 3, 8])
            for n in range(20):
                endings.append(
                    ending(start + 15 * n, machine, f"u{dice.randrange(owners)}", kind, 4)
                )
        incidents, holes, _ = examined(endings)
        blamed = {hole.machine for hole in holes}
        tally.update(
            planted=len(starts), found=len(blamed & starts.keys()), incidents=len(incidents)
        )
        tally.update(healthy=40 - len(starts), wronged=len(blamed - starts.keys()))
    assert tally["found"] >= 0.95 * tally["planted"]
    assert tally["wronged"] < 0.01 * tally["healthy"]
    assert tally["incidents"] <= 1


@pytest.mark.parametrize("elsewhere", [0, 1, 2, 10])
@pytest.mark.parametrize("earlier_successes", [0, 300])
def test_a_user_who_fails_everywhere_gets_no_machine_blamed(elsewhere, earlier_successes):
    endings = list(ordinary(random.Random(1)))
    endings += (ending(n, f"m{n % 40}", "bad", workflow_id="old") for n in range(earlier_successes))
    endings += (ending(HOURS + n, "m0", "bad", "exit", 1) for n in range(300))
    endings += (ending(HOURS + 9 * n, f"m{n + 1}", "bad", "exit", 1) for n in range(elsewhere))
    incidents, holes, groups = examined(endings)
    assert (incidents, holes) == ([], [])
    assert groups[0].owners == {"bad": 300 + elsewhere}
    assert groups[0].blame == "user" if elsewhere >= 2 else groups[0].blame != "infrastructure"


@pytest.mark.parametrize("seed", range(8))
def test_a_storage_outage_is_one_incident_and_no_black_hole(seed):
    dice = random.Random(seed)
    start = dice.uniform(0.2, 0.7) * HOURS
    users = ["u0", "u1", "u2", "u3"]
    endings = [e for e in ordinary(dice) if e.owner not in users or not 0 < e.time - start < 2400]
    for _ in range(400):
        owner = dice.choice(users)
        reason = (
            f"reading from file /data/shared/{owner}/in{dice.randrange(99)}: (errno 116) "
            "Stale file handle"
        )
        endings.append(
            ending(
                start + dice.uniform(0, 2400),
                f"m{dice.randrange(40)}",
                owner,
                "hold",
                2,
                hold_message=reason,
            )
        )
    (incident,), holes, groups = examined(endings)
    assert (incident.shared, incident.users, holes) == ({"path": "/data/shared"}, 4, [])
    assert abs(incident.since.timestamp() - start) < 60
    assert (groups[0].jobs, groups[0].blame) == (pytest.approx(400, abs=30), "infrastructure")


def test_ids_hosts_and_paths_are_masked_and_codes_are_named():
    reasons = (
        f"Error from slot1_{n}@n{n}.x.org: reading {path}: (errno 2) job {n}.0 on 10.0.0.{n}"
        for n, path in ((1, "/a/b.dat"), (22, "C:\\c\\d"))
    )
    assert set(map(mask_specifics, reasons)) == {
        "Error from HOST: reading PATH: (errno 2) job N on N"
    }
    assert (
        exit_name(-1073741819) == exit_name(3221225477) == "exit code 0xC0000005 (ACCESS_VIOLATION)"
    )


def test_the_command_on_an_imported_history(tmp_path):
    ads = [
        finished(n, Owner=f"u{n % 3}", Cmd="x", LastRemoteHost=f"slot1@ok{n % 7}.org")
        for n in range(90)
    ]
    fast = {
        "ExitCode": 1,
        "RemoteWallClockTime": 2.0,
        "LastRemoteHost": "slot1@bad.org",
        "Cmd": "x",
    }
    ads += (finished(100 + n, Owner=f"u{n % 3}", **fast, CompletionDate=NOW + n) for n in range(12))
    ads.append(finished(200, JobUniverse=7, Cmd="/usr/bin/condor_dagman", ExitCode=1))
    condorscope("import", stdin=as_history(ads).encode())
    found = condorscope_json("failures", "--since", "2026-09-01")
    assert (found["jobs"], found["failed"]) == (102, 12)
    assert [(h["machine"], h["jobs_lost"]) for h in found["black_holes"]] == [("bad.org", 12)]
    said = condorscope("failures", "--since", "2026-09-01").stdout
    assert 'requirements = Machine != "bad.org"' in said
    assert "Side: infrastructure" in said
    # The history is long past, and begins with this machine's failures.
    assert "bad.org was a black hole from 2026-09-21 14:13:20 UTC or earlier until" in said
    assert "No later job shows whether it has recovered." in said
    group = found["groups"][0]["id"]
    listed = condorscope("failures", "--since", "2026-09-01", "--owner", "u1", "--group", group)
    assert [line.split(",")[3] for line in listed.stdout.splitlines()[1:]] == ["u1"] * 4


def test_work_that_breaks_on_every_machine_at_once_gets_none_blamed():
    endings = list(ordinary(random.Random(2)))
    endings += (ending(HOURS - 3000 + 9 * n, f"m{n % 40}", "bad") for n in range(300))
    endings += (ending(HOURS + n, "m0", "bad", "exit", 1) for n in range(300))
    endings += (ending(HOURS + 9 * n, f"m{n % 3 + 1}", "bad", "exit", 1) for n in range(24))
    assert examined(endings)[1] == []


def with_black_hole(seed=3, start=HOURS / 2):
    """m0 fails 30 jobs of sound work in five minutes, and runs nothing after that."""
    endings = [
        e for e in ordinary(random.Random(seed)) if e.machine != "m0" or e.time < start - 900
    ]
    return endings + [ending(start + 10 * n, "m0", f"u{n % 8}", "signal", 2) for n in range(30)]


@pytest.mark.parametrize("offset", [-4 * 3600, -60, 100, 320, 4 * 3600])
@pytest.mark.parametrize("failure", ["exit", "signal"])
def test_a_users_own_bug_is_not_put_down_to_a_black_hole(offset, failure):
    start = HOURS / 2
    bugs = [ending(start + offset + n, f"m{n % 10}", "bug", failure, 1) for n in range(40)]
    _, (hole,), groups = examined(with_black_hole() + bugs)
    assert [(g.jobs, g.blame) for g in groups if "bug" in g.owners] == [(40, "user")]
    assert (hole.jobs_lost, hole.since.timestamp(), hole.last_failure.timestamp()) == (
        30,
        start,
        start + 290,
    )
    assert [g.jobs for g in groups if g.blame == "infrastructure"] == [30]


def test_a_bug_that_ran_only_on_a_former_black_hole_is_not_put_down_to_it():
    bugs = [ending(HOURS + n, "m0", "bug", "exit", 1) for n in range(8)]
    _, (hole,), groups = examined(with_black_hole() + bugs)
    assert (hole.jobs_lost, hole.ongoing, hole.may_be_older) == (30, False, False)
    assert [g.blame for g in groups if "bug" in g.owners] == ["unclear"]


def test_a_black_hole_is_ongoing_only_while_nothing_says_otherwise():
    last = HOURS / 2 + 290

    def state(*more, now=last + 600, running=None):
        table = running and pa.Table.from_pylist([{"machine": "m0"} | running])
        (hole,) = examined([*with_black_hole(), *more], MachinesNow(now, table))[1]
        return "ongoing" if hole.ongoing else "recovered" if hole.recovered else "unknown"

    assert state() == "ongoing"
    assert state(now=last + 3601) == state(now=None) == "unknown"
    assert state(ending(last + 400, "m0", "u1", seconds=300)) == "recovered"
    assert state(running={"last_started_at": last + 5, "last_wall_seconds": 500}) == "recovered"
    assert state(running={"last_started_at": last + 5, "last_wall_seconds": 2}) == "ongoing"
    # These began before the machine broke.
    assert state(ending(last + 400, "m0", "u1", seconds=5000)) == "ongoing"
    assert state(running={"last_started_at": last - 900, "last_wall_seconds": 1500}) == "ongoing"


def test_a_machine_that_breaks_again_is_a_black_hole_twice():
    endings = with_black_hole()
    endings += (ending(HOURS / 2 + 2000 + 900 * n, "m0", "u1") for n in range(3))
    endings += (ending(HOURS + 10 * n, "m0", f"u{n % 8}", "signal", 2) for n in range(15))
    holes = examined(endings)[1]
    assert [(h.jobs_lost, h.ongoing, h.recovered) for h in holes] == [
        (15, True, False),
        (30, False, True),
    ]


def burst(owner, kind, start=HOURS / 2, **job):
    return [ending(start + 3 * n, f"m{n % 40}", owner, kind, 1, **job) for n in range(80)]


NO_INPUT = {"hold_reason": "transfer_input_error", "hold_message": "reading /a/b: (errno 2) No"}
TOO_BIG = {"hold_reason": "job_out_of_resources", "hold_message": "Job has gone over memory limit"}


@pytest.mark.parametrize(
    ("first", "second", "job"),
    [("exit", "signal", {}), ("exit", "exit", {}), ("hold", "hold", NO_INPUT)],
)
@pytest.mark.parametrize("earlier_successes", [0, 50])
def test_two_bad_programs_at_once_are_no_incident(first, second, job, earlier_successes):
    endings = [*ordinary(random.Random(4)), *burst("ann", first, **job)]
    endings += burst("bob", second, **job)
    for owner in ("ann", "bob"):
        endings += (ending(n, f"m{n}", owner, workflow_id="old") for n in range(earlier_successes))
    incidents, holes, groups = examined(endings)
    assert (incidents, holes) == ([], [])
    assert {g.blame for g in groups if g.owners.keys() & {"ann", "bob"}} == {"user"}


def test_sound_users_who_run_out_of_memory_at_once_are_no_incident():
    endings = list(ordinary(random.Random(4)))
    endings += (e for owner in ("u0", "u1", "u2") for e in burst(owner, "hold", **TOO_BIG))
    assert examined(endings)[0] == []


def test_sound_work_that_breaks_at_once_is_an_incident_and_a_bad_program_is_no_part_of_it():
    endings = [e for e in ordinary(random.Random(4)) if abs(e.time - HOURS / 2) > 600]
    endings += [*burst("u0", "exit"), *burst("u1", "exit"), *burst("bug", "signal")]
    (incident,), _, groups = examined(endings)
    assert (incident.failures, incident.users) == (160, 2)
    assert [g.blame for g in groups if "bug" in g.owners] == ["user"]


def test_the_verdicts_do_not_depend_on_where_a_long_range_is_cut(monkeypatch):
    endings = [e for e in with_black_hole(start=0.8 * HOURS) if abs(e.time - HOURS / 2) > 600]
    endings += (e for owner in ("u0", "u1") for e in burst(owner, "exit", site="far"))
    whole = (incident,), (hole,), _ = examined(endings)
    assert (incident.failures, incident.shared["site"], hole.machine) == (160, "far", "m0")
    for module in (timeline, black_holes):
        monkeypatch.setattr(module, "RUNS_AT_ONCE", 23)
    assert examined(endings, part_size=29) == whole
