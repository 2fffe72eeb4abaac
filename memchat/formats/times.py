"""Parses the timestamps of JSON files and spreadsheets."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from decimal import Decimal

from dateutil import parser

from memchat.formats.date_order import DateComponents, parse_date
from memchat.formats.plain_text import normalize_text

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MAX_UNIX_SECONDS = 4_102_444_800  # the year 2100
_UNIX_TIME = re.compile(r"(\d{9,19})(\.\d+)?")
_COMPACT_TIME = re.compile(
    r"(?P<date>(?:19|20)\d{6})(?P<time>\d{4}|\d{6})"
    r"(?:(?<=\d{14})(?P<fraction>\d{3}|\d{6}|\.\d+))?(?P<offset> ?(?:Z|[+-]\d\d:?\d\d))?"
)
_NUMERIC_DATE = re.compile(r"(?<![\d:.])(\d\d?)([./-]) ?(\d\d?)\2 ?(\d{4}|\d\d)(?![\d:])\.?")
_YEAR_FIRST = re.compile(r"\d{4}\D")
_NAMED_MONTH = re.compile(r"(?i)jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec")
_OFFSET_PREFIX = re.compile(r"\b(?:GMT|UTC)(?=[+-]\d)")  # dateutil would read GMT+2 as -02:00
_DOTTED_CLOCK = re.compile(r"(?<= )(\d\d?)\.(\d\d)(?:\.(\d\d))?(?=$| ?[aApP])")
_DEFAULT_DATES = (datetime(2001, 1, 1), datetime(2004, 3, 3))


def find_ambiguous_date(value: object) -> re.Match[str] | None:
    """Find a numeric date that needs a date order, such as 03/04/2024."""
    if not isinstance(value, str) or _YEAR_FIRST.match(text := normalize_text(value)):
        return None
    return _NUMERIC_DATE.search(text)


def get_date_components(match: re.Match[str]) -> DateComponents:
    return match[1], match[3], match[4]


def parse_ambiguous_time(match: re.Match[str], order: str) -> datetime | None:
    """Parse the timestamp in which `find_ambiguous_date` found `match`."""
    date = parse_date(order, get_date_components(match))
    return parse_time(f"{date} {match.string[: match.start()]}{match.string[match.end() :]}")


def parse_time(value: object) -> datetime | None:
    """Parse ISO 8601, YYYYMMDDhhmmss, Unix time in seconds or finer units, or English."""
    text = "" if value is None else normalize_text(str(value))
    if not text:
        return None
    if parsed := _parse_compact_time(text) or _parse_unix_time(text):
        return parsed
    text = _DOTTED_CLOCK.sub(lambda clock: ":".join(filter(None, clock.groups())), text)
    with suppress(ValueError):
        if not text.isdecimal() or len(text) == 8:  # it accepts a digit as the separator
            return datetime.fromisoformat(text)
    with suppress(ValueError, ArithmeticError):
        # For any other date, dateutil would guess the order.
        if len(text) < 100 and (_YEAR_FIRST.match(text) or _NAMED_MONTH.search(text)):
            first, second = (
                parser.parse(_OFFSET_PREFIX.sub("", text), default=default, tzinfos=_get_offset)
                for default in _DEFAULT_DATES
            )
            if first == second:  # otherwise a component came from the default
                return first
    raise ValueError(f"cannot read {text[:60]!r} as a date and time, such as 2026-03-14 09:30")


def _parse_compact_time(text: str) -> datetime | None:
    """As Unix time, these digits would be in 1976, or centuries ahead."""
    if match := _COMPACT_TIME.fullmatch(text):
        fraction = f".{match['fraction'].lstrip('.')}" if match["fraction"] else ""
        offset = (match["offset"] or "").strip()
        with suppress(ValueError):
            return datetime.fromisoformat(f"{match['date']}T{match['time']}{fraction}{offset}")
    return None


def _parse_unix_time(text: str) -> datetime | None:
    match = _UNIX_TIME.fullmatch(text)
    if not match or (len(text) == 12 and _COMPACT_TIME.fullmatch(text)):
        return None
    seconds = Decimal(text) / 1000 ** ((len(match[1]) - 9) // 3)
    if seconds >= _MAX_UNIX_SECONDS:
        return None
    parsed = _EPOCH + timedelta(microseconds=int(seconds * 10**6))
    # A future Unix time of ten digits can also be YYYYMMDDhh.
    if parsed > datetime.now(UTC) and len(text) == 10 and _parse_compact_time(f"{text}00"):
        return None
    return parsed


def _get_offset(zone_name: str | None, offset_seconds: int | None) -> int | None:
    if zone_name and offset_seconds is None:
        raise ValueError  # abbreviations such as CST and IST are ambiguous
    return offset_seconds
