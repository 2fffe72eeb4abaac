"""End-to-end tests of the shipped network, through the public API."""

from datetime import datetime, timedelta
from itertools import product

import pytest

from memchat import MemChat, Message

START = datetime(2029, 10, 3, 18, 30)


def send_statements(chat, *texts, speaker=None):
    for day, text in enumerate(texts):
        assert chat.say(text, speaker=speaker, at=START + timedelta(days=day)).kind == "noted"


def test_it_learns_in_one_run_and_answers_in_the_next(db):
    with MemChat(db) as bot:
        send_statements(
            bot.chat("a"),
            "My name is Ottoline.",
            "The boat shed's padlock password is Kelp-Ünder_77!x",
            "I work at the ferry terminal.",
            "The flare gun is in the orange crate.",
            "I saw the optician yesterday.",
            "Quit that job, I'm at the lighthouse museum now.",
            "We carried the orange crate down to the jetty.",
        )
    with MemChat(db) as bot:
        ask = bot.chat("a").ask
        assert ask("What's my name?").answer == "Ottoline"
        assert ask("what is the password for the padlock").answer == "Kelp-Ünder_77!x"
        assert "lighthouse museum" in ask("Where do I work?").answer
        assert "ferry terminal" in ask("Where did I work before?").answer
        assert ask("When did I see the optician?").answer == "6 October 2029"
        chain = ask("Where is the flare gun?")
        assert "jetty" in chain.answer
        assert {4, 7} <= {memory.id for memory in chain.evidence}
        assert 0.5 < chain.confidence <= 1
        unknown = ask("What is my blood type?")
        assert (unknown.kind, unknown.answer, unknown.evidence) == ("unknown", None, [])


@pytest.mark.parametrize("text", ["hi", "thanks", "what can you do?"])
def test_small_talk_gets_a_reply(chat, text):
    reply = chat.say(text)
    assert (reply.kind, reply.answer) == ("chat", None)
    assert reply.text


def test_my_refers_to_the_askers_id_not_their_name(chat):
    chat.say("My peg is number 14.", speaker="Jo", speaker_id="1")
    chat.say("My peg is number 62.", speaker="Jo", speaker_id="2")
    assert "14" in chat.ask("Which peg is mine?", speaker="Joanna", speaker_id="1").answer
    assert "62" in chat.ask("Which peg is mine?", speaker="Jo", speaker_id="2").answer


def test_an_assistant_is_recalled_but_does_not_override_a_person(chat):
    chat.remember("The regatta starts at Gull Point.")
    chat.remember("The regatta now starts at Seal Rock.", role="assistant")
    assert chat.ask("Where does the regatta start?").answer == "Gull Point"
    assert chat.recall("Seal Rock", k=1)[0].role == "assistant"


def test_a_question_is_not_a_fact(chat):
    for _ in range(2):
        chat.say("is the oar in the boathouse?")
    assert chat.say("where is the oar?").kind == "unknown"


def test_yesterday_is_read_in_the_chats_time_zone(bot):
    chat = bot.chat("a", timezone="Pacific/Auckland")
    chat.remember("I varnished the mast yesterday.", at=datetime.fromisoformat("2029-03-09T20:00Z"))
    assert chat.ask("When did I varnish the mast?").answer == "9 March 2029"


def test_a_fact_is_found_among_distractors_and_duplicates(chat):
    chat.remember("The tide tables are pinned inside the galley door.", at=START)
    distractors = product(["Ines", "Kurt", "Bao"], ["mended", "sold", "painted", "lost"], range(30))
    chat.remember_many(
        Message(f"{person} {verb} {n} lobster pots.") for person, verb, n in distractors
    )
    chat.remember_many(Message("I really must look at the tide tables.") for _ in range(50))
    assert "galley door" in chat.ask("Where are the tide tables?").answer
    results = chat.recall("lobster pots", k=300)
    assert len({memory.id for memory in results}) == 300
    assert [memory.score for memory in results] == sorted(
        (memory.score for memory in results), reverse=True
    )


def test_the_last_sentence_of_the_longest_message_is_searchable(chat):
    ending = " The harbour master's call sign is Vixen-9."
    log = " ".join(f"Entry {n}: the wind backed and the sea stayed calm." for n in range(3000))
    memory = chat.remember(log[: 100_000 - len(ending)] + ending)
    other = chat.remember("The harbour was calm today.", at=START - timedelta(days=9000))
    assert set(chat.recall("wind and calm sea")) == {memory, other}
    assert chat.recall("call sign", k=1) == [memory]
    assert chat.ask("What is the harbour master's call sign?").answer == "Vixen-9"


@pytest.mark.parametrize(
    ("query", "expected_index"),
    [
        ("护照", 0),
        ("猫", 1),
        ("会議", 2),
        ("パスワード", 3),
        ("ключи", 4),
        ("서울", 5),
        ("مفتاح", 6),
    ],
)
def test_any_script_is_found_by_its_words(chat, query, expected_index):
    texts = [
        "我的护照在蓝色的抽屉里。",
        "邻居的猫叫小白。",
        "明日の会議は三時からです。",
        "新しいパスワードは冷蔵庫に貼ってあります。",
        "Ключи лежат под ковриком.",
        "다음 주에 서울에 갑니다.",
        "وضعت مفتاح السيارة في الدرج",
        "The passport is with the cat.",
    ]
    chat.remember_many([Message(text) for text in texts])
    assert chat.recall(query, k=1)[0].text == texts[expected_index]
