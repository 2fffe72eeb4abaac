"""In the tables, a day is YYYY-MM-DD, or MM-DD in 2021, and `..` joins the ends of a range."""

import random
import time
from datetime import date
from itertools import islice

import pytest

from memchat.input.time.mentions import find_time_mentions, resolve_span, resolve_window
from memchat.input.time.period import DIRECTIONS, Period

WEDNESDAY = date(2021, 3, 10)


def parse_table(table):
    return [tuple(map(str.strip, row.split("="))) for row in table.strip().splitlines()]


def format_days(period):
    days = dict.fromkeys([period.first, period.last])
    return "..".join(day.isoformat().removeprefix("2021-") for day in days)


def resolve(text, direction="future", today=WEDNESDAY):
    (mention,) = find_time_mentions(text)
    return mention.resolve(today, direction)


FUTURE_DAYS = """
today = 03-10
tonight = 03-10
by EOD = 03-10
tmrw = 03-11
2morrow = 03-11
the day after tomorrow = 03-12
Friday = 03-12
by EOD thursday = 03-11
wed = 03-17
this wed = 03-10
this mon = 03-15
this coming friday = 03-12
next friday = 03-19
next week friday = 03-19
tues next wk = 03-16
the monday after next = 03-22
a fortnight today = 03-24
2 wks from today = 03-24
a week on friday = 03-19
sat week = 03-20
a week from now = 03-17
a month from today = 04-10
a year from tomorrow = 2022-03-11
3 days after 5 June = 06-08
in a couple days = 03-12
in 10d = 03-20
in 2w = 03-24
in a week and 2 days = 03-19
in 2 working days = 03-12
in 3 business days = 03-15
in 10 working days = 03-24
in six months time = 09-01..09-30
in 1.5 years = 2022-09-01..2022-09-30
on the 5th = 04-05
on the twenty-first = 03-21
fri 19th = 03-19
the 3rd of next month = 04-03
thirty first of may = 05-31
5jun = 06-05
5 June 30 guests = 06-05
5 June 22 = 2022-06-05
5-Jun-2023 = 2023-06-05
05JUN23 = 2023-06-05
June 5th, 2023 = 2023-06-05
3 Sept. 2022 = 2022-09-03
paid $18 March 30 = 03-30
10:30 June 22 = 06-22
25/12 = 12-25
12/25 = 12-25
fri 2/4/21 = 04-02
25.12.22 = 2022-12-25
2021-6-5 = 06-05
2021-06-05T14:30 = 06-05
29 feb = 2024-02-29
first monday in april = 04-05
last friday of march = 03-26
second tuesday of next month = 04-13
the first weekend in may = 05-01..05-02
last weekend in may = 05-29..05-30
first week of june = 06-01..06-07
end of the month = 03-31
EOM = 03-31
end of next week = 03-19
end of feb 2024 = 2024-02-29
start of next year = 2022-01-01
year end = 12-31
this weekend = 03-13..03-14
next weekend = 03-20..03-21
next week = 03-15..03-21
the week after next = 03-22..03-28
w/c 22 march = 03-22..03-28
the next 2 weeks = 03-10..03-24
next month = 04-01..04-30
next march = 2022-03-01..2022-03-31
in may = 05-01..05-31
christmas eve = 12-24
christmas 2022 = 2022-12-25
new year's day = 2022-01-01
good friday = 04-02
easter monday = 04-05
the Tuesday after Easter = 04-06
the friday before 1 May = 04-30
thanksgiving = 11-25
fri-sun = 03-12..03-14
sat and sun = 03-13..03-14
mon 15th - fri 19th = 03-15..03-19
14-18 july = 07-14..07-18
July 6 and 7 = 07-06..07-07
between 3 and 7 may = 05-03..05-07
30-2 may = 04-30..05-02
28 dec - 3 jan = 12-28..2022-01-03
8 march - 12 march = 03-08..03-12
"""
PAST_DAYS = """
yesterday = 03-09
last night = 03-09
the night before last = 03-08
wednesday = 03-03
this wed = 03-10
last friday = 03-05
friday just gone = 03-05
the monday before last = 03-01
2 mondays ago = 03-01
a couple of days ago = 03-08
3d ago = 03-07
a week ago today = 03-03
a year ago yesterday = 2020-03-09
a week last friday = 02-26
over the weekend = 03-06..03-07
3 weekends ago = 02-20..02-21
last week = 03-01..03-07
the past fortnight = 02-24..03-10
last 6 months = 2020-09-10..03-10
last month = 02-01..02-28
last march = 2020-03-01..2020-03-31
march = 03-01..03-31
march last year = 2020-03-01..2020-03-31
the 31st = 01-31
29 feb = 2020-02-29
8-12 march = 03-08..03-12
last christmas = 2020-12-25
12 march 84 = 1984-03-12
13/7/84 = 1984-07-13
3 February 1898 = 1898-02-03
in '98 = 1998-01-01..1998-12-31
10 yrs ago = 2011-01-01..2011-12-31
"""


