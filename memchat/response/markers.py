"""Tokens that tell the reader what code has computed. The reader cannot compare dates itself.

They are German words of T5's vocabulary: well separated, and rare in English text. Its sentinel
tokens are nearly parallel, or untrained. `Prompt` masks them in a text, so none can be forged.
"""

from collections.abc import Iterator, Sequence
from datetime import date

from memchat.input.question import Passage, Question
from memchat.input.time.mentions import find_time_mentions
from memchat.input.time.period import Period

QUESTION_TOKEN_ID = 6973  # Frage
PROGRAM_TOKEN_ID = 15378  # Ergebnis
INSIDE_TOKEN_ID = 3099  # dabei: the time lies in a period that the question asks about
OUTSIDE_TOKEN_ID = 2524  # ohne
AHEAD_TOKEN_ID = 9967  # Zukunft: the question names no period, and the time may be still to come
BEHIND_TOKEN_ID = 24573  # Vergangenheit
REFERENCE_TOKEN_IDS = (  # nouns, one for each passage in time order
    3999, 17264, 3207, 16933, 19854, 12853, 14216, 6901, 20045, 14696, 18293,
    8740, 15640, 19108, 18582, 11427, 6507, 24302, 14854, 10484, 3012, 24960,
    12214, 23537, 20229, 14385, 20311, 8814, 27708, 16814, 10469, 14845,
)  # fmt: skip
RESERVED_TOKEN_IDS = frozenset(
    (QUESTION_TOKEN_ID, PROGRAM_TOKEN_ID, INSIDE_TOKEN_ID, OUTSIDE_TOKEN_ID)
    + (AHEAD_TOKEN_ID, BEHIND_TOKEN_ID, *REFERENCE_TOKEN_IDS)
)


def mark_sending_day(day: date, question: Question) -> tuple[int, ...]:
    return (_mark_overlap([Period.from_day(day)], question),) if question.windows else ()


def mark_time_mentions(passage: Passage, question: Question) -> Iterator[tuple[int, int]]:
    """Yields the offset at which each time expression ends, and its marker."""
    for mention in find_time_mentions(passage.text):
        if not (readings := mention.list_readings(passage.memory.at.date())):
            continue
        if question.windows:
            yield mention.stop, _mark_overlap(readings, question)
        else:
            is_ahead = readings[-1].recurrence or readings[-1].last >= question.at.date()
            yield mention.stop, AHEAD_TOKEN_ID if is_ahead else BEHIND_TOKEN_ID


def _mark_overlap(readings: Sequence[Period], question: Question) -> int:
    is_inside = any(period.overlaps(window) for period in readings for window in question.windows)
    return INSIDE_TOKEN_ID if is_inside else OUTSIDE_TOKEN_ID
