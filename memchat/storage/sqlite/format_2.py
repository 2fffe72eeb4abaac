"""The migration to format 2, in which all content is in blocks that are erased in place.

Every table of format 1 is copied or dropped. `secure_delete` zeroes the pages of a dropped table,
and with them the stale copies of messages that were erased earlier.
"""

from sqlite_utils import Database

from memchat.storage.keys import compute_key_digest
from memchat.storage.sqlite.blocks import BlockHeap
from memchat.storage.sqlite.labels import NO_CONVERSATION, LabelTable
from memchat.storage.sqlite.messages import encode_content

_CREATE_TABLES = """
DROP TABLE IF EXISTS bucket_runs;
DROP TABLE IF EXISTS buckets;
DROP TABLE IF EXISTS slots;
DROP TABLE IF EXISTS caches;

CREATE TABLE message_blocks (id INTEGER PRIMARY KEY, data BLOB NOT NULL);
CREATE TABLE free_message_blocks (
    capacity INTEGER NOT NULL,
    id INTEGER NOT NULL REFERENCES message_blocks,
    PRIMARY KEY (capacity, id)
) WITHOUT ROWID;

CREATE TABLE labels (
    chat INTEGER NOT NULL REFERENCES chats,
    id INTEGER NOT NULL REFERENCES message_blocks,
    PRIMARY KEY (chat, id)
) WITHOUT ROWID;

CREATE TABLE counters (revision INTEGER NOT NULL);
INSERT INTO counters SELECT coalesce(max(id), 0) FROM texts;

CREATE TABLE new_chats (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL UNIQUE,
    timezone TEXT,
    me INTEGER,  -- a label: the default speaker
    me_id INTEGER,  -- a label
    source_conversation INTEGER  -- a label: what an import created this chat for
);

CREATE TABLE new_messages (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    chat INTEGER NOT NULL REFERENCES chats,
    key_digest BLOB NOT NULL,
    revision INTEGER NOT NULL,
    block INTEGER NOT NULL REFERENCES message_blocks,  -- the key and the text
    speaker INTEGER,  -- a label
    speaker_id INTEGER,  -- a label
    role TEXT NOT NULL,
    at INTEGER NOT NULL,  -- microseconds since 1970, UTC
    conversation INTEGER NOT NULL,  -- a label, or 0
    edited_at INTEGER,
    metadata_block INTEGER REFERENCES message_blocks,
    expires_at INTEGER,
    replies_to_erased INTEGER NOT NULL DEFAULT 0,
    UNIQUE (chat, key_digest)
);
INSERT INTO sqlite_sequence SELECT 'new_messages', seq FROM sqlite_sequence WHERE name = 'messages';

CREATE TABLE new_forgotten (
    chat INTEGER NOT NULL REFERENCES chats,
    key_digest BLOB NOT NULL,
    PRIMARY KEY (chat, key_digest)
) WITHOUT ROWID;
INSERT INTO new_forgotten SELECT chat, key_digest FROM forgotten
"""

