"""Conversion between Slack's messages and the plugin API's types."""

import html
import re
from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from functools import partial
from typing import Any

from slack_bolt.context.base_context import BaseContext

from memchat.plugin import (
    Conversation,
    Incoming,
    Person,
    Platform,
    append_forwarded_text,
    without_mention,
)

# Slack advises 4,000 characters. Escaping &, < and > disables every mention and link.
SLACK = Platform("slack", limit=4_000, escape=partial(html.escape, quote=False))

_USER_MESSAGE_SUBTYPES = (None, "file_share", "me_message", "thread_broadcast")
_MARKUP = re.compile(r"<(?P<target>[^<>|]+)(?:\|(?P<label>[^<>]*))?>|&(?:amp|lt|gt);")


def conversation_of(context: BaseContext, channel: str, private: bool = False) -> Conversation:
    """Threads belong to their channel, whose members can all read them."""
    return Conversation(SLACK, f"{context.enterprise_id or context.team_id}:{channel}", private)


def is_user_message(message: Mapping[str, Any]) -> bool:
    return message.get("subtype") in _USER_MESSAGE_SUBTYPES and message.get("user") not in (
        None,
        "USLACKBOT",
    )


def to_incoming(
    message: Mapping[str, Any],
    conversation: Conversation,
    bot_user: str | None,
    fetch_user: Callable[[str], Person],
) -> Incoming:
    raw, mention = message.get("text") or "", f"<@{bot_user}>"
    replies_to_bot = bool(raw) and message.get("parent_user_id", "") == bot_user
    edit = message.get("edited")
    text = _decode_text(without_mention(raw, mention), fetch_user)
    for attachment in message.get("attachments") or ():
        if attachment.get("is_share") or attachment.get("is_msg_unfurl"):
            text = append_forwarded_text(
                text,
                _decode_text(attachment.get("text") or "", fetch_user),
                attachment.get("author_name"),
                is_own=attachment.get("author_id") == message["user"],
            )
    return Incoming(
        conversation,
        fetch_user(message["user"]),
        message["ts"],
        text,
        at=_parse_timestamp(message["ts"]),
        edited_at=_parse_timestamp(edit["ts"]) if edit else None,
        addressed=mention in raw or replies_to_bot,
        reply_to=message.get("thread_ts"),
    )


def _decode_text(text: str, fetch_user: Callable[[str], Person]) -> str:
    """The text as its sender saw it."""

    def decode_match(markup: re.Match[str]) -> str:
        if not markup["target"]:
            return html.unescape(markup[0])
        target, label = (_decode_text(part or "", fetch_user) for part in markup.groups())
        match target[0]:
            case "@":
                return "@" + fetch_user(target[1:]).name
            case "#":
                return "#" + (label or target[1:])
            case "!":
                return label or "@" + target[1:]
        # Slack makes a link of a typed address, and keeps what was typed as the label.
        return f"{label} ({target})" if not target.endswith(label) else label or target

    return _MARKUP.sub(decode_match, text)


def _parse_timestamp(ts: str) -> datetime:
    return datetime.fromtimestamp(float(ts), UTC)
