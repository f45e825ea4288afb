"""Ranges that begin before what is kept, or was ever collected."""

import csv
import io
import re
import time
from contextlib import ExitStack

import pytest

from condorscope.collect.trend_samples import samples_of
from condorscope.model.history import Cursor, HistoryKind
from condorscope.model.units.formatting import DASH
from condorscope.store.duckdb.store import EmbeddedStore
from condorscope.store.folder import DataFolder
from condorscope.store.history import HistoryProgress, HistoryStream
from tests.support.ads import batch, finished
from tests.support.command import condorscope
from tests.support.offline import offline_client

DAY, NOW = 86400, int(time.time())
CUT = "Retention has deleted the jobs that ended before"


def ended(cluster, days_ago, **more):
    """A job of one core hour."""
    end = NOW - days_ago * DAY
    times = dict.fromkeys(("QDate", "JobStartDate", "JobCurrentStartDate"), end - 3600)
    times |= dict.fromkeys(("CompletionDate", "EnteredCurrentStatus"), end)
    return finished(cluster, RemoteWallClockTime=3600.0, CommittedTime=3600, **times | more)


def follow(store, schedd, days_ago, *ads):
    stream = HistoryStream("lab", schedd, HistoryKind.JOBS)
    store.history.write(batch(*ads), HistoryProgress(stream, Cursor(NOW), NOW - days_ago * DAY))


def known_days(store):
    return (NOW - store.history.ledger.known_since) / DAY


def test_jobs_are_known_from_the_latest_start_of_a_history_or_from_the_cut(store):
    follow(store, "ap", 30, ended(1, 30), ended(2, 1))
    assert known_days(store) == 30
    # A new access point had nothing to lose.
    follow(store, "new", 2)
    store.history.write(batch(ended(1, 1, schedd="new")))
    assert known_days(store) == 30
    follow(store, "busy", 3, ended(1, 3, schedd="busy"))
    assert known_days(store) == 3
    store.history.write(batch(ended(2, 20, schedd="busy")))
    assert known_days(store) == 20
    store.tidy(NOW, 90 * DAY, None)
    assert (known_days(store), store.history.ledger.extent.deleted_before) == (20, None)
    store.tidy(NOW, 10 * DAY, None)
    store.tidy(NOW, None, None)
    assert store.history.ledger.extent.deleted_before == NOW - 10 * DAY
    assert known_days(store) <= 10


@pytest.fixture
def cut(embedded):
    """Imported jobs, of which retention has left those of the last ten days."""
    embedded.history.write(batch(ended(1, 20), ended(2, 2), ended(3, 1, ExitCode=1)))
    embedded.tidy(NOW, 10 * DAY, None)
    return embedded


@pytest.fixture
def client_of(embedded):
    with ExitStack() as stack:
        yield lambda store, **settings: stack.enter_context(offline_client(store, **settings))


def test_each_page_over_a_cut_range_says_so_and_over_a_kept_one_does_not(cut, client_of):
    client = client_of(cut)
    pages = "/report /projects /sites /contributors /map /sites/x /projects/x /api/v1/usage.html"
    pages += " /api/v1/usage.csv /failures /waste /jobs /users/alice /workflows"
    for page in pages.split():
        assert CUT in client.get(page, params={"since": "30d"}).text, page
        assert CUT not in client.get(page, params={"since": "5d"}).text, page
    found = [client.get("/api/v1/jobs", params={"since": age}).json() for age in ("30d", "5d")]
    assert [(each["total"], each["found"]) for each in found] == [(None, 2), (2, 2)]


def test_a_report_marks_its_parts_and_has_no_zero_for_what_is_gone(cut, client_of):
    client, asked = client_of(cut), {"since": "30d", "every": "day"}
    periods = client.get("/api/v1/usage", params=asked).json()["periods"]
    assert [period["is_partial"] for period in periods] == [True] * 21 + [False] * 10
    (row,) = csv.DictReader(io.StringIO(client.get("/api/v1/usage.csv", params=asked).text))
    assert (float(row["core_hours"]), row["partial_because"][: len(CUT)]) == (2, CUT)
    assert '<dd id="jobs">≥ 2</dd>' in client.get("/report", params=asked).text
    assert '<dd id="jobs">2</dd>' in client.get("/report", params={"since": "5d"}).text


def test_the_commands_say_so_after_a_restart(tmp_path):
    with EmbeddedStore(DataFolder(tmp_path / "data")) as store:
        store.history.write(batch(ended(1, 20), ended(2, 2)))
        store.tidy(NOW, 10 * DAY, None)
    asked = "--data", tmp_path / "data", "--since", "30d"
    said = condorscope("report", "--every", "day", *asked).stdout
    assert CUT in said
    assert "No gap" not in said
    assert re.search(r"Total +≥ 1 +≥ 1", said)
    assert len(re.findall(rf"^\w+ \d+ +{DASH} +{DASH} ", said, re.M)) == 21
    assert CUT in condorscope("jobs", "--csv", *asked).stderr


def test_a_range_from_before_the_first_import_is_a_part_too(embedded, client_of):
    embedded.history.write(batch(ended(1, 20), ended(2, 2)))
    client = client_of(embedded)
    ranges = ({"since": "30d"}, {"since": "5d"}, {})
    found = [client.get("/api/v1/usage", params=asked).json()["basis"] for asked in ranges]
    assert [basis["is_partial"] for basis in found] == [True, False, False]
    # Even of all that is stored, the first day is only a part.
    periods = client.get("/api/v1/usage", params={"every": "day"}).json()["periods"]
    assert (periods[0]["is_partial"], periods[2]["is_partial"]) == (True, False)
    assert "may never have been collected" in client.get("/failures?since=30d").text


def test_the_map_gives_no_size_to_a_site_that_was_never_watched(embedded, client_of, tmp_path):
    names = tmp_path / "names.csv"
    names.write_text("kind,name,latitude,longitude\nsite,east,50,10\nsite,west,40,-90\n")
    embedded.history.write(batch(ended(1, 2, MachineAttrSite0="west")))
    samples = samples_of("cores", "lab", "lab", False, {("east", "capacity"): 10})
    embedded.trends.add_samples(NOW // 3600 * 3600 - 7200, 3600, 3600, samples)
    text = client_of(embedded, accounting={"names": [names]}).get("/map").text
    sizes = {
        name: size for size, name in re.findall(r'(?:data-size="(.*)")? data-name="(.*)"', text)
    }
    assert sizes == {"east": "10.0", "west": ""}
    assert "A dashed ring stands for unknown" in text
