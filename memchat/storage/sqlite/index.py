"""The `SearchIndex` protocol: one encoder's slots for one chat."""

import json
import struct
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from sqlite_utils import Database

from memchat.storage.records import ID_TYPE, Ids, Postings, SlotRecord, StoredSlot
from memchat.storage.sqlite.blocks import IN_LIST, BlockHeap, decode_index_block
from memchat.storage.sqlite.labels import decode_label, select_label
from memchat.storage.sqlite.postings import PostingsTable, create_entries
from memchat.storage.timestamps import MAX_TIMESTAMP, MIN_TIMESTAMP

# Each index has a range of row ids in `slots`. A slot's id is its offset in that range.
ROWS_PER_INDEX = 2**32
POST_FILTER_THRESHOLD = 50_000  # messages; above it, filtering candidates beats listing matches
# start, stop, the two probabilities, and the byte lengths of the intent, words and terms
_SLOT_HEADER = struct.Struct("<IIddBII")


class SqliteSearchIndex:
    def __init__(
        self, db: Database, chat_id: int | None, encoder: str, condition: str | None
    ) -> None:
        """`condition` is the filter, as SQL on the columns of `messages`."""
        self._db, self._chat_id, self._encoder = db, chat_id, encoder
        self._is_filtered, self._condition = condition is not None, condition or "1"
        row = db.execute(
            "SELECT id, revision, size, shard_count FROM indexes WHERE chat = ? AND encoder = ?",
            [chat_id, encoder],
        ).fetchone()
        self._id: int | None = row[0] if row else None
        self.revision: int = row[1] if row else 0
        self.size: int = row[2] if row else 0
        self._postings = PostingsTable(db, self._id, row[3] if row else 0)

    @property
    def last_slot_id(self) -> int:
        (row_id,) = self._db.execute(
            "SELECT max(id) FROM slots WHERE id >= ? AND id < ?",
            [self._first_row_id, self._first_row_id + ROWS_PER_INDEX],
        ).fetchone()
        return int(row_id or 0) % ROWS_PER_INDEX

    @cached_property
    def is_post_filtered(self) -> bool:
        select = f"SELECT 1 FROM messages WHERE chat = ? AND {self._condition} LIMIT 1 OFFSET ?"
        return self._is_filtered and bool(
            self._db.execute(select, [self._chat_id, POST_FILTER_THRESHOLD]).fetchone()
        )

    def add_slots(
        self, slots_by_message_id: Mapping[int, Sequence[SlotRecord]], revision: int
    ) -> None:
        if self._id is None:
            self._id = self._db.execute(
                "INSERT INTO indexes (chat, encoder) VALUES (?, ?)", [self._chat_id, self._encoder]
            ).lastrowid
            self._postings = PostingsTable(self._db, self._id, 0)
        heap, rows, terms = BlockHeap(self._db, "index_blocks"), [], {}
        pairs = ((id_, slot) for id_, slots in slots_by_message_id.items() for slot in slots)
        for slot_id, (message_id, slot) in enumerate(pairs, self.last_slot_id + 1):
            block_id = heap.allocate_block(_encode_slot(slot)).id
            rows.append(
                (self._first_row_id + slot_id, self._id, message_id, not slot.start, block_id)
            )
            terms[slot_id] = slot.terms
        self._db.conn.executemany(
            "INSERT INTO slots (id, index_id, message, is_first, block) VALUES (?, ?, ?, ?, ?)",
            rows,
        )
        self.size += len(rows)
        self.revision = revision
        self._postings.add_entries(create_entries(terms), self.size)
        self._db.execute(
            "UPDATE indexes SET revision = ?, size = ?, shard_count = ? WHERE id = ?",
            [revision, self.size, self._postings.shard_count, self._id],
        )

    def count_postings(self, terms: Iterable[int]) -> dict[int, int]:
        return self._postings.count_postings(terms)

    def read_postings(self, limits: Mapping[int, int]) -> list[Postings]:
        if not self._is_filtered or self.is_post_filtered:
            return self._postings.read_postings(limits)
        unfiltered = self._postings.read_postings(dict.fromkeys(limits, self.size))
        return [
            postings[self._filter_mask[postings]][-limit:]
            for postings, limit in zip(unfiltered, limits.values(), strict=True)
        ]

    def find_latest(
        self, count: int, since: int = MIN_TIMESTAMP, before: int = MAX_TIMESTAMP
    ) -> list[int]:
        return self._select_slot_ids(
            "SELECT s.id FROM messages AS m CROSS JOIN slots AS s ON s.message = m.id"
            " WHERE m.chat = ? AND s.index_id = ? AND s.is_first AND m.at >= ? AND m.at < ?"
            f" AND {self._condition} ORDER BY m.at DESC, m.id DESC LIMIT ?",
            [self._chat_id, self._id, since, before, count],
        )

    def find_neighbors(self, slots: Sequence[StoredSlot], turns: int) -> list[int]:
        selects = [
            f"SELECT s.id FROM messages AS m CROSS JOIN slots AS s ON s.message IN {subquery}"
            " WHERE m.id IN (SELECT value FROM json_each(:messages))"
            " AND s.index_id = :index AND s.is_first"
            for subquery in _select_turns("<", turns) + _select_turns(">", turns)
        ]
        selects.append(
            "SELECT s.id FROM slots AS origin CROSS JOIN slots AS s"
            " ON s.id IN (origin.id - 1, origin.id + 1) AND +s.message = origin.message"
            " WHERE origin.id IN (SELECT value FROM json_each(:slots)) AND +s.index_id = :index"
        )
        parameters = {
            "index": self._id,
            "messages": json.dumps([slot.message_id for slot in slots]),
            "slots": json.dumps([self._first_row_id + slot.id for slot in slots]),
        }
        return sorted(self._select_slot_ids(" UNION ".join(selects), parameters))

    def load_slots(self, slot_ids: Iterable[int]) -> list[StoredSlot]:
        return self._load_where("s.id", [self._first_row_id + slot_id for slot_id in slot_ids])

    def load_message_slots(self, message_ids: Iterable[int]) -> list[StoredSlot]:
        return self._load_where("s.message", list(message_ids))

    @property
    def _first_row_id(self) -> int:
        return ((self._id or 0) - 1) * ROWS_PER_INDEX

    @cached_property
    def _filter_mask(self) -> NDArray[np.bool_]:
        """Whether each slot id passes the filter."""
        # One string crosses into Python much faster than one row per slot.
        (row_ids,) = self._db.execute(
            "SELECT group_concat(s.id) FROM messages AS m CROSS JOIN slots AS s ON s.message = m.id"
            f" WHERE m.chat = ? AND s.index_id = ? AND {self._condition}",
            [self._chat_id, self._id],
        ).fetchone()
        mask = np.zeros(self.last_slot_id + 1, bool)
        mask[np.fromstring(row_ids or "", np.int64, sep=",") - self._first_row_id] = True
        return mask

    def _load_where(self, column: str, values: list[int]) -> list[StoredSlot]:
        if not values:
            return []
        rows = self._db.execute(
            f"SELECT s.id, m.id, coalesce({', '.join(_select_turns('<', 1))}), m.at,"
            f" {select_label('m.speaker')}, {select_label('m.speaker_id')}, m.role,"
            " m.replies_to_erased, (SELECT data FROM index_blocks WHERE id = s.block)"
            " FROM slots AS s CROSS JOIN messages AS m ON m.id = s.message"
            f" WHERE {column} {IN_LIST} AND +s.index_id = ? AND {self._condition}",
            [json.dumps(values), self._id],
        )
        return list(map(_create_stored_slot, rows))

    def _select_slot_ids(self, sql: str, parameters: Any) -> list[int]:
        return [row_id % ROWS_PER_INDEX for (row_id,) in self._db.execute(sql, parameters)]


