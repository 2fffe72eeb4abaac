"""The time grammar's rules for what repeats, in the form that `rules.py` describes."""

import re
from dataclasses import replace
from datetime import date, timedelta

from memchat.input.numbers import parse_number
from memchat.input.time.clock import PART_OF_DAY
from memchat.input.time.lexicon import (
    DAY_NUMBER,
    ORDINAL,
    ORDINAL_WORD,
    PLURAL_WEEKDAY,
    POSITION,
    TO,
    WEEK,
    WEEKDAY,
    WEEKEND,
    list_weekdays,
    parse_day_of_month,
)
from memchat.input.time.period import Period
from memchat.input.time.recurrence import Recurrence
from memchat.input.time.rules import Match, Resolver, compile_rule

_AND = r"(?:, and |, ?| and | n | ?[&+/] ?)"
_SEPARATOR = rf"(?:{_AND}|{TO}| )"
_ANY_WEEKDAY = rf"(?:{PLURAL_WEEKDAY}|{WEEKDAY})"
_WEEKDAYS = rf"{_ANY_WEEKDAY}(?:{_SEPARATOR}{_ANY_WEEKDAY}){{0,6}}"
_EVERY = r"(?:every|each|evry)"
_WEEK_COUNT = r"(?:[2-8]|two|three|four|six)"
_EVERY_WEEK = (
    rf"(?:{_EVERY} (?:(?:other |second |2nd )?{WEEK}|(?P<count>{_WEEK_COUNT}) {WEEK}s|fortnight)"
    r"|weekly|fortnightly)"
)
_DAY = rf"(?:{ORDINAL}|{ORDINAL_WORD}|last|(?<=the ){DAY_NUMBER})"
_DAYS = rf"(?P<days>{_DAY}(?:{_AND}(?:the )?{_DAY}){{0,3}})"


def _create_period(recurrence: Recurrence) -> Period:
    """It starts on the first matching day, from which a longer interval then counts."""
    first = next(iter(replace(recurrence, week_interval=1)))
    return Period(first, first, recurrence=replace(recurrence, first=first))


def _resolve_weekly(match: Match, today: date, sign: int) -> Period:
    weekdays = list_weekdays(match[0])
    if re.fullmatch(rf"{WEEKDAY} \S+ {WEEKDAY}", match[0], re.IGNORECASE) and (
        len(weekdays) == 2 and (sign < 0 or weekdays[1] - weekdays[0] == 1)
    ):  # "Saturday and Sunday" is one stay, where "Monday and Thursday" is a schedule
        first = today + timedelta(sign * (sign * (weekdays[0] - today.weekday()) % 7))
        return Period(first, first + timedelta((weekdays[1] - weekdays[0]) % 7), "range")
    is_fortnightly = re.search("other|second|2nd|alternate|fortnight", match[0].lower())
    count = match.groupdict().get("count")
    interval = int(parse_number(count)) if count else 2 if is_fortnightly else 1
    return _create_period(Recurrence(today, tuple(weekdays), week_interval=interval))


def _resolve_daily(match: Match, today: date, sign: int) -> Period:
    text = match[0].lower()
    weekdays = range(5) if "weekday" in text else (5, 6) if re.search(WEEKEND, text) else range(7)
    return _create_period(Recurrence(today, tuple(weekdays)))


def _resolve_monthly(match: Match, today: date, sign: int) -> Period | None:
    positions = tuple(
        -1 if words == "last" else parse_day_of_month(words)
        for words in re.findall(rf"\d+|{ORDINAL_WORD}|last", match["days"].lower())
    )
    weekdays = tuple(list_weekdays(match[0]))
    if max(positions) > (5 if weekdays else 31):
        return None
    return _create_period(Recurrence(today, weekdays, positions))


_PATTERNS: dict[Resolver, tuple[str, ...]] = {
    _resolve_weekly: (
        rf"(?:{_EVERY} (?:other |second |2nd )?|alternate ){_WEEKDAYS}",
        rf"{_EVERY_WEEK},? (?:on (?:a )?)?{_WEEKDAYS}",
        rf"{_WEEKDAYS},? {_EVERY_WEEK}",
        rf"{_WEEKDAYS} {PART_OF_DAY}s",
        rf"(?:{WEEKDAY}{_SEPARATOR}){{0,6}}{PLURAL_WEEKDAY}(?:{_SEPARATOR}{_ANY_WEEKDAY}){{0,6}}",
        rf"(?<!this )(?<!next )(?<!last )(?<!between ){WEEKDAY}"
        rf"(?:(?:{_AND}{WEEKDAY}){{1,6}}|(?:(?:{_AND}| ){WEEKDAY}){{2,6}})",
    ),
    _resolve_daily: (
        rf"{_EVERY} ?(?:day|{PART_OF_DAY}|weekday|{WEEKEND})|daily|nightly|weekdays|weekends",
    ),
    _resolve_monthly: (
        rf"(?:the |every )?{_DAYS}(?: day)?(?: {WEEKDAY})?"
        r" (?:(?:of |in )?(?:every|each) month|of the month|monthly)",
        rf"(?:(?:every|each) month|monthly),? on the {_DAYS}(?: {WEEKDAY})?",
        rf"every (?!(?:second|2nd) {WEEKDAY})(?P<days>{POSITION}(?:{_AND}{POSITION})?) {WEEKDAY}",
        r"every (?P<days>(?:3[01]|[12]\d|[5-9])(?:st|nd|rd|th))(?! day| week| month| time)",
    ),
}
SCHEDULE_RULES = [
    (compile_rule(pattern), resolver)
    for resolver, patterns in _PATTERNS.items()
    for pattern in patterns
]
