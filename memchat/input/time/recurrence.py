"""The days on which something repeats."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, datetime, time

from dateutil import rrule


@dataclass(frozen=True)
class Recurrence:
    """Monthly if it has `positions`, and otherwise weekly."""

    first: date
    weekdays: tuple[int, ...] = ()
    positions: tuple[int, ...] = ()  # of the day, or of the weekday, in a month; -1 is the last
    week_interval: int = 1
    last: date = date.max

    def __iter__(self) -> Iterator[date]:
        return self.iterate_days(self.first, self.last)

    def iterate_days(self, first: date, last: date) -> Iterator[date]:
        """The time that it takes does not depend on how far `first` is from `self.first`."""
        first, last = max(first, self.first), min(last, self.last)
        if not self.positions:
            monday_ordinal = self.first.toordinal() - self.first.weekday()
            for ordinal in range(first.toordinal(), last.toordinal() + 1):
                week_index, weekday = divmod(ordinal - monday_ordinal, 7)
                if weekday in self.weekdays and not week_index % self.week_interval:
                    yield date.fromordinal(ordinal)
            return
        weekdays = [rrule.weekdays[day](n) for day in self.weekdays for n in self.positions]
        start, end = (datetime.combine(day, time()) for day in (first, last))
        month_days = None if weekdays else self.positions
        rule = rrule.rrule(
            rrule.MONTHLY, start, until=end, byweekday=weekdays or None, bymonthday=month_days
        )
        yield from (occurrence.date() for occurrence in rule)
