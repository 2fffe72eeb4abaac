"""Text processing for incoming messages and outgoing replies."""

import re
from bisect import bisect_right
from collections.abc import Iterable

from memchat import Event, Memory, Reply, Task
from memchat.plugin.events import Platform

MAX_QUOTE_CHARACTERS = 300


def without_mention(text: str, mention: str) -> str:
    """Strips `mention` from either end, where it only addresses the bot. Elsewhere it is kept."""
    name = re.escape(mention)
    return re.sub(rf"\A\s*{name}(?![\w@-])[,:]?\s*|(?<=\s){name}\s*\Z", "", text, flags=re.I)


def format_reply(reply: Reply, is_private: bool = False) -> str:
    if reply.kind == "confirm":
        lines = (format_erasure_candidate(memory, is_private) for memory in reply.evidence)
        return "\n".join([reply.text, *lines])
    return "\n".join([reply.text, *map(format_quote, [] if reply.is_listing else reply.evidence)])


def format_erasure_candidate(memory: Memory, is_private: bool) -> str:
    """In a group, a quotation would publish the text that is to be erased again."""
    if is_private:
        return format_quote(memory)
    return " ".join(f"• {memory.speaker or memory.role}, {memory.at:%Y-%m-%d %H:%M}".split())


def format_schedule(items: Iterable[Event | Task]) -> str:
    lines = []
    for item in items:
        lines += [format_schedule_item(item), *map(format_quote, item.evidence)]
    return "\n".join(lines)


def format_schedule_item(item: Event | Task) -> str:
    name = " ".join(item.text.split())
    if isinstance(item, Event):
        return f"{item.when}: {name}"
    return f"{name} (due {item.due})" if item.due else name


def format_quote(memory: Memory) -> str:
    # A single line, or one message could impersonate several, by other speakers.
    speaker = f"{memory.speaker}, " if memory.speaker else ""
    text = _truncate_text(memory.text, MAX_QUOTE_CHARACTERS)
    return " ".join(f"• {speaker}{memory.at:%Y-%m-%d}: {text}".split())


def fit_to_limit(text: str, platform: Platform) -> str:
    """Escapes `text` within `platform.limit`. It truncates first, so that no escape is split."""

    def escape_prefix(length: int) -> str:
        return platform.escape(_truncate_text(text, length))

    def count_code_units(length: int) -> int:
        return len(escape_prefix(length).encode("utf-16-le")) // 2

    length = min(len(text), platform.limit)
    if count_code_units(length) > platform.limit:
        length = max(0, bisect_right(range(length), platform.limit, key=count_code_units) - 1)
    return escape_prefix(length)


def _truncate_text(text: str, length: int) -> str:
    return text if len(text) <= length else text[:length] + "…"
