import asyncio
import gc
import subprocess
import sys
import threading
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fakes.base import TIMEOUT_SECONDS, count_utf16_units, wait_until
from memchat import Chat, InputError, MemChat, MemChatError, Reply
from memchat.plugin import (
    Bridge,
    Conversation,
    Incoming,
    Person,
    Platform,
    QueueFullError,
    queues,
    without_mention,
)
from memchat.plugin.text import fit_to_limit, format_reply

DIRECT = Conversation(Platform("test", 200), "1", private=True)
STATEMENT = Incoming(DIRECT, Person("7", "Ana"), "1", "Rosa went to the attic.")


def list_texts(bridge, chat=DIRECT.chat):
    return bridge.call(chat, lambda chat: [memory.text for memory in chat.history()]).result()


def test_calls_keep_chat_order_regardless_of_await_order(db):
    async def main(bridge):
        calls = [bridge.call(f"chat {n % 3}", Chat.remember, str(n)) for n in range(30)]
        return [await call for call in reversed(calls)]

    with Bridge(db, workers=4) as bridge:
        assert asyncio.run(main(bridge))[0].text == "29"
        assert list_texts(bridge, "chat 1") == [str(n) for n in range(1, 30, 3)]


def test_slow_chat_blocks_neither_event_loop_nor_other_chats(db):
    release = threading.Event()

    async def main(bridge):
        slow = bridge.call("slow", lambda _: release.wait(TIMEOUT_SECONDS))
        behind = bridge.call("slow", Chat.remember, "behind")
        await bridge.call("quick", Chat.remember, "ahead")
        with pytest.raises(TimeoutError):  # giving up on a call must not lose its message
            await asyncio.wait_for(behind, 0.01)
        release.set()
        return await slow

    with Bridge(db) as bridge:
        assert asyncio.run(main(bridge))
        assert list_texts(bridge, "slow") == ["behind"]


def test_failed_call_does_not_affect_later_calls(db):
    with Bridge(db) as bridge:
        bad, good = (bridge.call("a", Chat.remember, text) for text in (" ", "fine"))
        assert isinstance(bad.exception(), InputError)
        assert good.result().text == "fine"
    with pytest.raises(MemChatError, match="closed"):
        bridge.call("a", Chat.stats)


def test_queued_messages_are_stored_before_python_exits(db):
    program = f"""if True:
        import time
        from memchat import Chat
        from memchat.plugin import Bridge
        bridge = Bridge({str(db)!r})
        bridge.call("a", lambda _: time.sleep(0.3))
        bridge.call("a", Chat.remember, "last words")
    """
    subprocess.run([sys.executable, "-c", program], check=True, timeout=TIMEOUT_SECONDS)
    with Bridge(db) as bridge:
        assert list_texts(bridge, "a") == ["last words"]


def test_garbage_collected_bridge_finishes_jobs_and_leaks_no_threads(db):
    before = set(threading.enumerate())
    pending = Bridge(db).call("a", Chat.remember, "kept")
    gc.collect()
    assert pending.result().text == "kept"
    wait_until(lambda: gc.collect() >= 0 and set(threading.enumerate()) <= before)


def test_a_list_of_memories_is_not_quoted_twice(bot):
    memory = bot.chat().remember(STATEMENT.text)
    assert format_reply(Reply("answer", memory.text, 1.0, evidence=[memory])) == memory.text


def test_the_default_time_zone_is_for_chats_that_have_none(db):
    with MemChat(db) as bot, Bridge(bot, timezone="Asia/Tokyo") as bridge:
        bot.chat("set", "Europe/Lisbon")
        zones = [bridge.call(name, Chat.stats).result().timezone for name in ("set", "new")]
    assert zones == ["Europe/Lisbon", "Asia/Tokyo"]
    with pytest.raises(InputError, match="not a time zone"):
        Bridge(db, timezone="Mars")


