"""Which files of a directory or an archive are imported."""

import zipfile

import pytest

from memchat import MemChatError
from tests.formats.files import create_zip, set_zip_flags

HEADER = "25/03/2024, 21:05 - Mum: "
CHAT = f"{HEADER}hello\n"
OTHER_CHAT = f"{HEADER}another chat\n"
ENCRYPTED_ZIP = set_zip_flags(create_zip({"a.txt": "locked"}), 0x1)
TELEGRAM = {"messages": [{"date_unixtime": "1711400700", "text": "hello"}]}
CHATGPT = [
    {"mapping": {"a": {"message": {"author": {"role": "user"}, "content": {"parts": ["hello"]}}}}}
]
ATTACHMENTS = {
    "WhatsApp Chat with Bo.txt": OTHER_CHAT,
    "WhatsApp Chat with Al.zip": create_zip({"_chat.txt": OTHER_CHAT}),
    "list.txt": "an attachment",
    "locked.zip": ENCRYPTED_ZIP,
    "deep.zip": create_zip({"a.zip": create_zip({"b.zip": create_zip({"c.txt": "deep"})})}),
}
EXPORTS = {
    "telegram": {"result.json": TELEGRAM}
    | {f"chats/chat_1/files/{name}": content for name, content in ATTACHMENTS.items()},
    "whatsapp": ATTACHMENTS
    | {"Mum.txt": CHAT + "".join(f"{HEADER}{name} (file attached)\n" for name in ATTACHMENTS)},
    "chatgpt": {"conversations.json": CHATGPT, "user.json": {"id": 1}, "uploads/a.txt": "upload"},
}


@pytest.mark.parametrize("files", EXPORTS.values(), ids=EXPORTS)
def test_skips_attachments_but_reads_other_notes(read_export, read_directory, files):
    files = {f"export/{name}": content for name, content in files.items()} | {"note.md": "figs"}
    texts, notes = read_directory(files)
    assert sorted(texts) == ["figs", "hello"]
    assert not [note for note in notes if note.startswith("Not read")]
    messages, _ = read_export("all.zip", create_zip(files))
    assert sorted(message.text for message in messages) == ["figs", "hello"]


def test_every_sibling_in_a_whatsapp_directory_is_an_attachment(read_directory):
    assert read_directory({"_chat.txt": CHAT} | ATTACHMENTS, "WhatsApp Chat - Mum")[0] == ["hello"]


def test_an_export_does_not_hide_the_notes_beside_it(read_directory):
    files = {"chat.txt": CHAT, "result.json": TELEGRAM, "whatsapp chat ideas.txt": "figs"}
    assert read_directory(files | {"more/a.md": "van"})[0] == ["hello", "hello", "figs", "van"]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("b.md", "café".encode("utf-16"), "not UTF-8"),
        ("b.txt", "fine\ncafé".encode("cp1252"), "line 2: this is not UTF-8"),
        ("b.csv", "x,y\n1,2", "no header names a text column"),
        ("b.json", '{"a": ', "not valid"),
        ("b.zip", ENCRYPTED_ZIP, "password"),
        ("b.zip", "truncated", "not a complete zip"),
    ],
    ids=["utf-16", "cp1252", "csv", "json", "encrypted", "truncated"],
)
def test_an_unreadable_file_is_reported_and_the_rest_is_read(read_directory, name, content, cause):
    texts, (note,) = read_directory({"a.md": "figs", name: content, "c.txt": "van"})
    assert texts == ["figs", "van"]
    assert name in note and cause in note
    with pytest.raises(MemChatError, match=cause):
        read_directory({name: content}, "alone")


def test_a_nested_archive_is_decompressed_once(read_export, monkeypatch):
    inner = create_zip({f"{number}.txt": f"note {number}" for number in range(50)})
    outer = create_zip({"inner.zip": inner})
    read_sizes = []
    original_read = zipfile.ZipExtFile.read

    def record_read(stream, size=-1):
        data = original_read(stream, size)
        read_sizes.append(len(data) if stream.name == "inner.zip" else 0)
        return data

    monkeypatch.setattr(zipfile.ZipExtFile, "read", record_read)
    assert len(read_export("outer.zip", outer)[0]) == 50
    assert sum(read_sizes) == len(inner)
