"""What each platform event writes to the store. Nothing here loads a model."""

from memchat import Chat, MemChat, Memory, Message
from memchat.plugin.commands import erase_all_messages, is_command
from memchat.plugin.events import Conversation, Incoming

# A chat's latest messages name its parent. Several are read, since `Bridge.call` records none.
PARENT_LOOKUP_DEPTH = 50


def should_ignore(chat: Chat, message: Incoming) -> bool:
    """A known key is a redelivery. Storing it again would undo an edit."""
    key = message.key
    return message.sender.is_bot or chat.get(key) is not None or chat.was_forgotten(key)


def store_new_message(chat: Chat, message: Incoming) -> Memory | None:
    if not message.text.strip() or should_ignore(chat, message):
        return None
    return _upsert_message(chat, message)


def edit_message(chat: Chat, message: Incoming) -> None:
    if message.sender.is_bot:
        return
    if message.text.strip() and not is_command(message.text):
        _upsert_message(chat, message)
    elif chat.get(message.key):
        chat.forget(key=message.key)


def erase_conversation(bot: MemChat, conversation: Conversation) -> int:
    """Child conversations are found in the store, since a platform may send no event for them."""
    prefix = f"{conversation.platform.name}:"
    chats = (bot.chat(name) for name in bot.chats() if name.startswith(prefix))
    children = [
        chat
        for chat in chats
        if any(
            memory.conversation == conversation.chat for memory in chat.history(PARENT_LOOKUP_DEPTH)
        )
    ]
    return sum(map(erase_all_messages, [bot.chat(conversation.chat), *children]))


def move_messages(bot: MemChat, source: Chat, target_name: str, key_prefix: str) -> None:
    if target_name == source.name:
        return
    messages = [
        Message(
            memory.text,
            speaker=memory.speaker,
            speaker_id=memory.speaker_id,
            role=memory.role,
            at=memory.at,
            key=key_prefix + memory.key,
            conversation=memory.conversation,
            metadata=memory.metadata,
            expires_at=memory.expires_at,
        )
        for memory in source.history()
    ]
    bot.chat(target_name, source.timezone).store_messages(messages)
    erase_all_messages(source)


def _upsert_message(chat: Chat, incoming: Incoming) -> Memory | None:
    message = Message(
        incoming.text,
        speaker=incoming.sender.name,
        speaker_id=incoming.sender.id,
        at=incoming.at,
        key=incoming.key,
        conversation=incoming.conversation.parent_chat,
        edited_at=incoming.edited_at,  # a platform may retry an edit after a later one
    )
    return chat.store_messages([message])[0]
