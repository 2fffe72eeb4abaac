"""Finds the time expressions in a text, and combines adjacent rules into longer ones."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from datetime import date, timedelta
from functools import lru_cache, partial

from memchat.input.time.clock import (
    BARE_TIME,
    EXPLICIT_TIME,
    PART_OF_DAY,
    TIME_BOUND,
    TIME_PREPOSITION,
    apply_bound,
    parse_time_of_day,
)
from memchat.input.time.lexicon import LENGTH, MONTH, TO, WEEK, WEEKDAY, WEEKEND, add_length
from memchat.input.time.period import DIRECTIONS, ONE_DAY, Direction, Period
from memchat.input.time.rules import DATE_RULES
from memchat.input.time.schedules import SCHEDULE_RULES

Resolve = Callable[[date, int], Period | None]
CONTEXT_CHARACTERS = 40
MAX_COMBINED_CHARACTERS = 80  # each combination resolves all those before it
OPEN_WINDOW_LENGTH = timedelta(days=60)  # of "after Friday"
_NO_BREAK_SPACES = str.maketrans("\u00a0\u202f", "  ")


def _compile_pattern(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.IGNORECASE)


# Every rule needs one of these, and most messages have none.
_TRIGGER = _compile_pattern(
    rf"\d|\b(?:{WEEKDAY}|{MONTH}|{PART_OF_DAY}|tom|tm|tdy|toni|yest|we?e?k|w/e|fortn|month|mth|y"
    r"|sleep|noon|mid|half|quarter|daily|this [ap]|on the|christmas|xmas|nye|valent|hallow"
    r"|easter|thanksg|hogm|eo[dwmy]|nightly|o['’ ]?clock|past)|day"
)
_TIME_ALONE = _compile_pattern(rf"(?<![\w£$€:.])(?:{EXPLICIT_TIME}|(?<=\bat ){BARE_TIME})(?!\w)")
_TIME_AFTER = _compile_pattern(
    rf"(?:,? (?:in the |at )?{PART_OF_DAY}s?\b| pm\b| am\b(?! \w))?"
    rf"(?:(?:,| -)? ?(?:{TIME_PREPOSITION} ?|{TIME_BOUND} )?{EXPLICIT_TIME}(?!\w)"
    rf"|,? (?:{TIME_PREPOSITION} ?|by |between \d\S{{0,6}} and ){BARE_TIME}"
    r"(?: ?[ap]m)?(?!\w)|,? (?:\d\d?\.[0-5][05]|0\d[0-5][05])(?!\w)"
    rf"|,? \d\d? ?(?:-|to|till?) ?\d\d?(?!\w|[,.:/]\d| {MONTH}))?"
)
_TIME_BEFORE = _compile_pattern(
    rf"(?<![\w£$€:.])({EXPLICIT_TIME}|(?<=\bat ){BARE_TIME}|{PART_OF_DAY} of),? (?:on )?$"
)
_OFFSET_BEFORE = _compile_pattern(
    rf"(?<!\w)(?:(?P<length>{LENGTH}|{WEEK}|fortnight|(?:the )?(?:day|{WEEK})(?= after| before))"
    rf" (?:(?P<relation>from|after|on|before|ago(?: on)?) )?"
    rf"|(?:the )?(?P<unit>{WEEKEND}|{WEEK}) (?:of|beginning|starting|commencing) "
    r"|(?P<abbreviation>w/[cb]) )$"
)
_OPEN_ENDED = _compile_pattern(r"\b(since|by|before|after|until|till?|between now and) $")
_WEEK_AFTER = _compile_pattern(r" (week|fortnight)\b")
_DURATION_AFTER = _compile_pattern(rf",? for (?:the next )?({LENGTH})")
_NEARBY_DAY = _compile_pattern(r"tod|tom|tmr|yest")
_RANGE_CONNECTOR = _compile_pattern(TO)
_START_CONNECTOR = _compile_pattern(r",? (?:starting|starts|from|beginning)(?: from| on)? ")


@dataclass(frozen=True)
class TimeMention:
    start: int
    stop: int
    _resolve: Resolve

    def resolve(self, today: date, direction: Direction) -> Period | None:
        """None if the expression names no definite day, such as 31 June or 03/04."""
        try:
            return self._resolve(today, 1 if direction == "future" else -1)
        except ValueError, ArithmeticError:
            return None

    def list_readings(self, today: date) -> list[Period]:
        return [period for side in DIRECTIONS if (period := self.resolve(today, side))]


@lru_cache(maxsize=4096)
def find_time_mentions(text: str) -> tuple[TimeMention, ...]:
    """Candidates, in order: a classifier or the reader rejects "sat" in "we sat down"."""
    text = text.translate(_NO_BREAK_SPACES)
    if not _TRIGGER.search(text):
        return ()
    mentions: list[TimeMention] = []
    for mention in _select_longest(list(_match_rules(text))):
        floor = mentions[-1].stop if mentions else 0
        mention = _attach_time_of_day(text, _attach_offset(text, mention, floor), floor)
        if mentions and (combined := _combine_mentions(text, mentions[-1], mention)):
            mentions[-1] = combined
        else:
            mentions.append(mention)
        mentions[-1] = _attach_duration(text, mentions[-1])
    times_alone = [
        TimeMention(*match.span(), partial(_resolve_time_alone, match[0]))
        for match in _TIME_ALONE.finditer(text)
    ]
    return tuple(_select_longest(mentions + times_alone))


def _match_rules(text: str) -> Iterator[TimeMention]:
    for pattern, resolver in DATE_RULES + SCHEDULE_RULES:
        for match in pattern.finditer(text):
            yield TimeMention(*match.span(), partial(resolver, match))


def _select_longest(mentions: list[TimeMention]) -> list[TimeMention]:
    selected: list[TimeMention] = []
    for mention in sorted(mentions, key=lambda mention: mention.start - mention.stop):
        if all(mention.stop <= other.start or other.stop <= mention.start for other in selected):
            selected.append(mention)
    return sorted(selected, key=lambda mention: mention.start)


def _search_before(
    pattern: re.Pattern[str], text: str, stop: int, floor: int
) -> re.Match[str] | None:
    return pattern.search(text, max(floor, stop - CONTEXT_CHARACTERS), stop)


def _attach_offset(text: str, base: TimeMention, floor: int) -> TimeMention:
    """As in "a week on Friday", "a fortnight today", "Monday week", "the week of 3 May"."""
    words = text[base.start : base.stop].lower()
    is_anchor = re.match(rf"tod|tom|tmr|(?:this |next |last )?{WEEKDAY}$", words)
    is_past = words.startswith("last")
    if is_anchor and (after := _WEEK_AFTER.match(text, base.stop)):
        return TimeMention(
            base.start, after.end(), partial(_shift_day, base, after[1], 1 - 2 * is_past)
        )
    before = _search_before(_OFFSET_BEFORE, text, base.start, floor)
    if not before:
        return base
    if unit := before["unit"] or before["abbreviation"]:
        return TimeMention(before.start(), base.stop, partial(_widen_day, base, unit))
    relation = (before["relation"] or "").lower()
    # "for 2 days on Friday" and "3 nights from 4 May" are lengths of stay, not offsets.
    is_weeks = re.search("week|wk|fortnight", before["length"].lower())
    is_offset = {"": is_weeks and is_anchor, "on": is_weeks and is_anchor, "from": is_anchor}
    is_length = re.search(r"(?i)\b(?:for|this|next|last|per|every) $", text[: before.start()])
    if not is_offset.get(relation, True) or is_length:
        return base
    sign = -1 if relation.startswith(("before", "ago")) or (is_past and not relation) else 1
    return TimeMention(before.start(), base.stop, partial(_shift_day, base, before["length"], sign))


def _shift_day(
    base: TimeMention, words: str, offset_sign: int, today: date, sign: int
) -> Period | None:
    period = base._resolve(today, sign)
    return period and Period.from_day(add_length(period.first, words, offset_sign))


def _widen_day(base: TimeMention, unit: str, today: date, sign: int) -> Period | None:
    period = base._resolve(today, sign)
    is_weekend = re.fullmatch(WEEKEND, unit.lower())
    return period and Period.from_day(period.first, "weekend" if is_weekend else "week")


def _attach_time_of_day(text: str, base: TimeMention, floor: int) -> TimeMention:
    day_words, start, stop = text[base.start : base.stop], base.start, base.stop
    after = _TIME_AFTER.match(text, base.stop)
    if after and after[0]:
        words, stop = after[0].strip(" ,-"), after.end()
    elif before := _search_before(_TIME_BEFORE, text, base.start, floor):
        words, start = before[1].removesuffix(" of"), before.start()
    else:
        words = ""
    time_of_day = parse_time_of_day(words, day_words)

    def resolve_period(today: date, sign: int) -> Period | None:
        period = base._resolve(today, sign)
        if period and period.granularity == "day":
            return replace(period, time_of_day=time_of_day)
        return period

    return TimeMention(start, stop, resolve_period) if time_of_day else base


def _resolve_time_alone(words: str, today: date, sign: int) -> Period:
    return Period(today, today, time_of_day=parse_time_of_day(words))


def _is_schedule(mention: TimeMention) -> bool:
    example = mention.resolve(date(2024, 1, 1), "future")
    return bool(example and example.recurrence)


def _attach_duration(text: str, base: TimeMention) -> TimeMention:
    """As in "every Tuesday for 6 weeks"."""
    if not (after := _DURATION_AFTER.match(text, base.stop)) or not _is_schedule(base):
        return base

    def resolve_period(today: date, sign: int) -> Period | None:
        period = base._resolve(today, sign)
        return period and _set_last_day(period, add_length(period.first, after[1], 1) - ONE_DAY)

    return TimeMention(base.start, after.end(), resolve_period)


def _combine_mentions(text: str, first: TimeMention, second: TimeMention) -> TimeMention | None:
    """A range of two expressions, or a schedule with the day on which it starts or ends."""
    if second.stop - first.start > MAX_COMBINED_CHARACTERS:
        return None
    connector, prefix = text[first.stop : second.start], text[: first.start].lower()
    create_mention = partial(TimeMention, first.start, second.stop)
    words = text[first.start : first.stop].lower()
    if words.endswith(" ago") and connector == " " and _NEARBY_DAY.match(text, second.start):
        return create_mention(partial(_shift_day, second, words, -1))
    if connector in (" after ", " before ") and re.fullmatch(WEEKDAY, words):
        return create_mention(
            partial(_step_to_weekday, first, second, 1 if connector == " after " else -1)
        )
    if _START_CONNECTOR.fullmatch(connector) and _is_schedule(first):
        return create_mention(partial(_start_schedule, first, second))
    # In "moved from Monday to Friday" the two days stay apart, for the reader to choose between.
    is_to = connector.strip().lower() == "to"
    is_range = _RANGE_CONNECTOR.fullmatch(connector) and not (is_to and prefix.endswith("from "))
    if not is_range and not (connector == " and " and prefix.endswith("between ")):
        return None
    if not _is_schedule(first):
        return create_mention(partial(_join_range, first, second))
    is_end = not is_to and "-" not in connector and not _is_schedule(second)
    return create_mention(partial(_limit_schedule, first, second)) if is_end else None


def _join_range(first: TimeMention, second: TimeMention, today: date, sign: int) -> Period | None:
    start, end = first._resolve(today, sign), second._resolve(today, sign)
    if start and end and end.last < start.first and (start.first - today).days > 300:
        start = first._resolve(end.last, -1)  # "8 March - 12 March", written between the two
    if start and end and not 0 <= (end.last - start.first).days <= 28:
        end = second._resolve(start.first, 1) if end.last < start.first else end
    if start and end and start.first <= end.last:
        return Period(start.first, end.last, "range")
    return None


def _step_to_weekday(
    weekday: TimeMention, base: TimeMention, step_sign: int, today: date, sign: int
) -> Period | None:
    """As in "the Tuesday after Easter"."""
    period = base._resolve(today, sign)
    return period and weekday._resolve(period.last if step_sign > 0 else period.first, step_sign)


def _start_schedule(
    schedule: TimeMention, start: TimeMention, today: date, sign: int
) -> Period | None:
    first_day = start._resolve(today, sign)
    period = schedule._resolve(first_day.first if first_day else today, sign)
    if period and first_day and not period.time_of_day:
        return replace(period, time_of_day=first_day.time_of_day)
    return period


def _limit_schedule(
    schedule: TimeMention, end: TimeMention, today: date, sign: int
) -> Period | None:
    period = schedule._resolve(today, sign)
    last_days = period and end._resolve(period.first, 1)
    return _set_last_day(period, last_days.last) if period and last_days else period


def _set_last_day(period: Period, last: date) -> Period:
    return replace(period, recurrence=period.recurrence and replace(period.recurrence, last=last))


def resolve_span(
    text: str, start: int, stop: int, today: date, direction: Direction
) -> Period | None:
    """Resolves the expression that overlaps `text[start:stop]`, or the range that several form."""
    mentions = [
        item for item in find_time_mentions(text) if item.start < stop and item.stop > start
    ]
    if len(mentions) > 1 and _RANGE_CONNECTOR.fullmatch(text, mentions[0].stop, mentions[1].start):
        joined = TimeMention(start, stop, partial(_join_range, mentions[0], mentions[1]))
        return joined.resolve(today, direction)
    periods = (period for item in mentions if (period := item.resolve(today, direction)))
    return next(periods, None)


def resolve_window(
    text: str, mention: TimeMention, today: date, direction: Direction
) -> Period | None:
    """The days that a question asks about. "since May" and "by Friday" reach to `today`."""
    match = _search_before(_OPEN_ENDED, text, mention.start, 0)
    preposition = match[1].lower() if match else ""
    period = mention.resolve(today, "past" if preposition == "since" else direction)
    if period is None or period.recurrence:
        return None
    if preposition == "since":
        return Period(period.first, today, "range") if period.first <= today else None
    if preposition in ("before", "after") and period.time_of_day:
        return replace(period, time_of_day=apply_bound(period.time_of_day, preposition))
    if preposition == "after":
        horizon = min(period.last, date.max - OPEN_WINDOW_LENGTH) + OPEN_WINDOW_LENGTH
        last = horizon if direction == "future" else today
        return Period(period.last + ONE_DAY, last, "range") if period.last < last else None
    if preposition == "before" and "end of" not in text[mention.start : mention.stop].lower():
        # In the past it has no first day, and the period itself would be the wrong days.
        return Period(today, period.first - ONE_DAY, "range") if period.first > today else None
    if preposition and direction == "future" and period.last >= today:
        return Period(today, period.last, "range")
    if direction == "future" and period.first < today <= period.last:
        return replace(period, first=today)
    return period
