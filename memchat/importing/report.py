"""The progress and the result of an import."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal, NamedTuple

from memchat.types import Message

PREVIEW_LENGTH = 5


class Progress(NamedTuple):
    stage: Literal["scanning", "checking", "importing"]  # the first two count bytes
    done: int
    total: int


@dataclass
class FileReport:
    file: str
    format: str
    imported: int = 0
    updated: int = 0  # edited since an earlier export
    already_there: int = 0
    skipped: dict[str, int] = field(default_factory=dict)  # by reason
    chats: dict[str, int] = field(default_factory=dict)  # these two count every message read
    speakers: dict[str, int] = field(default_factory=dict)
    first: datetime | None = None
    last: datetime | None = None
    notes: list[str] = field(default_factory=list)
    preview: list[Message] = field(default_factory=list)  # the first messages, on a dry run
    held_back: list[Message] = field(default_factory=list)  # skipped as possibly forgotten


@dataclass
class ImportReport:
    files: list[FileReport]
    imported: int
    updated: int
    already_there: int
    skipped: dict[str, int]
    notes: list[str]
    dry_run: bool