def test_quiet_bridge_stores_and_runs_commands_without_replying(small_bot):
    with Bridge(small_bot, quiet=True) as bridge:
        assert bridge.receive(STATEMENT).result() is None
        command = replace(STATEMENT, key="2", text="/memory forget me")
        assert bridge.receive(command).result() == "Erased 1 message."


def test_a_message_is_kept_when_the_network_does_not_load(db, tmp_path):
    (tmp_path / "config.json").write_text("{}")
    with MemChat(db, model=tmp_path) as bot, Bridge(bot) as bridge:
        assert isinstance(bridge.receive(STATEMENT).exception(), MemChatError)
        assert list_texts(bridge) == [STATEMENT.text]


def test_edit_and_deletion_can_arrive_before_their_message(small_bot):
    with Bridge(small_bot) as bridge:
        bridge.edit(replace(STATEMENT, text="edited"))
        bridge.delete(DIRECT, "22")
        assert bridge.receive(STATEMENT).result() is None
        assert bridge.receive(replace(STATEMENT, key="22")).result() is None
        assert list_texts(bridge) == ["edited"]


@pytest.mark.parametrize("text", ["", "/memory clear yes"])
def test_an_edit_that_leaves_nothing_to_remember_erases_only_its_message(small_bot, text):
    with Bridge(small_bot, quiet=True) as bridge:
        bridge.receive(STATEMENT)
        bridge.receive(replace(STATEMENT, key="2", text="kept"))
        bridge.edit(replace(STATEMENT, text=text))
        assert list_texts(bridge) == ["kept"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("@Bot, where is it?", "where is it?"),
        ("where is it? @bot", "where is it? "),
        ("tell @bot about it", "tell @bot about it"),
        ("@bottle is full", "@bottle is full"),
        ("write to me@bot", "write to me@bot"),
    ],
)
def test_only_a_mention_that_addresses_the_bot_is_dropped(text, expected):
    assert without_mention(text, "@bot") == expected


@settings(deadline=None, derandomize=True)
@given(st.text("a&😀", min_size=1), st.integers(1, 30))
def test_reply_is_truncated_only_over_the_limit_and_never_inside_an_escape(text, limit):
    platform = Platform("test", limit, lambda text: text.replace("&", "&amp;"))
    fitted = fit_to_limit(text, platform)
    assert count_utf16_units(fitted) <= limit
    assert text.startswith(fitted.removesuffix("…").replace("&amp;", "&"))
    assert fitted.count("&") == fitted.count("&amp;")
    assert fitted.endswith("…") == (count_utf16_units(platform.escape(text)) > limit)


def test_default_network_distinguishes_speakers_with_the_same_name(bot):
    group = replace(DIRECT, private=False)
    said = [("1", "Sam", "I live in Porto."), ("2", "Sam", "I live in Leeds.")]
    with Bridge(bot) as bridge:
        for key, (id_, name, text) in enumerate(said):
            assert (
                bridge.receive(Incoming(group, Person(id_, name), str(key), text)).result() is None
            )
        renamed = Incoming(group, Person("1", "Samira"), "9", "Where do I live?", addressed=True)
        assert bridge.receive(renamed).result().startswith("Porto\n• Sam, ")


@pytest.fixture
def release():
    event = threading.Event()
    yield event
    event.set()


@pytest.fixture
def blocked_replies(monkeypatch, release):
    """`Chat.respond` blocks until `release` is set, as it does while the models load."""

    def echo_when_released(_, memory, is_admin):
        assert release.wait(TIMEOUT_SECONDS)
        return Reply("chat", memory.text, 1.0)

    monkeypatch.setattr(Chat, "respond", echo_when_released)


def test_events_are_stored_while_replies_are_blocked(small_bot, blocked_replies, release):
    with Bridge(small_bot) as bridge:
        receipts = [bridge.accept(replace(STATEMENT, key=key, text=key)) for key in "abc"]
        receipts[0].stored.result(TIMEOUT_SECONDS)
        bridge.edit(replace(STATEMENT, key="b", text="edited"))
        bridge.delete(DIRECT, ["c"]).result(TIMEOUT_SECONDS)
        assert [memory.text for memory in small_bot.chat(DIRECT.chat).history()] == ["a", "edited"]
        assert not receipts[0].reply.done()
        release.set()
        assert receipts[0].reply.result() == "a"


