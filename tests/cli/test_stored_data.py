import csv
import gzip
import io
import json
import subprocess

import pyarrow.parquet as pq
import pytest

from tests.support.ads import NOW, as_history, finished
from tests.support.command import condorscope, condorscope_json
from tests.support.needs import free_port

ADS = [
    finished(1, Owner="=cmd()", Environment="KEY=hunter2"),
    finished(2, Owner="bob\x1b[2J", ExitCode=3, CompletionDate=NOW + 86400, MemoryUsage=2000),
    finished(3, RemoteWallClockTime=None, CompletionDate=NOW - 1),
]


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    said = condorscope("import", "--data", folder, stdin=gzip.compress(as_history(ADS).encode()))
    assert said.stdout == "Imported 3 new jobs from 1 file.\n"
    return folder


def no_pool(serve, folder, *more):
    return serve("--data", folder, "--pool", f"127.0.0.1:{free_port()}", *more)


def test_json_has_the_public_fields_and_null_for_unknown(data):
    jobs = condorscope_json("jobs", "--data", data)
    assert [job["job_id"] for job in jobs] == ["2.0", "1.0", "3.0"]
    assert jobs[0].items() >= {
        *{"global_job_id": ADS[1]["GlobalJobId"], "schedd": "ap", "project": None}.items(),
        *{"site": None, "status": "completed", "exit_code": 3, "wall_seconds": 600}.items(),
        *{
            "cpu_seconds": 300,
            "core_hours": round(1 / 6, 9),
            "memory_used_bytes": 2000 * 2**20,
        }.items(),
        *{"memory_requested_bytes": 2**30, "finished_at": "2026-09-22T14:13:20Z"}.items(),
    }
    assert jobs[2]["core_hours"] is None


@pytest.mark.parametrize(
    ("arguments", "count"),
    [
        (["ExitCode != 0 && MemoryUsage > RequestMemory"], 1),
        (["--since", "2026-09-21T14:13:20", "--until", "2026-09-22"], 1),
        (["false"], 0),
    ],
)
def test_count(data, arguments, count):
    assert condorscope("jobs", "--data", data, "--count", *arguments).stdout == f"{count}\n"


def test_text_stays_text_in_a_table_and_in_csv_and_parquet_has_types(data, tmp_path):
    table = condorscope("jobs", "--data", data, "--limit", 1)
    assert "bob\\x1b[2J" in table.stdout
    assert "1 of 3 jobs" in table.stderr
    rows = list(csv.DictReader(io.StringIO(condorscope("jobs", "--data", data, "--csv").stdout)))
    assert (len(rows), rows[1]["owner"], rows[2]["wall_seconds"]) == (3, "'=cmd()", "")
    condorscope("jobs", "--data", data, "--parquet", tmp_path / "jobs.parquet")
    assert pq.read_table(tmp_path / "jobs.parquet")["finished_at"][1].as_py().timestamp() == NOW


@pytest.mark.parametrize(
    ("arguments", "status", "said"),
    [
        (["jobs", "Owner = 1"], 2, "column 7: write =="),
        (["jobs", "--since", "some day"], 2, "is not a time"),
        (["jobs", "--sort", "wall"], 2, "Did you mean wall_seconds?"),
        (["import", "/no/such/file"], 1, "does not exist"),
        (["import", "/etc/passwd"], 1, "/etc/passwd:1: this is no history file"),
    ],
)
def test_bad_input_names_the_cause(data, arguments, status, said):
    assert said in condorscope(*arguments, "--data", data, status=status).stderr


def test_a_missing_store_or_server_is_no_empty_answer(tmp_path):
    assert "Nothing is stored" in condorscope("jobs", "--data", tmp_path, status=1).stderr
    said = condorscope("jobs", "--server", f"127.0.0.1:{free_port()}", status=1).stderr
    assert "Check that the server runs" in said