def erase_message_slots(db: Database, message_ids: Sequence[int]) -> None:
    """From the index of every encoder, loaded or not."""
    rows = db.execute(
        f"DELETE FROM slots WHERE message {IN_LIST} RETURNING index_id, id, block",
        [json.dumps(message_ids)],
    ).fetchall()
    heap = BlockHeap(db, "index_blocks")
    blocks = heap.read_blocks(block_id for _, _, block_id in rows)
    terms_by_index: dict[int, dict[int, Ids]] = defaultdict(dict)
    for index_id, row_id, block_id in rows:
        terms_by_index[index_id][row_id % ROWS_PER_INDEX] = decode_terms(blocks.get(block_id))
    heap.free_blocks(blocks)
    for index_id, terms in terms_by_index.items():
        for (shard_count,) in db.execute(
            "UPDATE indexes SET size = size - ? WHERE id = ? RETURNING shard_count",
            [len(terms), index_id],
        ).fetchall():
            PostingsTable(db, index_id, shard_count).remove_entries(create_entries(terms))


def erase_chat_indexes(db: Database, chat_id: int | None) -> None:
    indexes = db.execute("DELETE FROM indexes WHERE chat = ? RETURNING id, shard_count", [chat_id])
    for index_id, shard_count in indexes.fetchall():
        PostingsTable(db, index_id, shard_count).drop_postings()
        rows = db.execute(
            "DELETE FROM slots WHERE id >= ? AND id < ? RETURNING block",
            [(index_id - 1) * ROWS_PER_INDEX, index_id * ROWS_PER_INDEX],
        )
        BlockHeap(db, "index_blocks").free_blocks(block_id for (block_id,) in rows)


