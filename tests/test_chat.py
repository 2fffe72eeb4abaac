from datetime import UTC, datetime, timedelta

import pytest

from memchat import MemChat, MemChatError, Message


def list_texts(chat):
    return [memory.text for memory in chat.history()]


def test_a_memory_round_trips(db):
    text = "  Zoë's 🔑\r\n\x00 «код» 'x'; DROP TABLE texts; -- "
    at = datetime(2031, 5, 6, 7, 8, 9, 10, tzinfo=UTC)
    with MemChat(db) as bot:
        stored = bot.chat("a").remember(text, speaker="Ana", speaker_id="7", at=at, key="k")
    with MemChat(db) as bot:
        (memory,) = bot.chat("a").history()
    assert memory == stored
    assert (memory.text, memory.speaker, memory.speaker_id) == (text, "Ana", "7")
    assert (memory.at, memory.key, memory.role) == (at, "k", "user")


def test_omitted_fields_get_defaults(chat):
    first, second = chat.remember("one", speaker="Ana"), chat.remember("one")
    assert first.speaker_id == "Ana"
    assert first.key != second.key
    assert abs(first.at - datetime.now(UTC)) < timedelta(minutes=1)


def test_no_path_means_the_data_directory(tmp_path):
    with MemChat() as bot:
        assert bot.path == tmp_path / "home" / "memory.db"


def test_history_is_by_time_then_arrival_across_pages(small_bot):
    chat, noon = small_bot.chat("a"), datetime(2030, 1, 1, 12)
    assert chat.remember_many(Message(f"note {n}", at=noon) for n in range(1100)) == 1100
    chat.remember("earlier", at=noon - timedelta(days=1))
    assert list_texts(chat) == ["earlier", *(f"note {n}" for n in range(1100))]
    assert [memory.text for memory in chat.history(last=2)] == ["note 1098", "note 1099"]


def test_naive_times_are_read_in_the_stored_time_zone(db):
    with MemChat(db) as bot:
        bot.chat("a", timezone="Asia/Tokyo")
    with MemChat(db) as bot:
        memory = bot.chat("a").remember("x", at=datetime(2030, 1, 1, 9))
        assert memory.at == datetime(2030, 1, 1, 0, tzinfo=UTC)
        with pytest.raises(MemChatError, match="not a time zone"):
            bot.chat("a", timezone="../Mars")


def test_the_same_key_edits_and_keeps_id_and_time(chat):
    first = chat.remember("tea at four", key="m1", at=datetime(2030, 1, 1))
    second = chat.remember("tea at five", key="m1", at=datetime(2030, 6, 1))
    assert (second.id, second.at) == (first.id, first.at)
    assert list_texts(chat) == ["tea at five"]


def test_a_forgotten_key_stays_forgotten_until_the_chat_is_cleared(chat):
    chat.forget(chat.remember("secret", key="m1").id)
    assert chat.forget(key="deleted before it came") is False
    assert chat.remember("secret", key="m1") is None
    assert chat.remember_many([Message("late", key="deleted before it came")]) == 0
    assert list_texts(chat) == []
    chat.clear()
    assert chat.remember("secret", key="m1").text == "secret"


def test_ids_are_never_reused(chat):
    first = chat.remember("one")
    chat.clear()
    assert chat.remember("two").id > first.id