def test_commands_work_through_a_running_server(serve, tmp_path):
    folder = tmp_path / ("long" * 30)
    (tmp_path / "site.toml").write_text("history.keep_environment = true")
    server = no_pool(serve, folder, "--config", tmp_path / "site.toml")
    many = as_history([*ADS, *(finished(9, n) for n in range(5000))]).encode()
    assert condorscope_json("import", "--data", folder, stdin=many)["new_jobs"] == 5003
    assert condorscope_json("backup", tmp_path / "copy", "--data", folder)["jobs"] == 5003
    for where in (("--data", folder), ("--server", server.url), ("--data", tmp_path / "copy")):
        assert condorscope("jobs", "--count", "ProcId > 0", *where).stdout == "4999\n"
    assert (
        "not empty" in condorscope("backup", tmp_path / "copy", "--data", folder, status=1).stderr
    )

    probe = ["jobs", "--count", 'regexp("hunter2", Environment)']
    assert condorscope(*probe, "--data", folder).stdout == "1\n"
    assert "secrets" in condorscope(*probe, "--server", server.url, status=2).stderr
    assert "hunter2" not in server.get("/api/v1/jobs/1.0").text
    assert (
        server.http.post("/owner/backup", params={"destination": tmp_path / "x"}).status_code == 404
    )
    assert (folder / "server.sock").stat().st_mode & 0o077 == 0


def test_a_newer_format_is_refused_untouched(tmp_path):
    (tmp_path / "format.json").write_text(json.dumps({"version": 99}))
    for command in (
        ["jobs"],
        ["import", "-"],
        ["serve", "--pool", "127.0.0.1:1", "--listen", "127.0.0.1:0"],
    ):
        said = condorscope(*command, "--data", tmp_path, stdin=b"", status=1).stderr
        assert "has format 99" in said
    assert [path.name for path in tmp_path.iterdir()] == ["format.json"]


def test_the_demo_never_mixes_with_real_data(data):
    said = condorscope("serve", "--demo", "--listen", "127.0.0.1:0", "--data", data, status=1)
    assert "must not mix" in said.stderr


def test_an_import_onto_a_full_disk_says_so_and_can_be_repeated(small_disk):
    folder, filler = small_disk / "data", small_disk / "filler"
    condorscope("import", "--data", folder, stdin=as_history(ADS).encode())
    subprocess.run(["dd", "if=/dev/zero", f"of={filler}"], capture_output=True)
    many = as_history(finished(9, n) for n in range(5000)).encode()
    assert (
        "the disk is full" in condorscope("import", "--data", folder, stdin=many, status=1).stderr
    )
    filler.unlink()
    condorscope("import", "--data", folder, stdin=many)
    assert condorscope("jobs", "--count", "ExitCode >= 0", "--data", folder).stdout == "5003\n"


def test_a_terminal_that_lacks_a_letter_gets_an_escape():
    condorscope("import", stdin=as_history([finished(1, Owner="zoë")]).encode())
    assert "zo\\xeb" in condorscope("jobs", environment={"PYTHONIOENCODING": "ascii"}).stdout


def test_any_expression_is_a_column_and_a_group(data):
    asked = "--data", data, "--sort", "-ExitCode", "--columns", "job_id, max({ExitCode, 1}), Nope"
    done = condorscope("jobs", *asked)
    assert [line.split() for line in done.stdout.splitlines()[1:2]] == [
        ["2.0", "3", "\N{EN DASH}", "3"]
    ]
    assert "Nope is undefined in each of these jobs" in done.stderr
    assert [job["max({ExitCode, 1})"] for job in condorscope_json("jobs", *asked)] == [3, 1, 1]
    rows = condorscope_json("stats", "--data", data, "--by", "MemoryUsage")["rows"]
    assert [(row["key"], row["jobs"], row["core_hours"]) for row in rows] == [
        ([None], 2, round(1 / 6, 9)),
        ([2000], 1, round(1 / 6, 9)),
    ]
    table = condorscope("stats", "--data", data, "--by", "owner", "--limit", 2)
    assert [line.split() for line in table.stdout.splitlines()] == [
        ["owner", "Jobs", "Core", "hours"],
        *(["=cmd()", "1", "0.17"], ["alice", "1", "\N{EN DASH}"], ["All", "3", "≥", "0.33"]),
    ]
    assert "leaves out 1 key with 1 job" in table.stderr
