"""The moments of the simulated pool's past week at which a rule may find something new."""

from condorscope.model.units.times import DAY
from condorscope.sources.demo import story_times
from condorscope.sources.demo.stories import stories_of
from condorscope.sources.demo.story_times import HOUR, MINUTE
from condorscope.sources.demo.world import SimulatedWorld

WEEK = 7 * DAY
# What these rules find changes only at those moments. Others would need readings in between.
RULES_WITH_A_PAST = tuple(
    f"HTCondor{name}"
    for name in (
        *("BlackHole", "Incident", "MachineMissing", "ScheddDown", "ScheddOverloaded"),
        *("GpuMissing", "GpuReadingOld", "HeavyWaste", "VersionDiffers"),
        *("WorkflowFailed", "WorkflowStuck"),
    )
)
# With the usual settings, a machine or a GPU's reading is missed after about so long.
_MISSED_AFTER = 15 * MINUTE + 1


def turning_points(world: SimulatedWorld) -> list[tuple[int, bool]]:
    """Returns the moments in order, each with whether the news is in the jobs' own ads.

    A rule counts a fault only after a delay, so one that ends has a second moment before its end.
    """
    pause, hang = story_times.GPU_WRITER_PAUSES, story_times.SCHEDD_HANGS
    outage = story_times.FILE_SERVER_FAILS
    offsets = [
        *(
            t
            for since, until in story_times.SCHEDD_OVERLOADS
            for t in (since, since + 15 * MINUTE, until)
        ),
        *(hang.since, hang.since + 2 * MINUTE),
        *(pause.since + _MISSED_AFTER, pause.since + _MISSED_AFTER + MINUTE, pause.until),
        *(outage.until, outage.until + 31 * MINUTE),
        story_times.GPU_IS_LOST,
        story_times.GPU_WRITER_STOPS + _MISSED_AFTER,
        story_times.MACHINE_GOES_SILENT + _MISSED_AFTER,
        story_times.BLACK_HOLE_JOINS + 10 * MINUTE,
        0,
    ]
    moments = {world.origin + offset: False for offset in offsets} | {world.origin - WEEK: True}
    if stories := stories_of(world):
        failed = stories.rescued_dag.dag_runs[0].leaves_at
        stuck = stories.stuck_dag.jobs[-1].cluster.submitted_at
        moments |= {failed: False, failed + HOUR + 1: False, stuck: True}
    return sorted(moments.items()) if world.machines else []
