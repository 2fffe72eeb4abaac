"""Readers of chat exports, and the API for third-party readers (see docs/formats.md)."""

from memchat.formats.interface import Conversation, Entry, Format, Skipped
from memchat.formats.source import Source

__all__ = ["Conversation", "Entry", "Format", "Skipped", "Source"]
