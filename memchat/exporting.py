"""Writes chats as JSON Lines or CSV, which import back without loss."""

import csv
import json
import re
from collections.abc import Iterable, Iterator
from io import BufferedIOBase, RawIOBase
from typing import IO, Any

from memchat.chat import Chat
from memchat.errors import InputError
from memchat.formats.spreadsheet import escape_formula
from memchat.types import MESSAGE_FIELDS

FORMATS = ("jsonl", "csv")

_SETTING_FIELDS = ("timezone", "me", "me_id")
# A spreadsheet shows the columns that people read first.
_LEADING_COLUMNS = ("chat", "at", "speaker", "text", "role")
_COLUMNS = tuple(dict.fromkeys((*_LEADING_COLUMNS, *MESSAGE_FIELDS, *_SETTING_FIELDS)))
# JSON allows these unescaped, but they control a terminal or end the line for some parsers.
_UNSAFE_CHARACTERS = re.compile("[\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")


def export_chats(chats: Iterable[Chat], file: IO[str], format: str) -> int:
    if format not in FORMATS:
        raise InputError(f"format must be {' or '.join(FORMATS)}, not {format!r}")
    if not hasattr(file, "write") or isinstance(file, RawIOBase | BufferedIOBase):
        raise InputError(
            f"file must be an open text file, not {type(file).__name__}; "
            'pass open(path, "w", encoding="utf-8", newline="")'
        )
    writer = csv.DictWriter(file, _COLUMNS, quoting=csv.QUOTE_ALL)
    if format == "csv":
        file.write("\ufeff")  # or Excel would not read it as UTF-8
        writer.writeheader()
    message_count = 0
    for record in _iter_records(chats):
        message_count += 1
        if format == "csv":
            metadata = record["metadata"]
            record["metadata"] = json.dumps(metadata, ensure_ascii=False) if metadata else None
            writer.writerow(
                {name: value and escape_formula(value) for name, value in record.items()}
            )
        else:
            line = json.dumps(record, ensure_ascii=False)
            file.write(_UNSAFE_CHARACTERS.sub(lambda match: f"\\u{ord(match[0]):04x}", line) + "\n")
    return message_count


def _iter_records(chats: Iterable[Chat]) -> Iterator[dict[str, Any]]:
    for chat in chats:
        stats = chat.stats()
        settings = {name: value for name in _SETTING_FIELDS if (value := getattr(stats, name))}
        for memory in chat.history():
            fields = {name: getattr(memory, name) for name in MESSAGE_FIELDS}
            fields["at"] = memory.at.isoformat()
            fields["expires_at"] = memory.expires_at and memory.expires_at.isoformat()
            yield {"chat": chat.name, **fields, **settings}
