"""`problems` and `silence`: on a data folder with no server, through its socket, and by address."""

import json
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from typer.testing import CliRunner

from condorscope import client
from condorscope.cli.main import make_app
from condorscope.model.errors import NotFound, UsageError
from condorscope.model.problems import SubjectKind
from condorscope.problems.log import ProblemLog
from condorscope.store.duckdb.store import EmbeddedStore
from condorscope.store.folder import DataFolder
from tests.support.command import condorscope
from tests.support.needs import eventually
from tests.support.problem_log import logged, problem

MISSING, DOWN = "HTCondorMachineMissing", "HTCondorScheddDown"


def run(*arguments):
    app = make_app(["problems", "silence"])
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def as_json(*arguments):
    return json.loads(run(*arguments, "--json").stdout)


@pytest.fixture
def data(tmp_path):
    problems = [problem(f"m{n}", MISSING, f"node{n}.lab", 3600) for n in range(12)]
    problems.append(problem("down", DOWN, "ap\x1b[2J", 7200, kind=SubjectKind.SCHEDD))
    problems.append(problem("past", DOWN, "ap2", 40 * 86400, 39 * 86400, SubjectKind.SCHEDD))
    with EmbeddedStore(DataFolder(tmp_path / "data")) as store:
        logged(ProblemLog(store.problems, "server"), problems)
    return "--data", tmp_path / "data"


def test_with_no_server_open_problems_are_unknown_and_it_says_so(data):
    done = run("problems", *data)
    assert [line[6:].split()[0] for line in done.stdout.splitlines()] == [
        "STATE",
        "unknown",
        "unknown",
    ]
    assert "12 machines are missing" in done.stdout
    assert "\x1b" not in done.stdout
    assert "what is wrong now is unknown" in done.stderr
    everything = as_json("problems", "--all", *data)["problems"]
    assert [each["subject"] for each in everything if each["until"]] == ["ap2"]
    assert len(everything) == 14
    assert {"rule", "subject", "since", "until", "silenced"} <= everything[0].keys()
    with client.Client(data=data[1]) as pool, pytest.warns(client.PartialAnswer, match="unknown"):
        assert pool.problems(rule=MISSING).found == 12


def test_silences_and_acknowledgements_are_kept_in_the_folder(data):
    def silenced():
        return [each["id"] for each in as_json("problems", *data)["problems"] if each["silenced"]]

    short = run("silence", MISSING, "node3", "--for", "2h", *data)
    assert "Did you mean node3.lab?" in short.stderr
    made = as_json("silence", "--subject", "node3.lab", "--for", "2h", *data)
    assert (made["covers"], silenced()) == (1, ["m3"])
    run("silence", "--end", made["silence"]["id"], *data)
    assert [each["subject"] for each in as_json("silence", "--list", *data)] == ["node3"]
    run("problems", "down", "--acknowledge", "--note", "rebooting", *data)
    assert "rebooting" in run("problems", "down", *data).stdout


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["silence", "schedd_dwn", "--for", "1h"], f"Did you mean {DOWN}"),
        (["silence", DOWN], "for how long"),
        (["silence", DOWN, "", "--for", "1h"], "is empty"),
        (["silence", DOWN, "--list"], "Give one of"),
        (["problems", "--acknowledge"], "problems ID"),
        (["problems", "../tokens"], "problem's id"),
    ],
)
def test_wrong_usage_is_named(data, arguments, said):
    with pytest.raises(UsageError, match=said):
        run(*arguments, *data)


def test_a_running_server_is_reached_by_its_folder_and_by_its_address(serve, tmp_path):
    data = "--data", tmp_path / "data"
    server = serve("--demo", "--demo-cores", 0, "--interval", 1, *data)
    eventually(lambda: server.api("problems")["followed"])
    assert run("problems", "--rule", DOWN, *data).stdout == "No such problem is open.\n"
    run("silence", DOWN, "--for", "1h", *data)
    run("silence", MISSING, "--for", "2h", "--server", server.url)
    signed = [(each["rule"], each["by"]) for each in server.api("silences")]
    assert signed == [(DOWN, "the server's account"), (MISSING, "a local user")]
    with pytest.raises(NotFound, match="The pools are: demo"):
        run("problems", "--pool", "dmo", *data)


def test_words_are_read_in_the_users_zone_and_not_in_the_servers(demo):
    then = (datetime.now(ZoneInfo("Asia/Tokyo")) - timedelta(hours=2)).replace(microsecond=0)
    asked = "problems", "--since", f"{then:%T}", "--server", demo.url, "--json"
    done = condorscope(*asked, environment={"TZ": "Asia/Tokyo"})
    assert datetime.fromisoformat(json.loads(done.stdout)["since"]) == then
    assert f"is taken as {then:%F %T} JST" in done.stderr
