"""The rules of the time grammar: a pattern, and a function that resolves what it matches.

A resolver takes the match, the day of writing and a sign: 1 if the time lies ahead, else -1.
"""

import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from datetime import date, timedelta

from dateutil.relativedelta import relativedelta

from memchat.input.numbers import NUMBER_PATTERN, parse_number
from memchat.input.time.clock import PART_OF_DAY
from memchat.input.time.holidays import HOLIDAYS
from memchat.input.time.lexicon import (
    CALENDAR_UNIT,
    DAY_NUMBER,
    DAY_OF_MONTH,
    LENGTH,
    MONTH,
    ORDINAL,
    ORDINAL_WORD,
    PLURAL_WEEKDAY,
    POSITION,
    RELATIVE,
    TO,
    WEEK,
    WEEKDAY,
    WEEKEND,
    YEAR,
    add_length,
    get_unit_length,
    parse_calendar_unit,
    parse_day_of_month,
    parse_length,
    parse_month,
    parse_relative,
    parse_weekday,
    parse_year,
)
from memchat.input.time.period import ONE_DAY, Period
from memchat.input.time.recurrence import Recurrence

Match = re.Match[str]
Resolver = Callable[[Match, date, int], Period | None]
DATE_RULES: list[tuple[re.Pattern[str], Resolver]] = []

_TOMORROW = r"(?:tomm?orr?ow|tomoz|tmoz|tomo|tmrw?|tmw|2morr?ow?)"
_YESTERDAY = r"(?:yesterday|yesteday|yday|yest|yesty|y'day)"
_OPTIONAL_WEEKDAY = rf"(?:(?P<weekday>{WEEKDAY})(?: {PART_OF_DAY})?[.,]? )?"
_OPTIONAL_YEAR = (
    r"(?:(?:,|(?<=\b[a-z]{3})\.|(?<=sept)\.)? "
    rf"(?:(?P<year>{YEAR})|(?P<relative>this|next|last) (?:year|yr)))?"
)
_MONTH_PREPOSITION = "|".join(
    f"(?<={word}[ -])" for word in "in since until for during early mid late of".split()
)
MAX_YEARS_BETWEEN_LEAP_DAYS = 8


def compile_rule(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![\w£$€])(?:{pattern})(?!\w)", re.IGNORECASE)


def _add_rule(*patterns: str) -> Callable[[Resolver], Resolver]:
    def register(resolver: Resolver) -> Resolver:
        for pattern in patterns:
            DATE_RULES.append((compile_rule(pattern), resolver))
        return resolver

    return register


def _get_group(match: Match, name: str) -> str | None:
    return match.groupdict().get(name)


def _select_nearest(candidates: Iterable[Period], today: date, sign: int) -> Period | None:
    if sign > 0:
        ahead = (period for period in candidates if period.last >= today)
        return min(ahead, key=lambda period: period.first, default=None)
    behind = (period for period in candidates if period.first <= today)
    return max(behind, key=lambda period: period.first, default=None)


def _list_years(match: Match, today: date, radius: int = 1) -> list[int]:
    if year := _get_group(match, "year"):
        return [parse_year(year, today.year)]
    if relative := _get_group(match, "relative"):
        return [today.year + parse_relative(relative)]
    return list(range(today.year - radius, today.year + radius + 1))


def _select_date(
    match: Match, months: Iterable[tuple[int, int]], day: int, today: date, sign: int
) -> Period | None:
    """A weekday in the match picks among the candidates, if one near `today` has it."""
    candidates = [
        Period.from_day(date(year, month, day))
        for year, month in months
        if (date(year, month, 1) + relativedelta(day=31)).day >= day
    ]
    if len(candidates) == 1:
        return candidates[0]
    if name := _get_group(match, "weekday"):
        matching = (p for p in candidates if p.first.weekday() == parse_weekday(name))
        selected = _select_nearest(matching, today, sign)
        if selected and abs((selected.first - today).days) < 100:
            return selected
    return _select_nearest(candidates, today, sign)


def _select_day_of_year(
    match: Match, month: int, day: int, today: date, sign: int
) -> Period | None:
    radius = MAX_YEARS_BETWEEN_LEAP_DAYS if (month, day) == (2, 29) else 1
    months = [(year, month) for year in _list_years(match, today, radius)]
    return _select_date(match, months, day, today, sign)


def _select_in_years(
    match: Match, get_period: Callable[[int], Period], today: date, sign: int
) -> Period | None:
    """For what comes once a year. "next May" and "last May" are never the current one."""
    periods = list(map(get_period, _list_years(match, today)))
    if len(periods) == 1:
        return periods[0]
    offset = parse_relative(_get_group(match, "side"))
    others = (period for period in periods if not (offset and period.first <= today <= period.last))
    return _select_nearest(others, today, offset or sign)


