import math

import numpy as np
import pytest

from condorscope.analysis.forecasts.answer import range_in_words
from condorscope.analysis.forecasts.forecaster import Forecaster
from condorscope.analysis.forecasts.machines import last_end
from condorscope.analysis.forecasts.record import Prediction, Replay, ScoreRecord
from condorscope.analysis.forecasts.spans import Likeness, Spans
from condorscope.analysis.forecasts.survival import SurvivalCurve

HOUR = 3600


def curve(seconds, ended=None, seen_from=None):
    seconds = np.array(seconds, float)
    ended = np.ones(len(seconds), bool) if ended is None else np.array(ended, bool)
    return SurvivalCurve.estimate(seconds, ended, np.ones(len(seconds)), seen_from)


def spans(begin, seconds, owner=0, in_line=0):
    begin = np.array(begin, float)
    owners, same = np.zeros(len(begin), int) + owner, np.zeros(len(begin), int)
    return Spans.of(begin, begin + seconds, same == 0, (owners, same, same), in_line)


def test_the_curve_is_kaplan_and_meiers():
    found = curve([1, 2, 2, 3, 4], [1, 0, 1, 1, 0])
    # 4/5 outlast 1. Of the four at risk at 2 one ends, and of the two at 3 one does.
    assert found.chances.tolist() == pytest.approx([0.8, 0.6, 0.6, 0.3, 0.3])


def test_what_has_lasted_a_while_is_compared_only_with_what_lasted_longer():
    found = curve([10] * 90 + list(range(1000, 2000, 100)))
    assert found.remaining([0.5]).tolist() == [10]
    assert found.remaining([0.45, 0.85], age=100).tolist() == [1400 - 100, 1800 - 100]
    # Beyond all that was seen, a quarter last twice as long.
    assert found.remaining([0.75], age=5000).tolist() == [5000]


def test_a_short_window_of_history_does_not_make_jobs_seem_long():
    random = np.random.default_rng(1)
    begin, seconds = random.uniform(-20, 0.5, 100_000), random.exponential(1, 100_000)
    begin, seconds = begin[begin + seconds > 0], seconds[begin + seconds > 0]
    found = curve(np.minimum(seconds, 0.5 - begin), begin + seconds < 0.5, seen_from=-begin)
    assert found.remaining([0.5, 0.9]) == pytest.approx([math.log(2), math.log(10)], rel=0.12)


def test_jobs_that_still_wait_lengthen_the_forecast():
    begin = np.arange(60) * HOUR
    seconds = np.where(np.arange(60) < 40, 60, np.inf)
    estimate = Forecaster(spans(begin, seconds), True).estimate(Likeness(0, 0, 0), 60 * HOUR)
    assert estimate.curve.remaining([0.9])[0] > 20 * HOUR


def test_a_burst_counts_as_the_root_of_its_size():
    burst = spans([0] * 400, 60)
    assert Forecaster(burst, False).estimate(Likeness(0, 0, 0), HOUR).spans == 20


def test_an_owners_own_jobs_count_most():
    owner = np.arange(400) % 2
    forecaster = Forecaster(spans(np.arange(400) * HOUR, 100 + 900 * owner, owner), False)
    medians = [forecaster.estimate(Likeness(o, 0, 0), 1e7).curve.remaining(0.5) for o in (0, 1)]
    assert medians == [100, 1000]


def test_the_line_ahead_is_the_owners_jobs_that_still_wait():
    found = spans([0, 0, 0, 5, 10], np.array([4, 20, 20, 1, 0]), np.array([0, 0, 1, 0, 0]), 1)
    assert found.ahead.tolist() == [0, 1, 0, 1, 1]


@pytest.mark.parametrize("is_wait", [True, False])
def test_nothing_that_happens_later_changes_a_forecast(is_wait):
    random, now = np.random.default_rng(2), 50_000
    begin, seconds = np.sort(random.uniform(0, 1e5, 600)), random.exponential(5000, 600)
    other = np.where(begin + seconds > now, seconds * 7, seconds)
    known = begin < now
    first, second = (
        Forecaster(each, is_wait).estimate(Likeness(0, 0, 0, 3 * is_wait), now).curve
        for each in (
            spans(begin, seconds, in_line=is_wait),
            spans(begin[known], other[known], in_line=is_wait),
        )
    )
    assert first.remaining([0.1, 0.5, 0.9]).tolist() == second.remaining([0.1, 0.5, 0.9]).tolist()


def test_a_machine_is_empty_when_its_last_job_ends():
    owner = np.arange(400) % 2
    forecaster = Forecaster(spans(np.arange(400) * HOUR, 500 + 500 * owner, owner), False)
    jobs = [(Likeness(0, 0, 0), 100), (Likeness(1, 0, 0), 300)]
    assert last_end(forecaster, jobs, 1e7)([0.5]).tolist() == [700]


@pytest.mark.parametrize(
    ("end", "is_whole", "now", "settled", "counts"),
    [
        (150, True, 160, True, (1, 0, 0)),
        (105, True, 160, True, (1, 1, 0)),
        (math.inf, True, 199, False, (0, 0, 0)),
        (math.inf, True, 201, True, (1, 0, 1)),
        (150, False, 160, True, (0, 0, 0)),
        (250, False, 300, True, (1, 0, 1)),
    ],
)
def test_a_prediction_is_scored_once_its_truth_is_known(end, is_whole, now, settled, counts):
    record = ScoreRecord()
    assert record.score(Prediction(100, 10, 100, 1, True), end, is_whole, now) == settled
    assert (record.scored, record.early, record.late) == counts


def test_a_record_is_short_after_one_burst_and_poor_after_misses():
    record = ScoreRecord()
    for rank in range(1, 1001):
        record.score(Prediction(0, 0, 10, rank, False), 5, True, 20)
    assert record.standing == "short"
    for end, standing in ((5, "good"), (15, "poor"), (5, "good")):
        for _ in range(60):
            record.score(Prediction(0, 0, 10, 1, False), end, True, 20)
        assert record.standing == standing


def test_the_record_corrects_a_forecaster_that_is_too_hopeful():
    replay, truths = Replay(ScoreRecord()), np.random.default_rng(3).exponential(200, 6000)
    # It expects half of the true times, so uncorrected its 90% bound would cover 68%.
    bounds = [
        replay.forecast(
            n * HOUR, lambda levels: -100 * np.log1p(-np.array(levels)), n * HOUR + t
        ).high
        for n, t in enumerate(truths)
    ]
    assert np.mean((truths <= bounds)[3000:]) == pytest.approx(0.91, abs=0.02)


@pytest.mark.parametrize(
    ("low", "high", "words"),
    [
        (1290, 7000, "20 min to 2 h"),
        (0, 20, "under 1 min"),
        (59, 61, "under 2 min"),
        (600, 600, "about 10 min"),
        (6000, 200_000, "1.5 h to 2.5 d"),
    ],
)
def test_a_range_is_rounded_outwards(low, high, words):
    assert range_in_words(low, high) == words
