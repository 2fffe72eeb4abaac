"""`!memory forget last` and `!memory forget repeats`."""

import pytest

from fakes.base import SENT_AT, generate_id
from memchat.plugin import Bridge, Conversation, Incoming, Person, Platform

ANA, BEN = Person("1", "Ana"), Person("2", "Ben")
FACT, REPEAT = "My locker code is 4821.", "The locker code is 4821, as I said."


class Dialogue:
    def __init__(self, bridge, private):
        self._bridge = bridge
        self._conversation = Conversation(Platform("test", 2_000), str(generate_id()), private)
        self._chat = bridge.bot.chat(self._conversation.chat, "UTC")

    def submit_text(self, text, sender=ANA):
        message = Incoming(self._conversation, sender, str(generate_id()), text, at=SENT_AT)
        return self._bridge.receive(message)

    def send_text(self, text, sender=ANA):
        return self.submit_text(text, sender).result()

    def list_texts(self):
        return [memory.text for memory in self._chat.history()]


@pytest.fixture
def bridge(small_bot):
    with Bridge(small_bot) as bridge:
        yield bridge


@pytest.fixture
def group(bridge):
    return Dialogue(bridge, private=False)


def test_forget_last_skips_questions_and_quotes_the_statement_in_private(bridge):
    direct = Dialogue(bridge, private=True)
    direct.send_text(FACT)
    direct.send_text("Where is Rosa?")
    expected = f"Erased your last statement:\n• Ana, 2030-03-14: {FACT}"
    assert direct.send_text("!memory forget last") == expected
    assert direct.send_text("!memory forget last") == "I have no statement of yours here."
    assert direct.list_texts() == ["Where is Rosa?"]


def test_forget_last_ignores_other_speakers_and_later_messages(group):
    group.submit_text(FACT)
    group.submit_text("Omar went to the barn.", BEN)
    reply = group.submit_text("!memory forget last")
    group.send_text("Rosa went to the attic.")
    assert reply.result() == "Erased your statement of 2030-03-14 23:30."
    assert group.list_texts() == ["Omar went to the barn.", "Rosa went to the attic."]


def test_repeats_are_offered_without_their_text_and_erased_only_by_their_sender(group):
    group.send_text(REPEAT)
    group.send_text("Ana has the code 4821.", BEN)
    group.send_text(FACT)
    reply = group.send_text("!memory forget last")
    assert "send: !memory forget repeats" in reply and "Others repeated it in 1 message" in reply
    assert "4821" not in reply
    assert group.send_text("!memory forget repeats", BEN).startswith("There are no repeats")
    assert group.send_text("!memory forget repeats") == "Erased 1 message."
    assert group.list_texts() == ["Ana has the code 4821."]
