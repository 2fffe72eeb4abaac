"""Times of day."""

import re

from memchat.input.numbers import parse_number
from memchat.input.time.lexicon import MONTH
from memchat.input.time.period import LAST_MINUTE, MINUTES_PER_DAY, TimeOfDay

_NOON = MINUTES_PER_DAY // 2
_NIGHT = (17, 29)  # the small hours belong to the day before
_PARTS_OF_DAY = {
    "morning": (5, 12),
    "morn": (5, 12),
    "lunchtime": (12, 14),
    "afternoon": (12, 17),
    "arvo": (12, 17),
    "evening": (17, 24),
    "eve": (17, 24),
    "night": _NIGHT,
    "nite": _NIGHT,
}
_HALVES_OF_DAY = {"a": (0, 12), "p": (12, 24)}
PART_OF_DAY = f"(?:{'|'.join(_PARTS_OF_DAY)})"
_HOUR_WORD = "one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve"
_HOUR = rf"(?:2[0-3]|[01]?\d|{_HOUR_WORD})"
_MINUTE_WORD = r"(?:fifteen|thirty|forty[ -]five)"
_MINUTE_OFFSET = r"(?:quarter|five|ten|twenty(?:[ -]five)?)"
_MERIDIEM = r"(?: ?[ap]\.?m\b|[ap]\b)"
_READING = rf"{_HOUR}(?:[:.h]?[0-5]\d| {_MINUTE_WORD})?"
_TO = r" ?(?:-|–|to|till?) ?"
_HALF_OF_DAY = rf" (?:in the {PART_OF_DAY}|at night)"
# These are times wherever they stand. A bare "4" or "3.40" needs "at", or a day beside it.
EXPLICIT_TIME = (
    rf"(?:(?:half(?: past)?|quarter to|(?:{_MINUTE_OFFSET}|[12]?[05]) past) {_HOUR}{_MERIDIEM}?"
    rf"|(?:(?:{_READING}{_MERIDIEM}?|noon){_TO})?"
    rf"(?:{_READING}{_MERIDIEM}|{_HOUR}[:h][0-5]\d|{_HOUR} ?o['’ ]?clock|{_HOUR}h"
    rf"|[012]\d[0-5]\d ?hrs|{_READING}(?={_HALF_OF_DAY})|(?:12 )?noon|midday|midnight)"
    rf"(?: ?-?ish)?|{_READING} ?-?ish)(?:{_HALF_OF_DAY})?"
)
BARE_TIME = (
    rf"(?:{_MINUTE_OFFSET} to {_HOUR}|{_READING}(?:{_TO}{_READING})?)"
    rf"(?![,.:/]\d| ?(?:%|k\b|km|mile|min|hour|hr|day|week|month|year)|(?:{_TO}\d\d?)? {MONTH})"
)
TIME_PREPOSITION = r"(?:at|@|around|from)"
TIME_BOUND = r"(?:by|before|after|until|till?)"

_CLOCK_READING = re.compile(
    rf"(?<!\w)(?:(?P<half>half)(?: past)? |(?P<past>{_MINUTE_OFFSET}|\d\d?) past "
    rf"|(?P<to>quarter|five|ten|twenty(?:[ -]five)?) to )?(?:(?:12 )?(?P<noon>noon|midday)"
    rf"|(?P<midnight>midnight)|(?P<hour>{_HOUR})"
    rf"(?:[:.h]?(?P<minute>[0-5]\d)| (?P<minute_word>{_MINUTE_WORD}))?(?!\d)"
    r"(?: ?(?P<meridiem>[ap])\.?m?(?:\b|(?=to|til|ish)))?)"
)
_PART_NAME = re.compile(
    rf"(?:\b|(?<=\bto)|(?<=\b2))(?<!mas )(?<!year's )(?<!years )(?<!year’s )({PART_OF_DAY})s?\b"
    r"|\b([ap])\.?m\b"
)


def parse_time_of_day(text: str, context: str = "") -> TimeOfDay | None:
    """`context` is the rest of the expression, which may determine the half of the day."""
    lowered = text.lower()
    readings = list(_CLOCK_READING.finditer(lowered))[:2]
    part = _find_part_of_day(f"{_CLOCK_READING.sub('', lowered)} {context.lower()}")
    if not readings:
        return TimeOfDay(text, 60 * part[0], 60 * part[1] - 1) if part else None
    first = last = _convert_to_minutes(readings[0], part)
    if readings[1:]:
        start, end = readings
        last = _convert_to_minutes(end, part)
        if _is_ambiguous(start) and (end["meridiem"] or not end["hour"]):  # "11-1pm", "7 to noon"
            first = (last - ((last - first) % _NOON or _NOON)) % MINUTES_PER_DAY
        elif _is_ambiguous(end):
            first -= _NOON * (_is_ambiguous(start) and not part and first - _NOON >= 7 * 60)
            last = first + ((last - first) % _NOON or _NOON)
        last += MINUTES_PER_DAY * (last < first)
    return apply_bound(TimeOfDay(text, first, last), lowered.partition(" ")[0])


def apply_bound(time_of_day: TimeOfDay, preposition: str) -> TimeOfDay:
    """The hours that "before" or "after" a time covers."""
    if preposition == "after":
        return time_of_day._replace(last_minute=LAST_MINUTE)
    if preposition in ("before", "until", "til", "till"):
        return time_of_day._replace(first_minute=0)
    return time_of_day


def _find_part_of_day(text: str) -> tuple[int, int] | None:
    match = _PART_NAME.search(text)
    return match and (_PARTS_OF_DAY[match[1]] if match[1] else _HALVES_OF_DAY[match[2]])


def _is_ambiguous(reading: re.Match[str]) -> bool:
    hour = reading["hour"] or "0"
    return not (reading["meridiem"] or hour.startswith("0")) and parse_number(hour) <= 12


def _convert_to_minutes(reading: re.Match[str], part: tuple[int, int] | None) -> int:
    if not reading["hour"]:
        return _NOON if reading["noon"] else MINUTES_PER_DAY - 1
    hour = int(parse_number(reading["hour"]))
    if reading["meridiem"] and hour <= 12:
        hour = hour % 12 + 12 * (reading["meridiem"] == "p")
    elif _is_ambiguous(reading) and part == _NIGHT:
        hour = hour % 12 + 12 * (5 <= hour < 12)
    elif _is_ambiguous(reading) and (part[0] >= 12 if part else hour < 8):
        hour = hour % 12 + 12
    hour += 24 * (part == _NIGHT and hour < 5)
    words = reading["minute"] or reading["minute_word"] or reading["past"] or reading["to"] or "0"
    minutes = 15 if words == "quarter" else 30 if reading["half"] else int(parse_number(words))
    return max(0, 60 * hour + (-minutes if reading["to"] else minutes))
