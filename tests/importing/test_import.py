import random
from datetime import UTC, datetime
from importlib.metadata import EntryPoint
from pathlib import Path

import pytest

from memchat import MemChatError, extensions
from memchat.formats import Entry, Format
from memchat.generalization.memory import ChatMemory
from memchat.importing.positional_keys import compute_text_fingerprint
from tests.importing.helpers import create_telegram_export, forget_text, format_whatsapp, list_texts

WHATSAPP_EXPORT = Path(__file__).with_name("exports") / "WhatsApp Chat with Mum.txt"


def test_import_keeps_speakers_and_times_and_counts_skipped_entries(small_bot, chat):
    report = small_bot.import_files(WHATSAPP_EXPORT, timezone="Asia/Tokyo")
    assert (report.imported, report.files[0].speakers) == (10, {"Mum": 5, "Ana": 5})
    assert report.skipped == {"system notice": 1, "media without text": 1, "deleted message": 1}
    assert next(chat.history()).at.isoformat() == "2026-02-27T18:02:00+09:00"
    again = small_bot.import_files(WHATSAPP_EXPORT, timezone="America/Lima")
    assert (again.imported, again.already_there, list_texts(chat).count("ok")) == (0, 10, 2)
    assert chat.stats().timezone == "Asia/Tokyo"


def test_a_question_is_answered_from_an_import(bot):
    bot.import_files(WHATSAPP_EXPORT, me="Ana")
    assert "19 March" in bot.chat().ask("when is Mum's hospital appointment").answer


def test_a_dry_run_and_a_bad_file_change_nothing(small_bot, tmp_path):
    (bad := tmp_path / "bad.csv").write_text("at,text\n" + "2024-01-01,fine\n" * 600 + "soon,x\n")
    options = {"timezone": "Asia/Tokyo", "me": "Ana"}
    report = small_bot.import_files(WHATSAPP_EXPORT, dry_run=True, **options)
    assert (report.imported, report.files[0].preview[1].text) == (10, "Yes! Train gets in at 11:40")
    with pytest.raises(MemChatError, match="bad.csv, line 602"):
        small_bot.import_files(WHATSAPP_EXPORT, bad, **options)
    with pytest.raises(MemChatError, match="--me 'Anna' matches no speaker.*'Ana', 'Mum'"):
        small_bot.import_files(WHATSAPP_EXPORT, me="Anna")
    assert (small_bot.chats(), small_bot.chat().stats().timezone) == ([], None)


@pytest.mark.parametrize("seed", range(12))
def test_overlapping_exports_add_what_is_new_and_nothing_that_was_forgotten(
    import_text, chat, seed
):
    rng = random.Random(seed)
    minutes = sorted(rng.randrange(25) for _ in range(60))
    rows = [
        (n, f"{rng.choice('AB')}: {rng.choice(['ok', f'fact {i}'])}") for i, n in enumerate(minutes)
    ]
    start, stop = rng.randrange(20), rng.randrange(35, 60)
    start = minutes.index(minutes[start])
    import_text("one/_chat.txt", format_whatsapp(*rows[:stop]))
    forgotten = rng.sample([text for text in list_texts(chat) if text != "ok"], 4)
    for text in forgotten:
        forget_text(chat, text)
    assert import_text("renamed.txt", format_whatsapp(*rows[start:])).imported == 60 - stop
    assert import_text("all.txt", format_whatsapp(*rows)).imported == 0
    expected = [line for _, line in rows if line[3:] not in forgotten]
    assert [f"{memory.speaker}: {memory.text}" for memory in chat.history()] == expected
    assert len({memory.conversation for memory in chat.history()}) == 1


def test_a_full_export_spans_two_disjoint_exports(import_text, chat):
    rows = [(n, f"{'AB'[n % 2]}: fact {n}") for n in range(12)]
    import_text("a.txt", format_whatsapp(*rows[:4]))
    import_text("a.txt", format_whatsapp(*rows[6:9]))
    forget_text(chat, "fact 7")
    assert [import_text("a.txt", format_whatsapp(*rows)).imported for _ in range(2)] == [5, 0]
    assert list_texts(chat) == [f"fact {n}" for n in range(12) if n != 7]


def test_an_export_that_starts_inside_a_minute(import_text, chat):
    rows = [(0, "A: one"), (0, "A: secret"), (0, "A: three"), (1, "B: four")]
    import_text("a.txt", format_whatsapp(*rows[1:]))
    forget_text(chat, "secret")
    assert import_text("a.txt", format_whatsapp(*rows)).imported == 1
    forget_text(chat, "one")
    assert (import_text("a.txt", format_whatsapp(*rows)).imported, list_texts(chat)) == (
        0,
        ["three", "four"],
    )


