"""Which rows of a file with no ids are new, stored or forgotten."""

from itertools import count

import pytest

from memchat.importing import planning
from memchat.importing.positional_keys import compute_text_fingerprint
from tests.importing.helpers import forget_text, format_csv, format_whatsapp, list_texts

CHAT_ROWS = [(7 * n, f"{('Mum', 'Me')[n % 2]}: fact {n}") for n in range(12)]


def forget_all(chat):
    chat.forget_many(keys=[memory.key for memory in chat.history()])


def find_collision(text):
    candidates = (f"note {number}" for number in count())
    fingerprint = compute_text_fingerprint(text)
    return next(other for other in candidates if compute_text_fingerprint(other) == fingerprint)


@pytest.mark.parametrize(
    "edited",
    [
        "secret\nnew\na\nb",
        "new\nsecret\na\nb",
        "a\nnew\nb\nsecret",
        "new\na\nb",
        "SECRET!\na\nb\nnew",
    ],
)
def test_a_line_beside_a_forgotten_note_is_added_without_it(import_text, chat, edited):
    import_text("notes.txt", "secret\na\nb")
    forget_text(chat, "secret")
    assert [import_text("notes.txt", edited).imported for _ in range(2)] == [1, 0]
    assert list_texts(chat) == ["a", "b", "new"]


def test_a_line_that_collides_with_a_forgotten_one_is_held_back_and_named(import_text, chat):
    import_text("notes.txt", "a\nsecret\nb")
    forget_text(chat, "secret")
    edited = f"a\n{find_collision('secret')}\nsecret\nb"
    (report,) = import_text("notes.txt", edited).files
    assert [message.text for message in report.held_back] == edited.split("\n")[1:3]
    assert list_texts(chat) == ["a", "b"]
    assert import_text("notes.txt", edited, restore_forgotten=True).imported == 2
    assert import_text("notes.txt", edited).already_there == 4


def test_a_collision_is_new_while_the_forgotten_line_keeps_its_neighbors(import_text, chat):
    import_text("notes.txt", "a\nsecret\nb")
    forget_text(chat, "secret")
    import_text("notes.txt", f"a\nsecret\nb\n{find_collision('secret')}")
    assert list_texts(chat) == ["a", "b", find_collision("secret")]


@pytest.mark.parametrize("name", ["renamed.txt", "moved/notes.txt"])
@pytest.mark.parametrize("content", ["secret", "secret\nother", "a\nsecret\nb\nc"])
def test_a_forgotten_document_stays_out_under_another_path(import_text, chat, name, content):
    import_text("notes.txt", content)
    forget_all(chat)
    assert import_text(name, content).imported == 0


def test_an_edited_copy_does_not_restore_a_forgotten_line(import_text, chat):
    import_text("notes.txt", "a\nb\nsecret\nc\nd")
    forget_text(chat, "secret")
    for _ in range(2):
        import_text("copy.txt", "a\nb\nsecret\ne\nf")
    assert "secret" not in list_texts(chat)
    assert list_texts(chat)[-2:] == ["e", "f"]


@pytest.mark.parametrize("clock", ["", " 10:30"])
def test_a_copy_beside_its_table_does_not_restore_a_forgotten_row(
    small_bot, chat, write_file, clock
):
    table = f"date,note\n2026-01-05{clock},ran\n2026-01-06{clock},secret\n2026-01-07{clock},swam"
    directory = write_file("all/log.csv", table).parent
    small_bot.import_files(directory)
    forget_text(chat, "secret")
    write_file("all/backup.csv", table)
    for _ in range(2):
        small_bot.import_files(directory)
        assert "secret" not in list_texts(chat)


def test_equal_notes_of_different_days_are_both_kept(import_text):
    for name in ("2026-01-05.md", "2026-01-06.md"):
        assert import_text(name, "took the pill\nwalked the dog").imported == 2


def test_a_new_date_in_front_matter_adds_and_restores_nothing(import_text, chat):
    import_text("plan.md", "---\ndate: 2026-01-05\n---\nfirst\nsecret")
    forget_text(chat, "secret")
    import_text("plan.md", "---\ndate: 2026-02-09\n---\nfirst\nsecret\nnew")
    assert list_texts(chat) == ["first", "new"]


def test_one_unreadable_file_does_not_hide_a_directorys_notes(small_bot, chat, write_file):
    directory = write_file("all/plain.txt", "feed the hens").parent
    (directory / "wide.txt").write_text("water the beans", "utf-16")
    notes = " ".join(small_bot.import_files(directory).notes)
    assert list_texts(chat) == ["feed the hens"]
    assert "wide.txt" in notes and "--encoding" in notes


def test_a_renamed_heading_does_not_restore_a_forgotten_item(import_text, chat):
    import_text("notes.md", "# Cottage\n- the code is 7731\n- bins on Friday")
    forget_all(chat)
    import_text("notes.md", "# Cabin\n- the code is 7731\n- bins on Friday")
    assert "7731" not in " ".join(list_texts(chat))