def test_chats_are_isolated(small_bot):
    mine, theirs = small_bot.chat("a'%"), small_bot.chat("")
    memory = mine.remember("Rosa went to the attic.", speaker="Ana", key="k")
    theirs.remember("Omar went to the barn.", key="k")
    assert theirs.recall("Rosa attic") == []
    assert theirs.ask("Where is Rosa?").answer != "attic"
    assert (theirs.stats().messages, theirs.stats().speakers) == (1, 0)
    with pytest.raises(MemChatError, match="no message"):
        theirs.forget(memory.id)
    assert small_bot.chats() == ["", "a'%"]
    assert theirs.clear() == 1
    assert small_bot.chats() == ["a'%"]
    assert mine.recall("attic") == [memory]


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"text": ""}, "empty"),
        ({"text": " \n\t"}, "empty"),
        ({"text": "x" * 100_001}, "100,001 characters; the limit is 100,000"),
        ({"text": None}, "must be a string"),
        ({"text": "caf\udce9"}, "not valid Unicode"),
        ({"text": "x", "at": "next week"}, "must be a datetime"),
        ({"text": "x", "at": 2030}, "must be a datetime"),
        ({"text": "x", "at": datetime.min}, "year 1"),
        ({"text": "x", "role": "system"}, "role"),
    ],
)
def test_bad_input_is_rejected_and_changes_nothing(bot, chat, fields, cause):
    for call in (chat.say, chat.remember):
        with pytest.raises(MemChatError, match=cause):
            call(**fields)
    with pytest.raises(MemChatError, match=f"message 2: .*{cause}"):
        chat.remember_many([Message("fine"), Message(**fields)])
    assert bot.chats() == []


def test_an_iterator_keeps_what_came_before_its_bad_message(chat):
    with pytest.raises(MemChatError, match="message 3"):
        chat.remember_many(Message(text) for text in ["a", "b", "", "c"])
    assert list_texts(chat) == ["a", "b"]


def test_say_stores_the_question_and_ask_stores_nothing(small_bot):
    chat = small_bot.chat("a")
    assert chat.ask("Where is Rosa?").memory is None
    assert list_texts(chat) == []
    reply = chat.say("Where is Rosa?")
    assert (reply.kind, reply.answer, reply.evidence) == ("unknown", None, [])
    assert list(chat.history()) == [reply.memory]


def test_a_closed_bot_raises(bot, chat):
    bot.close()
    with pytest.raises(MemChatError, match="closed"):
        chat.remember("x")


def test_a_network_can_be_passed_in(small_bot, tmp_path, small_model):
    with MemChat(tmp_path / "other.db", network=small_bot.network) as bot:
        bot.chat().remember("Rosa went to the attic.")
        assert bot.network is small_bot.network
        assert bot.chat().ask("Where is Rosa?").answer == "attic"
    with pytest.raises(MemChatError, match="either 'model' or 'network'"):
        MemChat(tmp_path / "other.db", small_model, network=small_bot.network)


def test_store_messages_loads_no_model_and_is_atomic(chat, monkeypatch):
    monkeypatch.delattr("memchat.pipeline.load_network")
    chat.forget(key="0")
    stored = chat.store_messages(Message(f"note {n}", key=str(n)) for n in range(100))
    assert stored == [None, *chat.history()]
    with pytest.raises(MemChatError, match="message 2"):
        chat.store_messages(Message(text) for text in ["valid", ""])
    assert chat.stats().messages == 99


def test_respond_answers_a_stored_message_and_keeps_a_later_edit(small_bot):
    chat = small_bot.chat("a")
    texts = ["Rosa went to the attic.", "Where is Rosa?"]
    statement, question = chat.store_messages(map(Message, texts))
    chat.index_backlog()
    chat.remember("Rosa went to the barn.", key=statement.key)
    assert chat.respond(statement).kind == "noted"
    reply = chat.respond(question)
    assert (reply.answer, reply.memory) == ("barn", question)
    assert list_texts(chat) == ["Rosa went to the barn.", "Where is Rosa?"]


def test_the_last_statement_skips_questions_small_talk_and_assistants(chat):
    assert chat.find_last_statement() is None
    first = chat.remember("My PIN is 4821.", "Ana")
    second = chat.remember("I parked on level three.", "Ben")
    chat.remember("Your car is on level three.", role="assistant")
    chat.remember_many(Message(text, speaker="Ana") for text in ["What is my PIN?", "thanks"] * 20)
    assert chat.find_last_statement() == second
    assert chat.find_last_statement(speaker_id="Ana") == first
    assert chat.find_last_statement(speaker_id="Cai") is None
