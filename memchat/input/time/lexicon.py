"""The terminals of the time grammar: names of days and months, ordinals and units."""

import re
from datetime import date

import numpy as np
from dateutil.relativedelta import relativedelta

from memchat.input.numbers import NUMBER_PATTERN, parse_number
from memchat.input.time.period import MONTH_NAMES, Granularity

WEEKDAY = (
    r"(?:mon(?:day)?|tue(?:s|sday)?|tuseday|wed(?:s|nes|nesday|ensday)?|wensday|thrus(?:day)?"
    r"|thu(?:r|rs|rsday)?|fri(?:day)?|sat(?:urday|erday)?|sun(?:day)?)\b"
)
PLURAL_WEEKDAY = r"(?:mon|tues|wednes|thurs|fri|satur|sun)days\b"
MONTH = (
    r"(?:jan(?:uary)?|feb(?:r?uary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)(?![a-z])"
)
_ORDINAL_WORDS = (
    "first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth thirteenth "
    "fourteenth fifteenth sixteenth seventeenth eighteenth nineteenth twentieth"
).split()
DAY_NUMBER = r"(?<!\d[:.])(?:3[01]|[12]\d|0?[1-9])(?!\d|[:.]\d| ?[ap]m\b)"
ORDINAL = r"(?:3[01]|[12]\d|0?[1-9])(?:st|nd|rd|th)"
ORDINAL_WORD = rf"(?:(?:twenty|thirty)[ -])?(?:{'|'.join(_ORDINAL_WORDS)}|thirtieth)"
DAY_OF_MONTH = rf"(?:{ORDINAL}|{DAY_NUMBER}|{ORDINAL_WORD})"
POSITION = r"(?:first|second|third|fourth|fifth|1st|2nd|3rd|4th|5th|last)"
YEAR = r"(?:(?:18|19|20)\d\d|['’]\d\d)(?!\d)"
WEEK = r"(?:week|wk)"
WEEKEND = r"(?:week-?end|wknd|wkend|w/e)"
CALENDAR_UNIT = rf"(?:{WEEKEND}|{WEEK}|month|mth|year|yr)"
_SINGLE_LENGTH = (
    rf"(?:(?:{NUMBER_PATTERN}|(?:a )?few|an?)[ -]?(?:day|night|sleep|week|wk|fortnight|month|mth"
    r"|mo|year|yr|(?:working|business) day)s?(?: and a half)?|\d+[dw])\b"
)
LENGTH = rf"{_SINGLE_LENGTH}(?:(?: and | (?=\d)){_SINGLE_LENGTH})?"
TO = r" ?(?:-|–|to|till?|until|through|thru) ?"
RELATIVE = r"(?:this coming|this past|this last|the coming|this|next|nxt|last|past)"


def parse_weekday(name: str) -> int:
    return ["mo", "tu", "we", "th", "fr", "sa", "su"].index(name[:2].lower())


def list_weekdays(text: str) -> list[int]:
    """A range, such as "mon-fri", stands for each of its days."""
    weekdays: list[int] = []
    for connector, name in re.findall(rf"(?i)({TO})?\b({PLURAL_WEEKDAY}|{WEEKDAY})", text):
        weekday = parse_weekday(name)
        day_count = (weekday - weekdays[-1]) % 7 if connector and weekdays else 1
        weekdays += [(weekday - offset) % 7 for offset in reversed(range(day_count))]
    return weekdays


def parse_month(name: str) -> int:
    return [month[:3].lower() for month in MONTH_NAMES].index(name[:3].lower()) + 1


def parse_day_of_month(text: str) -> int:
    if digits := re.match(r"\d+", text):
        return int(digits[0])
    *tens, word = re.split(r"[ -]", text.lower())
    units = 30 if word == "thirtieth" else _ORDINAL_WORDS.index(word) + 1
    return units + int(parse_number(tens[0])) if tens else units


def parse_year(text: str, current_year: int) -> int:
    year = int(text.lstrip("'’"))
    if year >= 100:
        return year
    return year + (2000 if year + 2000 <= current_year + 20 else 1900)


def parse_relative(word: str | None) -> int:
    """The offset in calendar units: -1 for "last", 0 for "this", 1 for "next"."""
    lowered = (word or "").lower()
    return -1 if "ast" in lowered else int(lowered in ("next", "nxt"))


def parse_calendar_unit(name: str) -> Granularity:
    if re.fullmatch(WEEKEND, name, re.IGNORECASE):
        return "weekend"
    units: dict[str, Granularity] = {"w": "week", "m": "month", "y": "year"}
    return units[name[0].lower()]


def get_unit_length(granularity: Granularity) -> relativedelta:
    lengths = {"month": relativedelta(months=1), "year": relativedelta(years=1)}
    return lengths.get(granularity, relativedelta(weeks=1))


def parse_length(text: str) -> tuple[relativedelta, Granularity] | None:
    """The first length of time in `text`, and the granularity of a date that it leads to.

    Raises ValueError if its number is malformed.
    """
    if not (match := re.search(LENGTH, text.lower())):
        return None
    parts = [_parse_single_length(words) for words in re.findall(_SINGLE_LENGTH, match[0])]
    return sum((length for length, _ in parts), relativedelta()), parts[-1][1]


def add_length(day: date, words: str, sign: int) -> date:
    """`words` is a length of time, or a unit alone. Working days are Monday to Friday."""
    if not (length := parse_length(words) or parse_length(f"a {words.split()[-1]}")):
        raise ValueError(f"{words!r} is not a length of time")
    if not re.search("working|business", words.lower()):
        return day + length[0] * sign
    week_count, day_count = divmod(length[0].days - 1, 5)
    start = day + relativedelta(weeks=sign * week_count)
    end = np.busday_offset(start, sign * (day_count + 1), "backward" if sign > 0 else "forward")
    return date.fromisoformat(str(end))


def _parse_single_length(words: str) -> tuple[relativedelta, Granularity]:
    count = parse_number(words.replace("few", "3"))
    if re.search(r"(year|yr)s?\b", words):
        return relativedelta(months=int(12 * count)), "month" if count % 1 else "year"
    if re.search(r"(month|mth|mo)s?\b", words):
        return relativedelta(months=int(count), days=int(count % 1 * 30)), "month"
    days_per_unit = 14 if "fortnight" in words else 7 if re.search(r"week|wk|\dw", words) else 1
    return relativedelta(days=int(count * days_per_unit)), "day"
