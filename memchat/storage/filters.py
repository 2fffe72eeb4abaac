"""One filter for listing, searching and erasing messages."""

from dataclasses import dataclass
from datetime import datetime

from memchat.types import Scalar


@dataclass(frozen=True)
class MessageFilter:
    """A message passes if it matches every field that is not None."""

    speaker: str | None = None  # ignores ASCII case
    speaker_id: str | None = None
    since: datetime | None = None  # inclusive
    until: datetime | None = None  # inclusive
    conversation: str | None = None
    metadata: tuple[tuple[str, Scalar], ...] = ()  # (name, value); each must be present and equal


NO_FILTER = MessageFilter()
