import gzip

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks import forecasts
from benchmarks.traces import PoolModel, parse_swf, read_swf, simulate_pool

WHOLE = st.integers(-1, 10**9)
JOBS = st.lists(st.tuples(st.integers(0, 10**9), WHOLE, WHOLE, WHOLE), max_size=8)


def line(submitted, wait, run, owner, gap=" ", status=1):
    return gap.join(
        map(str, [1, submitted, wait, run, 2, -1, -1, 4, 60, -1, status, owner, *[-1] * 6])
    )


@given(JOBS, st.sampled_from([" ", "\t", "   "]))
def test_a_log_is_read_back_in_the_order_of_submission(jobs, gap):
    lines = ["; Version: 2.2", "", *(f" {line(*job, gap)}\r\n" for job in jobs)]
    trace = parse_swf(lines)
    read = zip(trace.submitted, trace.wait, trace.run, trace.owner, strict=True)
    assert list(read) == sorted(jobs, key=lambda job: job[0])


@given(st.text(max_size=20), st.integers(0, 17))
def test_a_damaged_line_is_a_job_or_is_named(text, place):
    words = line(1, 2, 3, 4).split()
    words[place] = text
    try:
        assert np.isfinite(parse_swf([" ".join(words)])).all()
    except ValueError as error:
        assert "line 1 " in str(error)  # noqa: PT017


def test_gzip_is_known_by_its_content_and_a_cancelled_wait_has_no_truth(tmp_path):
    text = f"{line(0, 50, -1, 1, status=5)}\n{line(1, 5, 9, 1)}\n{line(1, 5, 4, 1, status=2)}"
    (tmp_path / "log").write_bytes(gzip.compress(text.encode()))
    trace = read_swf(tmp_path / "log")
    assert forecasts.spans_of(trace, True).is_whole.tolist() == [False, True]
    assert forecasts.spans_of(trace, False).end.tolist() == [15]


def test_the_quantile_loss_weighs_a_late_job_nine_times_an_early_one():
    assert forecasts.quantile_loss(np.array([0.0, 200]), np.array([100.0, 100])) == pytest.approx(
        50
    )


@pytest.mark.parametrize("is_wait", [True, False])
def test_the_target_is_met_on_a_simulated_pool(is_wait):
    trace = simulate_pool(PoolModel(cores=100, users=10, load=0.8, largest_burst=40, jobs=4000), 5)
    assert forecasts.score(trace, is_wait).meets_target


@pytest.mark.parametrize("is_wait", [True, False])
def test_the_target_is_met_on_a_real_trace(corpus, is_wait):
    assert forecasts.score(read_swf(corpus / "traces/hpc2n.swf"), is_wait).meets_target
