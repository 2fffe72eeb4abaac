"""A Slack export: lists of users and channels, and a file per channel and day.

An Enterprise Grid export has the same layout at its root and again in each `teams/NAME/`.
"""

import re
import unicodedata
from collections.abc import Iterator
from pathlib import PurePath
from typing import Any

from memchat.formats import json_stream
from memchat.formats.interface import (
    DELETED,
    EMPTY,
    MEDIA,
    NOTICE,
    Conversation,
    Entry,
    Format,
    Skipped,
)
from memchat.formats.source import Source
from memchat.formats.times import parse_time
from memchat.forwarding import format_forwarded_text

_DAY_FILE_NAME = re.compile(r"\d{4}-\d\d-\d\d\.json")
_USER_LISTS = ("org_users.json", "users.json")
_CHANNEL_LISTS = ("channels.json", "groups.json", "mpims.json", "dms.json")
_USER_MESSAGE_TYPES = {
    *(None, "bot_message", "me_message", "thread_broadcast", "reply_broadcast"),
    *("file_share", "file_comment", "slackbot_response"),
}
_INLINE_CONTAINER_TYPES = ("rich_text_section", "rich_text_quote", "rich_text_preformatted")
_MARKUP = re.compile(r"<((?:[@#!]|\w+:)[^<>|]+)(?:\|([^<>]*))?>")


class Slack(Format):
    summary = "A Slack export, as a .zip or a directory"

    @staticmethod
    def recognises(source: Source) -> bool:
        if source.members is None:
            return json_stream.sniff_paths(source) >= {"item.ts", "item.type", "item.text"}
        return bool(_find_lists(source, *_USER_LISTS, *_CHANNEL_LISTS) and _find_day_files(source))

    def __init__(self, source: Source) -> None:
        super().__init__(source)
        self._names: dict[str, str] = {"USLACKBOT": "Slackbot"}
        self._bot_ids = {"USLACKBOT"}
        for file in _find_lists(source, *_USER_LISTS):
            for user in json_stream.iter_objects(file, "item"):
                self._names[user["id"]] = _get_user_name(user) or user["id"]
                if user.get("is_bot"):
                    self._bot_ids.add(user["id"])
        self._conversations: dict[str, Conversation] = {}  # by normalized directory path
        for file in _find_lists(source, *_CHANNEL_LISTS):
            for channel in json_stream.iter_objects(file, "item"):
                members = (self._names.get(id_, id_) for id_ in channel.get("members") or ())
                title = self._names[channel["id"]] = channel.get("name") or ", ".join(members)
                for name in filter(None, [channel["id"], channel.get("name")]):
                    key = _normalize_path(file.path.parent / name)
                    self._conversations[key] = Conversation(channel["id"], title)

    def read(self) -> Iterator[Entry | Skipped]:
        is_single_file = self.source.members is None
        for file in [self.source] if is_single_file else _find_day_files(self.source):
            conversation = self._find_conversation(file.path.parent)
            for message in json_stream.iter_objects(file, "item"):
                yield self._create_entry(message, conversation)

    def _find_conversation(self, directory: PurePath) -> Conversation:
        # A channel that several teams share is listed at the root.
        for path in (directory, self.source.path / directory.name):
            if conversation := self._conversations.get(_normalize_path(path)):
                return conversation
        is_in_team = directory.parent.parent == self.source.path / "teams"
        team_prefix = f"{directory.parent.name}/" if is_in_team else ""
        return Conversation(team_prefix + directory.name, directory.name)

    def _create_entry(self, message: dict[str, Any], conversation: Conversation) -> Entry | Skipped:
        subtype = message.get("subtype")
        if subtype in ("tombstone", "message_deleted"):
            return DELETED
        if subtype not in _USER_MESSAGE_TYPES:
            return NOTICE
        own_text = self._decode_text(message.get("text") or _render_blocks(message.get("blocks")))
        text = "\n".join(filter(None, [own_text, *self._render_shared_messages(message)]))
        if not text:
            return MEDIA if message.get("files") or message.get("attachments") else EMPTY
        user_id = message.get("user") or message.get("bot_id")
        # A post made with a person's user token has a bot_id too, so the user decides.
        is_bot = user_id in self._bot_ids or (
            user_id not in self._names
            and (subtype == "bot_message" or ("bot_id" in message and "user" not in message))
        )
        # Users of another workspace, in a shared channel, are named only in their messages.
        profile = message.get("user_profile") or (is_bot and message.get("bot_profile")) or {}
        name = self._names.get(user_id or "") or message.get("username") or _get_user_name(profile)
        return Entry(
            text,
            speaker=name or user_id,
            speaker_id=user_id,
            role="assistant" if is_bot else "user",
            at=parse_time(message["ts"]),
            id=str(message["ts"]),
            conversation=conversation,
            edited="edited" in message,
            edited_at=parse_time((message.get("edited") or {}).get("ts")),
        )

    def _render_shared_messages(self, message: dict[str, Any]) -> Iterator[str]:
        for attachment in message.get("attachments") or ():
            if not (attachment.get("is_share") or attachment.get("is_msg_unfurl")):
                continue
            markup = attachment.get("text") or _render_blocks(attachment.get("message_blocks"))
            if not (text := self._decode_text(markup).strip()):
                continue
            author_id = attachment.get("author_id")
            if author_id and author_id == message.get("user"):
                yield text
            else:
                author = self._names.get(author_id) or attachment.get("author_name")
                yield format_forwarded_text(text, author or attachment.get("author_subname"))

    def _decode_text(self, markup: str) -> str:
        text = _MARKUP.sub(self._expand_markup, markup)
        return text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")

    def _expand_markup(self, match: re.Match[str]) -> str:
        target, label = match.groups()
        if target[0] in "@#":
            return target[0] + (self._names.get(target[1:]) or label or target[1:])
        if target[0] == "!":
            return label or f"@{target[1:]}"
        if not label:
            return target.removeprefix("mailto:")
        return label if target.rstrip("/").endswith(label) else f"{label} ({target})"