def decode_terms(data: bytes | None) -> Ids:
    return np.frombuffer(_decode_slot(data)[0], ID_TYPE)


def _encode_slot(slot: SlotRecord) -> bytes:
    parts = (slot.intent.encode(), slot.words.tobytes(), slot.terms.tobytes())
    header = _SLOT_HEADER.pack(
        slot.start,
        slot.stop,
        slot.question_probability,
        slot.statement_probability,
        *map(len, parts),
    )
    return b"".join([header, *parts, slot.vectors])


def _decode_slot(data: bytes | None) -> tuple[bytes, tuple[Any, ...]]:
    """The terms, and the fields of a `StoredSlot` from `start` on."""
    value = decode_index_block(data)
    *fields, intent_length, words_length, terms_length = _SLOT_HEADER.unpack_from(value)
    words_start = _SLOT_HEADER.size + intent_length
    terms_start = words_start + words_length
    vectors_start = terms_start + terms_length
    intent, words = value[_SLOT_HEADER.size : words_start].decode(), value[words_start:terms_start]
    return value[terms_start:vectors_start], (*fields, intent, words, value[vectors_start:])


def _create_stored_slot(row: Sequence[Any]) -> StoredSlot:
    row_id, message_id, previous_id, at, speaker, speaker_id, role, replies_to_erased, data = row
    return StoredSlot(
        row_id % ROWS_PER_INDEX,
        message_id,
        previous_id,
        at,
        decode_label(speaker),
        decode_label(speaker_id),
        role,
        bool(replies_to_erased),
        *_decode_slot(data)[1],
    )


def _select_turns(side: Literal["<", ">"], count: int) -> list[str]:
    """Subqueries for the turns on one side of message `m`: with its timestamp, then the rest.

    For a single comparison of (at, id), SQLite would scan every message with that timestamp.
    """
    order = "DESC" if side == "<" else "ASC"
    return [
        "(SELECT o.id FROM messages AS o WHERE o.chat = m.chat"
        f" AND o.conversation = m.conversation AND {condition}"
        f" ORDER BY o.at {order}, o.id {order} LIMIT {count})"
        for condition in (f"o.at = m.at AND o.id {side} m.id", f"o.at {side} m.at")
    ]
