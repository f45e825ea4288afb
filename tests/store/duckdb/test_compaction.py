import pytest

from condorscope.sources.classad.constraints import parse_constraint, parse_typed
from condorscope.store.duckdb import compaction, job_writes, whole_ads
from condorscope.store.query import Order, Selection
from tests.support.ads import batch, finished, texts
from tests.support.stored import ids

ADS = [finished(n, **{"Size": n, f"Own{n % 3}": "x"}) for n in range(14)]


@pytest.fixture
def store(embedded, monkeypatch):
    """Seven files of two ads, of which three make a large one."""
    monkeypatch.setattr(whole_ads, "ADS_PER_FILE", 2)
    monkeypatch.setattr(compaction, "ADS_PER_LARGE_FILE", 6)
    for start in range(0, 14, 2):
        embedded.history.write(batch(*ADS[start : start + 2]))
    return embedded


def files(store):
    return sorted(path.stem.replace("0000000000", "") for path in store.folder.path.glob("ads/*"))


def assert_whole(store):
    assert [store.jobs.job(ad["GlobalJobId"])[1] for ad in ADS] == [texts(ad).ad(0) for ad in ADS]
    constraint = parse_constraint('Size > 4 && Own1 == "x"')
    assert ids(store, Selection(constraint=constraint)) == ["7.0", "10.0", "13.0"]
    found = store.verify(repair=False)
    assert (found.damaged, found.unlisted_files) == ([], [])


def test_full_runs_are_merged_once_and_every_ad_stays(store):
    assert [store.compact() for _ in range(3)] == [True, True, False]
    assert files(store) == ["00-05", "06-11", "12"]
    assert_whole(store)


def test_a_search_that_is_under_way_keeps_its_files(store):
    size = parse_typed("Size")
    with store.jobs.select(Selection()) as selected:
        selected.counts([])
        assert store.compact()
        page = selected.page(Order(expression=size), 20)
        assert (len(page), selected.unread_jobs) == (14, 0)
    assert "00" in files(store)
    store.compact()
    assert "00" not in files(store)


def test_a_crash_after_the_large_file_is_written_leaves_nothing_behind(store, monkeypatch):
    write = compaction.write_ads

    def write_and_die(*arguments):
        write(*arguments)
        raise SystemExit

    with monkeypatch.context() as patch:
        patch.setattr(compaction, "write_ads", write_and_die)
        with pytest.raises(SystemExit):
            store.compact()
    assert_whole(store)
    while store.compact():
        pass
    assert files(store) == ["00-05", "06-11", "12"]


def test_a_damaged_file_is_left_for_verify_and_the_others_are_merged(store):
    (store.folder.path / "ads/000000000002.parquet").write_bytes(b"no Parquet")
    while store.compact():
        pass
    assert files(store) == ["00-01", "02", "04-09", "10", "12"]


def test_wide_ads_fill_a_file_sooner(store, monkeypatch):
    monkeypatch.setattr(compaction, "VALUES_PER_LARGE_FILE", 3 * len(ADS[0]))
    while store.compact():
        pass
    assert files(store) == ["00-03", "04-07", "08-11", "12"]
    assert_whole(store)


def test_a_large_batch_is_stored_by_cluster_and_each_job_keeps_its_own_ad(embedded, monkeypatch):
    monkeypatch.setattr(job_writes, "ADS_PER_LARGE_FILE", 6)
    ads = [*ADS[::-2], *ADS[::2], *(finished(n) for n in (30, 20, 25)), finished(17, Rare=1)]
    embedded.history.write(batch(*ads))
    clusters = embedded.jobs.jobs_after(-1, 99).batch.jobs["cluster_id"].to_pylist()
    assert clusters == sorted(ad["ClusterId"] for ad in ads)
    assert [embedded.jobs.job(ad["GlobalJobId"])[1] for ad in ads] == [
        texts(ad).ad(0) for ad in ads
    ]
