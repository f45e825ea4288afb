"""What earlier releases offered is still there, and what they stored opens whole."""

import json
import lzma
import signal
import subprocess
import tarfile
import time
from datetime import date, timedelta
from pathlib import Path

import duckdb
import pytest

from condorscope.store import folder as embedded_format
from condorscope.store.duckdb.store import EmbeddedStore
from condorscope.store.folder import DataFolder
from condorscope.store.opensearch import schema as opensearch_format
from tests.support.command import COMMAND, condorscope, condorscope_json
from tests.support.pool import AP1
from tools.public_surface import surface
from tools.sample_store import IMPORTED, PASSWORD

DATA = Path(__file__).with_name("data")
SAMPLES = sorted((DATA / "stores").glob("format-*"))
SIGN_IN = 'access = "users"\nsign_in.admins = ["dana"]\n'
# With the sample's DAGMan job, and those of its nodes A and B.
JOBS = len(IMPORTED) + 3
each_sample = pytest.mark.parametrize("sample", SAMPLES, ids=lambda path: path.name)


def test_all_that_a_release_offered_is_still_there(demo):
    offered = set((DATA / "public-surface.txt").read_text().splitlines())
    assert len(offered) > 2000
    assert sorted(offered - surface(demo.api("openapi.json"))) == []


def test_there_is_a_sample_of_every_format():
    assert embedded_format.FORMAT_VERSION == opensearch_format.FORMAT_VERSION == len(SAMPLES)


def unpacked(sample, folder):
    with tarfile.open(sample / "embedded.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return folder


def restore(opensearch, sample, prefix):
    text = lzma.decompress((sample / "opensearch.json.xz").read_bytes()).decode()
    dump = json.loads(text)
    for name, template in dump["templates"].items():
        own = json.loads(json.dumps(template).replace("condorscope-", f"{prefix}-"))
        path = f"/_index_template/{name.replace('condorscope', prefix)}"
        opensearch.http.put(path, json=own).raise_for_status()
    for name, documents in dump["documents"].items():
        opensearch.http.put(index := f"/{name.replace('condorscope', prefix)}").raise_for_status()
        lines = (line for key, own in documents.items() for line in ({"index": {"_id": key}}, own))
        if content := "".join(json.dumps(line) + "\n" for line in lines):
            kind = {"Content-Type": "application/x-ndjson"}
            answer = opensearch.http.post(f"{index}/_bulk?refresh", content=content, headers=kind)
            assert answer.json()["errors"] is False


def check_whole(server, sample):
    signed_in = server.http.post("/login", data={"login": "dana", "password": PASSWORD})
    assert signed_in.status_code == 303
    server.http.cookies.clear()
    server.http.headers["Authorization"] = f"Bearer {(sample / 'token').read_text().strip()}"
    assert server.api("jobs")["found"] == JOBS
    assert server.api("jobs", constraint="ClusterId == 100 && RequestDisk == 1000")["found"] == 4100
    assert server.api("jobs/100.7")["ad"]["RemoteUserCpu"] == "280.0"
    (share,) = server.api("sharing")
    assert share["readers"] == ["erin"]
    run = server.api(f"workflows/{AP1}/{share['workflow']}")
    assert run["source"] == "kept"
    assert [node["status"] for node in run["workflow"]["nodes"]] == ["done", "failed", "futile"]
    (failed,) = server.api("jobs", owner="dana", role="work", outcome="failed")["jobs"]
    assert [a["exit_code"] for a in server.api(f"jobs/{failed['job_id']}")["attempts"]] == [3]
    ended = failed["finished_at"]
    assert "16.0" in json.dumps(server.api("trends", since=ended[:10], until=_day_after(ended)))

    # The formulas that were corrected since have reached these rows.
    jobs = {n: server.api(f"jobs/{n}.0")["job"] for n in range(101, 105)}
    assert [job["project"] for job in jobs.values()] == [None, "group_physics", None, "sky.survey"]
    assert (jobs[103]["time_implausible"], jobs[103]["core_hours"]) == (True, None)
    assert jobs[104]["idle_memory_byte_hours"] == 3 * 2**30 / 6
    usage = server.get("/api/v1/usage.csv", by="project", since="2026-01-01").text
    assert "jane" not in usage
    assert "group_physics" in usage


def _day_after(written):
    return (date.fromisoformat(written[:10]) + timedelta(days=1)).isoformat()


@each_sample
def test_a_data_folder_of_each_format_opens_whole(sample, serve, tmp_path):
    (config := tmp_path / "site.toml").write_text(SIGN_IN)
    folder = unpacked(sample, tmp_path / "data")
    check_whole(serve("--data", folder, "--config", config, "--pool", "127.0.0.1:1"), sample)


@each_sample
def test_indices_of_each_format_open_whole(sample, serve, tmp_path, opensearch, prefix):
    restore(opensearch, sample, prefix)
    before = opensearch.documents(f"{prefix}-jobs")
    own = f'store.url = "{opensearch.url}"\nstore.index_prefix = "{prefix}"\n'
    (config := tmp_path / "site.toml").write_text(SIGN_IN + own)
    check_whole(serve("--config", config, "--pool", "127.0.0.1:1"), sample)
    # A feed goes by these, and so sends no job again.
    after = opensearch.documents(f"{prefix}-jobs")
    assert {k: job["seq"] for k, job in after.items()} == {
        k: job["seq"] for k, job in before.items()
    }


def query(folder, sql):
    with duckdb.connect(folder / "condorscope.duckdb") as connection:
        return connection.sql(sql).fetchall()


def test_an_upgraded_database_has_a_new_ones_tables_and_its_jobs_keep_their_numbers(tmp_path):
    old, numbers = (
        unpacked(SAMPLES[0], tmp_path / "old"),
        "SELECT seq, global_job_id FROM jobs ORDER BY 1",
    )
    before = query(old, numbers)
    condorscope("jobs", "--count", "--data", old)
    with EmbeddedStore(DataFolder(tmp_path / "new")):
        pass
    columns = (
        "SELECT table_name, column_name, data_type FROM duckdb_columns() ORDER BY 1, column_index"
    )
    assert query(old, columns) == query(tmp_path / "new", columns)
    assert query(old, numbers) == before


@pytest.mark.parametrize("line", ["Upgrading", "Working out"])
@pytest.mark.parametrize("seconds", [0, 0.05, 0.2])
def test_an_upgrade_that_is_killed_carries_on(tmp_path, line, seconds):
    folder = unpacked(SAMPLES[0], tmp_path / "data")
    command = [*COMMAND, "jobs", "--count", "--data", folder]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        assert any(line in said for said in process.stderr)
        time.sleep(seconds)
        process.kill()
    assert process.returncode == -signal.SIGKILL
    assert condorscope_json("verify", "--data", folder)["jobs"] == JOBS
    assert condorscope("jobs", "--count", "--data", folder).stdout == f"{JOBS}\n"
    sums = """SELECT (SELECT sum(jobs) FROM job_counts), (SELECT sum(jobs) FROM usage),
        count(*) FILTER (project LIKE '%jane%') FROM jobs"""
    # DAGMan's own job ran in no slot.
    assert query(folder, sums) == [(JOBS, JOBS - 1, 0)]