@pytest.mark.parametrize(("text", "expected"), parse_table(FUTURE_DAYS))
def test_future_expressions(text, expected):
    assert format_days(resolve(text)) == expected


@pytest.mark.parametrize(("text", "expected"), parse_table(PAST_DAYS))
def test_past_expressions(text, expected):
    assert format_days(resolve(text, "past")) == expected


@pytest.mark.parametrize(
    ("today", "text", "direction", "expected"),
    [
        ("2021-12-31", "tomorrow", "future", "2022-01-01"),
        ("2021-12-31", "next week", "future", "2022-01-03..2022-01-09"),
        ("2021-01-01", "last month", "past", "2020-12-01..2020-12-31"),
        ("2021-01-31", "a month from today", "future", "02-28"),
        ("2021-01-31", "the 30th", "future", "03-30"),
        ("2024-02-28", "tomorrow", "future", "2024-02-29"),
        ("2024-02-29", "a year from today", "future", "2025-02-28"),
        ("2097-01-01", "29 feb", "future", "2104-02-29"),
        ("2021-03-14", "this weekend", "past", "03-13..03-14"),
        ("2021-03-14", "The Week Ahead", "future", "03-15..03-21"),
        ("2021-03-13", "in 1 working day", "future", "03-15"),
        ("2021-12-25", "last christmas", "past", "2020-12-25"),
    ],
)
def test_calendar_boundaries(today, text, direction, expected):
    assert format_days(resolve(text, direction, date.fromisoformat(today))) == expected


TIMES_OF_DAY = """
Friday at 3 = 15:00
Friday at 9 = 09:00
friday at eleven = 11:00
3pm on friday = 15:00
friday 7:30\u202fPM = 19:30
friday 19h30 = 19:30
friday 0700 = 07:00
friday 2030hrs = 20:30
friday 7.30 = 19:30
friday 9ish = 09:00
friday at 12am = 00:00
friday 12pm = 12:00
12 noon friday = 12:00
friday at midnight = 23:59
friday at half 9 = 09:30
friday quarter to 1 = 12:45
friday ten past 4 = 16:10
friday at twenty to six = 17:40
friday at nine thirty = 09:30
friday morning at 6 = 06:00
friday at 9 in the evening = 21:00
6 in the morning tomorrow = 06:00
friday by 10am = 10:00
every friday at 9 = 09:00
tonight at 9 = 21:00
tonight at 12 = 24:00
friday night at 1 = 25:00
christmas eve at 10 = 10:00
a fortnight today at 10 = 10:00
friday afternoon = 12:00..16:59
friday pm = 12:00..23:59
friday 11-1pm = 11:00..13:00
friday 2-4pm = 14:00..16:00
friday 9am-5pm = 09:00..17:00
friday 9-5 = 09:00..17:00
friday 10pm-2am = 22:00..26:00
saturdays 7 to noon = 07:00..12:00
friday between 2 and 4 = 14:00..16:00
friday before 9am = 00:00..09:00
"""


