"""CSV with a text column, memchat's own included."""

import csv
import re
from collections.abc import Iterable, Iterator
from io import StringIO
from itertools import islice
from typing import NamedTuple

from memchat.formats.interface import Entry, Skipped
from memchat.formats.plain_text import INVISIBLE_CHARACTERS, normalize_text
from memchat.formats.records import (
    FIELD_ALIASES,
    Record,
    RecordFormat,
    is_native_export,
    match_fields,
)
from memchat.formats.source import HEAD_CHARACTERS, Source
from memchat.formats.spreadsheet import unescape_formula
from memchat.formats.text_lines import split_notes

_SUFFIXES = (".csv", ".tsv", ".tab")
_DELIMITERS = ",;\t|"
_MAX_HEADER_LINE = 30
_ABOVE_HEADER = Skipped("line above the header")


class _Header(NamedTuple):
    line: int
    delimiter: str
    names: list[str]
    columns: dict[str, int]


class Table(RecordFormat):
    summary = "CSV with a text column"

    @staticmethod
    def recognises(source: Source) -> bool:
        if source.suffix in _SUFFIXES:
            return not source.is_binary
        header = _find_header(source) if source.suffix in ("", ".txt") else None
        if header is None or len(header.columns) < max(2, len(header.names) / 2):
            return False
        lines = islice(StringIO(source.head, newline=""), header.line, None)
        rows = list(csv.reader(lines, delimiter=header.delimiter, skipinitialspace=True))
        if len(source.head) == HEAD_CHARACTERS:
            del rows[-1:]  # truncated
        # A line with no delimiter is prose, so the file is notes that contain a table.
        return not any(len(row) == 1 and normalize_text(row[0]) for row in rows)

    def __init__(self, source: Source) -> None:
        super().__init__(source)
        header = _find_header(source)
        if header is None:
            source.line = 1
            aliases = ", ".join(FIELD_ALIASES["text"].split()[:4])
            raise ValueError(f"no header names a text column; call it one of: {aliases}")
        self._header = header
        self._is_native = is_native_export(header.names)
        unused_names = [
            name
            for index, name in enumerate(header.names)
            if name and index not in header.columns.values()
        ]
        if unused_names:
            self.notes.append(f"Columns that were not read: {', '.join(unused_names)}.")

    def read(self) -> Iterator[Entry | Skipped]:
        preamble = split_notes(islice(self.source.lines(), self._header.line - 1))
        # Above a spreadsheet's header is its title, but a text file can have notes there.
        for text in preamble:
            is_title = self.source.suffix in _SUFFIXES or text.startswith("sep=")
            yield _ABOVE_HEADER if is_title else Entry(text)
        yield from super().read()

    def iter_records(self) -> Iterator[Record]:
        header_line, delimiter, names, _ = self._header
        lines = islice(self.source.lines(), header_line, None)
        rows = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
        row_line = header_line + 1
        try:
            for row in rows:
                self.source.line, row_line = row_line, header_line + rows.line_num + 1
                cells = _normalize_cells(row)
                if cells and cells != names:  # concatenated files repeat the header
                    yield self._create_record(row, cells)
        except csv.Error as error:
            self.source.line = row_line
            raise ValueError(f"cannot read the row ({error}); is a quote left open?") from None

    def _create_record(self, row: list[str], cells: list[str]) -> Record:
        _, delimiter, names, columns = self._header
        if len(row) <= columns["text"] or len(cells) > len(names):
            raise ValueError(
                f"the row has {len(row)} cells and the header {len(names)}; "
                f"a text that contains {delimiter!r} or a line break must be quoted"
            )
        decode_cell = unescape_formula if self._is_native else normalize_text
        return {"is_native": self._is_native} | {
            field: decode_cell(row[index]) for field, index in columns.items() if index < len(row)
        }


def _normalize_cells(row: Iterable[str]) -> list[str]:
    """Also removes trailing empty cells."""
    cells = list(map(normalize_text, row))
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _find_header(source: Source) -> _Header | None:
    """The first line with the most known columns, since a title can equal a column name."""
    candidates = []
    lines = re.split(r"\r\n?|\n", source.head, maxsplit=_MAX_HEADER_LINE)[:_MAX_HEADER_LINE]
    for line_number, line in enumerate(lines, 1):
        for delimiter in _DELIMITERS:
            rows = csv.reader(
                [line.lstrip(INVISIBLE_CHARACTERS)], delimiter=delimiter, skipinitialspace=True
            )
            names = _normalize_cells(next(rows))
            fields = match_fields(tuple(names))
            if "text" in fields:
                columns = {field: names.index(name) for field, name in fields.items()}
                candidates.append(_Header(line_number, delimiter, names, columns))
    return max(candidates, key=lambda header: len(header.columns), default=None)
