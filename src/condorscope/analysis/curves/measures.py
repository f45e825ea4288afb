"""Splits one attempt's samples into a series for each measure, for pages and terminals to draw."""

from typing import NamedTuple

from condorscope.analysis.jobs.story import JobStory
from condorscope.model.units.formatting import amount

_TITLES = {
    "cpu_cores": "Cores",
    "memory_bytes": "Peak memory",
    "disk_bytes": "Peak disk",
    "busy_gpus": "GPUs",
    "mean_busy_gpus": "GPUs, mean",
    "gpu_memory_bytes": "GPU memory",
}


class MeasureSeries(NamedTuple):
    """One measure of one attempt."""

    # The field of `UsageSample`.
    measure: str
    # Each with the seconds since the attempt began. There is at least one.
    points: list[tuple[float, float]]
    # What its slot had, or for disk, what it requested.
    limit: float | None

    @property
    def title(self) -> str:
        return _TITLES[self.measure]

    @property
    def peak(self) -> float:
        return max(value for _, value in self.points)

    @property
    def top(self) -> float:
        return max(self.peak, self.limit or 0)

    @property
    def caption(self) -> str:
        """Its last value against its limit, and its peak if that was higher."""
        last, limit, peak = (
            amount(each, self.measure) for each in (self.points[-1][1], self.limit, self.peak)
        )
        return last + f" of {limit}" * bool(self.limit) + f", at most {peak}" * (peak != last)


def series_of(story: JobStory, place: int) -> list[MeasureSeries]:
    """The measures that are known of the attempt at this place in the story's `curves`."""
    curve, samples = story.curves[place], [each for each in story.samples if each.curve == place]
    limits = {
        "cpu_cores": curve.cores,
        "memory_bytes": curve.memory_bytes,
        "disk_bytes": story.job.disk_requested_bytes,
        "busy_gpus": curve.gpus,
        "mean_busy_gpus": curve.gpus,
    }
    ages = [max(0.0, (each.time - curve.started_at).total_seconds()) for each in samples]
    found = []
    for measure in _TITLES:
        values = zip(ages, (getattr(each, measure) for each in samples), strict=True)
        if points := [(age, value) for age, value in values if value is not None]:
            found.append(MeasureSeries(measure, points, limits.get(measure)))
    return found
