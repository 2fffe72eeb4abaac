"""The logic that adapters share: what is stored, when the bot replies, and in which order."""

import asyncio
import logging
import os
import sys
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import Future, wait
from contextlib import ExitStack, suppress
from datetime import tzinfo
from functools import lru_cache
from typing import Any, Concatenate, NamedTuple, Self
from weakref import WeakSet, WeakValueDictionary, finalize

from memchat import Chat, MemChat, MemChatError, Memory
from memchat.plugin import writes
from memchat.plugin.commands import (
    CommandResult,
    CommandRunner,
    has_admin_rights,
    is_command,
    needs_model,
)
from memchat.plugin.events import Conversation, Incoming
from memchat.plugin.queues import ChatQueues, Pending, QueueFullError
from memchat.plugin.text import fit_to_limit, format_reply
from memchat.replies import KEPT
from memchat.validation import check_timezone

type Store = Bridge | MemChat | str | os.PathLike[str] | None

# Inference is already multithreaded, so more workers would only contend for the cores.
DEFAULT_WORKERS = 4 if (os.cpu_count() or 1) > 2 else 2
CHAT_CACHE_SIZE = 10_000
FORK_TIMEOUT_SECONDS = 300

_logger = logging.getLogger("memchat")
_warm_ups: WeakSet[Pending[None]] = WeakSet()


class Receipt(NamedTuple):
    """`stored` completes when the event is durable, and may be acknowledged."""

    stored: Pending[Any]
    reply: Pending[str | None]


