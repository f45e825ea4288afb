"""The local times in a log, of which one hour comes twice when the clocks go back."""

from datetime import datetime

# Events of several writers are a little out of order.
_DISORDER_SECONDS = 300


def instants_of(local: datetime) -> tuple[float, float]:
    """Returns the earlier and the later instant that a local time can mean, mostly the same."""
    first, second = local.timestamp(), local.replace(fold=1).timestamp()
    return first, max(first, second)


class LogClock:
    """Takes a log's times in their order, and tells the repeated hour's two passes apart."""

    def __init__(self) -> None:
        self._latest = 0.0

    def choose(self, earlier: float, later: float) -> float:
        """Returns the earlier instant, unless the log has already gone well past it."""
        self._latest = later if earlier < self._latest - _DISORDER_SECONDS else earlier
        return self._latest
