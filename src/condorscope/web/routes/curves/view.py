"""Turns curves and bands into the paths of charts that are 1,000 wide and 100 high."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from statistics import median

from condorscope.analysis.curves.band import BatchBand
from condorscope.analysis.curves.measures import series_of
from condorscope.analysis.jobs.activity import AttemptCurve
from condorscope.analysis.jobs.story import JobStory
from condorscope.model.curves.trends import USUAL_LONGEST_GAP
from condorscope.model.units.formatting import amount

MOST_ATTEMPTS = 5
_MOST_DOTS = 80
Points = Sequence[tuple[float, float]]


@dataclass(frozen=True)
class CurveChart:
    """One measure over the time since an attempt began."""

    title: str
    caption: str
    seconds: float
    # Each with its CSS class, the lowest first.
    paths: list[tuple[str, str]] = field(default_factory=list)


@dataclass(frozen=True)
class _Scale:
    seconds: float
    top: float

    def place(self, age: float, value: float) -> str:
        return f"{1000 * age / (self.seconds or 1):.1f} {100 - 98 * value / (self.top or 1):.1f}"

    def line(self, points: Points, has_gaps: bool = False) -> str:
        """With `has_gaps`, it is broken where reports are missing."""
        steps = [after[0] - before[0] for before, after in pairwise(points)]
        longest = max(USUAL_LONGEST_GAP, 2.5 * median(steps or [0]))
        moves = ["M", *("M" if has_gaps and step > longest else "L" for step in steps)]
        return "".join(move + self.place(*at) for move, at in zip(moves, points, strict=False))

    def dots(self, points: Points) -> str:
        return "".join(f"M{self.place(*at)}h0" for at in points if len(points) <= _MOST_DOTS)

    def limit(self, value: float | None) -> list[tuple[str, str]]:
        return [("limit", f"M{self.place(0, value)}H1000")] if value else []


def attempt_charts(story: JobStory) -> Iterator[tuple[AttemptCurve, list[CurveChart]]]:
    """Yields the latest attempts with their charts, the latest first."""
    for place, curve in list(enumerate(story.curves))[: -MOST_ATTEMPTS - 1 : -1]:
        all_series, charts = series_of(story, place), []
        seconds = max((each.points[-1][0] for each in all_series), default=0)
        for series in all_series:
            scale = _Scale(seconds, series.top)
            line = scale.line(series.points, has_gaps=not curve.is_thinned)
            paths = [
                *scale.limit(series.limit),
                ("use", line),
                ("points", scale.dots(series.points)),
            ]
            charts.append(CurveChart(series.title, series.caption, seconds, paths))
        yield curve, charts


def band_charts(band: BatchBand) -> Iterator[CurveChart]:
    measures = (
        ("Cores", "cpu_cores", band.slot_cores),
        ("Peak memory", "memory_bytes", band.slot_memory_bytes),
    )
    for title, measure, limit in measures:
        if not (parts := getattr(band, measure)):
            continue
        low, middle, high = (
            [(part.age_seconds, getattr(part, edge)) for part in parts]
            for edge in ("low", "median", "high")
        )
        odd = [getattr(job, measure) for job in band.odd_jobs]
        ages, values = zip(*high, *(point for points in odd for point in points), strict=True)
        scale = _Scale(max(ages), max(*values, limit or 0))
        paths = [("band", scale.line([*low, *reversed(high)]) + "Z"), *scale.limit(limit)]
        paths += [("use", scale.line(middle)), *(("odd", scale.line(each)) for each in odd if each)]
        paths += [("points", scale.dots(middle))] * (len(middle) == 1)
        caption = f"from 0 to {amount(scale.top, measure)}"
        yield CurveChart(title, caption, scale.seconds, paths)
