"""Reconciles rows of store format 1, whose keys have no UTC offset and whose Markdown is raw."""

import re
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta, tzinfo
from itertools import accumulate, takewhile

from memchat.importing.positional_keys import LIST_MARKER, PositionalKey, normalize_line
from memchat.types import Memory

MAX_LABEL_COUNT = 8  # of headings and parent items before a note
MAX_CONTINUATION_LINES = 8

_COLUMN_NAME = re.compile(r", [^:,]{1,100}: ")


def hash_rendered_note(text: str) -> tuple[int, ...]:
    """Hashes a note without each of its labels, and a table row without its column names."""
    hashes: dict[int, None] = {}
    for variant in dict.fromkeys([text, _COLUMN_NAME.sub(" ", text)]):
        segments = variant.split(": ", MAX_LABEL_COUNT)
        suffixes = (": ".join(segments[start:]) for start in range(len(segments)))
        hashes |= dict.fromkeys(hash(normalize_line(suffix)) for suffix in suffixes)
    return tuple(hashes)


def hash_raw_note(text: str, following: Sequence[Memory | None]) -> tuple[int, ...]:
    """Hashes a line, and a list item together with each of its possible continuation lines."""
    lines = [text]
    if LIST_MARKER.match(text):
        texts = (memory.text if memory else "" for memory in following)
        lines += takewhile(lambda line: line and not LIST_MARKER.match(line), texts)
    return tuple(hash(normalize_line(joined)) for joined in accumulate(lines, "{} {}".format))


def infer_utc_offsets(
    rows: Sequence[tuple[PositionalKey, Memory | None]], zone: tzinfo | None
) -> Iterator[timedelta]:
    """A message's time gives its key's offset, and a tombstone takes that of a neighbor.

    `rows` are in time order. A neighbor's offset is taken relative to the chat's `zone`, which
    accounts for summer time.
    """

    def get_zone_offset(minute: datetime) -> timedelta:
        return minute.replace(tzinfo=zone).astimezone(zone).utcoffset() or timedelta()

    corrections: dict[PositionalKey, timedelta] = {}
    latest: dict[str, timedelta] = {}  # by origin; it starts as the earliest message's
    for key, memory in reversed(rows):
        if key.utc_offset is None and key.minute and memory:
            utc_minute = memory.at.astimezone(UTC).replace(tzinfo=None, second=0, microsecond=0)
            corrections[key] = key.minute - utc_minute - get_zone_offset(key.minute)
            latest[key.origin] = corrections[key]
    for key, _ in rows:
        if key.utc_offset is not None or key.minute is None:
            yield key.utc_offset or timedelta()
        else:
            latest[key.origin] = corrections.get(key, latest.get(key.origin, timedelta()))
            yield get_zone_offset(key.minute) + latest[key.origin]
