"""The platform-independent types into which an adapter translates events."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, field
from datetime import datetime


@dataclass(frozen=True)
class Platform:
    """`escape` disables markup and mentions. `limit` counts the escaped text, in UTF-16 units."""

    name: str
    limit: int
    escape: Callable[[str], str] = str


@dataclass(frozen=True)
class Conversation:
    """A channel, a group or a direct conversation. Each is a separate chat."""

    platform: Platform
    id: str
    private: bool = False  # one person and the bot
    parent_id: str | None = field(default=None, compare=False)  # the channel of a thread

    @property
    def chat(self) -> str:
        """Its name in the store."""
        return f"{self.platform.name}:{self.id}"

    @property
    def parent_chat(self) -> str | None:
        return self.parent_id and f"{self.platform.name}:{self.parent_id}"


@dataclass(frozen=True)
class Person:
    """`id` is stable and unique. `name` is the display name, which answers use."""

    id: str
    name: str
    _: KW_ONLY
    is_bot: bool = False
    is_admin: bool = False


@dataclass(frozen=True)
class Incoming:
    """A message on a platform. `key` is its id there, and `text` is plain text."""

    conversation: Conversation
    sender: Person
    key: str
    text: str
    _: KW_ONLY
    at: datetime | None = None
    edited_at: datetime | None = None
    addressed: bool = False  # it mentions the bot, or replies to it
    reply_to: str | None = None  # the key of the message that it replies to
