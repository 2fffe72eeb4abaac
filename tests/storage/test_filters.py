from datetime import UTC, date, datetime, timedelta

import pytest

from memchat import MemChatError, Message
from memchat.generalization import inverted_index
from memchat.storage.sqlite import index


@pytest.fixture
def chat(small_bot):
    chat = small_bot.chat("a", timezone="Asia/Tokyo")
    chat.remember(
        "the kettle leaks xyloquartz", "Ben", datetime(2024, 3, 1, 23, 59), speaker_id="7"
    )
    chat.remember("a new kettle", "Benny", datetime(2024, 3, 2), speaker_id="7")
    later = (datetime(2024, 4, 1) + timedelta(minutes=n) for n in range(600))
    chat.remember_many(Message("kettle", speaker="Ana", at=at) for at in later)
    return chat


@pytest.mark.parametrize(
    ("filters", "speakers"),
    [
        ({"speaker": "ben"}, ["Ben"]),
        ({"speaker_id": "7"}, ["Ben", "Benny"]),
        ({"until": date(2024, 3, 1)}, ["Ben"]),
        ({"since": date(2024, 3, 2), "until": datetime(2024, 4, 1)}, ["Benny", "Ana"]),
        ({"speaker": "Ana", "until": date(2024, 3, 31)}, []),
        ({"speaker": ""}, []),
    ],
)
def test_filters_mean_the_same_everywhere(chat, monkeypatch, filters, speakers):
    monkeypatch.setattr(
        inverted_index, "MAX_POSTINGS_PER_TERM", 5
    )  # so a filter applied late finds nothing
    listed = list(chat.history(**filters))
    assert [memory.speaker for memory in listed] == speakers
    assert set(chat.recall("kettle", k=2, **filters)) == set(listed)
    assert list(chat.history(1, **filters)) == listed[-1:]
    assert chat.stats(**filters).messages == chat.forget_many(**filters) == len(listed)
    assert chat.stats().messages == 602 - len(listed)


def test_a_broad_filter_finds_an_old_message_among_better_matches(chat, monkeypatch):
    monkeypatch.setattr(index, "POST_FILTER_THRESHOLD", 100)
    chat.remember_many(Message(f"note {n}", speaker="Ben") for n in range(200))
    found = chat.recall("kettle", speaker="Ben")
    assert found[0] == next(chat.history())
    assert {memory.speaker for memory in found} == {"Ben"}


def test_forgetting_many_erases_and_tombstones_across_pages(chat, store_bytes):
    key = next(chat.history()).key
    assert chat.forget_many(since=date(2024, 1, 1)) == 602
    assert (chat.was_forgotten(key), chat.get(key), chat.recall("kettle")) == (True, None, [])
    assert b"xyloquartz" not in store_bytes()


@pytest.mark.parametrize(
    "filters",
    [{}, {"speaker": None}, {"keys": "abc"}, {"keys": ["a"], "speaker": "Ana"}, {"since": "2024"}]
    + [{"since": date(2024, 2, 1), "until": date(2024, 1, 1)}],
)
def test_an_ambiguous_erasure_is_rejected(bot, filters):
    bot.chat().remember("kept", key="a")
    with pytest.raises(MemChatError):
        bot.chat().forget_many(**filters)
    assert bot.chat().get("a").text == "kept"


@pytest.mark.parametrize(
    ("zone", "transition"),
    [
        ("America/Santiago", datetime(2026, 4, 5, 3, tzinfo=UTC)),  # 23:00 to 24:00 occurs twice
        ("America/Santiago", datetime(2026, 9, 6, 4, tzinfo=UTC)),  # 00:00 to 01:00 is skipped
        ("America/Havana", datetime(2026, 11, 1, 5, tzinfo=UTC)),  # 00:00 to 01:00 occurs twice
        ("America/Nuuk", datetime(2026, 3, 29, 1, tzinfo=UTC)),  # 23:00 to 24:00 is skipped
    ],
)
def test_each_message_near_a_clock_change_matches_only_its_local_date(bot, zone, transition):
    chat = bot.chat("a", timezone=zone)
    times = [transition + timedelta(minutes=30 * step) for step in range(-5, 6)]
    memories = chat.store_messages(Message("x", at=at) for at in times)
    for day in {memory.at.date() for memory in memories}:
        expected = [memory.id for memory in memories if memory.at.date() == day]
        assert [memory.id for memory in chat.history(since=day, until=day)] == expected
    assert chat.stats(since=times[4], until=times[5]).messages == 2
