"""The day periods of a 12-hour clock, such as "PM", "nachm." and "下午", from Unicode's CLDR."""

import unicodedata
from datetime import time
from functools import cache, lru_cache

from babel import Locale
from babel.dates import get_period_id

type Hours = tuple[int, ...]

_FIXED_PERIODS: dict[str, Hours] = {
    "am": tuple(range(12)),
    "pm": tuple(range(12, 24)),
    "noon": (12,),
    "midnight": (0,),
}
# The locales that WhatsApp supports.
LANGUAGES = (
    "en es pt de fr it nl zh zh_Hant ja ko ar hi tr ru id af az bg bn ca cs da el et fa fi fil ga "
    "gu he hr hu kk kn lo lt lv mk ml mr ms nb pa pl ro sk sl sq sr sv sw ta te th uk ur uz vi"
).split()


@lru_cache(maxsize=1024)
def extract_letters(text: str) -> str:
    return "".join(char for char in text.casefold() if unicodedata.category(char)[0] in "LM")


def get_period_hours(name: str) -> Hours | None:
    """The hours that a day period covers. `name` is normalized by `extract_letters`."""
    return _FIXED_PERIODS.get(name) or (_load_periods().get(name) if name else None)


def convert_to_24_hour(hour: int, period_hours: Hours) -> int:
    if hour > 12:
        return hour
    # Phones disagree on the boundaries of a period, so choose the candidate nearest to it.
    return min(
        (hour % 12, hour % 12 + 12),
        key=lambda candidate: min(
            min((candidate - other) % 24, (other - candidate) % 24) for other in period_hours
        ),
    )


@cache
def _load_periods() -> dict[str, Hours]:
    hours_by_name: dict[str, Hours] = {}
    for locale in map(Locale.parse, LANGUAGES):
        period_ids = [get_period_id(time(hour, 30), locale=locale) for hour in range(24)]
        hours_by_id = {
            period_id: tuple(hour for hour in range(24) if period_ids[hour] == period_id)
            for period_id in period_ids
        }
        for names in locale.day_periods["format"].values():
            for period_id, hours in (hours_by_id | _FIXED_PERIODS).items():
                if name := extract_letters(names.get(period_id, "")):
                    hours_by_name[name] = tuple({*hours_by_name.get(name, ()), *hours})
    return hours_by_name
