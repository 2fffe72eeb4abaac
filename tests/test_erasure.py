"""Erasure requests in words, with a network that needs no model."""

from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from memchat import MemChat
from memchat.erasure import CONFIRMATION_TIMEOUT
from memchat.forwarding import format_forwarded_text
from memchat.input.question import StatementAnalysis
from memchat.input.slot import Slot
from memchat.input.words import compute_word_ids, find_words
from memchat.output.retrieval import Hit, Retrieval
from memchat.replies import KEPT
from memchat.response.confidence import Response, select_listing

NOW = datetime(2030, 5, 5, tzinfo=UTC)
SECRET, OTHER, REQUEST = "the padlock is 7720", "my van is red", "forget the padlock"


class ScriptedNetwork:
    """A text with "forget" requests the erasure of the statements that have its last word."""

    encoder_name = "scripted"

    def encode(self, memories):
        return [[self._encode_text(memory.text)] for memory in memories]

    def _encode_text(self, text):
        word_ids, is_question = compute_word_ids(text, find_words(text)), text.endswith("?")
        intent = "forget" if "forget" in text else "asks" if is_question else "tells"
        intent_probability = 0.5 if "maybe" in text else 0.99
        probabilities = (0.99, 0.01) if is_question else (0.01, 0.99)
        terms = np.unique(word_ids)
        return Slot(0, len(text), word_ids, terms, b"", *probabilities, intent, intent_probability)

    def analyze_statement(self, memory):
        return StatementAnalysis(is_agreement=memory.text.endswith("yes"))

    def split_questions(self, text):
        return [text]

    def retrieve(self, question, index):
        term = int(compute_word_ids(question.text, find_words(question.text))[-1])
        slots = index.load_slots(index.read_postings({term: 100})[0].tolist())
        statements = [s for s in slots if s.intent != "asks" and s.role == "user"]
        return Retrieval(extra_passages=[Hit(slot, 1.0) for slot in statements])

    def respond(self, question, retrieval, passages):
        return select_listing([], passages) if question.mode == "erasure" else Response([], None, 1)


@pytest.fixture
def chat(db):
    with MemChat(db, network=ScriptedNetwork()) as bot:
        chat = bot.chat("home", timezone="UTC")
        for text in (SECRET, OTHER):
            chat.remember(text, "Ana", NOW)
        yield chat


@pytest.fixture(params=["say", "respond"])
def send(request, chat):
    def send_message(text, speaker="Ana", at=NOW, role="user"):
        if request.param == "say":
            return chat.say(text, speaker, at, role=role)
        return chat.respond(chat.remember(text, speaker, at, role=role))

    return send_message


def list_texts(chat):
    return [memory.text for memory in chat.history()]


def test_a_request_shows_the_messages_and_a_yes_erases_them(chat, send, store_bytes):
    proposal = send(REQUEST)
    assert (proposal.kind, proposal.memory) == ("confirm", None)
    assert [memory.text for memory in proposal.evidence] == [SECRET]
    assert list_texts(chat) == [SECRET, OTHER]
    assert send("yes").text == "Forgotten: 1 message erased."
    assert list_texts(chat) == [OTHER]
    assert b"padlock" not in store_bytes()


def test_any_other_message_declines(chat, send):
    send(REQUEST)
    assert send("no").text.endswith(KEPT)
    send("yes")
    assert list_texts(chat) == [SECRET, OTHER, "no", "yes"]


def test_a_question_declines_too(chat, send):
    send(REQUEST)
    send("which van?")
    send("yes")
    assert SECRET in list_texts(chat)


@pytest.mark.parametrize(("extra_seconds", "is_kept"), [(0, False), (1, True)])
def test_a_request_expires(chat, send, extra_seconds, is_kept):
    send(REQUEST)
    send("yes", at=NOW + CONFIRMATION_TIMEOUT + timedelta(seconds=extra_seconds))
    assert (SECRET in list_texts(chat)) == is_kept


def test_only_the_requester_can_confirm(chat, send):
    send(REQUEST)
    send("yes", "Bo")
    send("yes", role="assistant")
    assert SECRET in list_texts(chat)
    send("yes")
    assert SECRET not in list_texts(chat)


def test_a_second_request_replaces_the_first(chat, send):
    send(REQUEST)
    send("forget the van")
    send("yes")
    assert list_texts(chat) == [SECRET]


def test_a_request_without_a_match_is_not_stored(chat, send):
    assert send("forget my passport").kind == "unknown"
    send("yes")
    assert list_texts(chat) == [SECRET, OTHER, "yes"]


def test_a_member_cannot_erase_the_messages_of_another(chat, send):
    refusal = send(REQUEST, "Bo")
    assert (refusal.kind, refusal.evidence) == ("chat", [])
    chat.remember("I oiled the padlock", "Bo", NOW)
    assert [memory.speaker for memory in send(REQUEST, "Bo").evidence] == ["Bo"]
    send("yes", "Bo")
    assert list_texts(chat) == [SECRET, OTHER]


def test_the_owner_can_erase_any_message(chat, send):
    chat.set_me("Bo")
    send(REQUEST, "Bo")
    send("yes", "Bo")
    assert list_texts(chat) == [OTHER]


def test_an_admin_can_erase_any_message(chat):
    for text in (REQUEST, "yes"):
        chat.respond(chat.remember(text, "Bo", NOW), is_admin=True)
    assert list_texts(chat) == [OTHER]


def test_questions_and_assistant_turns_that_repeat_a_fact_are_erased_with_it(chat, send):
    chat.remember("is it still 7720?", "Ana", NOW)
    chat.remember("It is 7720.", "Bot", NOW, role="assistant")
    assert len(send(REQUEST).evidence) == 3
    assert send("yes").text == "Forgotten: 3 messages erased."
    assert list_texts(chat) == [OTHER]


@pytest.mark.parametrize(
    ("text", "role"),
    [
        (REQUEST, "assistant"),
        (format_forwarded_text(REQUEST, "Carla"), "user"),
        (f"maybe {REQUEST}", "user"),
    ],
    ids=["assistant", "forwarded", "improbable"],
)
def test_other_text_is_no_request(chat, send, text, role):
    assert send(text, role=role).kind == "noted"
    send("yes")
    assert list_texts(chat) == [SECRET, OTHER, text, "yes"]


def test_a_forwarded_yes_does_not_confirm(chat, send):
    send(REQUEST)
    send(format_forwarded_text("yes", "Carla"))
    assert SECRET in list_texts(chat)


def test_a_remembered_request_is_only_stored(chat, send):
    chat.remember(REQUEST, "Ana", NOW)
    send("yes")
    assert list_texts(chat) == [SECRET, OTHER, REQUEST, "yes"]


def test_a_message_erased_in_the_meantime_does_not_expose_a_newer_one(chat, send):
    (proposed,) = send("forget the van").evidence
    chat.forget(proposed.id)
    chat.remember("I keep bees", "Bo", NOW)
    send("yes")
    assert list_texts(chat)[:2] == [SECRET, "I keep bees"]


def test_a_message_edited_in_the_meantime_is_erased_by_its_key(chat, send):
    (proposed,) = send(REQUEST).evidence
    chat.remember("the padlock is 7702", "Ana", NOW, proposed.key)
    send("yes")
    assert list_texts(chat) == [OTHER]


def test_an_edit_does_not_confirm(chat):
    edited = chat.remember("hmm", "Ana", NOW)
    chat.say(REQUEST, "Ana", NOW)
    chat.say("yes", "Ana", NOW, edited.key)
    assert list_texts(chat) == [SECRET, OTHER, "yes"]
