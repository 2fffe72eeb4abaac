import json
import tracemalloc

import pytest

from memchat import MemChatError
from memchat.formats import archives, json_stream, source
from tests.formats.files import create_zip

CHAT = "25/03/2024, 21:05 - Mum: hello\n"


def test_skips_attachments_beside_a_chat(read_export):
    attachments = {"list.txt": "milk", "a.csv": "a,b", "a.jpg": b"\xff\xd8", "a.zip": "broken"}
    files = {"_chat.txt": CHAT, "__MACOSX/._chat.txt": b"\0\5", **attachments}
    (message,), _ = read_export("WhatsApp Chat - Mum (2).zip", create_zip(files))
    assert (message.text, message.conversation.title) == ("hello", "Mum")


def test_reads_nested_archives_and_archived_notes(read_export):
    inner = create_zip({"_chat.txt": CHAT})
    assert len(read_export("all.zip", create_zip({"a.zip": inner, "b.zip": inner}))[0]) == 2
    assert (
        len(
            read_export(
                "notes.zip", create_zip({"a.txt": "milk", "more/b.md": "eggs", "c.md": "x"})
            )[0]
        )
        == 3
    )


@pytest.mark.parametrize(
    ("name", "content", "expected_error"),
    [
        (
            "a.zip",
            lambda: create_zip({"b.zip": create_zip({"c.zip": create_zip({"d.txt": CHAT})})}),
            "2 deep",
        ),
        ("a.zip", lambda: create_zip({"a.txt": b"\n" * 21_000_000}), "400 times its size"),
        ("a.zip", lambda: create_zip({"_chat.txt": CHAT})[:-30], "not a complete zip"),
        ("a.zip", lambda: create_zip({"a.jpg": "x"}), "nothing in it"),
        ("a.zip", lambda: create_zip({"_chat.txt": CHAT.encode() + b"\xe9"}), "_chat.txt, line 2"),
        ("a.json", lambda: "[" * 500_000, "nested more than"),
        ("a.json", lambda: '{"settings": 1}', "no format that memchat recognises"),
        ("a.pdf", lambda: "%PDF-1.7", "no format that memchat recognises"),
    ],
)
def test_unreadable_input_is_rejected_with_its_cause(read_export, name, content, expected_error):
    with pytest.raises(MemChatError, match=expected_error):
        read_export(name, content())


@pytest.mark.parametrize(
    ("module", "limit", "name", "content"),
    [
        (archives, "MAX_MEMBER_COUNT", "a.zip", create_zip({f"{n}.txt": "x" for n in range(101)})),
        (archives, "MAX_UNCOMPRESSED_BYTES", "a.zip", create_zip({"a.txt": "x" * 101})),
        (source, "MAX_LINE_CHARACTERS", "a.txt", "x" * 101),
        (json_stream, "MAX_ITEM_CHARACTERS", "a.json", json.dumps({"text": "x" * 101})),
    ],
    ids=["members", "bytes", "line", "item"],
)
def test_enforces_limits(read_export, monkeypatch, module, limit, name, content):
    monkeypatch.setattr(module, limit, 100)
    with pytest.raises(MemChatError, match="limit of 100"):
        read_export(name, content)


def test_memory_use_is_independent_of_file_size(bot, tmp_path):
    def measure_peak_memory(count):
        message = {"type": "message", "date_unixtime": "1711400700", "text": "word " * 800}
        messages = [message | {"id": number} for number in range(count)]
        (path := tmp_path / "result.json").write_text(json.dumps({"id": 1, "messages": messages}))
        tracemalloc.start()
        assert bot.import_files(path, dry_run=True).imported == count
        (_, peak_bytes), _ = tracemalloc.get_traced_memory(), tracemalloc.stop()
        return peak_bytes

    measure_peak_memory(1)  # loads the parsers
    assert measure_peak_memory(2_400) < 1.3 * measure_peak_memory(600)
