"""Times on pages: the reader's zone, the day that ends a range, and what links keep."""

import csv
import html
import io
import re
from datetime import datetime
from urllib.parse import parse_qs, urlsplit

import pytest
from starlette.testclient import TestClient

from condorscope.collect.snapshot import Snapshot
from condorscope.server import offline_services
from condorscope.settings.schema import Settings
from condorscope.store.duckdb.store import EmbeddedStore
from condorscope.store.folder import DataFolder
from condorscope.web.app import create_app
from tests.support.ads import as_history, finished
from tests.support.stored import import_text

# When jobs 1 to 4 finished. In Berlin, 29 March has 23 hours, and jobs 2 and 3 are at its ends.
ENDS = ("2026-03-28T22:59:59Z", "2026-03-28T23:00Z", "2026-03-29T21:59:59Z", "2026-03-29T22:00Z")
THE_29TH = "since=2026-03-29&until=2026-03-29"


def ten_minutes_until(number, end):
    at = int(datetime.fromisoformat(end).timestamp())
    starts = dict.fromkeys(("QDate", "JobStartDate", "JobCurrentStartDate"), at - 600)
    return finished(number, CompletionDate=at, EnteredCurrentStatus=at, **starts)


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    settings = Settings(accounting={"time_zone": "America/Chicago"})
    with EmbeddedStore(DataFolder(tmp_path_factory.mktemp("zones") / "store")) as store:
        import_text(store, as_history([ten_minutes_until(*each) for each in enumerate(ENDS, 1)]))
        with offline_services(settings, store) as services:
            yield create_app(services)


def reader(app, zone):
    return TestClient(app, "http://localhost", cookies={"condorscope_zone": zone})


def link(page, text):
    found = re.search(f'href="([^"]*)"[^>]*>{text}</a>', page.text)
    return html.unescape(found[1])


def parameters(address):
    return {name: values[0] for name, values in parse_qs(urlsplit(address).query).items()}


def listed(page):
    return sorted(re.findall(r">(\d)\.0</a>", page.text))


def test_a_page_its_json_and_its_export_include_the_readers_whole_day(app):
    berlin = reader(app, "Europe/Berlin")
    page = berlin.get(f"/jobs?{THE_29TH}")
    assert listed(page) == ["2", "3"]
    assert "2026-03-29 00:00:00 CET" in page.text
    assert "2026-03-29 23:59:59 CEST" in page.text
    twin = berlin.get(link(page, "This page as JSON")).json()["jobs"]
    exported = csv.DictReader(io.StringIO(berlin.get(link(page, "CSV")).text))
    assert [job["job_id"] for job in twin] == [row["job_id"] for row in exported] == ["3.0", "2.0"]


def test_the_api_still_reads_utc_and_leaves_out_its_until(app):
    answer = reader(app, "Europe/Berlin").get("/api/v1/jobs?since=2026-03-28&until=2026-03-29")
    assert [job["job_id"] for job in answer.json()["jobs"]] == ["2.0", "1.0"]


def test_a_link_gives_a_reader_in_another_zone_the_same_range(app):
    address = link(reader(app, "Europe/Berlin").get(f"/waste?{THE_29TH}"), "Jobs")
    assert listed(reader(app, "Asia/Tokyo").get(address)) == ["2", "3"]


def test_statistics_cut_days_in_the_readers_zone(app):
    berlin = reader(app, "Europe/Berlin")
    twin = berlin.get(link(berlin.get("/explore?per=day"), "This page as JSON")).json()
    assert [row["jobs"] for row in twin["rows"]] == [1, 2, 1]


@pytest.mark.parametrize("zone", ["Europe/Berlin", "Asia/Tokyo"])
def test_accounting_has_the_same_days_for_every_reader(app, zone):
    client = reader(app, zone)
    page = client.get(link(client.get(f"/sites?{THE_29TH}"), "Report"))
    twin = client.get(link(page, "This page as JSON")).json()
    range_in_utc = twin["basis"]["since"], twin["basis"]["until"]
    assert range_in_utc == ("2026-03-29T05:00:00Z", "2026-03-30T05:00:00Z")
    assert twin["total"]["core_hours"] == pytest.approx(2 * 600 / 3600, abs=1e-5)
    assert listed(client.get(link(page, "Jobs"))) == ["3", "4"]


def test_a_search_does_not_take_the_readers_zone_into_accounting(app):
    page = reader(app, "Europe/Berlin").get("/jobs?since=7d&time_zone=Europe/Berlin")
    assert link(page, "Report") == "/report?since=7d"


def test_a_chosen_zone_stays_in_links_and_redirects(app):
    client = reader(app, "Europe/Berlin")
    page = client.get("/jobs/3.0?time_zone=Asia/Tokyo")
    assert "2026-03-30 06:59:59 JST" in page.text
    assert parameters(link(page, "Mosaic")) == {"time_zone": "Asia/Tokyo"}


def test_readers_in_two_zones_do_not_share_a_cached_page(app, monkeypatch):
    monkeypatch.setattr(Snapshot, "is_large", True)
    for zone, shown in (("Europe/Berlin", "23:59:59 CEST"), ("Asia/Tokyo", "06:59:59")) * 2:
        page = reader(app, zone).get("/jobs")
        assert "age" in page.headers
        assert shown in page.text


@pytest.mark.parametrize("cookie", ["Nowhere/Land", "../../etc/passwd", "", "Europe"])
def test_a_zone_that_the_server_does_not_know_gives_utc(app, cookie):
    assert "Times in UTC" in reader(app, cookie).get("/jobs").text
