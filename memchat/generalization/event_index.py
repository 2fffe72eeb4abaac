"""Index terms for the days that a message is about, and for its tags.

"What's on next week" shares no word with its evidence, so it is a lookup of seven day terms.
They are postings like any other, and so are rebuilt and erased with their message.
"""

from collections.abc import Iterable, Iterator, Mapping
from datetime import date, timedelta
from itertools import islice

from memchat.input.tagging import Tag
from memchat.input.time.mentions import find_time_mentions
from memchat.input.time.period import Period
from memchat.input.words import compute_word_id
from memchat.storage.interface import SearchIndex

MIN_TAG_PROBABILITY = 0.1  # R rejects a false positive, but never sees a false negative
MAX_DAY_TERMS = 62  # for one period; a longer one is indexed or searched by its start
MAX_POSTINGS_PER_TERM = 200


def get_tag_term(tag: Tag) -> int:
    return compute_word_id(f"<tag> {tag.value}")


def compute_event_terms(text: str, sent_on: date, tags: Mapping[Tag, float]) -> set[int]:
    """Both readings of an expression are indexed, since R chooses between them later."""
    terms = {
        get_tag_term(tag)
        for tag in (Tag.EVENT, Tag.TASK, Tag.UPDATE)
        if tags[tag] >= MIN_TAG_PROBABILITY
    }
    for mention in find_time_mentions(text):
        for period in mention.list_readings(sent_on):
            if period.recurrence:
                terms.update(_get_weekday_term(day) for day in islice(period.recurrence, 14))
            elif period.granularity == "month":
                terms.add(_get_month_term(period.first))
            elif period.granularity != "year":
                terms.update(map(_get_day_term, _list_days(period)))
    return terms


def find_slots_about(index: SearchIndex, windows: Iterable[Period]) -> set[int]:
    """The ids of the slots with a time expression that may lie in one of `windows`."""
    terms = set()
    for window in windows:
        for day in _list_days(window):
            terms |= {_get_day_term(day), _get_weekday_term(day)}
            if Period.from_day(day, "month").is_specific_for(window):
                terms.add(_get_month_term(day))
    postings = index.read_postings(dict.fromkeys(terms, MAX_POSTINGS_PER_TERM)) if terms else []
    return {slot_id for ids in postings for slot_id in ids.tolist()}


def find_tagged_slots(index: SearchIndex, count: int) -> dict[Tag, set[int]]:
    """The ids of the latest `count` slots with each tag."""
    postings = index.read_postings({get_tag_term(tag): count for tag in Tag})
    return {tag: set(ids.tolist()) for tag, ids in zip(Tag, postings, strict=True)}


def _list_days(period: Period) -> Iterator[date]:
    return (
        period.first + timedelta(offset) for offset in range(min(period.day_count, MAX_DAY_TERMS))
    )


def _get_day_term(day: date) -> int:
    return compute_word_id(f"<day> {day.toordinal()}")


def _get_weekday_term(day: date) -> int:
    return compute_word_id(f"<weekday> {day.weekday()}")


def _get_month_term(day: date) -> int:
    return compute_word_id(f"<month> {day.year} {day.month}")
