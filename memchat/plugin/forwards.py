"""Forwarded text in live messages."""

from memchat.forwarding import format_forwarded_text
from memchat.plugin.commands import is_command


def append_forwarded_text(
    comment: str, text: str, author: str | None = None, *, is_own: bool = False
) -> str:
    """Adds forwarded `text` below the forwarder's `comment`, attributed to `author`.

    Text that the forwarder wrote (`is_own`) is added unquoted, unless it would run as a command.
    """
    if not text.strip():
        return comment
    if not is_own or is_command(text):
        text = format_forwarded_text(text, author)
    return f"{comment}\n{text}" if comment.strip() else text
