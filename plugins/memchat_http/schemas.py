"""Request and response bodies. A chat's name is in the body, because URLs get logged."""

from contextlib import suppress
from datetime import date, datetime
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from memchat import Event, Memory, Task
from memchat.plugin import Conversation, Incoming, Person, Platform
from memchat.types import Role, Scalar

# Platforms often use integer ids for users and messages.
Id = Annotated[str, Field(coerce_numbers_to_str=True, min_length=1)]


def _parse_date_only(value: object) -> object:
    """pydantic would read it as midnight, which as an upper bound excludes the rest of the day."""
    if isinstance(value, str):
        with suppress(ValueError):
            return date.fromisoformat(value)
    return value


TimeBound = Annotated[
    datetime | date | None,
    BeforeValidator(_parse_date_only),
    Field(description="Inclusive. A date with no time covers its whole day."),
]


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid")  # a misspelt field must not be silently ignored


class ChatBody(Body):
    chat: Id

    def get_arguments(self) -> dict[str, Any]:
        """The other fields have the names of the library's own parameters."""
        return self.model_dump(exclude={"chat"})


class TimezoneBody(ChatBody):
    timezone: str = Field(examples=["Europe/Lisbon"])


class QuestionBody(ChatBody):
    text: str
    speaker: str | None = None
    speaker_id: Id | None = None
    at: datetime | None = None


class MessageBody(QuestionBody):
    key: Id | None = Field(None, description="Your id for it. The same key again edits it.")
    role: Role = "user"
    conversation: Id | None = None
    metadata: dict[str, Scalar] | None = None
    expires_at: datetime | None = None


class MessageListBody(ChatBody):
    messages: list[dict[str, Any]] = Field(examples=[[{"role": "user", "content": "I like tea."}]])


class Filters(Body):
    speaker: str | None = Field(None, description="Only what was said under this name.")
    speaker_id: Id | None = Field(None, description="Only what this person said.")
    since: TimeBound = None
    until: TimeBound = None
    conversation: Id | None = None
    metadata: dict[str, Scalar] | None = Field(None, description="Each item must be equal.")


class FilterBody(Filters, ChatBody):
    pass


class RecallBody(Filters):
    """One of `chat` and `chats`."""

    chat: Id | None = None
    chats: list[Id] | None = Field(None, min_length=1, max_length=1_000)
    query: str
    k: int = Field(10, ge=0, le=1_000)
    asker: str | None = Field(None, description="Who 'I' is in the query.")
    asker_id: Id | None = None
    at: datetime | None = None


class HistoryBody(FilterBody):
    last: int = Field(100, ge=0, le=10_000)


class AgendaBody(ChatBody):
    """By default, from today for 30 days."""

    since: TimeBound = None
    until: TimeBound = None


class ForgetBody(FilterBody):
    """One of `id`, `key` and filters, which erase all that `history` would list."""

    id: Annotated[int, Field(strict=True)] | None = None
    key: Id | None = None


class SpeakerBody(Body):
    speaker_id: Id


class ExportBody(Body):
    chat: Id | None = Field(None, description="By default, every chat.")
    format: Literal["jsonl", "csv"] = "jsonl"


class ConversationBody(Body):
    platform: str = Field(pattern=r"^[^:]+$", examples=["irc"])
    conversation: Id = Field(description="The chat is named platform:conversation.")

    def to_conversation(self, private: bool = False, limit: int = 0) -> Conversation:
        return Conversation(Platform(self.platform, limit), self.conversation, private)


class DeletionBody(ConversationBody):
    keys: list[Id]


class Sender(Body):
    id: Id
    name: str
    is_bot: bool = False
    is_admin: bool = False


class EventBody(ConversationBody):
    private: bool = Field(False, description="Whether it is between one person and the bot.")
    sender: Sender
    key: Id
    text: str
    at: datetime | None = None
    edited_at: datetime | None = None
    addressed: bool = Field(False, description="Whether it mentions the bot, or replies to it.")
    reply_to: Id | None = Field(None, description="The key of the message that it replies to.")
    limit: int = Field(2_000, ge=1, description="The longest reply, in UTF-16 units.")

    def to_incoming(self) -> Incoming:
        return Incoming(
            self.to_conversation(self.private, self.limit),
            Person(**dict(self.sender)),
            **self.model_dump(include={"key", "text", "at", "edited_at", "addressed", "reply_to"}),
        )


class MemoryResponse(BaseModel):
    memory: Memory | None = Field(description="Null if it is forgotten or expired.")


class MemoryListResponse(BaseModel):
    memories: list[Memory]


class EventListResponse(BaseModel):
    events: list[Event]


class TaskListResponse(BaseModel):
    tasks: list[Task]


class ChatListResponse(BaseModel):
    chats: list[str]


class StoredResponse(BaseModel):
    stored: int


class ErasedResponse(BaseModel):
    erased: int


class ReplyResponse(BaseModel):
    reply: str | None = Field(description="Plain text to send, or null to stay silent.")


class ErrorResponse(BaseModel):
    detail: str