@pytest.mark.parametrize(("text", "expected"), parse_table(TIMES_OF_DAY))
def test_times_of_day(text, expected):
    minutes = dict.fromkeys(resolve(text).time_of_day[1:])
    assert "..".join(f"{minute // 60:02}:{minute % 60:02}" for minute in minutes) == expected


@pytest.mark.parametrize(
    "text", ["every monday", "in seven days", "in a fortnight", "christmas eve", "today am i free"]
)
def test_no_time_of_day_is_invented(text):
    assert resolve(text).time_of_day is None


SCHEDULES = """
every tuesday = 03-16 03-23 03-30 04-06
on wednesdays = 03-10 03-17 03-24 03-31
tues & thurs at 6 = 03-11 03-16 03-18 03-23
mon wed fri = 03-10 03-12 03-15 03-17
every mon-thu = 03-10 03-11 03-15 03-16
every friday to sunday = 03-12 03-13 03-14 03-19
weekdays = 03-10 03-11 03-12 03-15
every weekend = 03-13 03-14 03-20 03-21
nightly = 03-10 03-11 03-12 03-13
every other monday = 03-15 03-29 04-12 04-26
every other week on tuesday = 03-16 03-30 04-13 04-27
every three weeks on friday = 03-12 04-02 04-23 05-14
every tuesday from 6 april = 04-06 04-13 04-20 04-27
every monday until 22 march = 03-15 03-22
every monday from 5 april until 19 april = 04-05 04-12 04-19
every tuesday for 3 weeks = 03-16 03-23 03-30
1st of every month = 04-01 05-01 06-01 07-01
every 28th = 03-28 04-28 05-28 06-28
1st and 15th of every month = 03-15 04-01 04-15 05-01
the last day of every month = 03-31 04-30 05-31 06-30
the last friday of the month = 03-26 04-30 05-28 06-25
every first sunday = 04-04 05-02 06-06 07-04
every second and fourth Saturday = 03-13 03-27 04-10 04-24
5th and 19th may = 05-05 05-19
"""


@pytest.mark.parametrize(("text", "expected"), parse_table(SCHEDULES))
def test_schedules(text, expected):
    assert [f"{day:%m-%d}" for day in islice(resolve(text).recurrence, 4)] == expected.split()


@pytest.mark.parametrize(
    ("text", "expected_count"), [("daily", 28), ("every other monday", 2), ("every 28th", 1)]
)
def test_a_distant_window_is_as_fast_as_a_near_one(text, expected_count):
    period, start = resolve(text), time.process_time()
    window = Period(date(9999, 11, 1), date(9999, 11, 28), "range")
    assert len(period.list_occurrences(window)) == expected_count
    assert period.overlaps(Period(WEDNESDAY, date.max, "range"))
    assert time.process_time() - start < 0.1


@pytest.mark.parametrize(
    "text",
    [
        "locker 4417",
        "£2020",
        "it may rain",
        "Tom and Jan",
        "open 24/7",
        "for 3 weeks",
        "v3.10.2",
        "",
    ],
)
def test_look_alikes_are_no_mentions(text):
    assert find_time_mentions(text) == ()


@pytest.mark.parametrize(
    "text",
    [
        "31 june",
        "29 feb 2021",
        "29-31 june",
        "2021-13-45",
        "03/04",
        "0/0",
        "in 99999999999 years",
        "99999999999 days ago",
        "in 99999999999 working days",
        "in four fifty days",
        "the fifth monday in april 2021",
        "the 9th friday of every month",
    ],
)
def test_an_expression_without_a_definite_day_resolves_to_none(text):
    assert [resolve(text, direction) for direction in DIRECTIONS] == [None, None]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("moved from Monday to Friday", ["Monday", "Friday"]),
        ("away for 2 weeks on Friday", ["Friday"]),
        ("3 nights from 4 May", ["4 May"]),
        ("ran yesterday, dentist fri at 4.15", ["yesterday", "fri at 4.15"]),
    ],
)
def test_mention_boundaries(text, expected):
    assert [text[item.start : item.stop] for item in find_time_mentions(text)] == expected


