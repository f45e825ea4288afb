"""When a mail that is sent each day, week or month falls due, by the clocks of a time zone."""

from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from typing import get_args
from zoneinfo import ZoneInfo

from condorscope.settings.sections.digest import Weekday


@dataclass(frozen=True)
class Schedule:
    """A time of day, on every day, on one weekday or on the first of each month.

    A time that daylight saving skips falls due an hour later, and one that it repeats only once.
    """

    # day, week or month
    every: str
    # Such as 07:00.
    at: str
    zone: ZoneInfo
    weekday: Weekday = "monday"

    def __str__(self) -> str:
        return f"{self.every} {self.weekday} {self.at} {self.zone.key}"

    def _is_its_day(self, day: date) -> bool:
        if self.every == "week":
            return day.weekday() == get_args(Weekday).index(self.weekday)
        return self.every == "day" or day.day == 1

    def latest(self, now: float) -> int:
        """The last instant at which it fell due, up to and including `now`."""
        day, at = datetime.fromtimestamp(now, self.zone).date(), time.fromisoformat(self.at)
        while True:
            due = datetime.combine(day, at, self.zone).timestamp()
            if due <= now and self._is_its_day(day):
                return int(due)
            day -= timedelta(days=1)

    def midnight_before(self, instant: float) -> int:
        """The start of the day in which an instant lies."""
        day = datetime.fromtimestamp(instant, self.zone).date()
        return int(datetime.combine(day, time(), self.zone).timestamp())