def test_a_renamed_contact_and_an_edit_add_nothing(import_text, chat, store_bytes):
    import_text(
        "a.txt",
        format_whatsapp((0, "+44 77: hello"), (1, "Me: hi"), (2, "Me: yes"), (3, "Me: xyloq")),
    )
    later = (0, "Mum: hello"), (1, "Me: hi"), (2, "Me: yes"), (3, "Me: 6 <This message was edited>")
    report = import_text("a.txt", format_whatsapp(*later))
    assert (report.imported, report.updated, list_texts(chat)) == (
        0,
        1,
        ["hello", "hi", "yes", "6"],
    )
    assert b"xyloq" not in store_bytes()


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.txt", format_whatsapp((0, "A: xyloquartz"), (0, "A: two"))),
        ("a.json", create_telegram_export(1, "xyloquartz", "two")),
        ("a.txt", "xyloquartz\ntwo"),
        ("a.csv", "at,text\n2024-01-01,xyloquartz\n2024-01-02,two"),
    ],
)
def test_forgotten_messages_are_skipped_unless_restored(
    import_text, chat, store_bytes, name, content
):
    import_text(name, content)
    keys = [memory.key for memory in chat.history()]
    assert chat.forget_many(keys=keys) == 2
    assert b"xyloquartz" not in store_bytes()
    assert import_text(name, content).skipped == {"forgotten earlier": 2}
    assert import_text(name, content, restore_forgotten=True).imported == 2
    assert list_texts(chat) == ["xyloquartz", "two"]
    assert [memory.key for memory in chat.history()] == keys


def test_the_key_of_a_timed_message_does_not_derive_from_its_text(import_text, small_bot):
    for word in ("one", "two"):
        import_text("a.txt", format_whatsapp((0, f"A: {word}")), chat=word)
        import_text("a.csv", f"at,text\n2024-01-01 10:00,{word}", chat=word)
    first, second = ([m.key for m in small_bot.chat(name).history()] for name in ("one", "two"))
    assert first == second


def test_the_key_of_a_note_cannot_confirm_a_guessed_secret(import_text, chat):
    import_text("notes.txt", "My PIN is 4821")
    (memory,) = chat.history()
    guesses = [f"My PIN is {pin:04}" for pin in range(10_000)]
    matches = [text for text in guesses if memory.key.endswith(compute_text_fingerprint(text))]
    assert "My PIN is 4821" in matches
    assert len(matches) > 20


def test_notes_that_were_rearranged_add_only_their_new_lines(import_text, chat):
    import_text("notes.txt", "a\nb\nsecret\nc\n")
    forget_text(chat, "secret")
    import_text("notes.txt", "new top\na\nb\nsecret\nc\nnew end\n")
    import_text("notes.txt", "secret\nc\nb\na\n")
    import_text("other.txt", "unrelated\nlines\n")
    assert list_texts(chat) == ["a", "b", "c", "new top", "new end", "unrelated", "lines"]


def test_notes_from_one_template_are_separate_conversations(import_text, chat):
    import_text("monday.txt", "# Diary\n## Done\nsecret")
    forget_text(chat, "secret")
    import_text("monday.txt", "# Diary\n## Done\nsecret\nswam")
    assert import_text("tuesday.txt", "# Diary\n## Done\nran\nread").imported == 4


def test_the_other_phones_export_adds_nothing(import_text):
    def format_export(*names):
        return format_whatsapp(*((n, f"{names[n % 2]}: fact {n}") for n in range(6)))

    import_text("WhatsApp Chat with Mum.txt", format_export("Mum", "Ana"))
    assert (
        import_text("WhatsApp Chat with Annie.txt", format_export("Carol", "Annie")).imported == 0
    )


def test_conversations_do_not_collide_and_are_not_neighbors(import_text, chat, small_bot):
    for name in ("Mum", "Dad"):
        rows = (0, "Me: Happy new year"), (0, f"{name}: from {name}"), (1, f"{name}: ok")
        assert import_text(f"{name}/_chat.txt", format_whatsapp(*rows)).imported == 3
    for chat_id in (1, 2):
        assert (
            import_text(
                "result.json", create_telegram_export(chat_id, "same", f"in {chat_id}")
            ).imported
            == 2
        )
    conversation = {memory.id: memory.conversation for memory in chat.history()}
    assert len(set(conversation.values())) == 4
    hit = chat.recall("from Dad", k=1)[0]
    assert [memory.text for memory in chat.context(hit.id, 5)] == [
        "Happy new year",
        "from Dad",
        "ok",
    ]
    encoder = small_bot.network.encoder_name
    with ChatMemory(small_bot._store, "default").search_transaction(encoder) as (_, index):
        for slot in index.load_slots(index.find_latest(99)):
            neighbor_ids = [
                memory.message_id for memory in index.load_slots(index.find_neighbors([slot], 2))
            ]
            neighbor_ids += [slot.previous_message_id or slot.message_id]
            assert {conversation[id_] for id_ in neighbor_ids} == {conversation[slot.message_id]}


