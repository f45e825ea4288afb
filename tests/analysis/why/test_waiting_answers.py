from types import SimpleNamespace

import pytest

from condorscope.analysis.why import waiting_answers
from condorscope.analysis.why.waiting_answers import WaitingAnswers


class Grid:
    """Each analysis takes 2 s, and its answer is the time at which it began."""

    def __init__(self, monkeypatch):
        self.now, self.seconds, self.health, self.analyses = 0, 2, "well", []
        self.jobs = SimpleNamespace(snapshot=SimpleNamespace(is_large=True))
        self.answers = WaitingAnswers()
        monkeypatch.setattr(waiting_answers, "clock", lambda: self.now)
        monkeypatch.setattr(waiting_answers, "_health", lambda *_: self.health)
        monkeypatch.setattr(waiting_answers, "_diagnose", self._diagnose)

    def _diagnose(self, jobs, pool):
        self.analyses.append(self.now)
        self.now += self.seconds
        return self.analyses[-1]

    def run_until(self, end):
        for now in range(self.now // 5 * 5 + 5, end + 1, 5):
            self.now = now
            self.answers.prepare(self.jobs)

    def read(self, pool=None):
        return self.answers.get(self.jobs, pool)


@pytest.fixture
def grid(monkeypatch):
    return Grid(monkeypatch)


def test_it_is_ready_for_the_first_reader_and_renewed_sooner_once_it_is_read(grid):
    grid.run_until(100)
    assert grid.analyses == [10, 75]
    assert grid.read() == 75
    grid.run_until(160)
    assert grid.analyses == [10, 75, 105]


def test_it_is_not_given_after_a_source_failed_when_it_is_old_or_for_one_pool(grid):
    grid.run_until(20)
    assert (grid.read(), grid.read("lab")) == (10, 20)
    grid.now, grid.health = 30, "a schedd is down"
    assert grid.read() == 30
    grid.now, grid.health = 310, "well"
    assert grid.read() == 310


def test_no_schedd_of_a_small_pool_is_asked_without_a_reader(grid):
    grid.jobs.snapshot.is_large = False
    grid.run_until(1000)
    assert grid.analyses == []


def test_where_the_analysis_is_quick_a_reader_gets_a_fresh_one(grid):
    grid.seconds = 1
    grid.run_until(100)
    assert (grid.read(), grid.analyses) == (100, [10, 100])
