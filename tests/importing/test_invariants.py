"""A first import keeps every row, a later one adds exactly what is new, and what was forgotten
stays out. A row may be held back only if a tombstone could be its own, and must then be named.
"""

import random
from collections import Counter
from itertools import count
from operator import itemgetter

import pytest

from memchat.importing.positional_keys import compute_text_fingerprint
from tests.importing.helpers import START, format_csv, format_whatsapp, list_texts

SEEDS = range(12)
ROUND_COUNT = 6
ZONE_OFFSETS = {"UTC": 0, "Asia/Kolkata": 330, "America/Lima": -300}


def create_texts(rng):
    return (rng.choice(["ok", f"fact {number}", f"fact {number}"]) for number in count())


def forget_sample(rng, chat):
    memories = list(chat.history())
    sample = rng.sample(memories, min(len(memories), rng.choice([0, 1, 3, 3, 100])))
    chat.forget_many(keys=[memory.key for memory in sample])
    return sample


def check_invariants(stored, held_back, exported, forgotten):
    """Takes multisets of rows. `exported` has every row that any file so far held."""
    expected = exported - forgotten
    assert not stored - expected, "a row was duplicated or restored"
    assert not expected - stored - held_back, "a row was dropped without being named"


def count_timed_rows(messages):
    return Counter(
        (int((message.at.replace(tzinfo=None) - START).total_seconds()) // 60, message.text)
        for message in messages
    )


@pytest.mark.parametrize("seed", SEEDS)
def test_edited_notes(small_bot, chat, write_file, seed):
    rng = random.Random(seed)
    texts = create_texts(rng)
    documents = {f"{name}/profile.txt": ["shared line", "common line"] for name in "abc"}
    exported, forgotten, held_back = Counter(), Counter(), Counter()
    for round_number in range(ROUND_COUNT):
        for name, lines in documents.items():
            unique_lines = [line for line in lines if line.startswith("fact")]
            if unique_lines and rng.random() < 0.5:
                lines.remove(rng.choice(unique_lines))
            for _ in range(rng.randrange(4)):
                lines.insert(rng.randint(0, len(lines)), text := next(texts))
                exported[text] += 1
            if rng.random() < 0.3:
                rng.shuffle(lines)
            path = write_file(f"notes/{name}", "\n".join(lines))
        if round_number == 0:
            exported.update(["shared line", "common line"] * len(documents))
        report = small_bot.import_files(path.parents[1])
        named = Counter(message.text for file in report.files for message in file.held_back)
        assert set(map(compute_text_fingerprint, named)) <= set(
            map(compute_text_fingerprint, forgotten)
        )
        held_back |= named
        check_invariants(Counter(list_texts(chat)), held_back, exported, forgotten)
        forgotten.update(memory.text for memory in forget_sample(rng, chat))


@pytest.mark.parametrize("seed", SEEDS)
def test_overlapping_chat_exports(import_text, chat, seed):
    rng = random.Random(seed)
    texts = create_texts(rng)
    minutes = sorted(rng.randrange(120) for _ in range(160))
    rows = [(minute, rng.choice(["Me", "{contact}"]), next(texts)) for minute in minutes]
    first, last, forgotten = 60, 100, Counter()
    chat_zone = "UTC"
    for round_number in range(ROUND_COUNT):
        # Each export holds whole minutes at its start, and overlaps the middle of the chat.
        start, stop = minutes.index(minutes[rng.randint(0, 60)]), rng.randint(100, 160)
        first, last = min(first, start), max(last, stop)
        zone = rng.choice(list(ZONE_OFFSETS)) if round_number else chat_zone
        contact = rng.choice(["Mum", "+44 77", "Carol"])
        export = format_whatsapp(
            *(
                (minute + ZONE_OFFSETS[zone], f"{who}: {text}")
                for minute, who, text in rows[start:stop]
            )
        )
        name = rng.choice(["_chat.txt", f"WhatsApp Chat with {contact}.txt"])
        report = import_text(name, export.format(contact=contact), timezone=zone)
        assert report.files[0].held_back == []
        exported = Counter((minute, text) for minute, _, text in rows[first:last])
        check_invariants(count_timed_rows(chat.history()), Counter(), exported, forgotten)
        forgotten += count_timed_rows(forget_sample(rng, chat))


@pytest.mark.parametrize("seed", SEEDS)
def test_reordered_tables(import_text, chat, seed):
    rng = random.Random(seed)
    texts = create_texts(rng)
    rows, forgotten = [], Counter()
    for _ in range(ROUND_COUNT):
        rows += [(rng.randrange(40), rng.choice("ABC"), next(texts)) for _ in range(15)]
        rng.shuffle(rows)
        rows.sort(key=itemgetter(rng.randrange(3)))
        export = format_csv(*((minute, f"{sender}: {text}") for minute, sender, text in rows))
        report = import_text("log.csv", export, timezone="UTC")
        held_back = count_timed_rows(report.files[0].held_back)
        assert {minute for minute, _ in held_back} <= {minute for minute, _ in forgotten}
        exported = Counter((minute, text) for minute, _, text in rows)
        check_invariants(count_timed_rows(chat.history()), held_back, exported, forgotten)
        forgotten += count_timed_rows(forget_sample(rng, chat))
