"""Tables, role lists and notes."""

import csv
import io
import json
from datetime import datetime

import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from memchat import MemChatError
from memchat.formats.times import parse_time

CELLS = st.text('ab,;|\t"\n é', max_size=12).map(lambda text: f"x{text}x")


@seed(7)
@settings(max_examples=100, deadline=None, database=None)
@given(
    st.lists(st.tuples(st.datetimes(datetime(1990, 1, 1), datetime(2060, 1, 1)), CELLS, CELLS)),
    st.sampled_from(",;\t|"),
    st.sampled_from(["", "\ufeff", "Messages\n\n", "sep=;\n", "Our chat, 2024,,\n"]),
    st.sampled_from([("at", "speaker", "text"), ("Timestamp", " From ", "MESSAGE")]),
    st.sampled_from(["\n", "\r\n"]),
)
def test_csv_dialects_round_trip(read_export, rows, delimiter, preamble, header, end):
    writer = csv.writer(saved := io.StringIO(), delimiter=delimiter, lineterminator=end)
    writer.writerows([header, *rows[:1], (), ("", "", ""), *rows[1:]])
    messages, _ = read_export("a.csv", preamble + saved.getvalue())
    assert [(message.at, message.speaker, message.text) for message in messages] == rows


@pytest.mark.parametrize(
    "timestamp",
    ["2024-03-25 21.05.00", "Mon 25/03/2024 21:05", "21:05 25.03.24", "3/25/24, 9:05 PM"],
)
def test_parses_spreadsheet_timestamps(read_export, timestamp):
    assert read_export("a.csv", f"when;text\n{timestamp};x")[0][0].at == datetime(
        2024, 3, 25, 21, 5
    )


def test_csv_date_order_is_inferred_or_rejected(read_export):
    table = "Date;Time;Text\n03.04.2024;9:30 PM;a\n"
    with pytest.raises(MemChatError, match="a.csv, line 2: .*--date-order"):
        read_export("a.csv", table)
    messages, _ = read_export("a.csv", table + "13.01.2024;;b\n")
    assert [message.at for message in messages] == [
        datetime(2024, 4, 3, 21, 30),
        datetime(2024, 1, 13),
    ]


@pytest.mark.parametrize(
    ("content", "expected_error"),
    [
        ("a,b\n1,2\n", "line 1: no header names a text column"),
        ("who,text\nAna,fine\nAna,one, two\n", "line 3: the row has 3 cells and the header 2"),
        ('who,text\nAna,"open\nBen,x\n', "line 2: .*quote left open"),
        ('at,text\n2024-01-01,"a\nb"\nsoon,c\n', "line 4: cannot read 'soon' as a date"),
        ("text\nfine\ncafé\n".encode("cp1252"), "line 3: this is not UTF-8.*--encoding"),
        ("text\nfine\n".encode("utf-16"), "line 1: this is not UTF-8.*--encoding"),
        ("", "the file is empty"),
    ],
)
def test_invalid_csv_error_names_the_line_and_the_cause(read_export, content, expected_error):
    with pytest.raises(MemChatError, match=f"a.csv(, |: ){expected_error}"):
        read_export("a.csv", content)


def test_uses_the_specified_encoding(read_export):
    (message,), _ = read_export("a.csv", "text\ncafé".encode("utf-16"), encoding="utf-16")
    assert message.text == "café"


@pytest.mark.parametrize(
    "timestamp",
    [1711400700, "1711400700000", "1711400700000000", "2024-03-25T21:05:00Z"]
    + ["Mon, 25 Mar 2024 23:05 GMT+2", "March 25, 2024 at 9:05\u202fPM UTC"],
)
def test_parses_timestamp_formats(timestamp):
    assert parse_time(timestamp).timestamp() == 1711400700


@pytest.mark.parametrize(
    "timestamp", ["25 March", "21:05", "46095.39", "03 04 2024", "25 March 2024 21:05 IST"]
)
def test_rejects_incomplete_or_ambiguous_timestamps(timestamp):
    with pytest.raises(ValueError, match="cannot read"):
        parse_time(timestamp)


