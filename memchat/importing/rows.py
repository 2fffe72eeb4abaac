"""What an import holds in memory about messages with no id, in a file or in the store."""

from bisect import bisect_left, bisect_right, insort
from dataclasses import KW_ONLY, dataclass, field
from datetime import datetime, timedelta
from enum import Enum, auto

from memchat.importing.positional_keys import TEXT_FINGERPRINT


class Clock(Enum):
    """The two ways in which the minutes of two exports can agree."""

    UTC = auto()  # exported in another time zone
    LOCAL = auto()  # imported with another `timezone`


@dataclass(slots=True, eq=False)
class Row:
    minute: datetime | None
    utc_offset: timedelta
    fingerprint: str  # empty for a format 1 key
    text_hash: int | None  # None for a tombstone
    speaker: str | None
    _: KW_ONLY
    normalized_hashes: tuple[int, ...] = ()  # to match a rendered note with format 1's raw line
    edited: bool = False
    key: str = ""
    number: int = 0

    @property
    def is_tombstone(self) -> bool:
        return self.text_hash is None

    @property
    def has_text_fingerprint(self) -> bool:
        return self.fingerprint.startswith(TEXT_FINGERPRINT)

    def get_minute(self, clock: Clock) -> datetime | None:
        return self.minute - self.utc_offset if self.minute and clock is Clock.UTC else self.minute


class Timeline:
    """Rows grouped by their minute on one clock. Rows with no time are grouped under None."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self.groups: dict[datetime | None, list[Row]] = {}
        self.minutes: list[datetime] = []

    def add_row(self, row: Row) -> None:
        minute = row.get_minute(self._clock)
        if minute and minute not in self.groups:
            insort(self.minutes, minute)
        insort(self.groups.setdefault(minute, []), row, key=lambda row: row.number)

    def list_minutes(self, first: datetime, last: datetime) -> list[datetime]:
        return self.minutes[bisect_left(self.minutes, first) : bisect_right(self.minutes, last)]


@dataclass(eq=False, kw_only=True)
class RowSet:
    """The rows of one conversation."""

    name_digest: str  # of its title, or else of a document's directory and file name
    part: str
    date: datetime | None = None  # of a note
    speakers: set[str] = field(default_factory=set)
    utc_offsets: set[timedelta] = field(default_factory=set)
    timelines: dict[Clock, Timeline] = field(
        default_factory=lambda: {clock: Timeline(clock) for clock in Clock}
    )

    @property
    def is_timed(self) -> bool:
        return bool(self.timelines[Clock.LOCAL].minutes)

    @property
    def untimed_rows(self) -> list[Row]:
        return self.timelines[Clock.LOCAL].groups.get(None, [])

    def add_row(self, row: Row) -> None:
        self.utc_offsets.add(row.utc_offset)
        if row.speaker:
            self.speakers.add(row.speaker)
        for timeline in self.timelines.values():
            timeline.add_row(row)


@dataclass(eq=False, kw_only=True)
class FileConversation(RowSet):
    path_digest: str  # empty where a path says nothing, as for a chat app's `_chat.txt`
    stem_digest: str  # format 1 named a document by its file's stem alone
    has_title: bool
    is_append_only: bool  # a chat app's log, and not a table that can be sorted or edited
    has_siblings: bool = False  # its file has other conversations
    rows: list[Row] = field(default_factory=list)


@dataclass(eq=False, kw_only=True)
class StoredConversation(RowSet):
    origin: str
    path_digests: set[str] = field(default_factory=set)
    has_tombstones: bool = False

    @property
    def name(self) -> str:
        """The `conversation` of its messages."""
        return f"{self.origin}/{self.part}" if self.part else self.origin
