import csv
import io
import json
from dataclasses import replace
from datetime import UTC, datetime

import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from memchat import MemChat, MemChatError, Message

CHARACTERS = st.characters(codec="utf-8") | st.sampled_from("'=+-@\",;\r\n\t \0\u200e\ufeff\\")
STRINGS = st.text(CHARACTERS, max_size=8)
NUMBERS = st.integers(-(2**63), 2**63 - 1) | st.floats(allow_nan=False, allow_infinity=False)
SCALARS = st.none() | st.booleans() | NUMBERS | STRINGS
MESSAGES = st.builds(
    Message,
    st.text(CHARACTERS, max_size=30).filter(str.strip),
    speaker=st.none() | STRINGS,
    speaker_id=st.none() | STRINGS,
    role=st.sampled_from(["user", "assistant"]),
    at=st.datetimes(datetime(1800, 1, 1), datetime(2200, 1, 1), timezones=st.just(UTC))
    | st.just(datetime(2024, 10, 27, 1, 30, tzinfo=UTC)),
    key=st.none() | STRINGS,
    conversation=st.none() | STRINGS,
    metadata=st.none() | st.dictionaries(STRINGS.filter(str.strip), SCALARS, max_size=3),
    expires_at=st.sampled_from([None, datetime(2300, 1, 1, tzinfo=UTC)]),
)


def export_text(bot, **options):
    bot.export(file := io.StringIO(newline=""), **options)
    return file.getvalue()


@pytest.mark.parametrize("format", ["jsonl", "csv"])
@seed(7)
@settings(max_examples=25, deadline=None, database=None)
@given(
    st.dictionaries(STRINGS, st.lists(MESSAGES, min_size=1, max_size=6), min_size=1, max_size=3),
    st.sampled_from([None, "Europe/London"]),
    st.sampled_from([None, "Ana"]),
)
def test_an_export_imports_back_identically(tmp_path_factory, format, chats, zone, me):
    def read_contents(bot):
        return {
            name: (
                chat.stats().me,
                [vars(replace(memory, id=0, at=str(memory.at))) for memory in chat.history()],
            )
            for name in bot.chats()
            for chat in [bot.chat(name)]
        }

    directory = tmp_path_factory.mktemp("stores")
    with MemChat(directory / "a.db") as first, MemChat(directory / "b.db") as second:
        for name, messages in chats.items():
            first.chat(name, zone).set_me(me)
            first.chat(name).remember_many(messages)
        (path := directory / f"all.{format}").write_bytes(
            export_text(first, format=format).encode()
        )
        second.import_files(path)
        assert read_contents(second) == read_contents(first)
        assert export_text(second) == export_text(first)
        assert first.import_files(path).imported == 0


def test_no_cell_is_a_formula(bot):
    texts = ["=1+1", "+1", "-1", "@SUM(A1)", " =1", "\t=1"]
    bot.chat("=chat").remember_many([Message(text, speaker="=A1") for text in texts])
    rows = list(csv.DictReader(io.StringIO(export_text(bot, format="csv").lstrip("\ufeff"))))
    assert [row["text"] for row in rows] == [f"'{text}" for text in texts]
    assert (rows[0]["chat"], rows[0]["speaker"]) == ("'=chat", "'=A1")


def test_one_chat_can_be_copied_without_overwriting_and_several_stay_separate(bot, tmp_path):
    for name in "ab":
        bot.chat(name).remember(f"from {name}", key="1", at=datetime(2024, 1, 1 + (name == "b")))
    (single_chat := tmp_path / "one.jsonl").write_text(export_text(bot, chat="a"))
    (both := tmp_path / "both.jsonl").write_text(export_text(bot))
    assert [bot.import_files(single_chat, chat="b").imported for _ in range(2)] == [1, 0]
    assert [memory.text for memory in bot.chat("b").history()] == ["from a", "from b"]
    assert bot.import_files(both, chat="c").files[0].chats == {"a": 1, "b": 1}


def test_a_message_of_brackets_is_not_counted_as_nesting(bot, tmp_path):
    bot.chat("a").remember("[" * 100_000)
    (path := tmp_path / "a.jsonl").write_text(export_text(bot))
    assert bot.import_files(path).already_there == 1


@pytest.mark.parametrize("file", ["all.jsonl", io.BytesIO()])
def test_export_to_anything_but_a_text_file_gets_a_clear_error(bot, file):
    with pytest.raises(MemChatError, match="file must be an open text file"):
        bot.export(file)


@pytest.mark.parametrize("extra_fields", [{}, {"key": "7"}, {"me": "Eve", "timezone": "UTC"}])
def test_a_foreign_chat_field_does_not_select_a_chat(bot, tmp_path, extra_fields):
    record = {"chat": "discord:42", "sender": "Eve", "text": "the gate is open", **extra_fields}
    (path := tmp_path / "dump.jsonl").write_text(json.dumps(record))
    assert bot.import_files(path).files[0].chats == {"default": 1}
    assert (bot.chats(), bot.chat().me) == (["default"], None)