for _pattern, _days in (
    (rf"today|2day|tdy|tonight|tonite|2nite|this {PART_OF_DAY}|this [ap]\.?m", 0),
    (rf"eod(?! (?:on |next |this )?(?:{WEEKDAY}|{_TOMORROW}|{MONTH}|\d))", 0),
    (_TOMORROW, 1),
    (rf"{_YESTERDAY}|last (?:night|nite|evening)", -1),
    (rf"(?:the )?day after {_TOMORROW}", 2),
    (rf"(?:the )?(?:day before {_YESTERDAY}|night before last)", -2),
):

    @_add_rule(_pattern)
    def _resolve_named_day(match: Match, today: date, sign: int, days: int = _days) -> Period:
        return Period.from_day(today + timedelta(days=days))


@_add_rule(
    rf"{_OPTIONAL_WEEKDAY}(?:the )?(?P<day>{DAY_OF_MONTH})(?: of |[ -]|\. )?(?P<month>{MONTH})"
    + _OPTIONAL_YEAR,
    # In "5 June 30 guests", the month belongs to the number before it.
    rf"{_OPTIONAL_WEEKDAY}(?:(?<!(?<![^\s(])[1-9] )(?<!(?<![^\s(])(?:[012]\d|3[01]) )"
    rf"|(?=\w+ {ORDINAL}))"
    rf"(?P<month>{MONTH})(?:\.? ?(?=\d)| (?:the )?)(?P<day>{DAY_OF_MONTH}){_OPTIONAL_YEAR}",
    rf"(?P<day>{DAY_NUMBER})(?P<dash>-?)(?P<month>{MONTH})(?P=dash)(?P<year>{YEAR}|\d\d(?! \w))",
    rf"(?P<day>{DAY_OF_MONTH}) (?P<month>{MONTH}) (?P<year>[2-9]\d)(?=$|[,.;)!?](?!\d))",
)
def _resolve_day_and_month(match: Match, today: date, sign: int) -> Period | None:
    month, day = parse_month(match["month"]), parse_day_of_month(match["day"])
    return _select_day_of_year(match, month, day, today, sign)


@_add_rule(
    rf"(?:the )?(?P<first>{DAY_OF_MONTH})(?:{TO}| (?P<list>and|&) )(?:the )?(?P<day>{DAY_OF_MONTH})"
    rf"(?: of)? (?P<month>{MONTH}){_OPTIONAL_YEAR}",
    rf"(?P<month>{MONTH})\.? (?P<first>{DAY_OF_MONTH})(?:{TO}| (?P<list>and|&) )(?:the )?"
    rf"(?P<day>{DAY_OF_MONTH})(?! {MONTH}){_OPTIONAL_YEAR}",
)
def _resolve_days_of_month(match: Match, today: date, sign: int) -> Period | None:
    first_day, last_day = parse_day_of_month(match["first"]), parse_day_of_month(match["day"])
    month = parse_month(match["month"])

    def get_range(year: int) -> Period:
        end = date(year, month, 1) + relativedelta(day=last_day)
        start = end + relativedelta(months=-int(first_day > last_day), day=first_day)
        return Period(start, end, "range")

    period = _select_in_years(match, get_range, today, sign)
    if not period or (period.first.day, period.last.day) != (first_day, last_day):
        return None
    is_range = not match["list"] or match.string[: match.start()].lower().endswith("between ")
    if is_range or period.day_count <= 2:
        return period
    days = Recurrence(period.first, positions=(first_day, last_day), last=period.last)
    return Period(period.first, period.first, recurrence=days)


@_add_rule(
    rf"{_OPTIONAL_WEEKDAY}(?:the )?(?P<day>{ORDINAL})(?: (?:of )?(?P<relative>{RELATIVE}) month)?",
    rf"(?P<weekday>{WEEKDAY}),? (?:the (?P<day>{ORDINAL_WORD}|{DAY_NUMBER}))",
    rf"(?<=on )the (?P<day>{ORDINAL_WORD}|{DAY_NUMBER})",
    rf"(?P<weekday>{WEEKDAY}) (?P<day>1[3-9]|2\d|3[01])(?![:.h]\d)",
)
def _resolve_day_of_month(match: Match, today: date, sign: int) -> Period | None:
    relative = _get_group(match, "relative")
    offsets = [parse_relative(relative)] if relative else range(-3, 4)
    days = (today + relativedelta(months=offset) for offset in offsets)
    months = [(day.year, day.month) for day in days]
    return _select_date(match, months, parse_day_of_month(match["day"]), today, sign)


@_add_rule(r"(?P<year>(?:19|20)\d\d)[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)(?:T[\d:.]+Z?)?")
def _resolve_iso_date(match: Match, today: date, sign: int) -> Period:
    return Period.from_day(date(int(match["year"]), int(match["month"]), int(match["day"])))


