"""Following a history, remotely and in files. tests/real_pool does the same against HTCondor."""

import pytest

from condorscope.collect.history import passes
from condorscope.collect.history.passes import HistoryFollower, PassResult
from condorscope.collect.history.watch import next_wait
from condorscope.collect.history.writes import GatheredWrites
from condorscope.collect.intake import AdIntake
from condorscope.model.ads.ad import PlainAd
from condorscope.model.history import HistoryKind
from condorscope.sources.htcondor.pool_access import HistoryLimits
from condorscope.store.history import HistoryStream
from tests.support.ads import NOW, as_history, finished
from tests.support.stored import import_paths, stored


class Schedd:
    """Writes history files of five records, keeps three of them, and scans at most `cap`."""

    def __init__(self, folder, store, cap=100):
        self.path, self.cap, self.files, self.written = folder / "history", cap, [[]], 0
        stream, limits = HistoryStream("lab", "ap", HistoryKind.JOBS), HistoryLimits(cap, 3000, 2)
        self.follower = HistoryFollower(
            GatheredWrites(store), stream, AdIntake(), limits, lambda f, *given: f(*given)
        )
        self.between_queries = []

    def finish(self, jobs):
        for _ in range(jobs):
            self.written += 1
            self.append(finished(self.written, EnteredCurrentStatus=NOW + self.written))

    def append(self, ad):
        if len(self.files[-1]) == 5:
            self.path.rename(f"{self.path}.20260101T{len(self.files):06}")
            self.files.append([])
            for old in sorted(self.path.parent.glob("history.*"))[:-2]:
                old.unlink()
        self.files[-1].append(ad)
        self.path.write_text(as_history(self.files[-1]))

    def history(self, schedd, query, attributes):
        files = self.files[-3:]
        if self.between_queries:
            files = self.between_queries.pop(0)(files)
        found = []
        for ad in [ad for file in files for ad in file][::-1][: self.cap]:
            if query.stop_at and ad["GlobalJobId"] == query.stop_at.global_job_id:
                break
            if ad["ClusterId"] % query.part[1] == query.part[0]:
                found.append(PlainAd(ad))
        return found[: query.limit]

    def follow(self, way="remote", most=1000):
        if way == "files":
            return self.follower.read_files(self.path)
        return self.follower.read_remote(self, None, most)


@pytest.fixture
def schedd(tmp_path, store):
    return Schedd(tmp_path, store)


def clusters(store):
    return [job["cluster_id"] for job in stored(store)]


both_ways = pytest.mark.parametrize("way", ["remote", "files"])


WAYS = [["remote"], ["files"], ["remote", "files"], ["files", "remote"]]


@pytest.mark.parametrize(
    ("store", "ways", "at_first"),
    [
        *(("embedded", ways, at_first) for ways in WAYS for at_first in (0, 1, 7)),
        *(("opensearch_store", ways, 1) for ways in WAYS[2:]),
    ],
    indirect=["store"],
)
def test_every_job_is_stored_once_across_rotation_and_counted_unless_backfilled(
    schedd, store, ways, at_first
):
    for turn, jobs in enumerate([at_first, 1, 0, 1, 9, 3, 0, 10]):
        schedd.finish(jobs)
        schedd.follow(ways[turn % len(ways)])
    assert clusters(store) == list(range(1, at_first + 25))
    assert store.history.ledger.gaps == ()
    assert store.history.ledger.finished == {("lab", "ap", "succeeded"): 24}


@both_ways
def test_the_first_pass_notes_where_coverage_starts_and_no_gap(schedd, store, way):
    schedd.finish(23)
    schedd.follow(way)
    assert (store.history.ledger.coverage[0].since.timestamp(), store.history.ledger.gaps) == (
        NOW + 11,
        (),
    )


@both_ways
@pytest.mark.parametrize("at_first", [0, 2])
def test_what_rotated_away_is_one_gap(schedd, store, way, at_first):
    schedd.finish(at_first)
    schedd.follow(way)
    schedd.finish(30 - at_first)
    schedd.follow(way)
    schedd.finish(1)
    schedd.follow(way)
    (gap,) = store.history.ledger.gaps
    assert (gap.cause, gap.until.timestamp()) == ("rotation", NOW + 16)
    assert clusters(store)[at_first:] == list(range(16, 32))


@pytest.mark.parametrize("at_first", [0, 2])
@pytest.mark.parametrize(("cap", "most"), [(4, 1000), (100, 4)])
def test_what_lies_past_the_cap_is_a_gap_that_an_import_closes(
    tmp_path, store, at_first, cap, most
):
    schedd = Schedd(tmp_path, store, cap)
    schedd.finish(at_first)
    schedd.follow(most=most)
    schedd.finish(13 - at_first)
    schedd.follow(most=most)
    assert [gap.cause for gap in store.history.ledger.gaps] == ["cap"]
    assert import_paths(store, schedd.path).closed_gaps == 0
    assert import_paths(store, *tmp_path.glob("history*")).closed_gaps == 1
    assert (clusters(store), store.history.ledger.gaps) == (list(range(1, 14)), ())


def test_an_import_that_does_not_reach_back_only_narrows_the_gap(tmp_path, store):
    schedd = Schedd(tmp_path, store, cap=3)
    schedd.finish(2)
    schedd.follow()
    schedd.finish(28)
    schedd.follow()
    import_paths(store, *tmp_path.glob("history*"))
    assert [(g.cause, g.until.timestamp()) for g in store.history.ledger.gaps] == [
        ("rotation", NOW + 16)
    ]


@pytest.mark.parametrize("query", [0, 1])
def test_a_query_that_skips_a_file_as_it_rotates_loses_nothing(schedd, store, query):
    schedd.finish(3)
    schedd.follow()
    schedd.finish(9)
    schedd.between_queries = [lambda files: files] * query + [lambda files: files[::2]]
    schedd.follow()
    assert (clusters(store), store.history.ledger.gaps) == (list(range(1, 13)), ())


@both_ways
def test_a_record_written_twice_hides_nothing(schedd, store, way):
    schedd.finish(2)
    schedd.follow(way)
    schedd.finish(1)
    schedd.append(schedd.files[0][0])
    schedd.finish(1)
    schedd.follow(way)
    assert (clusters(store), store.history.ledger.gaps) == ([1, 2, 3, 4], ())


def test_a_long_backfill_comes_in_parts(schedd, store, monkeypatch):
    monkeypatch.setattr(passes, "RECORDS_PER_QUERY", 4)
    schedd.finish(14)
    schedd.follow()
    assert clusters(store) == list(range(1, 15))


def test_a_half_written_record_waits(schedd, store):
    schedd.finish(2)
    whole = schedd.path.read_text()
    for text, expected in ((whole[:-200], [1]), (whole[:-5], [1]), (whole, [1, 2])):
        schedd.path.write_text(text)
        schedd.follow("files")
        assert clusters(store) == expected


def test_it_polls_more_often_as_the_job_rate_grows():
    waits = [next_wait(15, PassResult(n), 15, HistoryLimits(1000)) for n in (0, 100, 600, 10**6)]
    assert waits == [15, 15, 5, 0.25]
