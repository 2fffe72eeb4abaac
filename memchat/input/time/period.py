"""A resolved time expression: a range of days, which may repeat and may have a time of day."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import date, datetime, time, timedelta, tzinfo
from typing import Literal, NamedTuple

from dateutil.relativedelta import relativedelta

from memchat.input.time.recurrence import Recurrence

Direction = Literal["past", "future"]
DIRECTIONS: tuple[Direction, ...] = ("past", "future")
Granularity = Literal["day", "range", "weekend", "week", "month", "year"]

ONE_DAY = timedelta(days=1)
MINUTES_PER_DAY = 24 * 60
LAST_MINUTE = 29 * 60 - 1  # a night's small hours count from the midnight before it
MONTH_NAMES = (  # strftime would follow the locale
    "January February March April May June July August September October November December".split()
)
WEEKDAY_NAMES = "Monday Tuesday Wednesday Thursday Friday Saturday Sunday".split()


class TimeOfDay(NamedTuple):
    text: str  # as written, since "at 7" does not say which half of the day
    first_minute: int
    last_minute: int

    @property
    def is_part_of_day(self) -> bool:
        """True for "morning". A range of clock times ends on a minute that people name."""
        return self.first_minute < self.last_minute and self.last_minute % 60 == 59

    def overlaps(self, other: TimeOfDay) -> bool:
        return self.first_minute <= other.last_minute and self.last_minute >= other.first_minute


@dataclass(frozen=True)
class Period:
    first: date
    last: date  # inclusive
    granularity: Granularity = "day"
    time_of_day: TimeOfDay | None = None
    recurrence: Recurrence | None = None  # then `first` and `last` are the first occurrence
    exact_day: date | None = None  # of "in 6 months", which is displayed as a month

    @classmethod
    def from_day(cls, day: date, granularity: Granularity = "day") -> Period:
        """The calendar period that contains `day`. A week runs from Monday to Sunday."""
        if granularity == "year":
            return cls(date(day.year, 1, 1), date(day.year, 12, 31), granularity)
        if granularity == "month":
            return cls(day.replace(day=1), day + relativedelta(day=31), granularity)
        if granularity in ("week", "weekend"):
            sunday = day + timedelta(days=6 - day.weekday())
            return cls(sunday - (6 if granularity == "week" else 1) * ONE_DAY, sunday, granularity)
        return cls(day, day, granularity)

    @property
    def day_count(self) -> int:
        return (self.last - self.first).days + 1

    @property
    def anchor(self) -> date:
        """The one day that stands for the period in arithmetic."""
        return self.exact_day or self.first

    @property
    def precision(self) -> Granularity:
        """A range or a weekend starts on a known day."""
        return "day" if self.granularity in ("range", "weekend") else self.granularity

    def list_occurrences(self, window: Period) -> list[Period]:
        """Those that overlap `window`: for a period that does not repeat, at most itself."""
        return list(self._iterate_occurrences(window))

    def _iterate_occurrences(self, window: Period) -> Iterator[Period]:
        own, other = self.time_of_day, window.time_of_day
        if own and other and not own.overlaps(other):
            return
        if self.recurrence:
            for day in self.recurrence.iterate_days(window.first, window.last):
                yield replace(self, first=day, last=day, recurrence=None)
        elif self.first <= window.last and self.last >= window.first:
            yield self

    def overlaps(self, window: Period) -> bool:
        """A period far longer than `window` does not count: "in May" is not on every May day."""
        return self.is_specific_for(window) and any(self._iterate_occurrences(window))

    def is_specific_for(self, window: Period) -> bool:
        return self.granularity not in ("month", "year") or window.day_count >= self.day_count - 3

    def get_bounds(self, zone: tzinfo | None) -> tuple[datetime, datetime]:
        """The start of the first day, and the start of the day after the last."""
        start, end = (
            datetime.combine(day, time(), zone) for day in (self.first, self.last + ONE_DAY)
        )
        return start, end

    def get_next_occurrence(self, today: date) -> Period:
        return next(self._iterate_occurrences(Period(today, date.max)), self)