def test_a_span_resolves_the_mentions_that_it_overlaps():
    text = "away from 5 june to 9 june at 3pm"
    assert format_days(resolve_span(text, 20, 21, WEDNESDAY, "future")) == "06-09"
    assert format_days(resolve_span(text, 10, 26, WEDNESDAY, "future")) == "06-05..06-09"
    assert resolve_span(text, 0, 4, WEDNESDAY, "future") is None


@pytest.mark.parametrize(
    ("question", "direction", "expected"),
    [
        ("what did we eat yesterday", "past", ["03-09"]),
        ("Who called in July 2019?", "past", ["2019-07-01..2019-07-31"]),
        ("did we see locker 4417", "past", []),
        ("runs since monday", "future", ["03-08..03-10"]),
        ("Since February, how many?", "past", ["02-01..03-10"]),
        ("runs since next week", "past", [None]),
        ("what is due by Friday", "future", ["03-10..03-12"]),
        ("what is on until Friday", "future", ["03-10..03-12"]),
        ("what is on before Friday", "future", ["03-10..03-11"]),
        ("what is on before next week", "future", ["03-10..03-14"]),
        ("what is due before the end of the month", "future", ["03-10..03-31"]),
        ("where did I live before February", "past", [None]),
        ("who called after monday", "past", ["03-09..03-10"]),
        ("what is on after Friday", "future", ["03-13..05-11"]),
        ("what is on this week", "future", ["03-10..03-14"]),
        ("what did I do this week", "past", ["03-08..03-14"]),
        ("what is on every monday", "future", [None]),
    ],
)
def test_question_windows(question, direction, expected):
    mentions = find_time_mentions(question)
    windows = [resolve_window(question, item, WEDNESDAY, direction) for item in mentions]
    assert [window and format_days(window) for window in windows] == expected


@pytest.mark.parametrize(
    ("event", "question", "expected"),
    [
        ("friday at 7pm", "friday evening", True),
        ("friday at 7pm", "friday morning", False),
        ("every friday", "friday morning", True),
        ("friday 2-4pm", "friday at 3", True),
        ("friday at 7pm", "friday after 6pm", True),
        ("friday at 7pm", "before 6pm on friday", False),
        ("in april", "2 april", False),
        ("2 april", "in april", True),
    ],
)
def test_overlap_with_a_window(event, question, expected):
    (mention,) = find_time_mentions(question)
    window = resolve_window(question, mention, WEDNESDAY, "future")
    assert resolve(event).overlaps(window) is expected


@pytest.mark.parametrize(
    "unit",
    ["1", "1,11", "1.", "1 ", "one ", "mon ", "mon/", "every mon ", "1:11", "5 may-", "1st "],
)
def test_repetitive_text_is_parsed_quickly(unit):
    start = time.process_time()
    for mention in find_time_mentions(("1 " + unit * 400)[:400]):
        mention.list_readings(WEDNESDAY)
    assert time.process_time() - start < 0.5


def test_random_expressions_never_raise():
    words = " ".join(row[0] for row in parse_table(FUTURE_DAYS + TIMES_OF_DAY + SCHEDULES)).split()
    words += "ago since after ſun ſix İn ٣ ½ 0 0th 9999 99999999999 -".split()
    rng = random.Random(0)
    for _ in range(2_000):
        text = " ".join(rng.choices(words, k=rng.randint(2, 7)))
        for mention in find_time_mentions(text):
            assert 0 <= mention.start < mention.stop <= len(text)
            for direction in DIRECTIONS:
                window = resolve_window(text, mention, WEDNESDAY, direction)
                assert window is None or window.first <= window.last, text
