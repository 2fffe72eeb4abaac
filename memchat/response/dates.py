"""The operators on dates: resolving one, shifting one, and the time between two."""

from dataclasses import replace
from datetime import date

from dateutil.relativedelta import relativedelta

from memchat.input.question import Question
from memchat.input.time.formatting import (
    format_day,
    format_distance,
    format_period,
    format_quantity,
)
from memchat.input.time.lexicon import add_length
from memchat.input.time.period import MINUTES_PER_DAY, Period
from memchat.response.program import Operand, Program

DAYS_PER_YEAR = 365


def resolve_date(program: Program, question: Question) -> str:
    (operand,) = program.operands
    assert operand.sent_on is not None
    if operand.period is None:
        # Only the writer knows which of two numbers is the month, so those are quoted.
        is_numeric = operand.text[0].isdigit() and operand.text[-1].isdigit()
        return (
            operand.text if is_numeric else f"{operand.text}, as of {format_day(operand.sent_on)}"
        )
    if operand.period.recurrence:
        return operand.text
    if question.expects_duration:
        return format_distance(operand.period, question.at.date())
    return format_period(operand.period, operand.sent_on)


def shift_date(program: Program, question: Question) -> str | None:
    start, offset = program.operands
    is_age = offset.text.isdecimal()
    if start.period is None:
        return None
    length = f"{offset.text} years" if is_age else offset.text
    # An age on the day of a message gives the year of birth, but not the birthday.
    precision = "year" if is_age and not start.text else start.period.precision
    try:
        day = add_length(start.period.anchor, length, -1 if offset.connector == "minus" else 1)
        return format_period(Period.from_day(day, precision), day)
    except ValueError, ArithmeticError:
        return None


def compute_duration(program: Program, question: Question) -> str | None:
    start, end = program.operands
    if start.period is None or end.period is None:
        return None
    today, unit = question.at.date(), program.operator
    first, last = start.period, end.period.get_next_occurrence(today)
    if _is_now(start) and end.sent_on and (end.sent_on - last.first).days > DAYS_PER_YEAR:
        last = Period.from_day(_get_next_anniversary(last.first, today))  # of a date of birth
    if unit == "hours":
        return _format_hours(start, replace(end, period=last), question)
    if first.granularity == "range" and first == last:
        first, last = Period.from_day(first.first), Period.from_day(first.last)
    has_passed = _is_now(start) and last.last < today
    if has_passed or (unit == "any" and (_is_now(start) or _is_now(end))):
        return format_distance(last if _is_now(start) else first, today)
    precisions = {first.precision, last.precision}
    if "year" in precisions:
        return f"about {format_quantity(abs(last.anchor.year - first.anchor.year), 'year')}"
    if "month" in precisions and unit != "years":
        unit, first, last = "months", *(Period.from_day(p.anchor, "month") for p in (first, last))
    return _format_gap(min(first.anchor, last.anchor), max(first.anchor, last.anchor), unit)


def describe_operand(operand: Operand) -> str:
    if operand.period and operand.sent_on and not operand.period.recurrence:
        return format_period(operand.period, operand.sent_on)
    return operand.text


def _is_now(operand: Operand) -> bool:
    return operand.memory is None and not operand.text


def _get_next_anniversary(day: date, today: date) -> date:
    anniversary = day + relativedelta(year=today.year)
    return anniversary if anniversary >= today else day + relativedelta(year=today.year + 1)


def _format_gap(first: date, last: date, unit: str) -> str:
    gap, day_count = relativedelta(last, first), (last - first).days
    month_count = 12 * gap.years + gap.months
    if unit == "years" and gap.years:
        return format_quantity(gap.years, "year")
    if unit in ("years", "months") and month_count:
        return format_quantity(month_count, "month")
    if unit not in ("days", "any") and day_count >= 7:
        remainder = f" and {format_quantity(day_count % 7, 'day')}" if day_count % 7 else ""
        return format_quantity(day_count // 7, "week") + remainder
    return format_quantity(day_count, "day")


def _get_minute_range(operand: Operand, question: Question) -> tuple[int, int] | None:
    """In minutes since the calendar's start. None without a clock time, as for "this morning"."""
    assert operand.period is not None
    midnight, time_of_day = (
        operand.period.first.toordinal() * MINUTES_PER_DAY,
        operand.period.time_of_day,
    )
    if not operand.text:
        at = operand.memory.at if operand.memory else question.at
        return (midnight + 60 * at.hour + at.minute,) * 2
    if not time_of_day or time_of_day.is_part_of_day:
        return None
    return midnight + time_of_day.first_minute, midnight + time_of_day.last_minute


def _format_hours(start: Operand, end: Operand, question: Question) -> str | None:
    first, last = _get_minute_range(start, question), _get_minute_range(end, question)
    if not (first and last):
        return None
    minute_count = (last[1] if first == last else last[0]) - first[0]  # "9-5" is both operands
    hours, minutes = divmod(abs(minute_count), 60)
    return format_quantity(hours, "hour") + f" {format_quantity(minutes, 'minute')}" * bool(minutes)
