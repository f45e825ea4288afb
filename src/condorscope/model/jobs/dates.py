"""The instants in a job's ad, without those that only a broken clock can have written."""

from dataclasses import dataclass

from condorscope.model.ads.columns import AdColumns, Column, amount
from condorscope.model.units.times import DAY

# 1988, when HTCondor first ran.
_EARLIEST = 568_000_000.0
# Clocks differ, and an event log may come from another time zone.
CLOCK_SLACK = 1.0 * DAY
LONGEST_RUN = 5 * 365.0 * DAY


@dataclass(frozen=True)
class JobDates:
    """Gives a time attribute of the ads as a column, unknown where it is 0 or impossible."""

    ads: AdColumns
    now: float

    def is_impossible(self, *names: str) -> Column:
        """True where any of these times is impossible. HTCondor's 0 for "never" is possible."""
        first, *others = (self._out_of_range(amount(self.ads, name)) for name in names)
        for other in others:
            first = first | other
        return first

    def _out_of_range(self, values: Column) -> Column:
        too_early = (values > 0) & (values < _EARLIEST)
        return (too_early | (values > self.now + CLOCK_SLACK)).otherwise(False)

    def __getitem__(self, name: str) -> Column:
        values = self.ads.number(name)
        return values.where((values > 0) & ~self._out_of_range(values))
