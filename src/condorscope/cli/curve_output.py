"""Prints the curves of a job's latest attempt as sparklines."""

from collections.abc import Sequence
from itertools import pairwise

from condorscope.analysis.curves.measures import MeasureSeries, series_of
from condorscope.analysis.jobs.story import JobStory
from condorscope.cli.terminal import has_unicode, print_section
from condorscope.model.units import formatting

_WIDTH = 32
_BLOCKS, _PLAIN = "".join(map(chr, range(0x2581, 0x2589))), "_.:-=+*#"


def sparkline(points: Sequence[tuple[float, float]], end: float, top: float, width: int) -> str:
    """Draws pairs of an age and a value, the highest in each cell. A cell with none is blank."""
    marks, cells = _BLOCKS if has_unicode() else _PLAIN, [-1] * width
    for age, value in points:
        cell = min(width - 1, int(age * width / (end or 1)))
        cells[cell] = max(cells[cell], round(value / (top or 1) * (len(marks) - 1)))
    return "".join(" " if level < 0 else marks[level] for level in cells)


def _line(series: MeasureSeries, end: float, width: int) -> str:
    drawn = sparkline(series.points, end, series.top, width)
    return f"{series.title:<12} {drawn}  {series.caption}"


def print_curve(story: JobStory) -> None:
    if not story.curves or not (all_series := series_of(story, len(story.curves) - 1)):
        return
    curve, points = story.curves[-1], max((each.points for each in all_series), key=len)
    if len(points) < 2:
        return
    end = max(each.points[-1][0] for each in all_series)
    # No more cells than would each have a point, so that a blank one is a real gap.
    steps = sorted(after[0] - before[0] for before, after in pairwise(points))
    width = max(2, min(_WIDTH, int(end / max(1, steps[len(steps) * 3 // 4]))))
    which = f"attempt {curve.attempt}" if curve.attempt else "its latest attempt"
    first = min(each.points[0][0] for each in all_series)
    unseen = (
        f", the first {formatting.span(first // 60 * 60)} unseen"
        if first >= max(60, 2 * end / width)
        else ""
    )
    print_section(
        f"Use in {which}, over {formatting.duration(end)}{unseen}",
        [_line(series, end, width) for series in all_series],
    )
