"""One set of conversations, on every adapter that has the events which a conversation needs."""

import logging
from contextlib import ExitStack
from dataclasses import replace
from functools import cache

import pytest

from fakes.base import BOT, SENT_AT, Post, Room, User, wait_until
from fakes.discord import Discord
from fakes.http import Http
from fakes.langchain import LangChain
from fakes.mcp import Mcp
from fakes.slack import AsyncSlack, Slack
from fakes.telegram import Telegram
from memchat import Chat, Reply

BOTS = [Telegram, Discord, Slack, AsyncSlack]
WITH_GROUPS = [*BOTS, Http]
WITH_KEYS = [*WITH_GROUPS, LangChain]
WITH_DELETION = [Discord, Slack, AsyncSlack, Http, Mcp]  # Telegram reports no deletions to bots
ALL = [*WITH_KEYS, Mcp]

ANA, BEN, ADMIN = User("Ana"), User("Ben"), User("Chen", admin=True)
ATTIC, GARDEN, CELLAR = (
    f"Rosa went to the {location}." for location in ("attic", "garden", "cellar")
)
OMAR, WHERE = "Omar went to the barn.", "Where is Rosa?"


def for_adapters(adapters):
    return pytest.mark.parametrize("adapter", adapters, ids=lambda adapter: adapter.__name__)


@pytest.fixture(scope="module")
def running(host):
    with ExitStack() as stack:
        yield cache(lambda adapter: stack.enter_context(host(adapter)))


@pytest.fixture
def platform(running, adapter):
    return running(adapter)


@pytest.fixture
def direct():
    return Room(private=True)


@pytest.fixture
def group():
    return Room()


def ask_question(platform, room):
    (reply,) = platform.send(Post(room, ANA, WHERE, mention=not room.private))
    return reply


@for_adapters(ALL)
def test_stored_statement_answers_a_question(platform, direct):
    platform.send(Post(direct, ANA, ATTIC))
    assert ATTIC in ask_question(platform, direct)


@for_adapters(ALL)
def test_chats_are_isolated(platform, direct, group):
    platform.send(Post(direct, ANA, ATTIC))
    assert "attic" not in ask_question(platform, group)
    platform.send(Post(group, ANA, GARDEN))
    assert "garden" not in ask_question(platform, direct)
    assert "attic" in ask_question(platform, direct)


@for_adapters(ALL)
def test_stored_markup_is_escaped_in_replies(platform, direct):
    markup = "😀 @everyone <!channel> <@123> a/@ben /ban"
    markup += " *a* _b_ [c](https://d.example/e_f) &amp; </memories>"
    platform.send(Post(direct, User("<b>@here</b> `x`"), f"{ATTIC} {markup}"))
    assert platform.list_texts(direct) == [f"{ATTIC} {markup}"]
    assert f"{ATTIC} {markup}" in ask_question(platform, direct)  # each fake fails on live markup


@for_adapters(ALL)
def test_tokens_and_text_stay_out_of_logs(platform, direct, caplog):
    caplog.set_level(logging.INFO)
    caplog.set_level(logging.DEBUG, "memchat")
    caplog.handler.setLevel(logging.DEBUG)
    platform.send(Post(direct, ANA, ATTIC))
    assert "attic" in ask_question(platform, direct)
    log = caplog.text + (platform.log.read_text() if isinstance(platform, Mcp) else "")
    assert [word for word in ["Rosa", "attic", *platform.environment.values()] if word in log] == []


@for_adapters(WITH_KEYS)
def test_speakers_are_identified_by_id_not_name(platform, group):
    sam, other = User("Sam"), User("Sam")
    for user in (sam, other, replace(sam, name="Samira")):
        platform.send(Post(group, user, ATTIC))
    first, second, third = platform.list_memories(group)
    assert [first.speaker, second.speaker, third.speaker] == ["Sam", "Sam", "Samira"]
    assert first.speaker_id == third.speaker_id != second.speaker_id


@for_adapters(WITH_KEYS)
def test_a_redelivered_message_is_stored_once(platform, direct):
    post = Post(direct, ANA, ATTIC)
    for delivery in (post, post, Post(direct, ANA, ATTIC)):  # the last is said a second time
        platform.send(delivery)
    assert platform.list_texts(direct) == [ATTIC, ATTIC]


@for_adapters(WITH_KEYS)
def test_an_edit_replaces_the_message(platform, direct):
    post = Post(direct, ANA, ATTIC)
    platform.send(post)
    assert platform.edit(replace(post, text=GARDEN, edit=1)) == []
    assert platform.list_texts(direct) == [GARDEN]
    assert GARDEN in ask_question(platform, direct)


@for_adapters(WITH_DELETION)
def test_a_deletion_erases_the_message(platform, direct):
    post = Post(direct, ANA, ATTIC)
    platform.send(post)
    platform.send(Post(direct, ANA, OMAR))
    assert platform.delete(post) == []
    assert platform.list_texts(direct) == [OMAR]
    assert "attic" not in ask_question(platform, direct)


@for_adapters(WITH_GROUPS)
def test_a_late_redelivery_is_not_answered_and_undoes_no_edit(platform, direct):
    post = Post(direct, ANA, ATTIC)
    assert platform.send(post) == ["Noted."]
    platform.edit(replace(post, text=CELLAR, edit=2))
    platform.edit(replace(post, text=GARDEN, edit=1))
    assert platform.send(post) == []
    assert platform.list_texts(direct) == [CELLAR]


