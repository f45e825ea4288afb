"""`machines`, `waste`, and the times in a table of jobs."""

import csv
import json
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace
from zoneinfo import ZoneInfo

import pytest
from typer.testing import CliRunner

from condorscope.cli.main import make_app
from condorscope.model.errors import UsageError
from condorscope.model.units import formatting
from condorscope.outputs.job_columns import COLUMNS


def run(server, *words):
    command = [*words, "--server", server.url]
    return CliRunner().invoke(make_app(), command, catch_exceptions=False).stdout


def test_machines_are_those_of_the_page_in_each_form(demo):
    names = [m["machine"] for m in demo.api("machines", presence="online")["machines"]][:2]
    wanted = 'Machine == "{}" || Machine == "{}"'.format(*names)
    assert [line.split()[0] for line in run(demo, "machines", wanted).splitlines()[1:]] == names
    rows = csv.DictReader(run(demo, "machines", wanted, "--csv").splitlines())
    assert [row["machine"] for row in rows] == names
    assert json.loads(run(demo, "machines", wanted, "--json"))["total"] == len(names)


def test_waste_is_that_of_the_page_in_each_form(demo):
    until = f"{datetime.now(UTC) - timedelta(minutes=10):%FT%T}"
    users = demo.api("waste", resource="memory_bytes", until=until)["users"]
    asked = "waste", "--resource", "memory", "--until", until
    assert len(users) > 1
    rows = csv.DictReader(run(demo, *asked, "--csv").splitlines())
    assert [(row["owner"], float(row["wasted"])) for row in rows] == [
        (user["owner"], pytest.approx(user["wasted"])) for user in users
    ]
    heading, first = run(demo, *asked).splitlines()[2:4]
    assert ("Idle GiB hours" in heading, first.split()[0]) == (True, users[0]["owner"])


@pytest.mark.parametrize(
    ("words", "refusal"),
    [
        (["machines", 'ClaimId == "x"'], "can hold secrets"),
        (["machines", 'regexp("(a+)+$", Name)'], "for ever"),
        (["machines", "--state", "up"], "The states are"),
        (["machines", "--sort", "capacity_core"], "Did you mean capacity_cores"),
        (["machines", "--json", "--csv"], "do not mix"),
        (["waste", "--schedd", "ap"], "all its schedds"),
        (["jobs", "--pool", "127.0.0.1:1", "--data", "x"], "Give one"),
    ],
)
def test_what_cannot_be_answered_is_refused(demo, words, refusal):
    with pytest.raises(UsageError, match=refusal):
        run(demo, *words)


@pytest.mark.parametrize(
    ("months", "heading", "cells"),
    [
        ([1], "Finished (CET)", ["2026-01-01 13:00:00"]),
        ([1, 7], "Finished (CEST/CET)", ["2026-01-01 13:00:00 CET", "2026-07-01 14:00:00 CEST"]),
    ],
)
def test_a_tables_times_are_local_and_name_their_zone(months, heading, cells):
    jobs = [SimpleNamespace(finished_at=datetime(2026, m, 1, 12, tzinfo=UTC)) for m in months]
    before = formatting.reader_zone.set(ZoneInfo("Europe/Berlin"))
    try:
        assert COLUMNS["finished_at"].in_local_time(jobs) == (heading, cells)
    finally:
        formatting.reader_zone.reset(before)