def _render_blocks(node: Any) -> str:
    """Render Block Kit as markup. A message posted through the API need not have a `text`."""
    if isinstance(node, list):
        return "\n".join(filter(None, map(_render_blocks, node)))
    if not isinstance(node, dict):
        return node or ""
    match node.get("type"):
        case "user":
            return f"<@{node['user_id']}>"
        case "channel":
            return f"<#{node['channel_id']}>"
        case "link":
            return f"<{node['url']}|{node.get('text') or ''}>"
        case "actions":
            return ""
        case block_type if block_type in _INLINE_CONTAINER_TYPES:
            return "".join(map(_render_blocks, node["elements"]))
    fields = ("text", "fields", "elements", "message", "blocks")
    return _render_blocks([node.get(field) for field in fields])


def _is_workspace_directory(source: Source, directory: PurePath) -> bool:
    return directory == source.path or directory.parent == source.path / "teams"


def _find_lists(source: Source, *names: str) -> list[Source]:
    return [
        file
        for file in source.members or ()
        if file.path.name in names and _is_workspace_directory(source, file.path.parent)
    ]


def _find_day_files(source: Source) -> list[Source]:
    return [
        file
        for file in source.members or ()
        if _DAY_FILE_NAME.fullmatch(file.path.name)
        and _is_workspace_directory(source, file.path.parent.parent)
    ]


def _normalize_path(path: PurePath) -> str:
    return unicodedata.normalize("NFC", str(path))  # macOS decomposes file names


def _get_user_name(user: dict[str, Any]) -> str | None:
    fields = (user.get("profile") or {}) | {key: value for key, value in user.items() if value}
    return fields.get("real_name") or fields.get("display_name") or fields.get("name")
