"""Claude's conversations.json."""

import re
from collections.abc import Iterable, Iterator
from pathlib import PurePath
from typing import Any

from memchat.formats import json_stream
from memchat.formats.branches import trace_branch
from memchat.formats.interface import (
    EMPTY,
    INACTIVE_BRANCH,
    MEDIA,
    SYSTEM_MESSAGE,
    Conversation,
    Entry,
    Format,
    Skipped,
)
from memchat.formats.source import Source
from memchat.formats.times import parse_time

_SYSTEM_BLOCK_TYPES = ("thinking", "tool_use", "tool_result", "token_budget")
_TOOL_PLACEHOLDER = re.compile(
    r"\s*```\s*This block is not supported on your current device yet\.\s*```"
)
_INLINE_THINKING = re.compile(r"(?s)<antThinking>.*?</antThinking>\s*")
_EXPORT_FILE_NAMES = ("users.json", "projects.json", "projects", "memories.json")


class Claude(Format):
    summary = "Claude's conversations.json, or the .zip that contains it"

    @staticmethod
    def recognises(source: Source) -> bool:
        return not json_stream.sniff_paths(source).isdisjoint(
            {"item.chat_messages", "chat_messages.item.sender"}
        )

    @staticmethod
    def find_attachment_paths(source: Source, sibling_names: set[str]) -> Iterable[PurePath]:
        names = _EXPORT_FILE_NAMES if "users.json" in sibling_names else ()
        return map(source.path.with_name, names)

    def read(self) -> Iterator[Entry | Skipped]:
        path = "item" if self.source.head.lstrip().startswith("[") else ""
        for chat in json_stream.iter_objects(self.source, path):
            conversation = Conversation(chat.get("uuid"), chat.get("name") or None)
            messages = chat["chat_messages"] or []
            inactive_ids = _find_inactive_ids(messages, chat.get("current_leaf_message_uuid"))
            at = parse_time(chat.get("created_at"))
            for message in messages:
                at = parse_time(message.get("created_at")) or at
                is_active = message.get("uuid") not in inactive_ids
                text = _extract_text(message) if is_active else INACTIVE_BRANCH
                if isinstance(text, Skipped):
                    yield text
                    continue
                is_assistant = message["sender"] == "assistant"
                yield Entry(
                    text,
                    speaker="Claude" if is_assistant else None,
                    role="assistant" if is_assistant else "user",
                    at=at,
                    id=message.get("uuid"),
                    conversation=conversation,
                )


def _find_inactive_ids(messages: list[dict[str, Any]], leaf_id: str | None) -> set[str]:
    """The messages on branches that fork from the active one. Older exports have no links."""
    by_id = {message["uuid"]: message for message in messages if message.get("uuid")}
    parent_ids = {id_: message.get("parent_message_uuid") for id_, message in by_id.items()}
    if by_id.keys().isdisjoint(parent_ids.values()):
        return set()
    active_ids = set(
        trace_branch(parent_ids, leaf_id, lambda id_: by_id[id_].get("created_at") or "")
    )
    fork_ids = {parent_ids[id_] for id_ in active_ids} - {None}
    inactive_ids: set[str] = set()
    for id_, parent_id in parent_ids.items():
        if id_ not in active_ids and (parent_id in fork_ids or parent_id in inactive_ids):
            inactive_ids.add(id_)
    return inactive_ids


def _extract_text(message: dict[str, Any]) -> str | Skipped:
    # The flat "text" field also contains the reasoning, so the typed blocks take precedence.
    blocks = message.get("content") or []
    has_system_blocks = any(block.get("type") in _SYSTEM_BLOCK_TYPES for block in blocks)
    texts = (block.get("text") for block in blocks if block.get("type") not in _SYSTEM_BLOCK_TYPES)
    text = "\n".join(filter(None, texts)) or (
        "" if has_system_blocks else message.get("text") or ""
    )
    if message["sender"] == "assistant":
        text = _INLINE_THINKING.sub("", _TOOL_PLACEHOLDER.sub("", text))
    if text.strip():
        return text
    if message.get("attachments") or message.get("files"):
        return MEDIA
    return SYSTEM_MESSAGE if has_system_blocks else EMPTY