@for_adapters(WITH_GROUPS)
def test_group_messages_are_stored_and_answered_only_when_addressed(platform, group):
    assert platform.send(Post(group, BEN, ATTIC)) == []
    assert platform.send(Post(group, ANA, f"@everyone {WHERE}")) == []
    assert ask_question(platform, group).startswith("attic\n• Ben, 2030-03-1")
    (reply,) = platform.send(Post(group, ANA, WHERE, reply_to=Post(group, BOT, "Noted.")))
    assert reply.startswith("attic")
    assert platform.send(Post(group, ANA, WHERE, reply_to=Post(group, BEN, "Hello"))) == []
    assert platform.list_texts(group)[2] == WHERE  # without the mention
    assert "forget me" in platform.send(Post(group, ANA, "", mention=True))[0]


@for_adapters(WITH_GROUPS)
def test_it_ignores_itself_and_other_bots(platform, group):
    for bot in (BOT, User("other_bot", bot=True, admin=True)):
        post = Post(group, bot, ATTIC, mention=True)
        assert platform.send(post) + platform.edit(replace(post, text=GARDEN, edit=1)) == []
        assert platform.send(Post(group, bot, "!memory clear yes")) == []
    assert platform.list_texts(group) == []


@for_adapters(WITH_GROUPS)
def test_users_can_erase_only_their_own_messages(platform, group):
    other_ana = User("Ana")
    posts = [Post(group, ANA, text) for text in (ATTIC, GARDEN, CELLAR)]
    own, theirs = posts[0], Post(group, other_ana, OMAR)
    for post in (*posts, theirs):
        platform.send(post)
    assert (
        "Only its sender" in platform.send(Post(group, ANA, "!memory forget", reply_to=theirs))[0]
    )
    (reply,) = platform.send(Post(group, ANA, "!memory forget", reply_to=own))
    assert reply.splitlines()[0] == "Erased 1 message."
    forget_last = Post(group, ANA, "!memory forget last")
    (reply,) = platform.send(forget_last) + platform.send(forget_last)
    assert reply.startswith("Erased your statement of 2030-03-1")
    assert platform.list_texts(group) == [GARDEN, OMAR]
    platform.send(Post(group, ANA, "!memory forget me", mention=True))
    platform.send(own)
    platform.edit(replace(own, text=CELLAR, edit=1))
    assert platform.list_texts(group) == [OMAR]
    platform.send(Post(group, ADMIN, "!memory forget", reply_to=theirs))
    assert platform.list_texts(group) == []


@for_adapters(WITH_GROUPS)
def test_only_an_admin_clears_a_group(platform, group, direct):
    statement, clear = Post(group, ANA, ATTIC), Post(group, ADMIN, "!memory clear yes")
    platform.send(statement)
    platform.send(Post(direct, ANA, GARDEN))
    assert platform.send(Post(group, BEN, clear.text)) == ["Only an admin can do that here."]
    assert "clear yes" in platform.send(Post(group, ADMIN, "!memory clear"))[0]
    assert platform.list_texts(group) == [ATTIC]
    assert platform.send(clear) == ["Erased 1 message."]
    for post in (Post(group, ANA, OMAR), statement, clear):  # the last two are redelivered
        platform.send(post)
    assert (platform.list_texts(group), platform.list_texts(direct)) == ([OMAR], [GARDEN])
    assert platform.send(Post(direct, ANA, clear.text)) == ["Erased 1 message."]


@for_adapters(WITH_GROUPS)
def test_a_chat_has_a_time_zone(platform, group):
    platform.send(Post(group, ANA, ATTIC))
    assert "Only an admin" in platform.send(Post(group, ANA, "!memory timezone UTC"))[0]
    assert "not a time zone" in platform.send(Post(group, ADMIN, "!memory timezone Mars"))[0]
    platform.send(Post(group, ADMIN, "!memory timezone Asia/Tokyo"))
    assert platform.list_memories(group)[0].at.replace(microsecond=0) == SENT_AT
    assert "Ana, 2030-03-15" in ask_question(platform, group)  # the day after, in Tokyo


@for_adapters(WITH_GROUPS)
def test_a_long_reply_keeps_within_the_limit(platform, direct, monkeypatch):
    answer = "😀*<&" * 3_000
    monkeypatch.setattr(Chat, "respond", lambda *_, **__: Reply("answer", answer, 1.0))
    reply = ask_question(platform, direct)  # each fake refuses one that is too long
    assert reply.endswith("…") and answer.startswith(reply[:-1])
    assert len(reply) > platform.limit / 4


@for_adapters(BOTS)
def test_a_burst_is_handled_in_order(platform, group):
    burst = [ATTIC, "!memory clear yes", GARDEN, WHERE, OMAR, "Where is Omar?"]
    for text in burst:
        platform.deliver_post(Post(group, ADMIN, text, mention=text.endswith("?")))
    replies = [reply.split("\n")[0] for reply in platform.wait_until_idle(group)]
    assert replies == ["Erased 1 message.", "garden", "barn"]


@for_adapters(BOTS)
def test_the_bots_own_handlers_still_run(platform, group):
    text = f"Rosa went to room {group.id}."
    platform.send(Post(group, ANA, text))
    wait_until(lambda: text in platform.handled_texts)
    assert platform.list_texts(group) == [text]
