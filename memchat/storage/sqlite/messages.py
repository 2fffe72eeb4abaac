"""The `MessageRepository` protocol. Messages are the source of truth for every index."""

import json
import secrets
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from itertools import batched
from typing import Any
from zoneinfo import ZoneInfo

from sqlite_utils import Database

from memchat.storage.filters import NO_FILTER, MessageFilter
from memchat.storage.keys import compute_key_digest
from memchat.storage.sqlite import erasure
from memchat.storage.sqlite.blocks import IN_LIST, BlockHeap, decode_block
from memchat.storage.sqlite.index import SqliteSearchIndex, erase_chat_indexes, erase_message_slots
from memchat.storage.sqlite.labels import NO_CONVERSATION, LabelTable, decode_label, select_label
from memchat.storage.sqlite.metadata import SELECT_METADATA, allocate_metadata, decode_metadata
from memchat.storage.timestamps import from_epoch_microseconds, to_epoch_microseconds
from memchat.types import ChatStats, Memory, Message, Speaker, create_memory

_SEPARATOR = b"\xff"  # between the key and the text; it never occurs in UTF-8
_TOMBSTONE = "FROM forgotten WHERE chat = ? AND key_digest = ?"
_OLDEST_FIRST = "ORDER BY at, id LIMIT ?"
_NEWEST_FIRST = "ORDER BY at DESC, id DESC LIMIT ?"
_MEMORY_COLUMNS = (
    "id, (SELECT data FROM message_blocks AS content WHERE content.id = block),"
    f" {select_label('speaker')}, {select_label('speaker_id')}, role, at,"
    f" {select_label('conversation')}, {SELECT_METADATA}, expires_at"
)


def list_chat_names(db: Database) -> list[str]:
    rows = db.execute(
        "SELECT name FROM chats WHERE EXISTS (SELECT 1 FROM messages WHERE chat = chats.id)"
        " ORDER BY name"
    )
    return [name for (name,) in rows]


def list_chats_in_use(db: Database) -> dict[str, str | None]:
    rows = db.execute(
        f"SELECT name, {select_label('source_conversation')} FROM chats"
        " WHERE source_conversation IS NOT NULL"
        " OR EXISTS (SELECT 1 FROM messages WHERE chat = chats.id)"
        " OR EXISTS (SELECT 1 FROM forgotten WHERE chat = chats.id)"
    )
    return {name: decode_label(source_conversation) for name, source_conversation in rows}


def encode_content(key: str, text: str) -> bytes:
    return key.encode() + _SEPARATOR + text.encode()


