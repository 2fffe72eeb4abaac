"""The handler that receives every message, alongside the application's own handlers."""

import asyncio
import logging
from collections.abc import Callable, Collection
from dataclasses import replace
from datetime import timedelta
from typing import Any

from telegram import LinkPreviewOptions, Message, Update
from telegram.error import RetryAfter, TelegramError
from telegram.ext import Application, MessageHandler, filters

from memchat import InputError, MemChatError
from memchat.plugin import (
    Bridge,
    Conversation,
    Incoming,
    Pending,
    Store,
    hide_secret,
    needs_admin,
)
from memchat.plugin.commands import is_command
from memchat_telegram.acknowledgement import AcknowledgingQueue
from memchat_telegram.messages import conversation_of, create_code_entities, to_incoming

type AnyApplication = Application[Any, Any, Any, Any, Any, Any]

# Only one handler per group receives an update, so memchat has its own group. It is a late one, so
# that a handler which raises ApplicationHandlerStop also stops memchat.
GROUP = 7_000
MAX_SEND_ATTEMPTS = 5
STORE_RETRY_SECONDS = 2.0

_logger = logging.getLogger("memchat.telegram")


def add_memory(
    application: AnyApplication,
    store: Store = None,
    *,
    group: int = GROUP,
    help_commands: Collection[str] = (),
) -> Bridge:
    """`help_commands`, such as "start", show memchat's help. Other commands are ignored."""
    bridge = Bridge.of(store)
    handler = _UpdateHandler(application, bridge, help_commands)
    application.add_handler(
        MessageHandler(filters.UpdateType.MESSAGES, handler.handle_update, block=True), group
    )
    if application.updater:
        application.updater.update_queue = AcknowledgingQueue(
            application.update_queue, is_concurrent=application.concurrent_updates > 1
        )
    hide_secret(application.bot.token, "httpx")  # which logs each URL, token included, at INFO
    bridge.warm_up()
    return bridge


class _UpdateHandler:
    def __init__(
        self, application: AnyApplication, bridge: Bridge, help_commands: Collection[str]
    ) -> None:
        self._application = application
        self._bridge = bridge
        self._help_commands = help_commands

    async def handle_update(self, update: Update, _: object) -> None:
        """Returns when the update is stored. The reply is sent by a background task."""
        message = update.effective_message
        assert message is not None
        incoming = to_incoming(message, self._help_commands)
        conversation, bridge = incoming.conversation, self._bridge
        replies: list[Pending[str | None]] = []

        def submit_event() -> Pending[Any]:
            if new_id := message.migrate_to_chat_id:  # a group became a supergroup
                new_conversation = conversation_of(message, new_id)
                return bridge.move(conversation, new_conversation, f"{message.chat_id}:")
            if update.edited_message:
                return bridge.edit(incoming)
            receipt = bridge.accept(incoming)
            replies.append(receipt.reply)
            return receipt.stored

        async with bridge.turn(conversation):
            incoming = await _resolve_admin(incoming, message)
            await self._write_event(submit_event, should_retry=not is_command(incoming.text))
        if replies:
            sending = self._send_reply(conversation, message, replies[-1])
            if self._application.running:
                self._application.create_task(sending, update)
            else:  # a stopping application awaits no new task
                await sending

    async def _write_event(self, submit: Callable[[], Pending[Any]], should_retry: bool) -> None:
        """Retries while the store fails, because Telegram never resends a confirmed update."""
        while True:
            pending = submit()
            try:
                await pending
                return
            except MemChatError as error:
                if isinstance(error, InputError) or not (
                    should_retry and self._application.running
                ):
                    raise
                _logger.error("cannot store a message, retrying: %s", error)
                await asyncio.sleep(STORE_RETRY_SECONDS)

    async def _send_reply(
        self, conversation: Conversation, message: Message, reply: Pending[str | None]
    ) -> None:
        async with self._bridge.get_reply_lock(conversation):
            if text := await reply:
                await _send_text(message, text)


async def _resolve_admin(incoming: Incoming, message: Message) -> Incoming:
    sender = incoming.sender
    is_role_needed = needs_admin(incoming.text, addressed=incoming.addressed)
    if incoming.conversation.private or sender.is_admin or not is_role_needed:
        return incoming
    # getChatMember is only guaranteed to work for a bot that is an administrator itself.
    try:
        admin_ids = [str(member.user.id) for member in await message.chat.get_administrators()]
    except TelegramError as error:  # users can still erase their own messages
        _logger.warning("cannot list the admins of %s (%s)", incoming.conversation.chat, error)
        return incoming
    return replace(incoming, sender=replace(sender, is_admin=sender.id in admin_ids))


async def _send_text(message: Message, text: str) -> None:
    for attempt in range(1, MAX_SEND_ATTEMPTS + 1):
        try:
            await message.reply_text(
                text,
                parse_mode=None,  # overrides the application's default
                entities=create_code_entities(text),
                link_preview_options=LinkPreviewOptions(is_disabled=True),
                allow_sending_without_reply=True,
            )
            return
        except RetryAfter as error:
            if attempt == MAX_SEND_ATTEMPTS:
                raise
            delay = error.retry_after  # a timedelta if PTB_TIMEDELTA is set
            await asyncio.sleep(delay.total_seconds() if isinstance(delay, timedelta) else delay)
