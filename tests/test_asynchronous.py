import asyncio
import inspect
import threading

import pytest

from memchat import AsyncChat, AsyncMemChat, Chat, InputError, MemChat, MemChatError, Message


@pytest.mark.parametrize(("original", "proxy"), [(Chat, AsyncChat), (MemChat, AsyncMemChat)])
def test_every_public_method_has_a_coroutine_with_its_parameters(original, proxy):
    for name, method in inspect.getmembers(original, inspect.isfunction):
        if not name.startswith("_") and name != "chat":
            assert inspect.iscoroutinefunction(getattr(proxy, name)), name
            assert inspect.unwrap(getattr(proxy, name)) is method


def test_calls_run_outside_the_event_loop(db):
    threads = []

    def generate_messages():
        threads.append(threading.current_thread())
        yield Message("first", at="2024-01-01T12:00")

    async def run_calls():
        async with AsyncMemChat(db) as bot:
            chat = await bot.chat("a", "Asia/Tokyo")
            await asyncio.gather(chat.remember_many(generate_messages()), chat.remember("second"))
            memories = await bot.chat("a").history()
            assert [memory.text for memory in memories] == ["first", "second"]
            assert memories[0].at.isoformat() == "2024-01-01T12:00:00+09:00"
            assert await bot.chats() == ["a"]
            with pytest.raises(InputError, match="empty"):
                await chat.remember("")
        with pytest.raises(MemChatError, match="closed"):
            await chat.stats()

    asyncio.run(run_calls())
    assert threads[0] is not threading.current_thread()
