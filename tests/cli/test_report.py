import csv

import pytest

from tests.support.ads import as_history, finished
from tests.support.command import condorscope, condorscope_json


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report") / "data"
    ads = [finished(1, ProjectName="=1+1", RequestCpus=6), finished(2, ProjectName="<b>Cells</b>")]
    condorscope("import", "--data", folder, stdin=as_history(ads).encode())
    return folder


def test_a_name_stays_text_in_csv_and_json_has_no_total_among_its_rows(data):
    rows = list(csv.DictReader(condorscope("report", "--data", data, "--csv").stdout.splitlines()))
    assert (rows[0]["name"], float(rows[0]["core_hours"])) == ("'=1+1", 1)
    found = condorscope_json("report", "--data", data, "--by", "owner")
    assert [(row["name"], row["jobs"], row["gpu_hours"]) for row in found["rows"]] == [
        ("alice", 2, 0)
    ]


def test_the_table_states_its_method_zone_and_coverage(data):
    said = condorscope("report", "--data", data, "--time-zone", "Asia/Tokyo").stdout
    assert all(part in said for part in ("time zone Asia/Tokyo", "Method:", "finished jobs only"))
    assert (
        "no time zone"
        in condorscope("report", "--data", data, "--time-zone", "../x", status=2).stderr
    )
    assert (
        "'project', 'owner'" in condorscope("report", "--data", data, "--by", "x", status=2).stderr
    )


def test_the_page_stands_alone(data, page, tmp_path):
    condorscope("report", "--data", data, "--html", tmp_path / "report.html")
    page.set_content((tmp_path / "report.html").read_text())
    assert page.locator("#project-table tbody th").all_inner_texts() == ["=1+1", "<b>Cells</b>"]
    assert page.locator("figure rect").count() >= 2
    assert page.locator("a, script, link[rel=stylesheet]").count() == 0


@pytest.mark.parametrize(
    ("flags", "start"),
    [((), "2025-03-03T06:00:00Z"), (("--time-zone", "Asia/Tokyo"), "2025-03-02T15:00:00Z")],
)
def test_words_are_in_the_zone_that_is_named_or_else_in_the_users(data, flags, start):
    asked = "report", "--data", data, "--since", "3 March 2025", *flags
    assert (
        condorscope_json(*asked, environment={"TZ": "America/Chicago"})["basis"]["since"] == start
    )