TURNS = [
    {"role": "system", "content": "Be brief."},
    {"role": "user", "content": [{"type": "text", "text": "I live in Faro"}, {"type": "image"}]},
    {"role": "assistant", "tool_calls": []},
    {"role": "assistant", "content": "Lovely."},
]


@pytest.mark.parametrize(
    ("content", "conversations"),
    [
        (TURNS, 1),
        ({"model": "m", "messages": TURNS}, 1),
        ("\n".join(map(json.dumps, TURNS)), 1),
        ([TURNS, TURNS], 2),
        ([{"messages": TURNS}] * 2, 2),
        (f"{json.dumps({'messages': TURNS})}\n\n" * 3, 3),
    ],
)
def test_reads_role_lists_in_every_layout(read_export, content, conversations):
    messages, _ = read_export("a.json", content)
    expected = [("user", None, "I live in Faro"), ("assistant", "Assistant", "Lovely.")]
    assert [
        (message.role, message.speaker, message.text) for message in messages
    ] == expected * conversations
    assert len({message.conversation for message in messages}) == conversations


def test_notes_are_lines_with_wrapped_sentences_rejoined(read_export):
    wrapped = (
        "The spare key for the back door is with the people at number nine, who\nare in on Fridays."
    )
    messages, _ = read_export("a.txt", f"\ufeffMessage\r\n---\r\n\r\n- milk\r\n- eggs\r\n{wrapped}")
    texts = ["Message", "- milk", "- eggs", wrapped.replace("\n", " ")]
    assert [message.text for message in messages] == texts


def test_splits_an_oversized_text(read_export):
    messages, _ = read_export("a.json", [{"role": "user", "content": "word " * 50_000}])
    assert (len(messages), " ".join(message.text for message in messages)) == (
        3,
        ("word " * 50_000)[:-1],
    )


@pytest.mark.parametrize(
    "timestamp", ["20240325210500", 20240325210500, "202403252105", "20240325210500000"]
)
def test_parses_compact_timestamps(timestamp):
    assert parse_time(timestamp) == datetime(2024, 3, 25, 21, 5)


def test_joins_compact_date_and_time_columns(read_export):
    (message,), _ = read_export("a.csv", "date,time,text\n20240325,210500,x")
    assert message.at == datetime(2024, 3, 25, 21, 5)


@pytest.mark.parametrize("timestamp", ["20241325210500", "202413252105", "17114007000"])
def test_rejects_numbers_that_are_no_plausible_time(timestamp):
    with pytest.raises(ValueError, match="cannot read"):
        parse_time(timestamp)


@pytest.mark.parametrize(
    "record",
    [
        {"chat": "work", "key": "1", "user": "Ida", "me": "Ida", "text": "hi"},
        {"chat": {"id": 5, "title": "work"}, "from": {"id": 1, "first_name": "Ida"}, "text": "hi"},
    ],
)
def test_a_foreign_chat_field_is_only_a_conversation_title(read_export, record):
    (message,), _ = read_export("a.jsonl", record)
    assert (message.exported, message.conversation.title, message.speaker) == (None, "work", "Ida")


def test_notes_around_a_table_in_a_text_file_are_kept(read_export):
    table = "date,note\n2024-03-25,swam\n"
    messages, _ = read_export("a.txt", f"Lock is 0042\n\n{table}")
    assert [(message.text, message.at) for message in messages] == [
        ("Lock is 0042", None),
        ("swam", datetime(2024, 3, 25)),
    ]
    assert read_export("a.txt", f"{table}\nLock is 0042")[0][-1].text == "Lock is 0042"
    assert read_export("a.csv", f"My log\n{table}")[1] == ["line above the header"]


def test_composed_and_decomposed_names_are_one_speaker(read_export):
    messages, _ = read_export("a.csv", "sender,text\nRen\u00e9e,a\nRene\u0301e,b")
    assert {message.speaker for message in messages} == {"Ren\u00e9e"}
