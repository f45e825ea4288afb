from urllib.parse import unquote

import pytest
from playwright.sync_api import expect

from tests.support.ads import NOW, as_long, child, finished, job, parent
from tests.support.command import Server, condorscope
from tests.support.needs import free_port

DAGMAN = {"JobUniverse": 7, "Cmd": "condor_dagman", "JobBatchName": "fit.dag+5"}
NODE = {"DAGManJobId": 5, "DAGNodeName": "A", "JobBatchName": "fit.dag+5"}
NAMES = "kind,name,institution\nproject,Stars,Universität Zürich\nsite,Hill,Lakeside College\n"
ADS = [
    *(parent(LastHeardFrom=NOW), child(LastHeardFrom=NOW)),
    *(job(1, ProjectName="Stars"), job(2), job(2, 1), job(3, Owner="alicia"), job(3, schedd="ap2")),
    *(job(5, **DAGMAN), job(6, **NODE)),
    *(job(8, Cmd="/h/.condor_run.1"), job(8, 1, Cmd="/h/.condor_run.1")),
]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("find")
    (folder / "dump").write_text(as_long(ADS))
    started = Server(folder / "log", "--replay", folder / "dump")
    yield started
    started.stop()


def target_of(server, typed):
    return unquote(server.get("/find", 307, q=typed).headers["location"])


@pytest.mark.parametrize(
    ("typed", "target"),
    [
        (" 2.1 ", f"/jobs/{ADS[4]['GlobalJobId']}"),
        ("1", f"/jobs/{ADS[2]['GlobalJobId']}"),
        (ADS[6]["GlobalJobId"], f"/jobs/{ADS[6]['GlobalJobId']}"),
        ("2", "/workflows/ap/cluster:2"),
        ("5", "/workflows/ap/dag:5"),
        ("FIT.dag", "/workflows/ap/dag:5"),
        ("alice", "/users/alice"),
        ("alice@example.org", "/users/alice"),
        ("node1", "/machines/node1.example"),
        ("slot1_1@node1.example", "/machines/node1.example"),
        ("star", "/projects/Stars"),
    ],
)
def test_what_leaves_no_doubt_leads_to_its_page(server, typed, target):
    assert target_of(server, typed) == target


def test_the_rest_is_listed(server):
    def found(typed, field):
        return sorted(match[field] for match in server.api("find", q=typed)["matches"])

    assert found("ali", "name") == ["alice", "alicia"]
    assert found("3.0", "schedd") == ["ap", "ap2"]
    assert found("99.0", "name") == found("", "name") == []
    assert "&lt;b&gt;" in server.get("/find", q="<b>").text


def test_what_only_the_store_knows_is_found(serve, tmp_path):
    (tmp_path / "dump").write_text(as_long([finished(7, Owner="gone", LastRemoteHost="s@old")]))
    condorscope("import", tmp_path / "dump")
    server = serve("--pool", f"127.0.0.1:{free_port()}")
    assert [target_of(server, typed) for typed in ("gone", "old")] == [
        "/users/gone",
        "/machines/old",
    ]
    assert "were not searched" in server.get("/find", q="8.0").text


def test_an_institution_is_found_by_its_sites_and_by_its_projects(serve, page, tmp_path):
    ran = finished(7, ProjectName="Stars", MachineAttrGLIDEIN_Site0="Hill")
    (tmp_path / "dump").write_text(as_long([ran]))
    (tmp_path / "names.csv").write_text(NAMES)
    condorscope("import", tmp_path / "dump")
    server = serve("--pool", f"127.0.0.1:{free_port()}", "--names", tmp_path / "names.csv")
    assert target_of(server, "lakeside") == "/contributors/Lakeside College"
    page.goto(server.url + "/find?q=zurich")
    expect(page.get_by_role("link", name="Stars")).to_be_visible()


def test_it_works_from_any_page(page, server):
    page.goto(server.url + "/shares")
    page.get_by_role("searchbox", name="Find a job").fill("ali")
    page.keyboard.press("Enter")
    page.get_by_role("link", name="alicia").click()
    expect(page.get_by_role("heading", level=1)).to_contain_text("alicia")


@pytest.mark.parametrize("key", ["run:alice", "run:alice:8"])
def test_the_page_of_condor_run_jobs_links_to_them(server, key):
    assert 'workflow_id=run%3Aalice"' in server.get(f"/workflows/ap/{key}").text
