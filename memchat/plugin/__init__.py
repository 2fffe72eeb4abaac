"""The plugin API. An adapter translates its framework's events, and a `Bridge` does the rest."""

from memchat.plugin.adapter import Adapter, needs_extra
from memchat.plugin.bridge import Bridge, Receipt, Store
from memchat.plugin.commands import needs_admin
from memchat.plugin.events import Conversation, Incoming, Person, Platform
from memchat.plugin.forwards import append_forwarded_text
from memchat.plugin.queues import ChatQueues, Pending, QueueFullError
from memchat.plugin.secrets import hide_secret, read_token
from memchat.plugin.text import without_mention

__all__ = [
    "Adapter",
    "Bridge",
    "ChatQueues",
    "Conversation",
    "Incoming",
    "Pending",
    "Person",
    "Platform",
    "QueueFullError",
    "Receipt",
    "Store",
    "append_forwarded_text",
    "hide_secret",
    "needs_admin",
    "needs_extra",
    "read_token",
    "without_mention",
]
