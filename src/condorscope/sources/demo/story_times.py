"""When each of the simulated pool's stories happens, in seconds from the pool's origin.

The origin is the moment at which the demo was first started, so every demo opens on the same scene.
"""

from typing import NamedTuple

from condorscope.model.units.times import DAY

MINUTE, HOUR = 60, 3600
# Later than any time that is asked about.
NEVER = 2**40


class Period(NamedTuple):
    """A stretch of time, which includes its start and not its end."""

    since: int
    until: int

    def covers(self, time: float) -> bool:
        return self.since <= time < self.until


BLACK_HOLE_JOINS = -6 * HOUR
FILE_SERVER_FAILS = Period(-14 * HOUR, -14 * HOUR + 20 * MINUTE)
MACHINE_GOES_SILENT = -4 * HOUR
DRAIN_BEGINS = -3 * HOUR
GPU_IS_LOST = -30 * HOUR
GPU_WRITER_STOPS = -2 * HOUR
GPU_WRITER_PAUSES = Period(-20 * HOUR, -18 * HOUR)
# Those of the second schedd. The last overload ends in a time when it answers nobody.
SCHEDD_OVERLOADS = (
    Period(-4 * DAY, -4 * DAY + 50 * MINUTE),
    Period(-29 * HOUR, -29 * HOUR + 35 * MINUTE),
    Period(-7 * HOUR - 30 * MINUTE, -6 * HOUR - 20 * MINUTE),
)
SCHEDD_HANGS = Period(-6 * HOUR - 40 * MINUTE, -6 * HOUR - 20 * MINUTE)

ASSEMBLY_IS_SUBMITTED = -47 * HOUR
JOB_HANGS = -100 * MINUTE
DAG_IS_SUBMITTED, DAG_IS_RESCUED = -20 * HOUR, -13 * HOUR
STUCK_DAG_IS_SUBMITTED = -8 * HOUR
STUCK_JOBS_ARE_SUBMITTED = -26 * HOUR
