"""The interface between the importer and a format."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import KW_ONLY, dataclass
from datetime import datetime
from pathlib import PurePath
from typing import ClassVar

from memchat.formats.source import Source
from memchat.types import Metadata, Role


@dataclass(frozen=True)
class Conversation:
    id: str | None = None  # stable across exports; if None, the messages identify it
    title: str | None = None
    part: str | None = None  # distinguishes the conversations of one file that have no id


@dataclass(frozen=True)
class ExportMetadata:
    """The fields that only memchat's own export has."""

    chat: str | None = None
    key: str | None = None
    conversation: str | None = None
    timezone: str | None = None
    me: str | None = None
    me_id: str | None = None


@dataclass(slots=True)
class Entry:
    """One message, as read from its file."""

    text: str
    _: KW_ONLY
    speaker: str | None = None
    speaker_id: str | None = None
    role: Role = "user"
    at: datetime | None = None  # naive if the file specifies no time zone
    id: str | None = None  # unique in its conversation; used only if `conversation.id` is set
    conversation: Conversation = Conversation()
    edited: bool = False  # replaces the text from an earlier export
    edited_at: datetime | None = None  # prevents replacing the text of a later edit
    exported: ExportMetadata | None = None
    metadata: Metadata | None = None
    expires_at: datetime | None = None


@dataclass(frozen=True)
class Skipped:
    """An item of the file that is not a message. The summary counts these by reason."""

    reason: str


NOTICE = Skipped("system notice")
MEDIA = Skipped("media without text")
DELETED = Skipped("deleted message")
EMPTY = Skipped("empty message")
SYSTEM_MESSAGE = Skipped("system prompt, tool call or reasoning")
INACTIVE_BRANCH = Skipped("edited or regenerated away")


class Format(ABC):
    """One instance reads one file. The constructor may scan the whole file."""

    summary: ClassVar[str] = ""
    # A generic format accepts files that need not be chats. It is tried last, and not applied to
    # the other files of an app's export.
    generic: ClassVar[bool] = False

    def __init__(self, source: Source) -> None:
        self.source = source
        self.notes: list[str] = []  # for the summary

    @staticmethod
    @abstractmethod
    def recognises(source: Source) -> bool:
        """Whether `source` is in this format. Must be fast: inspect only its start."""

    @staticmethod
    def find_attachment_paths(source: Source, sibling_names: set[str]) -> Iterable[PurePath]:
        """The files and directories that belong to the export `source`, and are not imported.

        `sibling_names` are the files in its directory. A returned directory that contains `source`
        does not exclude other apps' exports.
        """
        return ()

    @abstractmethod
    def read(self) -> Iterator[Entry | Skipped]:
        """Called several times, with the same result. Raises `ValueError` for invalid input."""
