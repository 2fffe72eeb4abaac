"""Erasure requests in words, through the bridge and each adapter."""

from dataclasses import replace
from datetime import timedelta

import pytest

from fakes.base import SENT_AT, Post, Room, User, generate_id
from fakes.http import Http
from fakes.network import FACT, QUESTION, REQUEST, SECRET, ScriptedNetwork
from fakes.slack import Slack
from fakes.telegram import Telegram
from memchat import MemChat
from memchat.plugin import Bridge, Conversation, Incoming, Person, Platform
from memchat.replies import KEPT

ANA, BEN = Person("1", "Ana"), Person("2", "Ben")
ERASED = "Forgotten: 1 message erased."


@pytest.fixture(scope="module")
def bridge(tmp_path_factory):
    path = tmp_path_factory.mktemp("store") / "memory.db"
    with MemChat(path, network=ScriptedNetwork()) as bot, Bridge(bot, timezone="UTC") as bridge:
        yield bridge


class Dialogue:
    """A conversation in which Ana has stated `FACT`."""

    def __init__(self, bridge, private=False):
        self.bridge = bridge
        self._conversation = Conversation(Platform("test", 2_000), str(generate_id()), private)
        self.send_text(FACT)

    def create_message(self, text, sender=ANA, at=SENT_AT, **fields):
        return Incoming(self._conversation, sender, str(generate_id()), text, at=at, **fields)

    def send_text(self, *arguments, **fields):
        return self.bridge.receive(self.create_message(*arguments, **fields)).result()

    def list_texts(self):
        return [memory.text for memory in self.bridge.bot.chat(self._conversation.chat).history()]


@pytest.fixture
def group(bridge):
    return Dialogue(bridge)


def test_private_request_quotes_the_messages(bridge):
    direct = Dialogue(bridge, private=True)
    assert direct.send_text(REQUEST).endswith(f"\n• Ana, 2030-03-14: {FACT}")
    assert (direct.send_text("yes"), direct.list_texts()) == (ERASED, [])


def test_group_request_omits_the_text_and_only_its_sender_confirms(group):
    assert group.send_text(REQUEST, addressed=True).splitlines()[1:] == ["• Ana, 2030-03-14 23:30"]
    assert group.send_text("yes", BEN) is None
    assert group.list_texts() == [FACT, "yes"]
    assert (group.send_text("yes"), group.list_texts()) == (ERASED, ["yes"])


def test_other_unaddressed_message_cancels_the_request_and_is_not_answered(group):
    group.send_text(REQUEST, addressed=True)
    assert [group.send_text(QUESTION), group.send_text("yes")] == [KEPT, None]
    assert group.list_texts() == [FACT, QUESTION, "yes"]


@pytest.mark.parametrize("delay", [timedelta(minutes=61), timedelta(minutes=-1)])
def test_yes_outside_the_confirmation_window_is_an_ordinary_message(group, delay):
    group.send_text(REQUEST, addressed=True)
    assert (group.send_text("yes", at=SENT_AT + delay), FACT in group.list_texts()) == (None, True)


def test_unaddressed_request_is_an_ordinary_message(group):
    assert [group.send_text(REQUEST), group.send_text("yes")] == [None, None]
    assert group.list_texts() == [FACT, REQUEST, "yes"]


def test_edits_and_bots_neither_request_nor_confirm(group):
    old_message = group.create_message("See you later.", addressed=True)
    group.bridge.receive(old_message).result()
    group.bridge.edit(replace(old_message, text=REQUEST)).result()
    assert group.send_text(REQUEST, replace(ANA, is_bot=True), addressed=True) is None
    assert group.send_text("yes") is None
    group.send_text(REQUEST, addressed=True)
    group.bridge.edit(replace(old_message, text="yes")).result()
    assert group.send_text("yes", replace(ANA, is_bot=True)) is None
    assert FACT in group.list_texts()


def test_redelivered_yes_does_not_confirm_a_later_request(group):
    confirmation = group.create_message("yes")
    group.send_text(REQUEST, addressed=True)
    assert group.bridge.receive(confirmation).result() == ERASED
    group.send_text(FACT)
    group.send_text(REQUEST, addressed=True)
    assert (group.bridge.receive(confirmation).result(), group.list_texts()) == (None, [FACT])


def test_quiet_bridge_ignores_a_confirmation(group):
    group.send_text(REQUEST, addressed=True)
    with Bridge(group.bridge.bot, quiet=True) as quiet_bridge:
        assert quiet_bridge.receive(group.create_message("yes")).result() is None
    assert FACT in group.list_texts()


@pytest.mark.parametrize("adapter", [Telegram, Slack, Http])
def test_only_a_current_admin_erases_another_persons_message(host, adapter):
    room, admin, former_admin = Room(), User("Chen", admin=True), User("Dara", admin=True)
    with host(adapter) as platform:
        platform.send(Post(room, former_admin, "Hello."))
        platform.send(Post(room, User("Ana"), FACT))
        request = Post(room, replace(former_admin, admin=False), REQUEST, mention=True)
        assert platform.send(request) == ["Only its author or an admin can have me forget that."]
        (proposal,) = platform.send(Post(room, admin, REQUEST, mention=True))
        assert ("Say yes" in proposal, SECRET in proposal) == (True, False)
        assert platform.send(Post(room, admin, "yes")) == [ERASED]
        assert platform.list_texts(room) == ["Hello."]
