"""What earlier releases offered is still there, and what they stored opens whole."""

import json
import lzma
import shutil
import signal
import subprocess
import tarfile
import time
from contextlib import nullcontext
from datetime import date, timedelta
from pathlib import Path
from typing import get_type_hints
from unittest.mock import MagicMock

import duckdb
import pytest

from condorscope import client
from condorscope.model.ads.naming import Naming
from condorscope.model.ads.texts import AdTexts
from condorscope.model.jobs.attempts import Attempt
from condorscope.model.jobs.job import JOB_ATTRIBUTES, Job, job_table
from condorscope.sources.classad.constraints import parse_constraint
from condorscope.sources.classad.evaluated_ads import EvaluatedAds
from condorscope.store.duckdb import compaction
from condorscope.store.duckdb.store import EmbeddedStore
from condorscope.store.folder import DataFolder
from condorscope.store.migrations.steps import FORMAT_VERSION, STEPS
from condorscope.store.query import Selection
from tests.support.command import COMMAND, condorscope, condorscope_json
from tests.support.pool import AP1
from tests.support.stored import ids, stored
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


def test_the_python_api_is_among_the_promises():
    offered = (DATA / "public-surface.txt").read_text().splitlines()
    assert [name for name in client.__all__ if f"python {name}" not in offered] == []
    methods = [name for name in vars(client.Client) if not name.startswith("_")]
    assert [name for name in methods if f"python Client.{name}()" not in offered] == []


def test_there_is_a_sample_of_every_format():
    assert len(SAMPLES) == FORMAT_VERSION, "Add a sample, as tests/data/stores/README.md says."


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


@pytest.mark.parametrize("store", ["embedded", "opensearch_store"])
@pytest.mark.indexes_attributes
def test_the_ads_of_format_2_are_compacted_and_stay_as_they_were(
    store, request, tmp_path, monkeypatch
):
    monkeypatch.setattr(compaction, "ADS_PER_LARGE_FILE", 100)
    if is_embedded := store == "embedded":
        store = EmbeddedStore(DataFolder(unpacked(SAMPLES[1], tmp_path / "data")))
    else:
        opensearch, prefix = map(request.getfixturevalue, ("opensearch", "prefix"))
        restore(opensearch, SAMPLES[1], prefix)
        store = request.getfixturevalue("opensearch_store")

    def contents():
        keys = [job["global_job_id"] for job in stored(store)]
        ads = sorted(
            sorted(ad.split("\n"))
            for part in store.jobs.ads_of(keys, None)
            for ad in part.long_texts()
        )
        return ads, ids(store, Selection(constraint=parse_constraint("ProcId >= 4090")))

    with store if is_embedded else nullcontext():
        before = contents()
        assert (len(before[0]), len(before[1]), store.compact()) == (JOBS, 10, True)
        while store.compact():
            pass
        assert contents() == before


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
    columns = "SELECT table_name, column_name, data_type FROM duckdb_columns() ORDER BY ALL"
    assert query(old, columns) == query(tmp_path / "new", columns)
    assert query(old, numbers) == before


@pytest.mark.parametrize(
    ("line", "seconds"), [("Upgrading", 0), ("Working out", 0), ("Working out", 0.2)]
)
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


@pytest.mark.parametrize(("row_type", "kind"), [(Job, "job"), (Attempt, "attempt")])
def test_every_field_came_with_the_first_format_or_with_a_step(row_type, kind, tmp_path):
    first = {name for name, *_ in query(unpacked(SAMPLES[0], tmp_path), f"DESCRIBE {kind}s")}
    later = {name: hint for name, hint in get_type_hints(row_type).items() if name not in first}
    by_steps = {}
    for step in STEPS.values():
        by_steps |= getattr(step, f"{kind}_fields")
    lacking = ", ".join(f'"{n}": {hint}' for n, hint in later.items() if by_steps.get(n) != hint)
    assert not lacking, (
        f"Existing stores lack a field of {row_type.__name__}. Add this line to STEPS in "
        f"store/migrations/steps.py: {FORMAT_VERSION + 1}: Step({kind}_fields={{{lacking}}}),"
    )


def test_a_queue_is_asked_for_each_attribute_that_a_formula_reads():
    ads = MagicMock(wraps=EvaluatedAds(AdTexts(0, {})))
    ads.__len__.return_value = 0
    job_table(ads, Naming(), 0)
    read = {call.args[0] for call in ads.method_calls}
    assert "GlobalJobId" in read
    lacking = read - {*JOB_ATTRIBUTES, *Naming().job_attributes}
    assert not lacking, (
        f"Queued jobs lack {lacking}. Add it to JOB_ATTRIBUTES in model/jobs/job.py."
    )


@pytest.fixture(scope="module")
def next_release(tmp_path_factory):
    """The environment that runs a copy of the source, in which `Job` has one more field."""
    source = Path(__file__).parents[1] / "src"
    shutil.copytree(source, copy := tmp_path_factory.mktemp("next") / "src")
    step = f'{FORMAT_VERSION + 1}: Step(job_fields={{"user_cpu": float | None}}),'
    for file, before, line in (
        ("model/jobs/job.py", "    cpu_seconds: float | None\n", "    user_cpu: float | None"),
        ("model/jobs/job.py", "        cpu_seconds=", 'user_cpu=ads.number("RemoteUserCpu"),'),
        ("store/migrations/steps.py", "}\nFORMAT_VERSION", step),
    ):
        text = (path := copy / "condorscope" / file).read_text()
        assert text.count(before) == 1
        path.write_text(text.replace(before, f"{line}\n{before}"))
    return {"PYTHONPATH": str(copy)}


@each_sample
def test_a_step_fills_in_a_new_field_in_a_data_folder(sample, next_release, tmp_path):
    folder = unpacked(sample, tmp_path / "data")
    count = "jobs", "--count", "--data", folder
    assert condorscope(*count, environment=next_release).stdout == f"{JOBS}\n"
    assert query(folder, "SELECT user_cpu FROM jobs WHERE job_id = '100.7'") == [(280.0,)]
    assert query(folder, "SELECT count(user_cpu) FROM jobs") == [(JOBS,)]
    assert f"has format {FORMAT_VERSION + 1}" in condorscope(*count, status=1).stderr


def test_a_step_fills_in_a_new_field_in_indices(next_release, opensearch, prefix):
    # The oldest, which takes every step.
    restore(opensearch, SAMPLES[0], prefix)
    named = {"CONDORSCOPE_STORE_URL": opensearch.url, "CONDORSCOPE_STORE_INDEX_PREFIX": prefix}
    first, second = (condorscope("jobs", "--count", environment=named | next_release) for _ in "12")
    assert first.stdout == second.stdout == f"{JOBS}\n"
    assert ("Working out" in first.stderr, "Working out" in second.stderr) == (True, False)
    jobs = {job["job_id"]: job for job in opensearch.documents(f"{prefix}-jobs").values()}
    assert jobs["100.7"]["user_cpu"] == 280.0
    # A search finds the field only if the old indices' mappings have gained it.
    found = opensearch.http.get(f"/{prefix}-jobs/_count", params={"q": "_exists_:user_cpu"})
    assert found.json()["count"] == JOBS
