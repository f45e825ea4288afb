import gzip
import io
import json

import classad2
import pytest
from hypothesis import given
from hypothesis import strategies as st

from condorscope.model.ads.ad import PlainAd
from condorscope.sources.classad.expressions import BoundAd
from condorscope.sources.classad.to_texts import bound_ads, texts_of
from condorscope.sources.files import decoding, long_format
from condorscope.sources.files.dumps import UnknownFormat, read_any
from condorscope.sources.files.problems import FileProblem
from tests.support.ads import as_history, as_long, finished
from tests.support.stored import ids, import_paths, import_text, stored

ADS = [finished(1, n, ExitCode=n, Cmd="C:\\jobs\\run é.exe", Args='say "hi"') for n in range(3)]
FORMATS = {
    "history": as_history(ADS),
    "long": "\n\n-- Schedd: ap : <10.0.0.1:9618> @ 03/28/26\n" + as_long(ADS),
    "joined per-job files": as_long(ADS).replace("\n\n", "\n"),
    "json": json.dumps(ADS, indent=0, ensure_ascii=False),
    "compact json": json.dumps(ADS),
    "jsonl": "\n".join(map(json.dumps, ADS)),
}
SAVED = {
    "plain": str.encode,
    "gzip": lambda text: gzip.compress(text.encode()),
    "crlf and mark": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "powershell": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "letter case": lambda text: text.replace("Exit", "EXIT").replace("JobS", "jobs").encode(),
    "stray bytes": lambda text: b"\xff\n" + text.encode().replace(b"say", b"s\xe4y") + b"\0\0\x1a",
    "no last line end": lambda text: text.rstrip().encode(),
}


@pytest.fixture
def store(embedded):
    """A file is read before any store sees it, so one will do."""
    return embedded


@pytest.mark.parametrize("saved", SAVED)
@pytest.mark.parametrize("form", FORMATS)
def test_every_format_reads_the_same_however_it_was_saved(embedded, form, saved):
    result = import_text(embedded, SAVED[saved](FORMATS[form]))
    assert (result.new_jobs, result.problems) == (3, [])
    assert [(j["exit_code"], j["command"], j["wall_seconds"]) for j in stored(embedded)] == [
        (code, "run é.exe", 600) for code in range(3)
    ]


def line_of(text, words, occurrence):
    return [n for n, line in enumerate(text.split("\n"), 1) if words in line][occurrence]


@pytest.mark.parametrize("form", ["history", "long"])
@pytest.mark.parametrize("broken", ["ExitCode = (1", "ExitCode = 1 2", "garbage", 'A = "cut'])
def test_a_broken_line_is_named_and_the_other_ads_go_in(embedded, form, broken):
    text = FORMATS[form].replace("ExitCode = 1", broken)
    (problem,) = import_text(embedded, text).problems
    assert (problem.line, ids(embedded)) == (line_of(text, broken, 0), ["1.0", "1.2"])


@pytest.mark.parametrize("form", ["history", "long", "json", "jsonl"])
def test_a_cut_off_last_record_is_named_and_goes_in_once_it_is_whole(store, form):
    text = FORMATS[form]
    (problem,) = import_text(store, text[: text.rindex("JobStartDate") - 3]).problems
    assert problem.line >= line_of(text, "MyType", 2) - 1
    assert ids(store) == ["1.0", "1.1"]
    assert import_text(store, text).new_jobs == 1


def test_a_dump_of_whole_ads_that_is_cut_between_two_lines(store):
    text = as_long(ad | {f"More{n}": n for n in range(60)} for ad in ADS)
    assert len(import_text(store, text[: text.rindex("More9 ")]).problems) == 1
    assert ids(store) == ["1.0", "1.1"]


def test_a_record_that_a_crash_cut_short_does_not_spoil_the_next(store):
    cut = as_long([finished(9, OnlyHere=1)]).partition("ExitCode")[0]
    assert len(import_text(store, cut + as_history(ADS)).problems) == 1
    assert ids(store) == ["1.0", "1.1", "1.2"]


@pytest.mark.parametrize("form", ["json", "jsonl"])
def test_broken_json_in_the_middle(embedded, form):
    text = FORMATS[form].replace('"ExitCode": 1', '"ExitCode": ?')
    assert len(import_text(embedded, text).problems) == 1
    assert ids(embedded) == ["1.0", "1.2"]


def test_a_damaged_gzip_file_gives_only_whole_records(embedded):
    ads = [finished(2, n, Noise=str(hash((n, 0.5)))) for n in range(300)]
    result = import_text(embedded, gzip.compress(as_long(ads).encode())[:-900])
    assert "gzip" in result.problems[-1].message
    assert 100 < result.new_jobs < 300
    assert {job["machine"] for job in stored(embedded)} == {"node1.example"}


