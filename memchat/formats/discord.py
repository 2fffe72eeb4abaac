"""A channel in DiscordChatExporter's JSON."""

from collections.abc import Iterable, Iterator
from pathlib import PurePath
from typing import Any

from memchat.formats import json_stream
from memchat.formats.interface import EMPTY, MEDIA, NOTICE, Conversation, Entry, Format, Skipped
from memchat.formats.json_stream import parse_id
from memchat.formats.source import Source
from memchat.formats.times import parse_time
from memchat.forwarding import format_forwarded_text

# The exporter writes a number for a type that it has no name for: 20 and 23 are command replies.
_USER_MESSAGE_TYPES = set("Default Reply ChatInputCommand ContextMenuCommand 0 19 20 23".split())
_MEDIA_FIELDS = ("attachments", "embeds", "stickers", "forwardedMessage")


class Discord(Format):
    summary = "DiscordChatExporter's JSON"

    @staticmethod
    def recognises(source: Source) -> bool:
        paths = json_stream.sniff_paths(source)
        return paths >= {"guild", "channel"} or "messages.item.timestampEdited" in paths

    @staticmethod
    def find_attachment_paths(source: Source, sibling_names: set[str]) -> Iterable[PurePath]:
        return [source.path.with_name(f"{source.path.name}_Files")]

    def read(self) -> Iterator[Entry | Skipped]:
        channel = next(json_stream.iter_objects(self.source, "channel"), {})
        conversation = Conversation(parse_id(channel.get("id")), channel.get("name"))
        for message in json_stream.iter_objects(self.source, "messages.item"):
            yield _create_entry(message, conversation)


def _create_entry(message: dict[str, Any], conversation: Conversation) -> Entry | Skipped:
    if str(message.get("type", "Default")) not in _USER_MESSAGE_TYPES:
        return NOTICE
    forwarded_text = _extract_forwarded_text(message.get("forwardedMessage") or {})
    text = "\n".join(filter(None, [message["content"], forwarded_text]))
    if not text:
        return MEDIA if any(map(message.get, _MEDIA_FIELDS)) else EMPTY
    author = message["author"]
    return Entry(
        text,
        speaker=author.get("nickname") or author["name"],
        speaker_id=parse_id(author.get("id")),
        role="assistant" if author.get("isBot") else "user",
        at=parse_time(message["timestamp"]),
        id=parse_id(message.get("id")),
        conversation=conversation,
        edited=bool(message.get("timestampEdited")),
        edited_at=parse_time(message.get("timestampEdited")),
    )


def _extract_forwarded_text(snapshot: dict[str, Any]) -> str:
    """Discord omits the author from a forwarded message."""
    embeds = snapshot.get("embeds") or ()
    embed_texts = (embed.get(field) for embed in embeds for field in ("title", "description"))
    text = (snapshot.get("content") or "\n".join(filter(None, embed_texts))).strip()
    return text and format_forwarded_text(text)