def test_an_edit_replaces_the_text_and_an_older_export_does_not_undo_it(import_text, chat):
    import_text("a.json", create_telegram_export(1, "at five"))
    assert (
        import_text(
            "a.json", create_telegram_export(1, "at six", edited="2024-03-26T10:00:00")
        ).updated
        == 1
    )
    assert import_text("a.json", create_telegram_export(1, "at five")).imported == 0
    assert (
        import_text(
            "a.json", create_telegram_export(1, "at half five", edited="2024-03-26T09:00:00")
        ).updated
        == 0
    )
    assert list_texts(chat) == ["at six"]


def test_an_import_matches_a_live_bots_keys(import_text, small_bot):
    live = small_bot.chat("telegram:-1005")
    live.remember("one", key="1", at=datetime.fromtimestamp(1_711_400_760, UTC))
    live.forget(key="2")
    import_text("a.json", create_telegram_export(5, "one", "two", "three"), chat=live.name)
    assert list_texts(live) == ["one", "three"]


def test_split_gives_equal_titles_separate_stable_chats(import_text, small_bot):
    small_bot.chat("Club").remember("my own")
    chats = [
        create_telegram_export(1, "a", name="Club"),
        create_telegram_export(2, "b", name="Club"),
    ]
    import_text("result.json", {"chats": {"list": chats}}, split=True)
    import_text("result.json", create_telegram_export(2, "b", "c", name="Renamed"), split=True)
    small_bot.import_files(WHATSAPP_EXPORT, split=True, chat="phone")
    first_texts = {name: list_texts(small_bot.chat(name))[:2] for name in small_bot.chats()}
    assert first_texts.pop("phone/Mum")
    assert first_texts == {"Club": ["my own"], "Club (2)": ["a"], "Club (3)": ["b", "c"]}


def test_me_is_one_person_across_apps_and_later_messages(import_text, chat):
    chat.remember("typed before")
    import_text(
        "a.txt", format_whatsapp((0, "Ana Lima: in WhatsApp"), (0, "Mum: hers")), me="ana lima"
    )
    import_text("a.json", create_telegram_export(1, "in Telegram"), me="Ana")
    import_text("b.json", [{"role": "user", "content": "to a model"}])
    chat.say("typed after")
    import_text("notes.txt", "his", speaker="Ben")
    own_texts = {memory.text for memory in chat.history(speaker_id=chat.stats().me_id)}
    assert own_texts == set(list_texts(chat)) - {"hers", "his"}
    assert (chat.stats().me, chat.stats().me_id) == ("Ana", "Ana Lima")


def test_the_repeated_hour_keeps_its_order(import_text, chat):
    times = ["01:50", "01:10", "01:55", "02:05"]
    text = "".join(f"27/10/2024, {time} - A: {n}\n" for n, time in enumerate(times))
    import_text("a.txt", text, timezone="Europe/London")
    assert list_texts(chat) == ["0", "1", "2", "3"]


def test_an_interrupted_import_resumes(import_text, chat):
    def raise_interrupt(progress):
        if progress.stage == "importing" and progress.done:
            raise KeyboardInterrupt

    text = format_whatsapp(*((n // 7, "A: ok") for n in range(400)))
    with pytest.raises(KeyboardInterrupt):
        import_text("a.txt", text, progress=raise_interrupt)
    stored, updates = chat.stats().messages, []
    assert 0 < stored < 400
    assert import_text("a.txt", text, progress=updates.append).imported == 400 - stored
    assert (chat.stats().messages, updates[-1]) == (400, ("importing", 400, 400))


def test_a_list_of_paths_gets_a_clear_error(small_bot):
    with pytest.raises(MemChatError, match=r"not list; .*import_files\(\*paths\)"):
        small_bot.import_files([WHATSAPP_EXPORT])


class UppercaseFormat(Format):
    @staticmethod
    def recognises(source):
        return source.suffix == ".upper"

    def read(self):
        return (Entry(line.lower()) for line in self.source.lines())


def test_a_plugin_format_works_beside_a_broken_one(import_text, chat, monkeypatch):
    entries = extensions.find_entry_points(extensions.FORMATS) | {
        "broken": EntryPoint("broken", "no_such_module:Thing", extensions.FORMATS),
        "uppercase": EntryPoint("uppercase", f"{__name__}:UppercaseFormat", extensions.FORMATS),
    }
    monkeypatch.setattr(extensions, "find_entry_points", lambda group: entries)
    (note,) = import_text("a.upper", "HELLO").notes
    assert ("'broken' does not load" in note, list_texts(chat)) == (True, ["hello"])
    assert import_text("a.upper", "HELLO", format="notes").files[0].format == "notes"
