"""Conversion between Telegram's messages and the plugin API's types."""

import re
from collections.abc import Collection

from telegram import (
    Chat,
    Message,
    MessageEntity,
    MessageOriginChannel,
    MessageOriginChat,
    MessageOriginHiddenUser,
    MessageOriginUser,
)
from telegram.constants import MessageLimit

from memchat.plugin import (
    Conversation,
    Incoming,
    Person,
    Platform,
    append_forwarded_text,
    without_mention,
)
from memchat_telegram.content import extract_text

TELEGRAM = Platform("telegram", limit=MessageLimit.MAX_TEXT_LENGTH)

_MENTION_OR_COMMAND = re.compile(r"(?<!\w)@\w+|(?<![\w/])/\w[\w@/]*", re.ASCII)


def conversation_of(message: Message, chat_id: int | None = None) -> Conversation:
    # A person's direct chats with two bots have the same id, and their message ids collide.
    parts = [message.get_bot().id, chat_id or message.chat_id]
    if topic := message.direct_messages_topic:  # one reader's private conversation with a channel
        parts.append(topic.topic_id)
    return Conversation(TELEGRAM, ":".join(map(str, parts)), message.chat.type == Chat.PRIVATE)


def to_incoming(message: Message, help_commands: Collection[str]) -> Incoming:
    parent = message.reply_to_message
    if parent and parent.forum_topic_created:  # all of a topic's messages "reply" to its start
        parent = None
    replies_to_bot = bool(
        parent and parent.from_user and parent.from_user.id == message.get_bot().id
    )
    text, mentions_bot = _parse_text(message, help_commands)
    return Incoming(
        conversation_of(message),
        _get_sender(message),
        str(message.message_id),
        text,
        at=message.date,
        edited_at=message.edit_date,
        addressed=mentions_bot or (replies_to_bot and bool(text)),
        reply_to=str(parent.message_id) if parent else None,
    )


def create_code_entities(text: str) -> list[MessageEntity]:
    """Even in plain text, an @name pings and a /command runs when tapped. In code, neither does."""
    spans = [
        MessageEntity(MessageEntity.CODE, word.start(), len(word[0]))
        for word in _MENTION_OR_COMMAND.finditer(text)
    ]
    return list(MessageEntity.adjust_message_entities_to_utf_16(text, spans))


def _parse_text(message: Message, help_commands: Collection[str]) -> tuple[str, bool]:
    """The text for memchat, and whether it mentions the bot."""
    text = extract_text(message)
    if message.forward_origin:
        origin = _get_origin(message)
        is_own = origin.id == _get_sender(message).id
        return append_forwarded_text("", text, origin.name, is_own=is_own), False
    handle = message.get_bot().name.lower()
    if not (message.text or message.caption):  # other content has no message entities
        stripped = without_mention(text, handle)
        return stripped, stripped != text
    entities = message.parse_entities() | message.parse_caption_entities()
    for entity, word in entities.items():
        if entity.type == MessageEntity.BOT_COMMAND and entity.offset == 0:
            command, _, target = word[1:].lower().partition("@")
            if target not in ("", handle[1:]) or command not in ("memory", *help_commands):
                return "", False  # for another handler, and it may contain a password
            return "/memory" + (text[len(word) :] if command == "memory" else ""), False
    mentions = [word.lower() for entity, word in entities.items() if entity.type == entity.MENTION]
    return (without_mention(text, handle), True) if handle in mentions else (text, False)


def _get_sender(message: Message) -> Person:
    user = message.from_user
    if user and not message.sender_chat:
        return Person(str(user.id), user.full_name, is_bot=user.is_bot)
    # `from_user` is then a placeholder. Only an anonymous admin can write as the group itself.
    chat = message.sender_chat or message.chat
    return Person(
        str(chat.id), chat.effective_name or "", is_admin=message.sender_chat == message.chat
    )


def _get_origin(message: Message) -> Person:
    match message.forward_origin:
        case MessageOriginUser(sender_user=user):
            return Person(str(user.id), user.full_name)
        case MessageOriginHiddenUser(sender_user_name=name):
            return Person("", name)
        case MessageOriginChat(sender_chat=chat) | MessageOriginChannel(chat=chat):
            return Person(str(chat.id), chat.effective_name or "")
    return Person("", "")