@_add_rule(
    rf"{_OPTIONAL_WEEKDAY}(?<![/.-])(?!24/7(?![\d/]))(?P<a>\d\d?)/(?P<b>\d\d?)"
    r"(?:/(?P<year>\d{4}|\d\d))?(?!/)",
    rf"{_OPTIONAL_WEEKDAY}(?<![/.-])(?P<a>\d\d)\.(?P<b>\d\d)\.(?P<year>\d\d)(?!\.\d)",
    rf"{_OPTIONAL_WEEKDAY}(?<![/.-])(?P<a>\d\d?)[.-](?P<b>\d\d?)[.-](?P<year>(?:19|20)\d\d)",
)
def _resolve_numeric_date(match: Match, today: date, sign: int) -> Period | None:
    """None where both the day-first and the month-first reading are possible."""
    pair = int(match["a"]), int(match["b"])
    readings = [
        period
        for day, month in {pair, pair[::-1]}
        if 1 <= month <= 12
        and day
        and (period := _select_day_of_year(match, month, day, today, sign))
    ]
    if len(readings) > 1 and (name := match["weekday"]):
        readings = [p for p in readings if p.first.weekday() == parse_weekday(name)]
    return readings[0] if len(readings) == 1 else None


@_add_rule(
    rf"(?:(?P<relative>{RELATIVE}) )?(?P<weekday>{WEEKDAY})",
    rf"(?:the )?(?P<weekday>{WEEKDAY}) (?P<relative>after next|before last|just gone|gone)",
)
def _resolve_weekday(match: Match, today: date, sign: int) -> Period:
    relative, weekday = (match["relative"] or "").lower(), parse_weekday(match["weekday"])
    if "next" in relative or "nxt" in relative:  # the one in next week
        days = weekday - today.weekday() + (14 if "after" in relative else 7)
    elif relative == "this" and weekday == today.weekday():
        days = 0
    elif "ast" in relative or "gone" in relative or (sign < 0 and "coming" not in relative):
        days = -((today.weekday() - weekday) % 7 or 7) - 7 * ("before" in relative)
    else:
        days = (weekday - today.weekday()) % 7 or 7
    return Period.from_day(today + timedelta(days=days))


@_add_rule(
    rf"(?P<weekday>{WEEKDAY})(?: {PART_OF_DAY})?,? (?:of )?(?P<relative>{RELATIVE}) {WEEK}",
    rf"(?P<relative>{RELATIVE}) {WEEK},? (?:on )?(?P<weekday>{WEEKDAY})",
)
def _resolve_weekday_of_week(match: Match, today: date, sign: int) -> Period:
    days = parse_weekday(match["weekday"]) - today.weekday() + 7 * parse_relative(match["relative"])
    return Period.from_day(today + timedelta(days=days))


@_add_rule(
    rf"(?P<count>{NUMBER_PATTERN}) (?:(?P<weekday>{PLURAL_WEEKDAY})|{WEEKEND}s) (?:ago|back)"
)
def _resolve_weekdays_ago(match: Match, today: date, sign: int) -> Period:
    weekday = parse_weekday(match["weekday"] or "sunday")
    days = ((today.weekday() - weekday) % 7 or 7) + 7 * (int(parse_number(match["count"])) - 1)
    return Period.from_day(today - timedelta(days), "day" if match["weekday"] else "weekend")


@_add_rule(
    rf"(?:in|within) (?:about |like |another |exactly )?{LENGTH}(?:['’]?s?['’]? time)?",
    rf"{LENGTH} (?:from now|time)",
    rf"{LENGTH} (?:ago|back)",
)
def _resolve_offset(match: Match, today: date, sign: int) -> Period | None:
    if not (length := parse_length(match[0])):
        return None
    day = add_length(today, match[0], -1 if match[0].lower().endswith(("ago", "back")) else 1)
    return replace(Period.from_day(day, length[1]), exact_day=day)


@_add_rule(
    rf"(?<!the )(?P<relative>{RELATIVE}) (?P<unit>{CALENDAR_UNIT})",
    rf"(?:the )?(?P<unit>{CALENDAR_UNIT}) (?P<relative>after next|before last)",
    rf"(?:the|(?<=at )|(?<=on ))\s?(?P<unit>{WEEKEND})",
    rf"the (?P<unit>{WEEK}) ahead|(?<=rest of )the (?P<rest>{CALENDAR_UNIT})",
)
def _resolve_calendar_unit(match: Match, today: date, sign: int) -> Period:
    relative = (_get_group(match, "relative") or "").lower()
    granularity = parse_calendar_unit(match["unit"] or match["rest"])
    offset = {"after next": 2, "before last": -2}.get(relative, parse_relative(relative))
    if granularity == "weekend" and not offset and sign < 0 and today.weekday() < 5:
        offset = -1
    if granularity == "week" and today.weekday() >= 5 and re.search("(?i)coming|ahead", match[0]):
        offset = 1
    return Period.from_day(today + get_unit_length(granularity) * offset, granularity)


