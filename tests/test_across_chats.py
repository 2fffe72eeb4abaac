"""The calls that reach several chats."""

import pytest

from memchat import InputError

TEXTS = {
    "home": ["the ferry leaves from the harbour", "we need milk", "the cat has a vet visit"],
    "work": ["the ferry was late", "the report is due", "lunch is at noon"],
    "secret": ["the ferry leaves from the harbour at dawn"],
}
QUERY = "ferry leaves harbour"


@pytest.fixture
def filled_bot(small_bot):
    for name, texts in TEXTS.items():
        for text in texts:
            small_bot.chat(name).remember(text, metadata={"source": name})
    return small_bot


def test_the_named_chats_rank_as_one_chat_would(filled_bot):
    for text in TEXTS["home"] + TEXTS["work"]:
        filled_bot.chat("merged").remember(text)
    expected = [(m.text, m.score) for m in filled_bot.chat("merged").recall(QUERY)]
    for chats in (["home", "work"], ["work", "empty", "home", "work"]):
        memories = filled_bot.recall(QUERY, chats=chats)
        assert [(m.text, m.score) for m in memories[:2]] == expected[:2]
        assert [m.chat for m in memories[:2]] == ["home", "work"]
        assert {m.chat for m in memories} == {"home", "work"}


def test_filters_and_k_apply_across_chats(filled_bot):
    (memory,) = filled_bot.recall(QUERY, ["home", "work"], k=1, metadata={"source": "work"})
    assert memory.text == "the ferry was late"
    assert filled_bot.recall(QUERY, []) == filled_bot.recall(QUERY, ["empty", "unused"]) == []
    with pytest.raises(InputError, match="'chats' must be a list"):
        filled_bot.recall(QUERY, "home")


def test_an_unrelated_chat_does_not_displace_a_match_in_the_default_network(bot):
    bot.chat("a").remember("I had porridge for breakfast.")
    for text in ("The boiler was serviced.", "My passport is in the desk.", "Nice weather today."):
        bot.chat("b").remember(text)
    memories = bot.recall("where is my passport?", chats=["a", "b"])
    assert (len(memories), memories[0].text) == (4, "My passport is in the desk.")
    assert sum(memory.score for memory in memories) <= 1.001
    assert bot.recall("where is my passport?", chats=["empty", "unused"]) == []


def test_forget_speaker_erases_one_person_in_every_chat(bot, store_bytes):
    for name in "ab":
        bot.chat(name).remember("xyloquartz", "Ana", speaker_id=7)
        bot.chat(name).remember("a namesake", "Ana", speaker_id=8)
    assert (bot.forget_speaker(7), bot.forget_speaker("7")) == (2, 0)
    assert b"xyloquartz" not in store_bytes()
    with pytest.raises(InputError, match="speaker_id must be a string"):
        bot.forget_speaker(None)
    assert [bot.chat(name).stats().messages for name in "ab"] == [1, 1]
