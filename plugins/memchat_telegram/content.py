"""The plain text of a message, whichever field holds it."""

from collections.abc import Iterable, Mapping
from typing import Any

from telegram import Message

_BLOCK_FIELDS = ("summary", "blocks", "items", "cells", "caption", "credit")


def extract_text(message: Message) -> str:
    if text := message.text or message.caption:
        return text
    if checklist := message.checklist:
        return f"{checklist.title}: {', '.join(task.text for task in checklist.tasks)}"
    if venue := message.venue:
        return _join_texts([venue.title, venue.address], ", ")
    # Bot API 10.1, for which python-telegram-bot has no type yet.
    return _render_block(message.to_dict().get("rich_message"))


def _render_block(block: Any) -> str:
    """One line per paragraph, list item and table row."""
    if not isinstance(block, Mapping):
        return _render_inline(block)
    lines = [_render_inline(block)]
    for name in _BLOCK_FIELDS:
        value = block.get(name)
        if name == "cells":
            lines += (_join_texts(map(_render_inline, row), " | ") for row in value or ())
        elif name in ("blocks", "items"):
            lines += map(_render_block, value or ())
        else:
            lines.append(_render_block(value))
    checkbox = "[x] " if block.get("is_checked") else "[ ] " if block.get("has_checkbox") else ""
    return checkbox + _join_texts(lines, "\n")


def _render_inline(node: Any) -> str:
    """RichText is a string, a list of RichText, or an object that wraps one."""
    match node:
        case str():
            return node
        case list() | tuple():
            return "".join(map(_render_inline, node))
        case {"type": "url", "url": url, "text": text}:
            label = _render_inline(text)
            return label if url.rstrip("/").endswith(label) else f"{label} ({url})"
        case {"text": text} | {"expression": text} | {"alternative_text": text}:
            return _render_inline(text)
    return ""


def _join_texts(texts: Iterable[str], separator: str) -> str:
    return separator.join(filter(None, texts))