@_add_rule(rf"(?:the )?(?P<relative>next|coming|last|past) (?P<length>{LENGTH}|fortnight)")
@_add_rule(rf"the (?P<relative>next|last|past) (?P<length>{WEEK}|month|year)")
def _resolve_rolling_window(match: Match, today: date, sign: int) -> Period:
    day = add_length(today, match["length"], -1 if parse_relative(match["relative"]) < 0 else 1)
    return Period(min(day, today), max(day, today), "range")


@_add_rule(
    rf"(?:(?P<side>{RELATIVE}) )?(?!(?:may|mar|jan|sep)\b)(?P<month>{MONTH}){_OPTIONAL_YEAR}",
    rf"(?:(?P<side>{RELATIVE}) |(?:{_MONTH_PREPOSITION}))(?P<month>{MONTH})"
    rf"(?!\.? ?(?:the )?{DAY_OF_MONTH}\b){_OPTIONAL_YEAR}",
    rf"(?P<month>{MONTH})(?:,| of)? (?P<year>{YEAR})",
)
def _resolve_month(match: Match, today: date, sign: int) -> Period | None:
    month = parse_month(match["month"])
    return _select_in_years(
        match, lambda year: Period.from_day(date(year, month, 1), "month"), today, sign
    )


@_add_rule(
    rf"(?:the )?(?P<position>{POSITION}) (?:(?P<weekday>{WEEKDAY})|(?P<unit>{WEEKEND}|{WEEK}))"
    rf" (?:of|in) (?:(?P<month>{MONTH}){_OPTIONAL_YEAR}|(?P<offset>{RELATIVE}) month)"
)
def _resolve_part_of_month(match: Match, today: date, sign: int) -> Period | None:
    """A weekend goes by its Saturday, and a week is any seven days from the 1st."""
    is_last = match["position"].lower() == "last"
    unit = parse_calendar_unit(match["unit"]) if match["unit"] else "day"

    def get_part(day: date) -> Period:
        month = Period.from_day(day, "month")
        week_count = 0 if is_last else parse_day_of_month(match["position"]) - 1
        first = month.last - 6 * ONE_DAY if is_last else month.first + timedelta(weeks=week_count)
        if unit == "week":
            return Period(first, first + 6 * ONE_DAY, "range")
        weekday = parse_weekday(match["weekday"] or "saturday")
        return Period.from_day(first + relativedelta(weekday=weekday), unit)

    day = today + relativedelta(months=parse_relative(match["offset"]))
    if match["offset"]:
        period: Period | None = get_part(day)
    else:
        day = date(today.year, parse_month(match["month"]), 1)
        period = _select_in_years(match, lambda year: get_part(day.replace(year)), today, sign)
    return period if period and period.first.month == day.month else None


@_add_rule(
    r"(?<![\d,.:/#-])(?:19[3-9]\d|20[0-4]\d)(?![,.:/-]\d)",
    r"(?<=\bin )(?:18\d\d|19[0-2]\d|['’]\d\d)(?![,.:/-]\d)",
)
def _resolve_year(match: Match, today: date, sign: int) -> Period:
    return Period.from_day(date(parse_year(match[0], today.year), 1, 1), "year")


@_add_rule(
    r"(?:the )?(?P<edge>end|start|beginning|last day) of (?:the )?"
    rf"(?:(?P<relative>{RELATIVE}) )?(?P<unit>{WEEK}|month|year)",
    r"(?:the )?(?P<edge>end|start|beginning|last day) of "
    rf"(?:(?P<side>{RELATIVE}) )?(?P<month>{MONTH}){_OPTIONAL_YEAR}",
    r"(?P<unit>month|year)[ -](?P<edge>end)",
    r"(?P<edge>e)o(?P<unit>[wmy])",
)
def _resolve_period_edge(match: Match, today: date, sign: int) -> Period | None:
    resolve = _resolve_calendar_unit if _get_group(match, "unit") else _resolve_month
    if not (period := resolve(match, today, sign)):
        return None
    if match["edge"].lower() in ("start", "beginning"):
        return Period.from_day(period.first)
    return Period.from_day(period.last - 2 * ONE_DAY * (period.granularity == "week"))


for _pattern, _get_day in HOLIDAYS.items():

    @_add_rule(rf"(?:(?P<side>this|next|last) )?(?:{_pattern}){_OPTIONAL_YEAR}")
    def _resolve_holiday(
        match: Match, today: date, sign: int, get_day: Callable[[int], date] = _get_day
    ) -> Period | None:
        return _select_in_years(match, lambda year: Period.from_day(get_day(year)), today, sign)
