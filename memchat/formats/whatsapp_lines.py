"""Splits a WhatsApp export at its header lines, whose form depends on the phone's locale."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import time
from functools import lru_cache

from memchat.formats.date_order import DateComponents
from memchat.formats.day_periods import convert_to_24_hour, extract_letters, get_period_hours
from memchat.formats.plain_text import INVISIBLE_CHARACTERS, normalize_text
from memchat.formats.source import MAX_LINE_CHARACTERS
from memchat.formats.whatsapp_notices import is_notice_prefix

_MARKS = f"[{INVISIBLE_CHARACTERS}]*+"
_GAP = rf"[\s{INVISIBLE_CHARACTERS}]*+"
_DATE = (
    rf"(?P<date1>\d{{1,4}}){_MARKS}(?P<separator>[./-]){_GAP}"
    rf"(?P<date2>\d\d?){_MARKS}[./-]{_GAP}(?P<date3>\d{{1,4}})"
)
_CLOCK = (
    rf"(?P<hour>\d\d?){_GAP}[:.h]{_GAP}(?P<minute>\d\d)(?:{_MARKS}[:.]{_MARKS}(?P<second>\d\d))?"
)
_WORD = r"[^\d\[\]:]"
_TIMESTAMPS = (
    rf"{_DATE}(?P<before>{_WORD}{{1,24}}){_CLOCK}(?P<after>{_WORD}{{0,24}}?)",
    rf"(?P<before>{_WORD}{{0,8}}){_CLOCK}(?P<after>{_WORD}{{1,24}}){_DATE}\.?",
)
_LAYOUTS = (
    rf"\[{_GAP}TIMESTAMP{_MARKS}\]",  # iOS and desktop
    rf"TIMESTAMP\s{_MARKS}[-–]{_MARKS}(?=\s|$)",  # Android
    r"TIMESTAMP:(?=\s)",  # iOS until 2018
)
_HEADER_PATTERNS = [
    re.compile(
        rf"(?P<leading_marks>{_MARKS}){layout.replace('TIMESTAMP', timestamp)}"
        r"[ \u00a0\u202f]?(?P<body>.*)"
    )
    for layout in _LAYOUTS
    for timestamp in _TIMESTAMPS
]
_ANDROID_PATTERNS = _HEADER_PATTERNS[2:4]
_SPEAKER_AND_TEXT = re.compile(rf"(.{{1,200}}?):(?:[ \u00a0\u202f]|(?={_MARKS}$))(.*)")
_QUOTATION_MARK = re.compile('["“”„«»「」]')
# "At", "o'clock" and "year" in various languages. None of them is a day period.
_FILLER_WORDS = {"", "à", "às", "alle", "at", "um", "uhr", "klo", "kl", "h", "г", "ч", "р", "น"}


@dataclass(slots=True)
class RawMessage:
    line_number: int
    header_match: re.Match[str]
    speaker: str | None  # None for a system notice
    lines: list[str] = field(default_factory=list)

    @property
    def date_components(self) -> DateComponents:
        return self.header_match["date1"], self.header_match["date2"], self.header_match["date3"]

    @property
    def is_android(self) -> bool:
        return self.header_match.re in _ANDROID_PATTERNS

    @property
    def time(self) -> time:
        hour, minute, second, before, after = self.header_match.group(
            "hour", "minute", "second", "before", "after"
        )
        try:
            return time(_parse_hour(int(hour), before, after), int(minute), int(second or 0))
        except ValueError:
            raise ValueError(f"{hour}:{minute} is not a time of day") from None

    @property
    def unknown_words(self) -> set[str]:
        return _find_unknown_words(self.header_match["before"], self.header_match["after"])


def split_messages(lines: Iterable[str]) -> Iterator[RawMessage | None]:
    """Yields None for each line of text above the first message."""
    first: RawMessage | None = None
    current: RawMessage | None = None
    character_count = 0
    for line_number, terminated_line in enumerate(lines, 1):
        line = terminated_line.rstrip("\r\n")
        # An export has one header pattern. A line in another was pasted into a message.
        patterns = [first.header_match.re] if first else _HEADER_PATTERNS
        parsed = _parse_header(line_number, line, patterns)
        if parsed and _is_message_start(parsed, first := first or parsed):
            if current:
                yield current
            current, character_count = parsed, 0
        elif current:
            current.lines.append(line)
            character_count += len(terminated_line)
            if character_count > MAX_LINE_CHARACTERS:
                raise ValueError(
                    f"the message from line {current.line_number} is over the limit of "
                    f"{MAX_LINE_CHARACTERS:,} characters"
                )
        elif normalize_text(line):
            yield None
    if current:
        yield current


def _parse_header(
    line_number: int, line: str, patterns: list[re.Pattern[str]]
) -> RawMessage | None:
    for pattern in patterns:
        if header_match := pattern.match(line):
            match = _SPEAKER_AND_TEXT.match(header_match["body"])
            # A notice has no speaker, but can contain a colon, also inside a quoted group name.
            if match and not (
                is_notice_prefix(match[1]) or all(map(_has_unbalanced_quotes, match.groups()))
            ):
                return RawMessage(line_number, header_match, _parse_speaker(match[1]), [match[2]])
            return RawMessage(line_number, header_match, None, [header_match["body"]])
    return None


@lru_cache(maxsize=1024)
def _parse_speaker(label: str) -> str | None:
    # A tilde marks a sender who is not in the contacts.
    return normalize_text(label).removeprefix("~ ") or None


def _has_unbalanced_quotes(text: str) -> bool:
    return len(_QUOTATION_MARK.findall(text)) % 2 == 1


def _is_message_start(candidate: RawMessage, first: RawMessage) -> bool:
    """False for a line of a message that merely starts with a date, as in a schedule."""
    if candidate.speaker and not candidate.unknown_words:
        return True
    return _get_header_signature(candidate) == _get_header_signature(first)


def _get_header_signature(message: RawMessage) -> tuple[object, ...]:
    match = message.header_match
    # If the first header has an unknown day period, later ones have that or its opposite.
    has_unknown_words = bool(message.unknown_words)
    return match["separator"], "," in match["before"], match["second"] is None, has_unknown_words


@lru_cache(maxsize=1024)
def _find_unknown_words(*texts: str) -> set[str]:
    words = set(map(extract_letters, texts)) - _FILLER_WORDS
    return {word for word in words if not get_period_hours(word)}


@lru_cache(maxsize=1024)
def _parse_hour(hour: int, *texts: str) -> int:
    for word in map(extract_letters, texts):
        if word not in _FILLER_WORDS and (period_hours := get_period_hours(word)):
            return convert_to_24_hour(hour, period_hours)
    return hour
