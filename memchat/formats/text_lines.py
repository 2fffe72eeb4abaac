"""Splits plain text into notes: one per line, except that a hard-wrapped sentence is rejoined."""

import re
from collections.abc import Iterable, Iterator

from memchat.formats.plain_text import normalize_text

SENTENCE_END = re.compile(r"[.!?:;。！？][\"')”’]*$")

_WRAP_WIDTHS = range(55, 121)
_MAX_WRAPPED_LINES = 100
_LIST_ITEM = re.compile(r"(?:[-*+•>]|#+|\d+[.)])\s")
_HORIZONTAL_RULE = re.compile(r"(?:[-=*_~`] ?){3,}")


def split_notes(lines: Iterable[str]) -> Iterator[str]:
    note_lines: list[str] = []
    for line in map(normalize_text, lines):
        if note_lines and not _is_continuation(note_lines, line):
            yield " ".join(note_lines)
            note_lines = []
        if line and not _HORIZONTAL_RULE.fullmatch(line):
            note_lines.append(line)
    if note_lines:
        yield " ".join(note_lines)


def _is_continuation(note_lines: list[str], line: str) -> bool:
    previous_line = note_lines[-1]
    if not line or _LIST_ITEM.match(line) or SENTENCE_END.search(previous_line):
        return False
    return (
        len(note_lines) < _MAX_WRAPPED_LINES
        and len(previous_line) in _WRAP_WIDTHS
        and line[0].islower()
        and not note_lines[0][0].islower()  # in all-lowercase notes, case indicates nothing
    )
