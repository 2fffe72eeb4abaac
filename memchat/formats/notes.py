"""Notes in plain text or Markdown. A date in the front matter or the file name is their time."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime
from itertools import islice

from memchat.formats import json_stream
from memchat.formats.date_order import DateOrderDetector
from memchat.formats.interface import Entry, Format, Skipped
from memchat.formats.source import Source
from memchat.formats.text_lines import split_notes
from memchat.formats.times import (
    find_ambiguous_date,
    get_date_components,
    parse_ambiguous_time,
    parse_time,
)
lazy from memchat.formats.front_matter import parse_front_matter
lazy from memchat.formats.markdown import split_markdown

MAX_MARKDOWN_BYTES = 10**7

_MARKDOWN_SUFFIXES = (".md", ".markdown")
_SUFFIXES = ("", ".txt", ".text", ".rst", ".org", ".log", *_MARKDOWN_SUFFIXES)
_DATE_KEYS = ("date", "created", "createdat", "datecreated", "creationdate")
_YEAR_FIRST_DATE = re.compile(
    r"(?<!\d)((?:19|20)\d\d)([-_. ]?)(\d\d)\2(\d\d)(?:\d{4}|\d{6})?(?!\d)"
)
_YEAR_LAST_DATE = re.compile(
    r"(?i)(?<![\d.-])(?:\d\d?[-.]\d\d?[-.]|\d\d?\w{0,2} [a-z]{3,9},? |[a-z]{3,9} \d\d?\w{0,2},? )"
    r"(?:19|20)\d\d(?!\d)"
)
_FRONT_MATTER = Skipped("front matter")


class Notes(Format):
    summary = "Notes in plain text or Markdown"
    generic = True

    @staticmethod
    def recognises(source: Source) -> bool:
        if source.members is not None or source.suffix not in _SUFFIXES or source.is_binary:
            return False
        return json_stream.sniff_paths(source) <= {"", "item"}  # "[1] milk" starts like JSON

    def __init__(self, source: Source) -> None:
        super().__init__(source)
        fields, self._front_matter_line_count = parse_front_matter(source.head) or ({}, 0)
        values = {re.sub(r"[\W_]", "", key.casefold()): value for key, value in fields.items()}
        dates = [*map(values.get, _DATE_KEYS), _find_file_name_date(source.path.stem)]
        self._at = next(filter(None, map(self._parse_date, filter(None, dates))), None)

    def read(self) -> Iterator[Entry | Skipped]:
        if self._front_matter_line_count:
            yield _FRONT_MATTER
        lines = islice(self.source.lines(), self._front_matter_line_count, None)
        is_markdown = self.source.suffix in _MARKDOWN_SUFFIXES
        for text in self._split_markdown(lines) if is_markdown else split_notes(lines):
            yield Entry(text, at=self._at)

    def _split_markdown(self, lines: Iterable[str]) -> Iterator[str]:
        if self.source.size > MAX_MARKDOWN_BYTES:
            raise ValueError(
                f"the Markdown file is over the limit of {MAX_MARKDOWN_BYTES:,} bytes; "
                "split it, or rename it to .txt"
            )
        text = "\n".join(line.rstrip("\r\n").lstrip("\ufeff") for line in lines)
        return split_markdown(text.replace("\0", ""))  # CommonMark would substitute U+FFFD

    def _parse_date(self, value: object) -> datetime | None:
        try:
            if match := find_ambiguous_date(value):
                detector = DateOrderDetector(self.source)
                detector.add_sample(get_date_components(match))
                return parse_ambiguous_time(match, detector.infer_order())
            return parse_time(value)
        except ValueError as error:
            self.notes.append(f"The note's date was not used: {error}.")
            return None


def _find_file_name_date(stem: str) -> str | None:
    if match := _YEAR_FIRST_DATE.search(stem):
        with suppress(ValueError):  # any other number of eight digits
            return datetime(int(match[1]), int(match[3]), int(match[4])).isoformat()
    match = _YEAR_LAST_DATE.search(stem)
    return match[0] if match else None