class Bridge:
    """Connects a bot to its memory. No call blocks: each returns a `Pending`.

    Events are written by one thread pool, which needs no model. Indexing, replies and `call` run
    in another. Within a chat, writes and calls keep the order in which they were submitted.
    `timezone` is the default for chats that have none. A `quiet` bridge replies only to commands.
    """

    def __init__(
        self,
        store: MemChat | str | os.PathLike[str] | None = None,
        *,
        timezone: str | tzinfo | None = None,
        quiet: bool = False,
        workers: int = DEFAULT_WORKERS,
    ) -> None:
        self._timezone = None if timezone is None else check_timezone(timezone)
        self._quiet = quiet
        self._model_queues = ChatQueues(workers)
        self._write_queues = ChatQueues(workers)
        # A program may create a bridge per request and never close it. Queued jobs keep it alive.
        for queues in (self._model_queues, self._write_queues):
            finalize(self, queues.shut_down).atexit = False
        self.bot = store if isinstance(store, MemChat) else MemChat(store)
        self._exit_stack = ExitStack()
        if self.bot is not store:
            self._exit_stack.enter_context(self.bot)
        self._exit_stack.callback(self._model_queues.close)
        self._exit_stack.callback(self._write_queues.close)
        self._commands = CommandRunner(self.bot)
        self._get_chat = lru_cache(CHAT_CACHE_SIZE)(self._open_chat)
        self._submit_lock = threading.RLock()  # both pools must see jobs in the same order
        self._event_locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._reply_locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    @classmethod
    def of(cls, store: Store) -> Bridge:
        """For an adapter that accepts a path, a MemChat or a Bridge."""
        return store if isinstance(store, Bridge) else cls(store)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def receive(self, message: Incoming) -> Pending[str | None]:
        """Handles a new message. The result is the reply, escaped and truncated, or None."""
        return self.accept(message).reply

    def accept(self, message: Incoming) -> Receipt:
        """`receive`, for a platform whose events must be acknowledged before they are answered."""
        name = message.conversation.chat
        with self._submit_lock:
            if is_command(message.text) or self._is_help_request(message):
                submit = self.call if needs_model(message.text) else self._submit_write
                executed = submit(name, self._run_command, message)
                return Receipt(
                    executed, self._submit_reply(executed, self._commands.format_result, message)
                )
            if self._should_reply(message):
                stored = self._submit_write(name, writes.store_new_message, message)
                return Receipt(stored, self._submit_reply(stored, self._answer_message, message))
            stored = self._submit_write(name, self._store_unaddressed, message)
            self._submit_indexing(name, stored)
            return Receipt(stored, self._chain_confirmation(stored, message))

    def edit(self, message: Incoming) -> Pending[None]:
        """Replaces a message's text. An edit gets no reply."""
        stored = self._submit_write(message.conversation.chat, writes.edit_message, message)
        self._submit_indexing(message.conversation.chat, stored)
        return stored

    def delete(self, conversation: Conversation, keys: Iterable[str]) -> Pending[int]:
        """Erases deleted messages. The result is how many of them were stored."""
        keys = [keys] if isinstance(keys, str) else list(keys)
        return self._submit_write(conversation.chat, Chat.forget_many, keys=keys)

    def delete_conversation(self, conversation: Conversation) -> Pending[int]:
        """Erases its messages, and those of the conversations whose `parent_id` it is."""
        return self._submit_write(
            conversation.chat, lambda _: writes.erase_conversation(self.bot, conversation)
        )

    def move(self, old: Conversation, new: Conversation, key_prefix: str = "") -> Pending[None]:
        """Follows a conversation to a new id. Pass `key_prefix` if its message ids restart."""
        return self._submit_write(
            old.chat, lambda chat: writes.move_messages(self.bot, chat, new.chat, key_prefix)
        )

    def call[**P, T](
        self,
        chat: str,
        method: Callable[Concatenate[Chat, P], T],
        /,
        *args: P.args,
        **kwargs: P.kwargs,
    ) -> Pending[T]:
        """Any call of the library, as in `await bridge.call("family", Chat.ask, "who is in?")`."""
        with self._submit_lock:
            return self._model_queues.submit(
                chat,
                lambda: method(self._get_chat(chat), *args, **kwargs),
                dependency=self._write_queues.find_last_job(chat),
                is_barrier=True,  # `method` may write, so later events must wait for it
            )

    def turn(self, conversation: Conversation) -> asyncio.Lock:
        """Keeps events in order, for concurrent handlers that await before calling the bridge."""
        return self._event_locks.setdefault(conversation.chat, asyncio.Lock())

    def get_reply_lock(self, conversation: Conversation) -> asyncio.Lock:
        """Keeps replies in order, without delaying the storage of later events."""
        return self._reply_locks.setdefault(conversation.chat, asyncio.Lock())

    def warm_up(self) -> Pending[None]:
        """Starts loading the models in the background."""
        pending = self._model_queues.submit("\0models", self.bot.warm_up)
        pending.add_done_callback(_log_model_error)
        _warm_ups.add(pending)
        return pending

    def before_close(self, finish: Callable[[], object]) -> None:
        """`close` first calls `finish`, which drains an adapter's own queues."""
        self._exit_stack.callback(finish)

    def close(self) -> None:
        """Blocks until the queued calls have finished, as interpreter shutdown does."""
        self._exit_stack.close()

    def _open_chat(self, name: str) -> Chat:
        chat = self.bot.chat(name)
        if self._timezone and chat.timezone is None:
            return self.bot.chat(name, self._timezone)
        return chat

    def _submit_write[**P, T](
        self,
        chat: str,
        method: Callable[Concatenate[Chat, P], T],
        /,
        *args: P.args,
        **kwargs: P.kwargs,
    ) -> Pending[T]:
        with self._submit_lock:
            return self._write_queues.submit(
                chat,
                lambda: method(self._get_chat(chat), *args, **kwargs),
                dependency=self._model_queues.find_last_job(chat, barriers_only=True),
            )

    def _submit_reply[T](
        self,
        stored: Pending[T | None],
        compose: Callable[[Chat, T, Incoming], str | None],
        message: Incoming,
    ) -> Pending[str | None]:
        name = message.conversation.chat

        def create_reply() -> str | None:
            result = stored.result()
            text = None if result is None else compose(self._get_chat(name), result, message)
            return text and fit_to_limit(text, message.conversation.platform)

        try:
            return self._model_queues.submit(name, create_reply, dependency=stored)
        except MemChatError as error:  # the queue is full or closed, and only the reply is dropped
            rejected: Pending[str | None] = Pending()
            rejected.set_exception(error)
            return rejected

    def _chain_confirmation(
        self, stored: Pending[Memory | None], message: Incoming
    ) -> Pending[str | None]:
        """Only a message that may confirm an erasure is submitted to the model queue."""
        reply: Pending[str | None] = Pending()
        reply.set_running_or_notify_cancel()

        def copy_outcome(source: Future[Any]) -> None:
            if error := source.exception():
                reply.set_exception(error)
            else:
                reply.set_result(source.result())

        def handle_stored(_: object) -> None:
            if stored.exception() or stored.result() is None:
                copy_outcome(stored)
            else:
                answered = self._submit_reply(stored, self._answer_confirmation, message)
                answered.add_done_callback(copy_outcome)

        stored.add_done_callback(handle_stored)
        return reply

    def _submit_indexing(self, name: str, stored: Pending[Any]) -> None:
        # A job for each message would fill the queue. Any later job indexes the whole backlog.
        with suppress(QueueFullError):
            if self._model_queues.count_jobs(name) < 2:
                indexed = self._model_queues.submit(
                    name, lambda: self._get_chat(name).index_backlog(), dependency=stored
                )
                indexed.add_done_callback(_log_model_error)

    def _should_reply(self, message: Incoming) -> bool:
        return (message.addressed or message.conversation.private) and not self._quiet

    def _is_help_request(self, message: Incoming) -> bool:
        return message.addressed and not message.text.strip() and not self._quiet

    def _store_unaddressed(self, chat: Chat, message: Incoming) -> Memory | None:
        """Returns the stored message only if its sender has an erasure request to confirm."""
        stored = writes.store_new_message(chat, message)
        return stored if stored and not self._quiet and chat.has_pending_erasure(stored) else None

    def _run_command(self, chat: Chat, message: Incoming) -> CommandResult | None:
        if writes.should_ignore(chat, message):
            return None
        result = self._commands.run_command(chat, message)
        chat.forget(key=message.key)  # the tombstone keeps a redelivery from running it again
        return result

    def _answer_message(self, chat: Chat, stored: Memory, message: Incoming) -> str | None:
        current = chat.get(stored.key)  # it may have been edited or erased while it was queued
        if current is None:
            return None
        reply = chat.respond(current, is_admin=has_admin_rights(message))
        return format_reply(reply, message.conversation.private)

    def _answer_confirmation(self, chat: Chat, stored: Memory, _: Incoming) -> str | None:
        """For an unaddressed message in a group. Adapters do not look up its sender's role."""
        current = chat.get(stored.key)
        if current is None or not chat.has_pending_erasure(current):
            return None
        reply = chat.respond(current)
        # A message that stays stored was no confirmation, and its question is not for the bot.
        return KEPT if reply.memory else format_reply(reply)


def _log_model_error(future: Future[None]) -> None:
    """For background jobs, which no caller awaits."""
    if error := future.exception():
        _logger.error("cannot load the models or index messages: %s", error)


def _wait_for_warm_ups() -> None:
    """A child forked while the models load would inherit their locks, held, and deadlock."""
    wait(list(_warm_ups), FORK_TIMEOUT_SECONDS)


if sys.platform != "win32":
    os.register_at_fork(before=_wait_for_warm_ups)
