"""What needs attention. The overview and the alert rules take their limits from here."""

from dataclasses import dataclass
from enum import StrEnum

BUSY_DUTY_CYCLE = 0.95
# A negotiator reports each five minutes, and a large pool's cycle can take ten.
NO_CYCLE_SECONDS = 1200
SURGE_JOBS, SURGE_SHARE = 25, 0.05
LONG_IDLE_SECONDS, FREE_SHARE = 1800, 0.1
OLD_GPU_READING_SECONDS = FEED_LAG_SECONDS = 900
# Both must hold, since a tenth of a large disk is still plenty.
LOW_DISK_SHARE, LOW_DISK_BYTES = 0.1, 50 * 2**30


class Condition(StrEnum):
    """A kind of trouble that needs an admin's attention."""

    EXPORTER_DOWN = "exporter_down"
    COLLECTOR_DOWN = "collector_down"
    SCHEDD_DOWN = "schedd_down"
    STALE_DATA = "stale_data"
    SCHEDD_OVERLOADED = "schedd_overloaded"
    NEGOTIATOR_STALLED = "negotiator_stalled"
    HOLD_SURGE = "hold_surge"
    IDLE_BESIDE_FREE_CORES = "idle_beside_free_cores"
    BLACK_HOLE = "black_hole"
    MACHINE_MISSING = "machine_missing"
    GPU_MISSING = "gpu_missing"
    GPU_READING_OLD = "gpu_reading_old"
    HISTORY_GAP = "history_gap"
    FEED_LAGGING = "feed_lagging"
    DISK_FILLING = "disk_filling"
    STORE_FAILING = "store_failing"


@dataclass(frozen=True)
class Finding:
    """A condition that holds now, described in words."""

    condition: Condition
    summary: str
    # The pool, daemon, machine or feed. Null where there are several.
    subject: str | None = None
