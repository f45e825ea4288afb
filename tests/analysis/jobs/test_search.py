"""A job that leaves the queue while it is being counted."""

import threading
from contextlib import contextmanager

import pytest

from condorscope.analysis.jobs.queued import queued_jobs
from condorscope.analysis.jobs.search import JobSearch, search_jobs
from condorscope.auth.viewer import LOCAL_USER
from condorscope.model.history import HistoryKind
from condorscope.store.history import HistoryStream
from tests.support.ads import ScriptedPool, batch, finished, job, snapshot_of
from tests.support.inputs import reader_of

STREAM = HistoryStream("lab", "ap", HistoryKind.JOBS)


def reader_with_queue(store):
    return reader_of(store, snapshot_of(lab=ScriptedPool(queues={"ap": [job(1), job(2)]})))


@pytest.mark.parametrize(
    ("filters", "found"), [({}, ["2.0", "1.0"]), ({"status": ["idle"]}, ["2.0"])]
)
def test_a_job_that_is_stored_during_a_search_counts_once(store, monkeypatch, filters, found):
    select = store.jobs.select

    def after_a_write(*arguments):
        store.history.write(batch(finished(1)))
        return select(*arguments)

    monkeypatch.setattr(store.jobs, "select", after_a_write)
    search = JobSearch(filters=filters)
    result = search_jobs(reader_with_queue(store), LOCAL_USER, search, 10, 0, with_facets=True)
    assert (result.total, [job.job_id for job in result.jobs]) == (len(found), found)


def after_each_commit(store, monkeypatch, function):
    writing = store.database.writing

    @contextmanager
    def watched():
        with writing() as session:
            yield session
        function()

    monkeypatch.setattr(store.database, "writing", watched)


def test_a_job_leaves_the_queue_as_soon_as_it_can_be_read_from_the_store(embedded, monkeypatch):
    reader, seen = reader_with_queue(embedded), []

    def look():
        seen.append(queued_jobs(reader, LOCAL_USER).jobs["job_id"].to_pylist())

    look()
    after_each_commit(embedded, monkeypatch, look)
    embedded.history.write(batch(finished(1)))
    assert seen == [["1.0", "2.0"], ["2.0"]]


def test_a_slow_writer_does_not_set_the_counter_of_finished_jobs_back(embedded, monkeypatch):
    later = threading.Thread(target=embedded.history.write, args=(batch(finished(2)), None, STREAM))

    def let_the_later_write_overtake():
        if later.ident is None:
            later.start()
            later.join(0.5)

    after_each_commit(embedded, monkeypatch, let_the_later_write_overtake)
    embedded.history.write(batch(finished(1)), None, STREAM)
    later.join()
    assert embedded.history.ledger.finished == {("lab", "ap", "succeeded"): 2}