def test_queued_reply_uses_the_edited_text_and_skips_an_erased_message(
    small_bot, blocked_replies, release
):
    with Bridge(small_bot) as bridge:
        bridge.receive(STATEMENT)
        replies = [bridge.receive(replace(STATEMENT, key=key)) for key in "ab"]
        bridge.edit(replace(STATEMENT, key="a", text="edited"))
        bridge.delete(DIRECT, ["b"]).result(TIMEOUT_SECONDS)
        release.set()
        assert [reply.result() for reply in replies] == ["edited", None]


def test_event_is_stored_after_an_earlier_call(small_bot, release):
    with Bridge(small_bot, quiet=True) as bridge:
        bridge.call(DIRECT.chat, lambda chat: release.wait(TIMEOUT_SECONDS) and chat.clear())
        stored = bridge.accept(STATEMENT).stored
        with pytest.raises(TimeoutError):
            stored.result(0.1)
        release.set()
        assert list_texts(bridge) == [STATEMENT.text]


def test_long_jobs_on_every_worker_do_not_block_another_chat(db, release):
    with Bridge(db, workers=2) as bridge:
        slow_jobs = [bridge.call(name, lambda _: release.wait(TIMEOUT_SECONDS)) for name in "ab"]
        assert bridge.call("c", Chat.stats).result(10).messages == 0
        assert not any(job.done() for job in slow_jobs)
        release.set()


@pytest.mark.parametrize(("limit", "chats"), [("MAX_JOBS_PER_CHAT", "aaa"), ("MAX_JOBS", "abc")])
def test_full_queue_rejects_calls_until_it_drains(db, monkeypatch, release, limit, chats):
    monkeypatch.setattr(queues, limit, 2)
    with Bridge(db) as bridge:
        jobs = [bridge.call(name, lambda _: release.wait(TIMEOUT_SECONDS)) for name in chats[:2]]
        with pytest.raises(QueueFullError):
            bridge.call(chats[2], Chat.remember, "rejected")
        release.set()
        assert all(job.result() for job in jobs)
        wait_until(lambda: not any(map(bridge._model_queues.count_jobs, chats)))
        assert list_texts(bridge, chats[2]) == []


def test_full_reply_queue_drops_the_reply_but_not_the_message(
    bot, monkeypatch, blocked_replies, release
):
    monkeypatch.setattr(queues, "MAX_JOBS_PER_CHAT", 2)
    with Bridge(bot) as bridge:
        for key in "abc":
            receipt = bridge.accept(replace(STATEMENT, key=key))
            receipt.stored.result(TIMEOUT_SECONDS)
        release.set()
        assert isinstance(receipt.reply.exception(), QueueFullError)
    assert bot.chat(DIRECT.chat).stats().messages == 3


def test_bridge_works_in_a_child_forked_during_warm_up(db, small_model):
    program = f"""if True:
        import os, signal
        from memchat import Chat, MemChat
        from memchat.plugin import Bridge
        bridge = Bridge(MemChat({str(db)!r}, {str(small_model)!r}))
        bridge.call("a", Chat.remember, "Rosa went to the attic.").result()
        bridge.warm_up()
        if os.fork() == 0:
            signal.alarm(60)
            print(bridge.call("a", Chat.say, "Where is Rosa?").result().text, flush=True)
            bridge.close()
            os._exit(0)
        assert os.wait()[1] == 0
        print(bridge.call("a", Chat.stats).result().messages)
    """
    output = subprocess.check_output([sys.executable, "-c", program], timeout=TIMEOUT_SECONDS)
    assert output.split() == [b"attic", b"2"]
