"""ChatGPT's conversations.json. A conversation is a tree with one active branch."""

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

# Private-use characters delimit the app's widgets: citations and entity links.
_WIDGET = re.compile(
    " ?\ue200(?!entity)[^\ue201]*\ue201|[\ue203-\ue206]| ?【\\d+(?::\\d+)?†[^】]*】"
)
_ENTITY_LINK = re.compile('\ue200entity\ue202\\["[^"]*", ?"([^"]*)"[^\ue201]*\ue201')
_EXPORT_FILE_NAMES = {"chat.html", "user.json", "message_feedback.json"}
_UPLOAD_NAME = re.compile(r"file[-_][A-Za-z0-9]{20,}")


class ChatGPT(Format):
    summary = "ChatGPT's conversations.json, or the .zip that contains it"

    @staticmethod
    def recognises(source: Source) -> bool:
        return _find_conversation_path(source) is not None

    @staticmethod
    def find_attachment_paths(source: Source, sibling_names: set[str]) -> Iterable[PurePath]:
        directory = source.path.parent
        if _EXPORT_FILE_NAMES.isdisjoint(sibling_names):
            return ()
        return [
            directory,
            *(directory / name for name in filter(_UPLOAD_NAME.match, sibling_names)),
        ]

    def read(self) -> Iterator[Entry | Skipped]:
        path = _find_conversation_path(self.source)
        for tree in json_stream.iter_objects(self.source, "item" if path is None else path):
            yield from _read_conversation(tree)


def _find_conversation_path(source: Source) -> str | None:
    paths = json_stream.sniff_paths(source)
    candidates = ("item", "", "conversations.item")
    return next((path for path in candidates if f"{path}.mapping".lstrip(".") in paths), None)


def _read_conversation(tree: dict[str, Any]) -> Iterator[Entry | Skipped]:
    nodes = tree["mapping"] or {}
    messages = {node_id: node["message"] for node_id, node in nodes.items() if node.get("message")}
    branch = trace_branch(
        {node_id: node.get("parent") for node_id, node in nodes.items()},
        tree.get("current_node"),
        lambda node_id: messages.get(node_id, {}).get("create_time") or 0,
    )
    # The oldest exports have no conversation id, but the root node has one.
    conversation_id = tree.get("conversation_id") or tree.get("id") or next(iter(branch), None)
    conversation = Conversation(conversation_id, tree.get("title"))
    at = parse_time(tree.get("create_time") or None)
    for node_id in filter(messages.__contains__, branch):
        message = messages[node_id]
        at = parse_time(message.get("create_time") or None) or at
        text = _extract_text(message)
        if isinstance(text, Skipped):
            yield text
            continue
        role = message["author"]["role"]
        speaker = "ChatGPT" if role == "assistant" else None
        yield Entry(text, speaker=speaker, role=role, at=at, id=node_id, conversation=conversation)
    yield from (INACTIVE_BRANCH for _ in messages.keys() - branch)


def _extract_text(message: dict[str, Any]) -> str | Skipped:
    content = message.get("content") or {}
    if (
        message["author"]["role"] not in ("user", "assistant")
        or message.get("recipient") not in (None, "all")
        or (message.get("metadata") or {}).get("is_visually_hidden_from_conversation")
        or content.get("content_type", "text") not in ("text", "multimodal_text")
    ):
        return SYSTEM_MESSAGE
    parts = [part for part in content.get("parts") or () if part]
    # Of the parts that are objects, only an audio transcript has a text.
    texts = (part if isinstance(part, str) else part.get("text") for part in parts)
    text = _WIDGET.sub("", _ENTITY_LINK.sub(r"\1", "\n".join(filter(None, texts))))
    return text or (MEDIA if parts else EMPTY)
