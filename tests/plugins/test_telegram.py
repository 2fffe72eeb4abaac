import asyncio
from dataclasses import replace

import pytest

from fakes.base import BOT, Post, Room, User, wait_until
from fakes.telegram import Telegram
from memchat import Chat, MemChatError
from memchat.forwarding import format_forwarded_text
from memchat_telegram import acknowledgement, handler

ANA = User("Ana")
ATTIC = "Rosa went to the attic."


@pytest.fixture(scope="module")
def telegram(host):
    with host(Telegram) as platform:
        yield platform


def push_event(telegram, post, kind="message", **fields):
    telegram.push_event(kind, telegram.build_message(post) | fields)
    return telegram.wait_until_idle(post.room)


def test_only_the_memory_command_runs_and_no_command_is_stored(telegram):
    room = Room(private=True)
    telegram.send(Post(room, ANA, ATTIC))
    for text in ["/login hunter2", "/clear", "/start", "/memory@other_bot forget me"]:
        assert telegram.send(Post(room, ANA, text)) == []
    assert telegram.list_texts(room) == [ATTIC]
    assert telegram.send(Post(room, ANA, f"/memory@{BOT.name} forget me")) == ["Erased 1 message."]


def test_a_caption_is_remembered_until_it_is_removed(telegram):
    photo = Post(Room(), ANA, "")
    push_event(telegram, photo, text=None, caption=ATTIC)
    assert telegram.list_texts(photo.room) == [ATTIC]
    push_event(telegram, photo, "edited_message", text=None)
    assert telegram.list_texts(photo.room) == []


def test_forwarded_text_is_attributed_and_runs_no_command(telegram):
    origin = {"type": "hidden_user", "date": 1, "sender_user_name": "Ben"}
    post = Post(Room(private=True), ANA, "/memory clear yes")
    push_event(telegram, post, forward_origin=origin)
    assert telegram.list_texts(post.room) == [format_forwarded_text("/memory clear yes", "Ben")]


def test_an_anonymous_admin_may_clear_but_a_channel_may_not(telegram):
    room, placeholder = Room(), User("GroupAnonymousBot", bot=True)
    telegram.send(Post(room, ANA, ATTIC))
    replies = [
        push_event(telegram, Post(room, placeholder, "/memory clear yes"), sender_chat=chat)
        for chat in ({"id": 5, "type": "channel"}, {"id": room.id, "type": "supergroup"})
    ]
    assert replies == [["Only an admin can do that here."], ["Erased 1 message."]]


def test_a_topic_that_the_bot_opened_does_not_address_it(telegram):
    room = Room()
    opening = telegram.build_message(Post(room, BOT, ""))
    opening["forum_topic_created"] = {"name": "Trips", "icon_color": 0}
    assert push_event(telegram, Post(room, ANA, ATTIC), reply_to_message=opening) == []
    assert telegram.list_texts(room) == [ATTIC]


def test_private_conversation_with_the_same_chat_id_is_isolated(telegram):
    room = Room()
    push_event(telegram, Post(room, ANA, ATTIC), direct_messages_topic={"topic_id": 3})
    push_event(telegram, Post(room, ANA, ATTIC), "business_message", business_connection_id="b")
    assert telegram.list_texts(room) == []


def test_a_group_keeps_its_memory_when_it_becomes_a_supergroup(telegram):
    statement, new = Post(Room(), ANA, ATTIC), Room()
    telegram.send(statement)
    push_event(telegram, Post(statement.room, ANA, ""), text=None, migrate_to_chat_id=new.id)
    telegram.send(replace(statement, room=new, text="The same id, in the new group."))
    assert telegram.list_texts(new) == [ATTIC, "The same id, in the new group."]
    assert telegram.list_texts(statement.room) == []


@pytest.mark.parametrize(
    ("text", "expected"),
    [(ATTIC, ATTIC), ("/memory clear yes", format_forwarded_text("/memory clear yes", "Ana"))],
)
def test_own_forwarded_text_is_unquoted_unless_it_is_a_command(telegram, text, expected):
    post = Post(Room(), ANA, text)
    origin = {"type": "user", "date": 1, "sender_user": telegram.build_message(post)["from"]}
    push_event(telegram, post, forward_origin=origin)
    assert telegram.list_texts(post.room) == [expected]


VENUE = {"location": {"latitude": 1, "longitude": 2}, "title": "Café Lua", "address": "3 Mill Lane"}
CHECKLIST = {"title": "Pack", "tasks": [{"id": 1, "text": "tent"}, {"id": 2, "text": "stove"}]}
LINK = {"type": "url", "text": "map", "url": "https://a.example"}
PARAGRAPH = {"type": "paragraph", "text": ["Gate ", {"type": "bold", "text": "7"}, ", see ", LINK]}
TASK = {"has_checkbox": True, "is_checked": True, "blocks": [{"type": "paragraph", "text": "Pay"}]}
RICH_BLOCKS = [
    {"type": "details", "summary": "Trip", "blocks": [PARAGRAPH, {"type": "divider"}]},
    {"type": "list", "items": [TASK]},
    {"type": "table", "cells": [[{"text": "Ben"}, {}, {"text": "14A"}]]},
    {"type": "photo", "caption": {"text": "The hotel"}},
]


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"venue": VENUE}, "Café Lua, 3 Mill Lane"),
        ({"checklist": CHECKLIST}, "Pack: tent, stove"),
        (
            {"rich_message": {"blocks": RICH_BLOCKS}},
            "Trip\nGate 7, see map (https://a.example)\n[x] Pay\nBen | 14A\nThe hotel",
        ),
    ],
)
def test_structured_content_is_stored_as_text(telegram, fields, expected):
    post = Post(Room(), ANA, "")
    push_event(telegram, post, text=None, **fields)
    assert telegram.list_texts(post.room) == [expected]


def test_rate_limited_reply_is_retried_in_order(telegram):
    telegram.rate_limited_send_count = 2
    assert telegram.send(Post(Room(private=True), ANA, ATTIC)) == ["Noted."]
    assert telegram.rate_limited_send_count == 0


def test_update_is_not_confirmed_while_storing_fails(telegram, monkeypatch):
    store_messages, unconfirmed_counts = Chat.store_messages, []

    def fail_twice(chat, messages):
        unconfirmed_counts.append(telegram.count_unconfirmed())
        if len(unconfirmed_counts) < 3:
            raise MemChatError("the disk is full")
        return store_messages(chat, messages)

    telegram.wait_until_received()
    monkeypatch.setattr(handler, "STORE_RETRY_SECONDS", 0.2)
    monkeypatch.setattr(Chat, "store_messages", fail_twice)
    post = Post(Room(), ANA, ATTIC)
    telegram.deliver_post(post)
    wait_until(lambda: telegram.list_texts(post.room) == [ATTIC])
    assert unconfirmed_counts == [1, 1, 1]


def test_slow_handler_of_a_concurrent_application_delays_polling_only_once(monkeypatch):
    async def put_unprocessed_updates():
        target = asyncio.Queue()
        queue = acknowledgement.AcknowledgingQueue(target, is_concurrent=True)
        await queue.put("slow")
        await asyncio.wait_for(queue.put("next"), 0.1)
        return target.qsize()

    monkeypatch.setattr(acknowledgement, "CONCURRENT_TIMEOUT_SECONDS", 0.3)
    assert asyncio.run(put_unprocessed_updates()) == 2