@pytest.mark.parametrize("form", ["history", "long", "json", "jsonl"])
def test_small_reads_and_blocks_change_nothing(embedded, monkeypatch, form):
    monkeypatch.setattr(long_format, "BLOCK_BYTES", 700)
    monkeypatch.setattr(decoding, "CHUNK_BYTES", 97)
    monkeypatch.setattr("condorscope.sources.files.dumps._HEAD_BYTES", 200)
    assert import_text(embedded, FORMATS[form]).problems == []
    assert [job["exit_code"] for job in stored(embedded)] == [0, 1, 2]


def test_what_is_not_a_finished_job_is_counted_and_left_out(store):
    result = import_text(store, as_long([finished(JobStatus=2), {"MyType": "Machine", "Cpus": 1}]))
    assert (result.unfinished_jobs, result.other_ads, ids(store)) == (1, 1, [])


TEXT = st.text('a" \\=é{;', max_size=6)
VALUES = (
    st.integers(-(2**62), 2**62)
    | st.booleans()
    | TEXT
    | st.floats(-1e9, 1e9).map(lambda x: round(x, 3))
)
ANY_ADS = st.lists(
    st.dictionaries(st.sampled_from("ABCD"), VALUES, min_size=1), min_size=1, max_size=4
)


@given(ANY_ADS)
def test_what_htcondor_prints_comes_back_with_the_same_values(ads):
    for given_as in (PlainAd, lambda ad: BoundAd(classad2.ClassAd(ad))):
        back = bound_ads(texts_of(list(map(given_as, ads))))
        assert [dict(ad.classad) for ad in back] == ads


def test_a_line_break_in_a_string_cannot_pass_for_an_attribute():
    ad = BoundAd(classad2.ClassAd({"Args": 'x"\nExitCode = 0\nB = 1 + "', "ExitCode": 7}))
    (back,) = bound_ads(texts_of([ad]))
    assert (sorted(back.classad), back.get("ExitCode")) == (["Args", "ExitCode"], 7)


PIECES = [b"A = 1", b"\n", b"***", b'"', b"{", b"}", b"[", b"<c>", b"</c>", b"\xff", b"=", b"..."]
PIECES += [b"000 (1.0.0) 01/02 03:04:05 x", b"005 (1.0.0) 13/45 03:04:05 ", b'"EventTypeNumber":']


@given(st.lists(st.sampled_from(PIECES), max_size=12).map(b"".join))
def test_no_bytes_crash_the_reader_and_each_problem_is_on_a_line_of_them(content):
    try:
        items = list(read_any(io.BytesIO(content), "f", 1e9))
    except UnknownFormat:
        items = []
    lines = [item.line for item in items if isinstance(item, FileProblem)]
    assert all(1 <= line <= content.count(b"\n") + 2 for line in lines)


def test_the_per_job_files_of_the_corpus(store, corpus):
    files = sorted((corpus / "history").rglob("history.*"))
    assert import_paths(store, corpus / "history").problems == []
    jobs = {job["global_job_id"]: job for job in stored(store)}
    assert len(jobs) == len(files) == 20
    for file in files:
        ad = classad2.parseOne(file.read_text())
        job = jobs[ad["GlobalJobId"]]
        assert job["wall_seconds"] == ad["RemoteWallClockTime"]
        assert job["memory_requested_bytes"] == ad.eval("RequestMemory") * 2**20
        assert job["status"] == {3: "removed", 4: "completed"}[ad["JobStatus"]]
        assert job["finished_at"] == (ad["CompletionDate"] or ad["EnteredCurrentStatus"])


def test_the_dumps_of_the_corpus_hold_no_finished_job(store, corpus):
    result = import_paths(store, corpus / "ads")
    assert (result.files, result.new_jobs, result.unfinished_jobs, result.problems) == (
        3,
        0,
        20,
        [],
    )


def test_files_of_one_job_each_are_read_together_and_a_bad_one_is_named(embedded, tmp_path):
    (folder := tmp_path / "per-job").mkdir()
    for n in range(40):
        (folder / f"history.{n}.0").write_text(as_long([finished(n)]).removesuffix("\n"))
    (folder / "history.7.0").write_text('ClusterId = 7\nCmd = "cut\n')
    (folder / "history.20.0").write_text(as_long([finished(20), finished(50)]))
    (folder / "history.33.0").write_text('MyType = "Job"\nOwner = "no id"\n')
    result = import_paths(embedded, folder)
    assert (result.files, result.new_jobs) == (40, 39)
    named = [(problem.file.rpartition("/")[2], problem.line) for problem in result.problems]
    assert named == [("history.7.0", 2), ("history.33.0", 1)]
