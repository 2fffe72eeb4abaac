"""The public API for asyncio. Each call runs its synchronous counterpart in a worker thread."""

import asyncio
import os
from collections.abc import Callable, Coroutine, Generator, Iterator
from datetime import tzinfo
from functools import cache, wraps
from typing import Any, Concatenate, Self

from memchat.bot import MemChat
from memchat.chat import Chat
from memchat.types import DEFAULT_CHAT
from memchat.validation import check_string
lazy from memchat.networks.interface import Network


class _Proxy[Target]:
    _get_target: Callable[[], Target]  # may block


def _make_async[Target, **Parameters, Result](
    method: Callable[Concatenate[Target, Parameters], Result],
) -> Callable[Concatenate[_Proxy[Target], Parameters], Coroutine[Any, Any, Result]]:
    @wraps(method)
    async def call_in_thread(
        self: _Proxy[Target], /, *args: Parameters.args, **kwargs: Parameters.kwargs
    ) -> Result:
        return await asyncio.to_thread(lambda: method(self._get_target(), *args, **kwargs))

    return call_in_thread


def _make_eager[**Parameters, Item](
    method: Callable[Parameters, Iterator[Item]],
) -> Callable[Parameters, list[Item]]:
    """A lazy iterator would read the store in the event loop's thread."""

    @wraps(method)
    def list_items(*args: Parameters.args, **kwargs: Parameters.kwargs) -> list[Item]:
        return list(method(*args, **kwargs))

    return list_items


class AsyncChat(_Proxy[Chat]):
    """Created by `AsyncMemChat.chat`. Its time zone is stored when it, or a call, is awaited."""

    def __init__(self, bot: MemChat, name: str, timezone: str | tzinfo | None) -> None:
        self.name = check_string(name, "chat's name")
        self._get_target = cache(lambda: bot.chat(name, timezone))

    def __repr__(self) -> str:
        return f"AsyncChat({self.name!r})"

    def __await__(self) -> Generator[Any, None, Self]:
        yield from asyncio.to_thread(self._get_target).__await__()
        return self

    say = _make_async(Chat.say)
    ask = _make_async(Chat.ask)
    remember = _make_async(Chat.remember)
    remember_many = _make_async(Chat.remember_many)
    store_messages = _make_async(Chat.store_messages)
    index_backlog = _make_async(Chat.index_backlog)
    respond = _make_async(Chat.respond)
    has_pending_erasure = _make_async(Chat.has_pending_erasure)
    list_events = _make_async(Chat.list_events)
    list_tasks = _make_async(Chat.list_tasks)
    recall = _make_async(Chat.recall)
    history = _make_async(_make_eager(Chat.history))
    context = _make_async(Chat.context)
    find_last_statement = _make_async(Chat.find_last_statement)
    find_repeats = _make_async(Chat.find_repeats)
    get = _make_async(Chat.get)
    was_forgotten = _make_async(Chat.was_forgotten)
    forget = _make_async(Chat.forget)
    forget_many = _make_async(Chat.forget_many)
    clear = _make_async(Chat.clear)
    stats = _make_async(Chat.stats)
    speakers = _make_async(Chat.speakers)
    set_me = _make_async(Chat.set_me)


class AsyncMemChat(_Proxy[MemChat]):
    """`MemChat` with awaitable calls. Cancelling the wait does not cancel a call that has begun."""

    def __init__(
        self,
        path: str | os.PathLike[str] | None = None,
        model: str | os.PathLike[str] | None = None,
        *,
        network: Network[Any] | None = None,
    ) -> None:
        self._bot = MemChat(path, model, network=network)
        self._get_target = lambda: self._bot
        self.path = self._bot.path

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    def chat(self, name: str = DEFAULT_CHAT, timezone: str | tzinfo | None = None) -> AsyncChat:
        return AsyncChat(self._bot, name, timezone)

    chats = _make_async(MemChat.chats)
    recall = _make_async(MemChat.recall)
    forget_speaker = _make_async(MemChat.forget_speaker)
    import_files = _make_async(MemChat.import_files)
    export = _make_async(MemChat.export)
    check = _make_async(MemChat.check)
    reindex = _make_async(MemChat.reindex)
    backup = _make_async(MemChat.backup)
    warm_up = _make_async(MemChat.warm_up)
    close = _make_async(MemChat.close)
