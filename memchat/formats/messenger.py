"""Messenger and Instagram JSON: Meta's account export, and Messenger's encrypted-chat export."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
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

_PAGE_NAME = re.compile(r"message_(\d+)\.json")
_ACTIVITY_DIRECTORY = re.compile(r"your_\w*activity\w*")
_MEDIA_FIELDS = ("photos", "videos", "audio_files", "gifs", "files", "sticker", "share", "media")
_MEDIA_DIRECTORIES = ("photos", "videos", "audio", "gifs", "files", "media")
_NOTICE_TYPES = {"Call", "Subscribe", "Unsubscribe"}
_MIN_THREAD_ID_LENGTH = 8
_EDIT_SUFFIX = " (edited)"

# Meta writes these as ordinary content. Each must follow a participant's name, or "You".
_MEDIA_PLACEHOLDER = re.compile(
    r"(?:sent (?:an? |\d+ )"
    r"(?:attachment|photo|video|sticker|GIF|voice message|link|live location)s?"
    r"|shared a (?:story|post|reel|product))\."
)
_EVENT = re.compile(
    r"reacted \W{1,16} to your message\.?|liked a message\.?|unsent a message\.?"
    r"|(?:named the group .+|changed the (?:group photo|(?:chat )?theme(?: to .+)?)"
    r"|set (?:the (?:emoji|quick reaction)|(?:your|his own|her own|their own) nickname"
    r"|the nickname for .+) to .+|(?:added .+ to|removed .+ from|left|created) the group"
    r"|pinned a message|(?:started|joined|missed) (?:an?|the) (?:audio call|video (?:call|chat))"
    r")\."
)
_SUBJECTLESS_EVENT = re.compile(
    r"Reacted \W{1,16} to your message|Liked a message|(?:Audio call|Video (?:call|chat)) ended"
    r"|You are now connected on Messenger\.?|You can now (?:message and call|call) each other.+"
)


class Messenger(Format):
    summary = "Messenger's and Instagram's JSON, or the .zip that contains it"

    @staticmethod
    def recognises(source: Source) -> bool:
        if source.members is not None:
            # A thread's directory is one export, so that its pages are read in order.
            pages = _list_pages(source)
            media_paths = set(map(source.path.joinpath, _MEDIA_DIRECTORIES))
            return (
                bool(pages)
                and len(pages)
                == sum(file.path.parent not in media_paths for file in source.members)
                and Messenger.recognises(pages[0])
            )
        paths = json_stream.sniff_paths(source)
        return (
            paths >= {"messages.item.sender_name", "messages.item.timestamp_ms"}
            or paths >= {"participants", "messages.item.senderName", "messages.item.timestamp"}
            or paths >= {"participants", "messages", "thread_path"}
            or paths >= {"participants", "messages", "threadName"}
        )

    @staticmethod
    def find_attachment_paths(source: Source, sibling_names: set[str]) -> Iterable[PurePath]:
        thread_path = source.path.parent if source.members is None else source.path
        yield from map(thread_path.joinpath, _MEDIA_DIRECTORIES)
        # An account export has [your_facebook_activity/]messages/inbox/THREAD/.
        messages_path = thread_path.parent.parent
        if messages_path.name == "messages":
            is_nested = _ACTIVITY_DIRECTORY.fullmatch(messages_path.parent.name)
            yield messages_path.parent.parent if is_nested else messages_path

    def read(self) -> Iterator[Entry | Skipped]:
        timestamp_counts: Counter[int] = Counter()
        for page in [self.source] if self.source.members is None else _list_pages(self.source):
            for thread in json_stream.iter_objects(page, ""):
                conversation, subjects = _create_conversation(thread), _list_subjects(thread)
                messages = thread["messages"]
                newest_first = "threadName" not in thread
                for message in sorted(messages[:: -1 if newest_first else 1], key=_get_timestamp):
                    text = _extract_text(message, subjects)
                    timestamp = _get_timestamp(message)
                    timestamp_counts[timestamp] += 1
                    if isinstance(text, Skipped):
                        yield text
                        continue
                    yield Entry(
                        text.removesuffix(_EDIT_SUFFIX),
                        speaker=_get_sender(message) or "Deleted Account",
                        at=parse_time(timestamp),
                        # There are no message ids, but the millisecond is the same in every export.
                        id=f"{timestamp}.{timestamp_counts[timestamp]}",
                        conversation=conversation,
                        edited=text.endswith(_EDIT_SUFFIX),
                    )


def _list_pages(directory: Source) -> list[Source]:
    """Oldest first: message_1.json has the newest messages."""
    pages = {
        int(match[1]): file
        for file in directory.members or ()
        if (match := _PAGE_NAME.fullmatch(file.path.name)) and file.path.parent == directory.path
    }
    return [pages[number] for number in sorted(pages, reverse=True)]


def _repair_encoding(text: str | None) -> str:
    """The account export escapes each UTF-8 byte as one code point."""
    with suppress(UnicodeError):
        return (text or "").encode("latin-1").decode()
    return text or ""


def _get_timestamp(message: dict[str, Any]) -> int:
    return int(message["timestamp"] if "timestamp" in message else message["timestamp_ms"])


def _get_sender(message: dict[str, Any]) -> str:
    return message.get("senderName") or _repair_encoding(message.get("sender_name"))


def _create_conversation(thread: dict[str, Any]) -> Conversation:
    if "threadName" in thread:  # its suffix is only an index into this export
        return Conversation(title=re.sub(r"_\d+$", "", thread["threadName"]))
    # In "inbox/NAME_ID", only the id survives archiving and renaming.
    directory_name = (thread.get("thread_path") or "").rpartition("/")[2]
    thread_id = directory_name.rpartition("_")[2]
    if len(thread_id) < _MIN_THREAD_ID_LENGTH:
        thread_id = directory_name
    return Conversation(thread_id or None, _repair_encoding(thread.get("title")) or None)


def _list_subjects(thread: dict[str, Any]) -> set[str]:
    """The names with which a notice in `thread` can start."""
    names = set(map(_get_sender, thread["messages"])) | {
        participant if isinstance(participant, str) else _repair_encoding(participant.get("name"))
        for participant in thread.get("participants") or ()
    }
    return {"You", "A contact", *names, *(name.partition(" ")[0] for name in names)} - {""}


def _matches_notice(pattern: re.Pattern[str], text: str, subjects: set[str]) -> bool:
    return any(
        text.startswith(f"{subject} ") and pattern.fullmatch(text, len(subject) + 1)
        for subject in subjects
    )


def _extract_text(message: dict[str, Any], subjects: set[str]) -> str | Skipped:
    if message.get("is_unsent") or message.get("isUnsent"):
        return DELETED
    text = (message.get("text") or _repair_encoding(message.get("content"))).strip()
    if (
        message.get("type") in _NOTICE_TYPES
        or "call_duration" in message
        or _SUBJECTLESS_EVENT.fullmatch(text)
        or _matches_notice(_EVENT, text, subjects)
    ):
        return NOTICE
    is_placeholder = _matches_notice(_MEDIA_PLACEHOLDER, text, subjects)
    if is_placeholder:
        text = ""
    share = message.get("share") or {}
    owner = _repair_encoding(share.get("original_content_owner"))
    # Beside a typed link, share_text is only that link's preview.
    if (shared_text := _repair_encoding(share.get("share_text"))) and (owner or not text):
        text = f"{text}\n{format_forwarded_text(shared_text, owner)}".lstrip()
    return text or (MEDIA if is_placeholder or any(map(message.get, _MEDIA_FIELDS)) else EMPTY)