class SqliteMessageRepository:
    timezone: str | None
    me: str | None
    me_id: str | None
    _chat_id: int | None  # None until the chat's first write
    _labels: LabelTable

    def __init__(self, db: Database, name: str) -> None:
        self._db = db
        self.has_erased = False  # so the write-ahead log must be truncated after the commit
        self._name = name
        self._heap = BlockHeap(db, "message_blocks")
        self._load_chat()

    @property
    def zone(self) -> ZoneInfo | None:
        return ZoneInfo(self.timezone) if self.timezone else None

    def set_timezone(self, name: str) -> None:
        self._create_chat()
        if name == self.timezone:
            return
        self._db.execute("UPDATE chats SET timezone = ? WHERE id = ?", [name, self._chat_id])
        self.timezone = name
        erase_chat_indexes(self._db, self._chat_id)
        # New revisions, in the same order, invalidate a batch that is being encoded right now.
        first, last = self._db.execute(
            "SELECT min(revision), max(revision) FROM messages WHERE chat = ?", [self._chat_id]
        ).fetchone()
        if first is not None:
            self._db.execute(
                "UPDATE messages SET revision = revision + ? WHERE chat = ?",
                [self._allocate_revisions(last - first + 1) - last, self._chat_id],
            )

    def set_me(self, name: str | None, speaker_id: str | None) -> None:
        self._create_chat()
        previous = self._db.execute("SELECT me, me_id FROM chats WHERE id = ?", [self._chat_id])
        previous_labels = previous.fetchone()
        labels = [self._labels.intern_label(name), self._labels.intern_label(speaker_id)]
        self._db.execute(
            "UPDATE chats SET me = ?, me_id = ? WHERE id = ?", [*labels, self._chat_id]
        )
        if self._labels.erase_unused(previous_labels):
            self.has_erased = True
        self.me, self.me_id = name, speaker_id
        if name is None:
            return
        rows = self._db.execute(
            "SELECT id FROM messages WHERE chat = ? AND speaker_id IS NULL AND role = 'user'"
            " ORDER BY +revision",
            [self._chat_id],
        )
        # A slot's terms and vectors depend on its speaker, so this is a new revision.
        for message_ids in batched(
            [id_ for (id_,) in rows], erasure.ERASURE_BATCH_SIZE, strict=False
        ):
            erase_message_slots(self._db, message_ids)
            for message_id in message_ids:
                self._db.execute(
                    "UPDATE messages SET speaker = ?, speaker_id = ?, revision = ? WHERE id = ?",
                    [*labels, self._allocate_revisions(1), message_id],
                )

    def set_source_conversation(self, conversation: str) -> None:
        self._create_chat()
        self._db.execute(
            "UPDATE chats SET source_conversation = ? WHERE id = ?",
            [self._labels.intern_label(conversation), self._chat_id],
        )

    def set_pending_erasure(
        self, speaker_id: str | None, message_ids: Sequence[int], at: datetime
    ) -> None:
        self._create_chat()
        label_id = self._labels.intern_label(speaker_id)
        self._db.execute(
            "DELETE FROM pending_erasures WHERE chat = ? AND speaker_id IS ?",
            [self._chat_id, label_id],
        )
        if message_ids:
            self._db.execute(
                "INSERT INTO pending_erasures VALUES (?, ?, ?, ?)",
                [self._chat_id, label_id, json.dumps(list(message_ids)), to_epoch_microseconds(at)],
            )
        elif self._labels.erase_unused([label_id]):
            self.has_erased = True

    def get_pending_erasure(self, speaker_id: str | None) -> tuple[list[int], datetime] | None:
        rows = self._db.execute(
            f"SELECT {select_label('speaker_id')}, message_ids, at FROM pending_erasures"
            " WHERE chat = ?",
            [self._chat_id],
        )
        for label, message_ids, at in rows.fetchall():
            if decode_label(label) == speaker_id:
                return json.loads(message_ids), from_epoch_microseconds(at, self.zone)
        return None

    def upsert_message(self, message: Message) -> Memory | None:
        self._create_chat()
        is_expired = message.expires_at is not None and message.expires_at <= datetime.now(UTC)
        if message.key is None:
            return None if is_expired else self._insert_message(message, secrets.token_hex(10))
        if self.has_tombstone(message.key):
            return None
        stored = self.get_by_key(message.key)
        if stored is None:
            return None if is_expired else self._insert_message(message, message.key)
        if self.is_edited_after(message.key, message.edited_at):
            return stored
        if is_expired:
            self.has_erased = True
            digests = [compute_key_digest(message.key)]
            erasure.erase_by_digests(self._db, self._chat_id, self._labels, digests)
            return None
        stored = self._edit_attributes(stored, message)
        return stored if stored.text == message.text else self._edit_message(stored, message)

    def erase_messages(self, keys: Iterable[str]) -> int:
        count = 0
        for digests in batched(
            map(compute_key_digest, keys), erasure.ERASURE_BATCH_SIZE, strict=False
        ):
            self._create_chat()
            self._db.conn.executemany(
                "INSERT OR IGNORE INTO forgotten (chat, key_digest) VALUES (?, ?)",
                [(self._chat_id, key_digest) for key_digest in digests],
            )
            count += erasure.erase_by_digests(self._db, self._chat_id, self._labels, digests)
        self.has_erased |= count > 0
        return count

    def clear(self) -> int:
        self.has_erased = True
        count = erasure.erase_chat(self._db, self._chat_id)
        self._load_chat()
        return count

    def has_tombstone(self, key: str) -> bool:
        return self._has_row(_TOMBSTONE, [self._chat_id, compute_key_digest(key)])

    def delete_tombstone(self, key: str) -> None:
        self._db.execute(f"DELETE {_TOMBSTONE}", [self._chat_id, compute_key_digest(key)])

    def is_edited_after(self, key: str, time: datetime | None) -> bool:
        return time is not None and self._has_row(
            "FROM messages WHERE chat = ? AND key_digest = ? AND edited_at > ?",
            [self._chat_id, compute_key_digest(key), to_epoch_microseconds(time)],
        )

    def get_by_key(self, key: str) -> Memory | None:
        return next(iter(self._select_memories("key_digest = ?", [compute_key_digest(key)])), None)

    def get_by_key_range(self, first: str, stop: str) -> list[Memory]:
        return self._select_memories(
            "key_digest >= ? AND key_digest < ?", [first.encode(), stop.encode()]
        )

    def list_tombstone_keys(self, first: str, stop: str) -> list[str]:
        rows = self._db.execute(
            "SELECT key_digest FROM forgotten WHERE chat = ?"
            " AND key_digest >= ? AND key_digest < ?",
            [self._chat_id, first.encode(), stop.encode()],
        )
        return [key.decode() for (key,) in rows]

    def get_by_ids(self, ids: Iterable[int]) -> dict[int, Memory]:
        if not (id_list := list(ids)):
            return {}
        # The plus sign keeps the planner from scanning the chat's index instead of seeking ids.
        memories = self._select_memories(f"id {IN_LIST}", [json.dumps(id_list)], "+chat")
        return {memory.id: memory for memory in memories}

    def list_page(
        self, after: Memory | None, count: int, message_filter: MessageFilter = NO_FILTER
    ) -> list[Memory]:
        # A later page starts inside the range, and a second lower bound could displace the seek.
        page_filter = replace(message_filter, since=None) if after else message_filter
        condition = self._labels.build_condition(page_filter)
        if after:
            condition += f" AND (at, id) > {_format_position(after)}"
        return self._select_memories(f"{condition} {_OLDEST_FIRST}", [count])

    def list_latest(
        self, count: int, message_filter: MessageFilter = NO_FILTER, before: Memory | None = None
    ) -> list[Memory]:
        condition = self._labels.build_condition(message_filter)
        if before:
            condition += f" AND (at, id) < {_format_position(before)}"
        return self._select_memories(f"{condition} {_NEWEST_FIRST}", [count])[::-1]

    def get_neighbors(self, memory: Memory, turns: int) -> list[Memory]:
        before, after = (
            self._select_memories(
                "conversation = (SELECT conversation FROM messages WHERE id = ?)"
                f" AND (at, id) {side} {_format_position(memory)} {order}",
                [memory.id, turns],
            )
            for side, order in (("<", _NEWEST_FIRST), (">", _OLDEST_FIRST))
        )
        return [*reversed(before), memory, *after]

    def list_revised(self, after: int, count: int) -> dict[int, Memory]:
        rows = self._db.execute(
            f"SELECT revision, {_MEMORY_COLUMNS} FROM messages WHERE chat = ? AND revision > ?"
            " ORDER BY revision LIMIT ?",
            [self._chat_id, after, count],
        )
        return {revision: self._decode_memory(row) for revision, *row in rows}

    def count_revised(self, after: int) -> tuple[int, int]:
        count, last_revision = self._db.execute(
            "SELECT count(*), max(revision) FROM messages WHERE chat = ? AND revision > ?",
            [self._chat_id, after],
        ).fetchone()
        return count, last_revision or after

    def list_revisions(self, after: int, last: int) -> list[tuple[int, int]]:
        return self._db.execute(
            "SELECT revision, id FROM messages WHERE chat = ? AND revision > ? AND revision <= ?"
            " ORDER BY revision",
            [self._chat_id, after, last],
        ).fetchall()

    def count_unindexed(self, limit: int) -> int:
        (count,) = self._db.execute(
            "SELECT count(*) FROM (SELECT 1 FROM messages WHERE chat = ? AND revision >"
            " (SELECT coalesce(max(revision), 0) FROM indexes WHERE chat = ?) LIMIT ?)",
            [self._chat_id, self._chat_id, limit],
        ).fetchone()
        return int(count)

    def has_assistant_messages(self) -> bool:
        return erasure.has_assistant_messages(self._db, self._chat_id)

    def list_speakers(self) -> list[Speaker]:
        rows = self._db.execute(
            f"SELECT {select_label('speaker')}, {select_label('speaker_id')}, count(*)"
            " FROM messages WHERE chat = ? AND speaker IS NOT NULL GROUP BY speaker, speaker_id",
            [self._chat_id],
        )
        speakers = [
            Speaker(decode_label(name) or "", decode_label(speaker_id) or "", count)
            for name, speaker_id, count in rows
        ]
        return sorted(speakers, key=lambda speaker: (-speaker.messages, speaker.name, speaker.id))

    def find_speaker_id(self, name: str) -> str | None:
        name = name.casefold()
        matches = (speaker for speaker in self.list_speakers() if speaker.name.casefold() == name)
        return next((speaker.id for speaker in matches), None)

    def get_stats(self, message_filter: MessageFilter = NO_FILTER) -> ChatStats:
        count, speaker_count, *times = self._db.execute(
            "SELECT count(*), count(DISTINCT speaker_id), min(at), max(at) FROM messages"
            f" WHERE chat = ? AND {self._labels.build_condition(message_filter)}",
            [self._chat_id],
        ).fetchone()
        first, last = (from_epoch_microseconds(at, self.zone) if count else None for at in times)
        return ChatStats(count, speaker_count, first, last, self.timezone, self.me, self.me_id)

    def open_index(
        self, encoder: str, message_filter: MessageFilter = NO_FILTER
    ) -> SqliteSearchIndex:
        is_filtered = message_filter != NO_FILTER
        condition = self._labels.build_condition(message_filter) if is_filtered else None
        return SqliteSearchIndex(self._db, self._chat_id, encoder, condition)

    def _load_chat(self) -> None:
        row = self._db.execute(
            f"SELECT id, timezone, {select_label('me')}, {select_label('me_id')} FROM chats"
            " WHERE name = ?",
            [self._name],
        ).fetchone()
        self._chat_id, self.timezone, me, me_id = row or (None, None, None, None)
        self.me, self.me_id = decode_label(me), decode_label(me_id)
        self._labels = LabelTable(self._db, self._chat_id)

    def _create_chat(self) -> None:
        if self._chat_id is None:
            self._db.execute("INSERT INTO chats (name) VALUES (?)", [self._name])
            self._load_chat()

    def _allocate_revisions(self, count: int) -> int:
        """Returns the last of them."""
        self._db.execute("UPDATE counters SET revision = revision + ?", [count])
        return int(self._db.execute("SELECT revision FROM counters").fetchone()[0])

    def _insert_message(self, message: Message, key: str) -> Memory:
        assert message.at is not None
        conversation = message.conversation or None
        cursor = self._db.execute(
            "INSERT INTO messages (chat, key_digest, revision, block, speaker, speaker_id, role,"
            " at, conversation, edited_at, metadata_block, expires_at)"
            " VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            [
                self._chat_id,
                compute_key_digest(key),
                self._allocate_revisions(1),
                self._heap.allocate_block(encode_content(key, message.text)).id,
                self._labels.intern_label(message.speaker),
                self._labels.intern_label(message.speaker_id),
                message.role,
                to_epoch_microseconds(message.at),
                self._labels.intern_label(conversation) or NO_CONVERSATION,
                _encode_time(message.edited_at),
                allocate_metadata(self._heap, message.metadata),
                _encode_time(message.expires_at),
            ],
        )
        assert cursor.lastrowid is not None
        at = message.at.astimezone(self.zone)
        expires_at = message.expires_at and message.expires_at.astimezone(self.zone)
        stored = replace(message, key=key, at=at, conversation=conversation, expires_at=expires_at)
        return create_memory(cursor.lastrowid, stored, self._name)

    def _edit_attributes(self, memory: Memory, edit: Message) -> Memory:
        """No index depends on `metadata` or `expires_at`, so the revision stays."""
        if edit.metadata is None and edit.expires_at is None:
            return memory
        select = "SELECT metadata_block FROM messages WHERE id = ?"
        (block_id,) = self._db.execute(select, [memory.id]).fetchone()
        if edit.metadata is not None:
            if block_id:
                self.has_erased = True
                self._heap.free_blocks([block_id])
            block_id = allocate_metadata(self._heap, edit.metadata)
        self._db.execute(
            "UPDATE messages SET metadata_block = ?, expires_at = coalesce(?, expires_at),"
            " edited_at = coalesce(?, edited_at) WHERE id = ?",
            [block_id, _encode_time(edit.expires_at), _encode_time(edit.edited_at), memory.id],
        )
        return self.get_by_ids([memory.id])[memory.id]

    def _edit_message(self, memory: Memory, edit: Message) -> Memory:
        self.has_erased = True
        erase_message_slots(self._db, [memory.id])
        self._heap.free_blocks(
            self._db.execute("SELECT block FROM messages WHERE id = ?", [memory.id]).fetchone()
        )
        block = self._heap.allocate_block(encode_content(memory.key, edit.text))
        self._db.execute(
            "UPDATE messages SET block = ?, revision = ?, edited_at = coalesce(?, edited_at)"
            " WHERE id = ?",
            [block.id, self._allocate_revisions(1), _encode_time(edit.edited_at), memory.id],
        )
        return replace(memory, text=edit.text)

    def _has_row(self, from_clause: str, parameters: list[Any]) -> bool:
        return bool(self._db.execute(f"SELECT 1 {from_clause} LIMIT 1", parameters).fetchone())

    def _select_memories(
        self, condition: str, parameters: list[Any], chat_column: str = "chat"
    ) -> list[Memory]:
        rows = self._db.execute(
            f"SELECT {_MEMORY_COLUMNS} FROM messages WHERE {chat_column} = ? AND {condition}",
            [self._chat_id, *parameters],
        )
        return list(map(self._decode_memory, rows))

    def _decode_memory(self, row: Sequence[Any]) -> Memory:
        message_id, content, speaker, speaker_id, role, at, conversation, metadata, expiry = row
        # A corrupted message must not make the rest of its chat unreadable; `check` reports it.
        key, _, text = decode_block(content or b"").partition(_SEPARATOR)
        return Memory(
            message_id,
            text.decode(errors="replace"),
            decode_label(speaker),
            decode_label(speaker_id),
            role,
            from_epoch_microseconds(at, self.zone),
            key.decode(errors="replace"),
            conversation=decode_label(conversation),
            metadata=decode_metadata(metadata),
            expires_at=None if expiry is None else from_epoch_microseconds(expiry, self.zone),
            chat=self._name,
        )


def _format_position(memory: Memory) -> str:
    return f"({to_epoch_microseconds(memory.at)}, {memory.id:d})"


def _encode_time(time: datetime | None) -> int | None:
    return None if time is None else to_epoch_microseconds(time)
