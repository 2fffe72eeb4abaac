"""One file in a known format: normalizes and validates its entries, and locates its errors."""

import textwrap
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import UTC
from functools import cached_property
from pathlib import Path

from memchat.formats import Entry, Format, Skipped, Source
from memchat.formats.errors import wrap_source_errors
from memchat.formats.interface import EMPTY
from memchat.formats.plain_text import normalize_text
from memchat.importing.positional_keys import hash_name
from memchat.types import Message
from memchat.validation import (
    MAX_MESSAGE_CHARACTERS,
    check_identifier,
    check_message,
    check_timezone,
)


@dataclass
class FileSummary:
    message_count: int = 0
    speakers: set[str] = field(default_factory=set)
    has_unnamed_speaker: bool = False
    has_missing_ids: bool = False
    exported_chats: set[str] = field(default_factory=set)

    def add_entry(self, entry: Entry) -> None:
        self.message_count += 1
        self.has_missing_ids |= not has_id(entry)
        if entry.speaker:
            self.speakers.add(entry.speaker)
        elif entry.role == "user":
            self.has_unnamed_speaker = True
        if entry.exported and entry.exported.chat is not None:
            self.exported_chats.add(entry.exported.chat)


@dataclass
class ExportFile:
    format_name: str
    reader: Format
    summary: FileSummary = field(default_factory=FileSummary)  # filled by `validate_entries`

    @property
    def source(self) -> Source:
        return self.reader.source

    @cached_property
    def path(self) -> Path:
        return Path(self.source.path).resolve()

    @cached_property
    def path_digest(self) -> str:
        return hash_name(str(self.path))

    def validate_entries(self) -> None:
        with wrap_source_errors(self.source):
            for entry in self._normalize_entries():
                if isinstance(entry, Entry):
                    _validate_entry(entry)
                    self.summary.add_entry(entry)

    def read_entries(self) -> Iterator[Entry | Skipped]:
        with wrap_source_errors(self.source):
            yield from self._normalize_entries()

    def get_conversation_name(self, entry: Entry) -> str:
        return f"{self.format_name}:{entry.conversation.id}"

    def _normalize_entries(self) -> Iterator[Entry | Skipped]:
        previous: Entry | None = None
        for entry in self.reader.read():
            if isinstance(entry, Skipped):
                yield entry
                continue
            if not entry.at and previous and previous.conversation == entry.conversation:
                entry.at = previous.at
            previous = entry
            if entry.exported:
                yield entry
                continue
            entry.text = normalize_text(entry.text)
            entry.speaker = entry.speaker and normalize_text(entry.speaker) or None
            if len(entry.text) > MAX_MESSAGE_CHARACTERS:
                yield from _split_entry(entry)
            else:
                yield entry if entry.text else EMPTY


def has_id(entry: Entry) -> bool:
    return bool(entry.exported.key if entry.exported else entry.id and entry.conversation.id)


def _validate_entry(entry: Entry) -> None:
    message = Message(
        entry.text,
        speaker=entry.speaker,
        speaker_id=entry.speaker_id,
        role=entry.role,
        at=entry.at,
        metadata=entry.metadata,
        expires_at=entry.expires_at,
    )
    check_message(message, UTC)
    check_identifier(entry.id, "message's id")
    if entry.exported:
        for name, value in vars(entry.exported).items():
            check_identifier(value, name)
        if entry.exported.timezone:
            check_timezone(entry.exported.timezone)


def _split_entry(entry: Entry) -> Iterator[Entry]:
    """A text over `MAX_MESSAGE_CHARACTERS` must neither be lost nor abort the import."""
    parts = textwrap.wrap(
        entry.text, MAX_MESSAGE_CHARACTERS, expand_tabs=False, replace_whitespace=False
    )
    for index, text in enumerate(filter(str.strip, parts)):
        yield replace(
            entry, text=text, id=f"{entry.id}#{index}" if entry.id and index else entry.id
        )
