"""The Python API, on a server and on a data folder. `real_pool/test_no_server.py` has the pool."""

import re
import sys
import warnings
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pyarrow as pa
import pytest

from condorscope import client
from condorscope.client import Client, PartialAnswer, to_arrow, to_pandas
from condorscope.store.duckdb.store import EmbeddedStore
from condorscope.store.folder import DataFolder
from tests.support.ads import NOW, batch, finished
from tests.support.needs import free_port

PAGE = Path(__file__).parents[2] / "docs/python.md"
pytestmark = pytest.mark.filterwarnings("ignore::condorscope.client.PartialAnswer")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("client") / "data"
    ads = finished(1), finished(2, Owner="bob", ExitCode=3), finished(2, schedd="ap2")
    with EmbeddedStore(DataFolder(path)) as store:
        store.history.write(batch(*ads))
    return path


def test_the_manuals_notebook_runs(demo, monkeypatch, capsys):
    monkeypatch.setenv("CONDORSCOPE_SERVER", demo.url)
    names = {}
    for cell in re.findall(r"```python\n(.*?)```", PAGE.read_text(), re.DOTALL):
        exec(cell, names)
    assert len(names["shares"]) > 1
    assert names["jobs"].exit_code.eq(0).all()
    assert names["job"].status == "held"
    assert len(names["free"]) > 1
    assert names["batches"].owner.nunique() > 1
    assert "999999999.0" in capsys.readouterr().out


def test_the_manual_has_every_name():
    methods = [f"`{name}(" for name in vars(Client) if name[0] != "_" and name != "close"]
    assert [name for name in (*client.__all__, *methods) if name not in PAGE.read_text()] == []


def test_every_list_of_every_answer_of_a_server_makes_a_table(demo):
    with Client(demo.url) as pool:
        workflows = pool.workflows(kind="dag")
        dag = workflows.workflows[0]
        (job,) = pool.jobs(limit=1, until="10m")
        (idle,) = pool.jobs("JobStatus == 1", limit=1)
        answers = [
            (workflows, "workflows"),
            (pool.dag(dag.id.removeprefix("dag:"), schedd=dag.schedd), "nodes"),
            (pool.job(job.global_job_id), "attempts"),
            (pool.why(idle.global_job_id), "clauses"),
            (pool.machines(), "machines"),
            (pool.waste(), "users"),
            (pool.failures(since="2h"), "groups"),
            (pool.report("site", since="2h"), "rows"),
            (pool.overview(), None),
        ]
        answers.append((pool.status(all=True), "batches"))
    assert answers[2][0].job == job
    for answer, main in answers:
        assert main is None or len(to_arrow(answer)) == len(getattr(answer, main))
        for name, rows in vars(answer).items():
            if isinstance(rows, list) and rows and hasattr(rows[0], "__dataclass_fields__"):
                assert len(to_pandas(answer, name)) == len(rows)


def test_a_data_folder_gives_its_jobs_as_objects_and_as_tables(folder):
    with Client(data=folder) as stored:
        with pytest.warns(PartialAnswer, match="finished jobs only"):
            jobs = stored.jobs(sort="owner", schedd="ap")
        ended = datetime.fromtimestamp(NOW, UTC)
        assert [(job.job_id, job.owner, job.finished_at) for job in jobs] == [
            ("1.0", "alice", ended),
            ("2.0", "bob", ended),
        ]
        assert jobs.to_arrow()["finished_at"].type == pa.timestamp("s", "UTC")
        assert list(jobs.to_pandas().exit_code) == [0, 3]
        first = stored.jobs(limit=1, since=ended, until=ended + timedelta(seconds=1))
        assert (len(first), first.found) == (1, 3)
        hours = to_pandas(stored.report("owner")).set_index("name").core_hours.to_dict()
        assert hours == pytest.approx({"alice": 2 / 6, "bob": 1 / 6})
        # Each job held a core for ten minutes, and used it for five.
        waste = to_arrow(stored.waste(since=ended.date(), owner="bob"), "jobs")
        assert waste.select(["job.job_id", "wasted"]).to_pylist() == [
            {"job.job_id": "2.0", "wasted": pytest.approx(1 / 12)}
        ]
        # An empty table still has its columns, and their types.
        nothing = stored.waste("gpus")
        assert to_arrow(nothing).schema.field("wasted").type == pa.float64()
        with pytest.raises(client.UsageError, match="users, jobs"):
            to_arrow(nothing, "machines")


def test_a_data_folder_knows_how_a_batch_ended(folder):
    with Client(data=folder) as stored:
        (bobs,) = stored.status("bob", since="2001-01-01").batches
        assert (bobs.total, bobs.done, bobs.failed) == (1, 0, 1)
        assert stored.wait("1.0", timeout=60).outcome == "reached"
        assert stored.wait("2.0", schedd="ap", timeout=60).outcome == "failed"


def test_a_submit_files_problems_are_a_table(folder, tmp_path):
    (file := tmp_path / "job.sub").write_text("executable = /bin/true\ninput = absent\nqueue\n")
    answer = Client(data=folder).check(file)
    assert to_arrow(answer)["line"].to_pylist() == [2]
    assert not answer.is_sound


def test_a_partial_answer_can_be_made_an_error(folder):
    with Client(data=folder) as stored, warnings.catch_warnings():
        warnings.simplefilter("error", PartialAnswer)
        with pytest.raises(PartialAnswer, match="may never have been collected"):
            stored.failures(since="2001-01-01")


def test_without_pandas_the_error_says_what_to_do(folder, monkeypatch):
    jobs = Client(data=folder).jobs()
    monkeypatch.setitem(sys.modules, "pandas", None)
    with pytest.raises(ImportError, match="pip install pandas"):
        jobs.to_pandas()


@pytest.mark.parametrize(
    ("ask", "error", "words"),
    [
        (lambda c: c.jobs("Owner = 1"), client.UsageError, "write == to compare"),
        (lambda c: c.jobs(since=7), client.UsageError, "not a time"),
        (lambda c: c.jobs(limit=-1), client.UsageError, "limit"),
        (lambda c: c.job("7.0"), client.NotFound, "7.0"),
        (lambda c: c.job("2.0"), client.UsageError, "ap2"),
        (lambda c: c.why("../status"), client.UsageError, "not a job id"),
        (lambda c: c.wait("1.0", until="idle"), client.UsageError, "'done' or 'running'"),
        (lambda c: c.waste("disk"), client.UsageError, "cores, memory or gpus"),
        (lambda c: c.machines(), client.Unavailable, "No server runs"),
        (lambda c: c.report(schedd="ap"), client.UsageError, "all its schedds"),
        (lambda c: c.close() or c.jobs(), client.UsageError, "closed"),
        (lambda c: Client("127.0.0.1:1", data="x"), client.UsageError, "only one"),
        (lambda c: Client(token="x"), client.UsageError, "for a server"),
        (lambda c: Client(f"127.0.0.1:{free_port()}").jobs(), client.Unavailable, "server runs"),
    ],
)
def test_a_refusal_is_an_error_of_its_kind(folder, ask, error, words):
    with pytest.raises(error, match=words):
        ask(Client(data=folder))


def test_an_empty_folder_that_is_named_is_an_error_and_stays_empty(tmp_path):
    with pytest.raises(client.UserError, match="Nothing is stored"):
        Client(data=tmp_path).jobs()
    assert list(tmp_path.iterdir()) == []
