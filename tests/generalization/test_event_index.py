from datetime import date

import numpy as np
import pytest

from memchat.generalization.event_index import (
    MAX_DAY_TERMS,
    compute_event_terms,
    find_slots_about,
    find_tagged_slots,
)
from memchat.input.tagging import Tag
from memchat.input.time.period import Period

WEDNESDAY = date(2021, 3, 10)
NO_TAGS = dict.fromkeys(Tag, 0.0)


class SingleSlotIndex:
    """The postings of one slot, whose id is 1."""

    def __init__(self, text, tags=NO_TAGS):
        self.terms = compute_event_terms(text, WEDNESDAY, tags)

    def read_postings(self, limits):
        return [np.array([1] * (term in self.terms), np.int64) for term in limits]


@pytest.mark.parametrize(
    ("text", "day", "granularity", "expected"),
    [
        ("vet on friday", "2021-03-12", "day", True),
        ("vet on friday", "2021-03-05", "day", True),
        ("vet on friday", "2021-03-19", "day", False),
        ("vet on friday", "2021-03-08", "week", True),
        ("away 14-18 july", "2021-07-16", "day", True),
        ("away 14-18 july", "2021-07-19", "day", False),
        ("choir every tuesday", "2024-10-01", "day", True),
        ("choir every tuesday", "2024-10-02", "day", False),
        ("rent on the 1st of every month", "2023-01-01", "day", True),
        ("wedding in june", "2021-06-01", "month", True),
        ("wedding in june", "2021-06-01", "day", False),
        ("born in 2021", "2021-01-01", "day", False),
    ],
)
def test_a_window_finds_the_messages_about_its_days(text, day, granularity, expected):
    window = Period.from_day(date.fromisoformat(day), granularity)
    assert find_slots_about(SingleSlotIndex(text), [window]) == ({1} if expected else set())


@pytest.mark.parametrize("text", ["my van is red", "31 june", "in 99999999999 years"])
def test_a_message_without_a_definite_day_has_no_terms(text):
    assert SingleSlotIndex(text).terms == set()


def test_a_long_period_has_a_bounded_number_of_terms():
    assert len(SingleSlotIndex("the next 900 years").terms) == MAX_DAY_TERMS


def test_probable_tags_are_indexed_except_agreement():
    tags = {Tag.EVENT: 0.2, Tag.TASK: 0.01, Tag.UPDATE: 0.9, Tag.AGREEMENT: 0.9}
    tagged = find_tagged_slots(SingleSlotIndex("ok", tags), 10)
    assert {tag for tag, slot_ids in tagged.items() if slot_ids} == {Tag.EVENT, Tag.UPDATE}
