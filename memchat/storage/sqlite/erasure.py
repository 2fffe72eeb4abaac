"""Erases message rows with everything that refers to them."""

import json
from collections.abc import Sequence
from datetime import UTC, datetime
from itertools import batched, groupby, takewhile

from sqlite_utils import Database

from memchat.storage.sqlite.blocks import IN_LIST, BlockHeap
from memchat.storage.sqlite.index import erase_chat_indexes, erase_message_slots
from memchat.storage.sqlite.labels import LabelTable
from memchat.storage.timestamps import to_epoch_microseconds

ERASURE_BATCH_SIZE = 512


def erase_by_digests(
    db: Database, chat_id: int | None, labels: LabelTable, key_digests: Sequence[bytes]
) -> int:
    """Returns the number of messages erased."""
    rows = db.execute(
        "SELECT id, block, role, at, conversation, speaker, speaker_id, metadata_block"
        f" FROM messages WHERE chat = ? AND key_digest IN ({', '.join('?' * len(key_digests))})",
        [chat_id, *key_digests],
    ).fetchall()
    if not rows:
        return 0
    if has_assistant_messages(db, chat_id):
        for message_id, _, role, at, conversation, *_ in rows:
            if role == "user":
                _mark_assistant_replies(db, chat_id, conversation, at, message_id)
    message_ids = [row[0] for row in rows]
    erase_message_slots(db, message_ids)
    db.execute(f"DELETE FROM messages WHERE id {IN_LIST}", [json.dumps(message_ids)])
    BlockHeap(db, "message_blocks").free_blocks(
        id_ for row in rows for id_ in (row[1], row[7]) if id_
    )
    obsolete_requests = db.execute(
        "DELETE FROM pending_erasures WHERE chat = ? AND NOT EXISTS (SELECT 1 FROM"
        " json_each(message_ids) JOIN messages ON messages.id = value) RETURNING speaker_id",
        [chat_id],
    )
    label_ids = {label_id for (label_id,) in obsolete_requests}
    labels.erase_unused(label_ids.union(*(row[4:7] for row in rows)))
    return len(rows)


def has_expired_messages(db: Database) -> bool:
    select = "SELECT 1 FROM messages WHERE expires_at <= ? LIMIT 1"
    return db.execute(select, [to_epoch_microseconds(datetime.now(UTC))]).fetchone() is not None


def erase_expired_messages(db: Database) -> int:
    """In every chat. They leave no tombstone, so their keys can be used again."""
    rows = db.execute(
        "SELECT chat, key_digest FROM messages WHERE expires_at <= ? ORDER BY +chat",
        [to_epoch_microseconds(datetime.now(UTC))],
    ).fetchall()
    for chat_id, chat_rows in groupby(rows, key=lambda row: row[0]):
        for digests in batched((row[1] for row in chat_rows), ERASURE_BATCH_SIZE, strict=False):
            erase_by_digests(db, chat_id, LabelTable(db, chat_id), digests)
    return len(rows)


def erase_chat(db: Database, chat_id: int | None) -> int:
    """Keeps only the time zone, and returns the number of messages erased."""
    erase_chat_indexes(db, chat_id)
    blocks = db.execute(
        "DELETE FROM messages WHERE chat = ? RETURNING block, metadata_block", [chat_id]
    ).fetchall()
    labels = db.execute("DELETE FROM labels WHERE chat = ? RETURNING id", [chat_id]).fetchall()
    BlockHeap(db, "message_blocks").free_blocks(
        id_ for row in blocks + labels for id_ in row if id_
    )
    for table in ("forgotten", "pending_erasures"):
        db.execute(f"DELETE FROM {table} WHERE chat = ?", [chat_id])
    db.execute(
        "UPDATE chats SET me = NULL, me_id = NULL, source_conversation = NULL WHERE id = ?",
        [chat_id],
    )
    db.execute("DELETE FROM chats WHERE id = ? AND timezone IS NULL", [chat_id])
    return len(blocks)


def has_assistant_messages(db: Database, chat_id: int | None) -> bool:
    select = "SELECT 1 FROM messages WHERE chat = ? AND role != 'user' LIMIT 1"
    return db.execute(select, [chat_id]).fetchone() is not None


def _mark_assistant_replies(
    db: Database, chat_id: int | None, conversation: int, at: int, message_id: int
) -> None:
    later_turns = db.execute(
        "SELECT id, role FROM messages WHERE chat = ? AND conversation = ?"
        " AND (at, id) > (?, ?) ORDER BY at, id",
        [chat_id, conversation, at, message_id],
    )
    reply_ids = [id_ for id_, _ in takewhile(lambda turn: turn[1] != "user", later_turns)]
    later_turns.close()
    db.execute(
        f"UPDATE messages SET replies_to_erased = 1 WHERE id {IN_LIST}", [json.dumps(reply_ids)]
    )