_REPLACE_TABLES = """
DROP TABLE forgotten;
DROP TABLE messages;
DROP TABLE texts;
DROP TABLE chats;
ALTER TABLE new_chats RENAME TO chats;
ALTER TABLE new_messages RENAME TO messages;
ALTER TABLE new_forgotten RENAME TO forgotten;

CREATE INDEX messages_by_time ON messages (chat, at);
CREATE INDEX messages_by_conversation ON messages (chat, conversation, at);
CREATE INDEX messages_by_speaker ON messages (chat, speaker, at);
CREATE INDEX messages_by_speaker_id ON messages (chat, speaker_id, at);
CREATE INDEX messages_by_revision ON messages (chat, revision);
CREATE INDEX messages_by_expiry ON messages (expires_at) WHERE expires_at IS NOT NULL;
CREATE INDEX messages_of_assistants ON messages (chat) WHERE role != 'user';

CREATE TABLE pending_erasures (
    chat INTEGER NOT NULL REFERENCES chats,
    speaker_id INTEGER,  -- a label
    message_ids TEXT NOT NULL,  -- a JSON array
    at INTEGER NOT NULL
);
CREATE INDEX pending_erasures_by_speaker_id ON pending_erasures (chat, speaker_id);

CREATE TABLE index_blocks (id INTEGER PRIMARY KEY, data BLOB NOT NULL);
CREATE TABLE free_index_blocks (
    capacity INTEGER NOT NULL,
    id INTEGER NOT NULL REFERENCES index_blocks,
    PRIMARY KEY (capacity, id)
) WITHOUT ROWID;

CREATE TABLE indexes (
    id INTEGER PRIMARY KEY,
    chat INTEGER NOT NULL REFERENCES chats,
    encoder TEXT NOT NULL,
    revision INTEGER NOT NULL DEFAULT 0,  -- every message up to this one is indexed
    size INTEGER NOT NULL DEFAULT 0,
    shard_count INTEGER NOT NULL DEFAULT 0,
    UNIQUE (chat, encoder)
);

CREATE TABLE slots (
    id INTEGER PRIMARY KEY,  -- (index_id - 1) * 2^32 + the slot id in postings
    index_id INTEGER NOT NULL REFERENCES indexes,
    message INTEGER NOT NULL REFERENCES messages,
    is_first INTEGER NOT NULL,
    block INTEGER NOT NULL REFERENCES index_blocks
);
CREATE INDEX slots_by_message ON slots (message, index_id);

CREATE TABLE shards (
    index_id INTEGER NOT NULL REFERENCES indexes,
    shard INTEGER NOT NULL,
    block INTEGER NOT NULL REFERENCES index_blocks,
    PRIMARY KEY (index_id, shard)
) WITHOUT ROWID
"""

# Format 1 has no record of what a reply followed, but an erasure left a tombstone and an unused id.
_MARK_REPLIES_TO_ERASED = """
UPDATE messages AS reply SET replies_to_erased = 1 WHERE role != 'user'
    AND EXISTS (SELECT 1 FROM forgotten WHERE chat = reply.chat)
    AND id > 1 AND NOT EXISTS (SELECT 1 FROM messages WHERE id = reply.id - 1)
"""


def upgrade_to_format_2(db: Database) -> None:
    _execute_statements(db, _CREATE_TABLES)
    for chat in db.execute("SELECT id, name, timezone, me, me_id, made_for FROM chats").fetchall():
        labels = LabelTable(db, chat[0])
        db.execute(
            "INSERT INTO new_chats VALUES (?, ?, ?, ?, ?, ?)",
            [*chat[:3], *map(labels.intern_label, chat[3:])],
        )
        _copy_messages(db, chat[0], labels)
    _execute_statements(db, _REPLACE_TABLES)
    db.execute(_MARK_REPLIES_TO_ERASED)


def _copy_messages(db: Database, chat_id: int, labels: LabelTable) -> None:
    heap = BlockHeap(db, "message_blocks")
    rows = db.execute(
        "SELECT key, text, speaker, speaker_id, conversation, messages.id, revision, role, at,"
        " edited_at FROM messages LEFT JOIN texts ON texts.id = revision"
        " WHERE chat = ? ORDER BY revision",
        [chat_id],
    )
    for key, text, speaker, speaker_id, conversation, *unchanged in rows:
        # Block 0 does not exist, so `check` still reports a message that had lost its text.
        block_id = heap.allocate_block(encode_content(key, text)).id if isinstance(text, str) else 0
        db.execute(
            "INSERT INTO new_messages (chat, key_digest, block, speaker, speaker_id, conversation,"
            " id, revision, role, at, edited_at) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            [
                chat_id,
                compute_key_digest(key),
                block_id,
                labels.intern_label(speaker),
                labels.intern_label(speaker_id),
                labels.intern_label(conversation or None) or NO_CONVERSATION,
                *unchanged,
            ],
        )


def _execute_statements(db: Database, script: str) -> None:
    for statement in script.split(";"):  # executescript would commit the transaction
        db.execute(statement)
