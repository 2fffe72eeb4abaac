"""Conversion between Discord's messages and the plugin API's types."""

import re

import discord

from memchat.plugin import (
    Conversation,
    Incoming,
    Person,
    Platform,
    append_forwarded_text,
    without_mention,
)

# Not discord.utils.escape_markdown, which lets <@id>, <t:time> and markup inside a link through.
_MARKUP = re.compile(
    r"""(?P<url>https?://[^\s<>]*[^\s<>.,:;!?'")\]])
    | (?P<sign>[\\*_~|`<>\[\]\#@] | ^-)
    | ^(?P<number>\d+)\.(?=\s)""",
    re.MULTILINE | re.VERBOSE,
)


def escape_markup(text: str) -> str:
    def escape_match(match: re.Match[str]) -> str:
        if match["url"]:  # a backslash would become part of a link, and in <> it needs none
            return f"<{match[0]}>"
        return f"\\{match[0]}" if match["sign"] else f"{match['number']}\\."

    return _MARKUP.sub(escape_match, text)


DISCORD = Platform("discord", limit=2_000, escape=escape_markup)


def conversation_of(
    channel_id: int, private: bool = False, parent_id: int | None = None
) -> Conversation:
    """A thread has an id of its own, and may have fewer readers than its channel."""
    return Conversation(DISCORD, str(channel_id), private, str(parent_id) if parent_id else None)


def to_incoming(message: discord.Message, bot_id: int) -> Incoming:
    text = message.clean_content.replace("@\u200b", "@")  # which it adds to "@everyone"
    handles = [user.display_name for user in message.mentions if user.id == bot_id]
    # The autocomplete offers the bot's own role under the same name.
    handles += [
        role.name for role in message.role_mentions if role.tags and role.tags.bot_id == bot_id
    ]
    has_text = bool(text)
    for handle in handles:
        text = without_mention(text, f"@{handle}")
    for snapshot in message.message_snapshots:  # Discord does not report a forward's author
        text = append_forwarded_text(text, snapshot.content)
    channel = message.channel
    parent_id = channel.parent_id if isinstance(channel, discord.Thread) else None
    reference = message.reference if message.type is discord.MessageType.reply else None
    parent = reference and reference.resolved
    replies_to_bot = isinstance(parent, discord.Message) and parent.author.id == bot_id
    return Incoming(
        conversation_of(channel.id, isinstance(channel, discord.DMChannel), parent_id),
        _get_sender(message),
        str(message.id),
        text,
        at=message.created_at,
        edited_at=message.edited_at,
        addressed=has_text and (bool(handles) or replies_to_bot),
        reply_to=str(reference.message_id) if reference else None,
    )


def _get_sender(message: discord.Message) -> Person:
    author = message.author
    return Person(
        str(author.id),
        author.display_name,
        is_bot=author.bot or message.webhook_id is not None or message.is_system(),
        is_admin=isinstance(author, discord.Member) and author.guild_permissions.manage_guild,
    )
