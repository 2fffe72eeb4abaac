"""Telegram Desktop's result.json, of one chat or of a whole account."""

from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import PurePath
from typing import Any

from memchat.formats import json_stream
from memchat.formats.interface import EMPTY, MEDIA, NOTICE, Conversation, Entry, Format, Skipped
from memchat.formats.json_stream import parse_id
from memchat.formats.source import Source
from memchat.formats.telegram_text import render_message
from memchat.formats.times import parse_time
from memchat.forwarding import format_forwarded_text

_ACCOUNT_PATHS = {"chats.list", "left_chats.list", "personal_information", "contacts.list"}
_MEDIA_FIELDS = {"photo", "file", "media_type", "location_information", "rich_message"}
_MEDIA_DIRECTORIES = (
    "chats contacts files photos profile_pictures round_video_messages stickers stories "
    "video_files voice_messages"
).split()
_UNSUPPORTED = Skipped("message that Telegram Desktop could not export")


class Telegram(Format):
    summary = "Telegram Desktop's result.json, of one chat or a whole account"

    @staticmethod
    def recognises(source: Source) -> bool:
        paths = json_stream.sniff_paths(source)
        return (
            not paths.isdisjoint({*_ACCOUNT_PATHS, "messages.item.date_unixtime"})
            or paths >= {"messages.item.type", "messages.item.date", "messages.item.text"}
            or (paths >= {"type", "id", "messages"} and "messages.item" not in paths)
        )

    @staticmethod
    def find_attachment_paths(source: Source, sibling_names: set[str]) -> Iterable[PurePath]:
        return map(source.path.with_name, _MEDIA_DIRECTORIES)

    def __init__(self, source: Source) -> None:
        super().__init__(source)
        is_single_chat = "messages" in json_stream.sniff_paths(source)
        paths = [""] if is_single_chat else ["chats.list.item", "left_chats.list.item"]
        item_paths = {path: f"{path}.messages.item".lstrip(".") for path in paths}
        self._chats = list(json_stream.iter_containers(source, item_paths))

    def read(self) -> Iterator[Entry | Skipped]:
        messages = {
            path: json_stream.iter_objects(self.source, path, sizes_checked=True)
            for path in {chat.item_path for chat in self._chats}
        }
        for index, (path, chat, message_count) in enumerate(self._chats):
            title = chat.get("name") or str(chat.get("type", "")).replace("_", " ") or None
            part = str(chat.get("name") or index) if len(self._chats) > 1 else None
            conversation = Conversation(parse_id(chat.get("id")), title, part)
            for message in islice(messages[path], message_count):
                yield _create_entry(message, conversation, chat.get("type") == "bot_chat")


def _create_entry(
    message: dict[str, Any], conversation: Conversation, is_bot_chat: bool
) -> Entry | Skipped:
    if message.get("type") == "service":
        return NOTICE
    if message.get("type") == "unsupported":
        return _UNSUPPORTED
    text = render_message(message)
    if not text:
        return EMPTY if _MEDIA_FIELDS.isdisjoint(message) else MEDIA
    if _is_forwarded_from_another(message):
        text = format_forwarded_text(text, message["forwarded_from"])
    # The Bot API has no prefix on user ids, and neither did exports until 2021.
    speaker_id = (parse_id(message.get("from_id")) or "").removeprefix("user") or None
    edited = not str(message.get("edited", "1970")).startswith("1970")
    edit_time = (message.get("edited_unixtime") or message["edited"]) if edited else None
    return Entry(
        text,
        speaker=message.get("from") or "Deleted Account",
        speaker_id=speaker_id,
        role="assistant" if is_bot_chat and speaker_id == conversation.id else "user",
        at=parse_time(message.get("date_unixtime") or message["date"]),  # "date" is local time
        id=parse_id(message.get("id")),
        conversation=conversation,
        edited=edited,
        edited_at=parse_time(edit_time),
    )


def _is_forwarded_from_another(message: dict[str, Any]) -> bool:
    """`forwarded_from` is null for a deleted account. Two people can share a name."""
    origin_id = message.get("forwarded_from_id")
    return "forwarded_from" in message and not (origin_id and origin_id == message.get("from_id"))
