import csv
import io

import anyio
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from condorscope.analysis.jobs.search import JobSearch, export_jobs
from condorscope.auth.viewer import LOCAL_USER
from condorscope.outputs import job_exports
from condorscope.outputs.csv_tables import csv_rows
from condorscope.outputs.exports import csv_lines
from condorscope.outputs.job_columns import chosen_columns, with_outcome
from condorscope.store.sql import selection
from condorscope.web import downloads
from tests.support.ads import Expr, batch, finished, snapshot_of
from tests.support.inputs import reader_of

COLUMNS = ["job_id", "finished_at", "Whole", "Real", "Mixed", "Whole > 1"]
ADS = [
    finished(1, Whole=1, Real=1, Mixed=-5),
    finished(2, Whole=Expr("1 / 0"), Mixed="=cmd(), now", ExitCode=3),
    finished(3, Whole=3, Real=2.5, Mixed=Expr("{ 1,2 }")),
]


@pytest.fixture
def export(embedded, monkeypatch):
    monkeypatch.setattr(selection, "_ROWS_PER_BATCH", 1)
    embedded.history.write(batch(*ADS))
    reader = reader_of(embedded, snapshot_of())
    return lambda columns: export_jobs(
        reader, LOCAL_USER, JobSearch(sort="job_id", columns=columns), None, 9, False
    )


def test_parquet_has_the_chosen_columns_each_in_one_type(export):
    table = pq.read_table(io.BytesIO(b"".join(job_exports.as_parquet(export(COLUMNS), COLUMNS))))
    assert table.column_names == COLUMNS
    assert table.schema.types[2:] == [pa.int64(), pa.float64(), pa.string(), pa.bool_()]
    assert list(table.to_pydict().values())[2:] == [
        *([1, None, 3], [1.0, None, 2.5], ["-5", "=cmd(), now", "{ 1,2 }"], [False, None, True]),
    ]


def test_csv_defuses_texts_and_leaves_numbers_alone(export):
    assert b"".join(job_exports.as_csv(export(COLUMNS), COLUMNS)).decode().splitlines() == [
        "job_id,finished_at,Whole,Real,Mixed,Whole > 1",
        "1.0,2026-09-21T14:13:20Z,1,1,-5,false",
        """2.0,2026-09-21T14:13:20Z,,,"'=cmd(), now",""",
        '3.0,2026-09-21T14:13:20Z,3,2.5,"{ 1,2 }",true',
    ]


def test_the_pages_export_says_that_a_job_failed(export):
    names = with_outcome(chosen_columns(["job_id", "status"]))
    assert b"\n2.0,completed,failed,3\r" in b"".join(job_exports.as_csv(export(names), names))


CELLS = st.tuples(
    st.none() | st.text('a=-@\t\r\n," é', max_size=4),
    st.none() | st.floats(allow_nan=False, allow_infinity=False) | st.integers(-9, 9).map(float),
    st.none() | st.booleans(),
)


@given(st.lists(CELLS, min_size=1, max_size=4))
def test_a_table_reads_back_as_pythons_own_csv_of_it_does(rows):
    def read(text):
        return [(a, b and float(b), c) for a, b, c in csv.reader(io.StringIO(text, newline=""))]

    columns = map(pa.array, zip(*rows, strict=True), (pa.string(), pa.float64(), pa.bool_()))
    ours = csv_rows(pa.table(list(columns), names=list("abc"))).decode()
    assert read(ours) == read("".join(list(csv_lines("abc", rows))[1:]))


@pytest.mark.parametrize("reader", ["leaves", "stalls"])
def test_a_download_that_ends_early_frees_the_store(embedded, export, monkeypatch, reader):
    monkeypatch.setattr(downloads, "STALLED_SECONDS", 0.05 if reader == "stalls" else 600)
    tables, sent = export(["job_id"]), []
    download = downloads.Download(job_exports.as_csv(tables, ["job_id"]), tables, "a", "text/csv")

    async def send(message):
        sent.append(message)
        if len(sent) == 3:
            assert embedded.database.open_sessions()
            await anyio.sleep_forever()

    async def receive():
        while len(sent) < 3 or reader == "stalls":
            await anyio.sleep(0.01)
        return {"type": "http.disconnect"}

    # The browser's tests leave an event loop running in this thread.
    with anyio.from_thread.start_blocking_portal() as portal:
        portal.call(download, {"type": "http"}, receive, send)
    assert (len(sent), embedded.database.open_sessions()) == (3, frozenset())
