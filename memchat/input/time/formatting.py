"""Dates and lengths of time as English text."""

from datetime import date

from dateutil.relativedelta import relativedelta

from memchat.input.time.period import MONTH_NAMES, WEEKDAY_NAMES, Period

MAX_DAYS_UNROUNDED = 13


def format_day(day: date) -> str:
    return f"{day.day} {MONTH_NAMES[day.month - 1]} {day.year}"


def format_quantity(count: int, unit: str) -> str:
    return f"{count:,} {unit}{'' if count == 1 else 's'}"


def format_period(period: Period, sent_on: date) -> str:
    """A week is given relative to `sent_on`, the day of the message that names it."""
    if period.granularity in ("week", "weekend"):
        week_offset = (period.first - Period.from_day(sent_on, "week").first).days // 7
        relation = {-1: "before", 0: "of", 1: "after"}.get(week_offset)
        day = sent_on if relation else period.first
        return f"the {period.granularity} {relation or 'of'} {format_day(day)}"
    if period.granularity == "year":
        return str(period.first.year)
    if period.granularity == "month":
        return format_day(period.first).partition(" ")[2]
    if period.first != period.last:
        return f"{format_day(period.first)} to {format_day(period.last)}"
    has_clock_time = period.time_of_day and any(map(str.isdigit, period.time_of_day.text))
    return format_day(period.first) + (_format_time_of_day(period) if has_clock_time else "")


def format_occurrence(period: Period) -> str:
    """For an agenda: with the weekday, and without the year."""
    if period.granularity in ("month", "year"):
        return format_period(period, period.first)
    days = (
        f"{WEEKDAY_NAMES[day.weekday()]} {format_day(day).rpartition(' ')[0]}"
        for day in dict.fromkeys([period.first, period.last])
    )
    return " to ".join(days) + _format_time_of_day(period)


def format_distance(period: Period, today: date, with_day_count: bool = True) -> str:
    """As in "3 days ago" or "in 2 months (64 days)": no finer than the period is."""
    unit = period.precision
    first, now = (Period.from_day(day, unit).first for day in (period.anchor, today))
    if first == now:
        return "today" if unit == "day" else f"this {unit}"
    gap, day_count = relativedelta(max(first, now), min(first, now)), abs((first - now).days)
    month_count = 12 * gap.years + gap.months
    if unit == "year" or gap.years >= 2:
        length = format_quantity(gap.years, "year")
    elif unit == "month" or month_count >= 2:
        length = format_quantity(month_count, "month")
    elif unit == "week" or (with_day_count and day_count > MAX_DAYS_UNROUNDED):
        length = format_quantity(day_count // 7, "week")
    else:
        length = format_quantity(day_count, "day")
    text = f"in {length}" if first > now else f"{length} ago"
    is_rounded = unit == "day" and "day" not in length
    return f"{text} ({day_count:,} days)" if is_rounded and with_day_count else text


def _format_time_of_day(period: Period) -> str:
    words = period.time_of_day.text if period.time_of_day else ""
    return f" at {words}" if words[:1].isdigit() else f" {words}".rstrip()
