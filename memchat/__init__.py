"""A chatbot that remembers: tell it things, ask later, get short answers with evidence."""

from memchat.bot import MemChat
from memchat.chat import Chat
from memchat.errors import InputError, MemChatError
from memchat.importing.report import FileReport, ImportReport
from memchat.types import (
    Candidate,
    ChatStats,
    Event,
    Memory,
    Message,
    Problem,
    Reply,
    Speaker,
    Task,
)
lazy from memchat.asynchronous import AsyncChat, AsyncMemChat

__all__ = [
    "AsyncChat",
    "AsyncMemChat",
    "Candidate",
    "Chat",
    "ChatStats",
    "Event",
    "FileReport",
    "ImportReport",
    "InputError",
    "MemChat",
    "MemChatError",
    "Memory",
    "Message",
    "Problem",
    "Reply",
    "Speaker",
    "Task",
]