@pytest.mark.parametrize("is_one_import", [True, False])
def test_files_with_one_name_keep_the_lines_that_they_share(
    small_bot, chat, write_file, is_one_import
):
    paths = [
        write_file(f"people/{name}/about.txt", f"Vegetarian\nPlays chess\nHas a cat\nIs {name}")
        for name in ("Ida", "Raj")
    ]
    for _ in range(2):
        for path in [paths[0].parents[1]] if is_one_import else paths:
            small_bot.import_files(path)
        assert (len(list_texts(chat)), list_texts(chat).count("Vegetarian")) == (8, 2)


def test_equal_files_of_one_import_keep_every_line(small_bot, write_file, tmp_path):
    for name in ("ida", "raj"):
        write_file(f"all/{name}.txt", "Vegetarian\nPlays chess")
        write_file(f"all/{name}.csv", "date,note\n2026-01-05,ran\n2026-01-06,swam")
    assert [small_bot.import_files(tmp_path / "all").imported for _ in range(2)] == [8, 0]


def test_a_moved_directory_adds_only_its_new_lines(import_text, chat):
    import_text("old/vault/home.txt", "a\nb\nc\nd")
    assert import_text("new/vault/home.txt", "a\nb\nedited\nd").imported == 1
    assert import_text("new/vault/home.txt", "a\nx\ny\nz").imported == 3


def test_a_conversation_inserted_into_a_list_keeps_every_message(import_text):
    def create_conversations(*topics):
        return [
            [{"role": "user", "content": text} for text in ("hi", "help me", topic)]
            for topic in topics
        ]

    assert import_text("chats.json", create_conversations("a", "b", "b")).imported == 9
    assert import_text("chats.json", create_conversations("new", "a", "b", "b")).imported == 3
    assert import_text("chats.json", create_conversations("new", "a", "b", "b")).imported == 0


@pytest.mark.parametrize("forgotten_count", [0, 3, 12])
def test_an_export_from_another_time_zone_adds_only_what_is_new(import_text, chat, forgotten_count):
    import_text("a.txt", format_whatsapp(*CHAT_ROWS), timezone="Europe/London")
    chat.forget_many(keys=[memory.key for memory in chat.history()][:forgotten_count])
    expected = [*list_texts(chat), "new"]
    in_delhi = [(minutes + 330, line) for minutes, line in [*CHAT_ROWS, (99, "Me: new")]]
    import_text("a.txt", format_whatsapp(*in_delhi), timezone="Asia/Kolkata")
    assert list_texts(chat) == expected


@pytest.mark.parametrize("row_count", [1, 4, 12])
def test_a_renamed_contact_does_not_restore_a_forgotten_chat(import_text, chat, row_count):
    export = format_whatsapp(*CHAT_ROWS[:row_count])
    import_text("WhatsApp Chat with +44 77.txt", export.replace("Mum", "+44 77"))
    forget_all(chat)
    import_text("WhatsApp Chat with Mum.txt", export + format_whatsapp((99, "Mum: new")))
    assert list_texts(chat) == ["new"]


def test_a_forgotten_chat_does_not_block_another_from_the_same_period(import_text, chat):
    import_text("WhatsApp Chat with Mum.txt", format_whatsapp(*CHAT_ROWS))
    forget_all(chat)
    rows = [(5 * n, f"Dad: other {n}") for n in range(12)]
    assert import_text("WhatsApp Chat with Dad.txt", format_whatsapp(*rows)).imported == 12


def test_one_greeting_sent_to_two_people_is_kept_twice(import_text):
    for minutes, name in enumerate(["Mum", "Dad"], 1):
        rows = (0, "Me: Happy new year"), (minutes, f"{name}: thanks from {name}")
        assert import_text("_chat.txt", format_whatsapp(*rows)).imported == 2


def test_an_older_export_does_not_undo_an_edit(import_text, chat):
    original = format_whatsapp((0, "A: hi"), (1, "B: at five"), (2, "A: ok"), (3, "B: bye"))
    edited = original.replace("at five", "at six <This message was edited>")
    for export in (original, edited, original):
        import_text("WhatsApp Chat with B.txt", export)
    assert list_texts(chat) == ["hi", "at six", "ok", "bye"]


def test_a_large_table_sorted_by_sender_keeps_every_row(bot, write_file):
    rows = [(minutes, f"{sender}: present") for sender in "AB" for minutes in range(4_400)]
    assert (
        bot.import_files(write_file("log.csv", format_csv(*rows)), dry_run=True).imported == 8_800
    )


def test_a_table_that_gains_a_sender_adds_exactly_their_rows(import_text, chat):
    rows = [(minutes, f"{sender}: present") for sender in "AB" for minutes in range(9)]
    import_text("a.csv", format_csv(*rows[:9]))
    forget_text(chat, "present")
    assert import_text("all.csv", format_csv(*reversed(rows))).imported == 9
    assert chat.stats(speaker="A").messages == 8


def test_the_comparisons_of_a_directory_import_grow_linearly(bot, write_file, monkeypatch):
    calls, compare = [], planning.compare_conversations
    monkeypatch.setattr(
        planning, "compare_conversations", lambda *pair: calls.append(pair) or compare(*pair)
    )
    paths = [write_file(f"all/{n}/notes.txt", f"Diary\nDone\nitem {n}") for n in range(400)]
    assert bot.import_files(paths[0].parents[1], dry_run=True).imported == 1_200
    assert len(calls) <= 400
