"""Replays a log of jobs through the forecaster, which learns of each thing only when it happened.

python benchmarks/forecasts.py [TRACE...]

A trace is in the Standard Workload Format, plain or gzip. With none, pools are simulated.
"""

import sys
import zlib
from pathlib import Path
from typing import NamedTuple

import numpy as np

if not __package__:
    # It was run as a file, so its own folder is on the path, and not the one above.
    sys.path[0] = str(Path(__file__).resolve().parent.parent)

from benchmarks.traces import POOLS, Trace, read_swf, simulate_pool
from condorscope.analysis.forecasts.forecaster import Forecaster
from condorscope.analysis.forecasts.record import Replay, ScoreRecord
from condorscope.analysis.forecasts.spans import Codes, Spans
from condorscope.analysis.forecasts.survival import Floats

LEVEL, RECENT, SEED = 0.9, 100, 1


class Scores(NamedTuple):
    """How the 90% bounds fared. All but `jobs` and `share` are of the jobs that had a forecast."""

    jobs: int
    share: float
    coverage: float
    loss: float
    plain_coverage: float
    plain_loss: float

    @property
    def meets_target(self) -> bool:
        return self.share >= 0.7 and 0.87 <= self.coverage <= 0.95 and self.loss < self.plain_loss


def _codes(*columns: Floats) -> Codes:
    return np.unique(np.stack(columns, axis=1), axis=0, return_inverse=True)[1].ravel()


def spans_of(trace: Trace, is_wait: bool) -> Spans:
    """A job's work is its program and time limit. Its request is its cores, memory and queue."""
    started = np.where(trace.wait < 0, np.nan, trace.submitted + trace.wait)
    codes = (
        _codes(trace.owner),
        _codes(trace.program, trace.time_limit),
        _codes(trace.cores, trace.memory, trace.queue),
    )
    ran = trace.never_started == 0
    if is_wait:
        return Spans.of(trace.submitted, started, ran, codes, jobs_in_line=1)
    return Spans.of(started, np.where(ran, started + trace.run, np.nan), ran, codes)


def bounds_of(spans: Spans, is_wait: bool) -> Floats:
    """The 90% bound that each job was given as its span began, or NaN if it was given none."""
    forecaster, replay = Forecaster(spans, is_wait), Replay(ScoreRecord())
    bounds = np.full(len(spans), np.nan)
    columns = spans.begin, spans.end, spans.is_whole, spans.ranks_in_bursts()
    for place, (at, *truth) in enumerate(zip(*(c.tolist() for c in columns), strict=True)):
        if estimate := forecaster.estimate(spans.likeness(place), at):
            prediction = replay.forecast(at, estimate.curve.remaining, *truth)
            bounds[place] = prediction.high if prediction.is_offered else np.nan
    return bounds


def plain_bounds_of(spans: Spans) -> Floats:
    """The 90th percentile of the last 100 spans that had ended as each began."""
    whole = spans.take(np.flatnonzero(spans.is_whole))
    order = np.argsort(whole.end, kind="stable")
    seconds = (whole.end - whole.begin)[order]
    counts, places = np.unique(whole.end[order].searchsorted(spans.begin), return_inverse=True)
    bounds = [np.quantile(seconds[max(0, n - RECENT) : n], LEVEL) if n else 0 for n in counts]
    return np.array(bounds, float)[places]


def quantile_loss(truths: Floats, bounds: Floats) -> float:
    return float(np.maximum(LEVEL * (truths - bounds), (1 - LEVEL) * (bounds - truths)).mean())


def score(trace: Trace, is_wait: bool) -> Scores | None:
    """Scores every job whose wait or run ended by itself. None if no job had a forecast."""
    spans = spans_of(trace, is_wait)
    bounds = bounds_of(spans, is_wait)
    if not (scored := spans.is_whole & ~np.isnan(bounds)).any():
        return None
    truths, jobs = (spans.end - spans.begin)[scored], int(spans.is_whole.sum())
    ours, plain = bounds[scored], plain_bounds_of(spans)[scored]
    return Scores(
        *(jobs, len(truths) / jobs),
        *(float(np.mean(truths <= ours)), quantile_loss(truths, ours)),
        *(float(np.mean(truths <= plain)), quantile_loss(truths, plain)),
    )


def report(name: str, trace: Trace) -> bool:
    """Prints a trace's figures, and says whether they meet the target."""
    print(f"\n{name}: {len(trace.submitted):,} jobs")
    print("            Jobs  With forecast  Coverage  Quantile loss  Plain coverage  Plain loss")
    is_met = True
    for title, is_wait in (("waits", True), ("run times", False)):
        if not (found := score(trace, is_wait)):
            print(f"{title:<9} no job had a forecast, since the record stayed short or poor")
            is_met = False
            continue
        print(
            f"{title:<9}{found.jobs:>7,}{found.share:>15.1%}{found.coverage:>10.1%}"
            f"{found.loss:>13,.0f} s{found.plain_coverage:>16.1%}{found.plain_loss:>10,.0f} s"
            f"  {'met' if found.meets_target else 'MISSED'}",
            flush=True,
        )
        is_met &= found.meets_target
    return is_met


def main(paths: list[str]) -> int:
    """A trace is only measured. The simulated pools are held to the target."""
    if {"-h", "--help"} & set(paths):
        print(__doc__)
        return 0
    print("Target: a forecast for 70% of jobs, coverage of 87% to 95%, and the lower loss.")
    for path in paths:
        try:
            trace = read_swf(Path(path))
        except (OSError, EOFError, ValueError, zlib.error) as error:
            sys.exit(f"{path} cannot be read as a trace: {error}")
        report(path, trace)
    pools = {} if paths else POOLS
    return sum(not report(name, simulate_pool(pool, SEED)) for name, pool in pools.items())


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
