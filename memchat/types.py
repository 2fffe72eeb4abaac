"""The values that cross the public API."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field, fields
from datetime import date, datetime
from typing import Literal

DEFAULT_CHAT = "default"

Role = Literal["user", "assistant"]
ReplyKind = Literal["answer", "unknown", "noted", "chat", "confirm"]
Scalar = str | int | float | bool | None
Metadata = Mapping[str, Scalar]


@dataclass(frozen=True)
class Message:
    """A message to store."""

    text: str
    _: KW_ONLY
    speaker: str | None = None
    speaker_id: str | None = None
    role: Role = "user"
    at: datetime | None = None
    key: str | None = None
    conversation: str | None = None  # only turns of one conversation are neighbors
    edited_at: datetime | None = None  # an edit never replaces a later one
    # In an edit, None keeps the stored value of these two.
    metadata: Metadata | None = field(default=None, hash=False)
    expires_at: datetime | None = None


@dataclass(frozen=True)
class Memory:
    """A stored message. It has a `score`, 0 to 1, when a search found it."""

    id: int
    text: str
    speaker: str | None
    speaker_id: str | None
    role: Role
    at: datetime
    key: str
    score: float | None = field(default=None, compare=False)
    conversation: str | None = None
    metadata: dict[str, Scalar] = field(default_factory=dict, hash=False)
    expires_at: datetime | None = None
    chat: str | None = field(default=None, compare=False)


# The fields that a stored message keeps from its input.
MESSAGE_FIELDS = tuple(
    field.name for field in fields(Memory) if field.name in Message.__dataclass_fields__
)


def create_memory(message_id: int, message: Message, chat: str | None = None) -> Memory:
    values = {name: getattr(message, name) for name in MESSAGE_FIELDS}
    values["metadata"] = dict(message.metadata or {})
    return Memory(message_id, **values, chat=chat)


@dataclass(frozen=True)
class Candidate:
    """An answer that R ranked. A `text` of None is "I don't know"."""

    text: str | None
    score: float
    sources: tuple[int, ...] = ()  # ids of the memories that it was copied from
    expression: str | None = None  # what code evaluated, for a computed answer


@dataclass(frozen=True)
class Reply:
    kind: ReplyKind
    text: str
    confidence: float
    answer: str | None = None
    evidence: list[Memory] = field(default_factory=list)
    memory: Memory | None = None
    nearest: list[Memory] = field(
        default_factory=list
    )  # the best matches, if the answer is unknown
    hops: list[list[Memory]] = field(default_factory=list)  # each hop's support, then alternatives
    candidates: list[Candidate] = field(default_factory=list)

    @property
    def is_listing(self) -> bool:
        """The answer is the evidence itself, as for "what do you know about Ana?"."""
        return self.kind == "answer" and not self.candidates


@dataclass(frozen=True)
class Event:
    """One occurrence of something planned."""

    text: str
    at: datetime  # midnight if no time of day was given
    last_day: date
    when: str  # for display, with the time of day as it was written
    evidence: list[Memory]


@dataclass(frozen=True)
class Task:
    text: str
    due: date | None
    evidence: list[Memory]


@dataclass(frozen=True)
class Speaker:
    name: str
    id: str
    messages: int


@dataclass(frozen=True)
class ChatStats:
    messages: int
    speakers: int
    first: datetime | None
    last: datetime | None
    timezone: str | None  # None: the system time zone
    me: str | None = None  # the default speaker
    me_id: str | None = None


@dataclass(frozen=True)
class Problem:
    """Corruption in a store. If it is `rebuildable`, only the index is affected."""

    description: str
    rebuildable: bool
