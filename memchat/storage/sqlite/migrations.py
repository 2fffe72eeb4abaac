"""The file format. A released step is never edited: a change is a new step."""

from collections.abc import Callable

from sqlite_utils import Database

from memchat.errors import MemChatError
from memchat.storage.sqlite.format_2 import upgrade_to_format_2

APPLICATION_ID = int.from_bytes(b"mcht", "big")

_FIRST_FORMAT = """
CREATE TABLE chats (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL UNIQUE,
    timezone TEXT,
    me TEXT,  -- who speaks when no speaker is named
    me_id TEXT,
    made_for TEXT  -- the conversation that an import split off into this chat
);

CREATE TABLE texts (id INTEGER PRIMARY KEY, text TEXT NOT NULL);

CREATE TABLE messages (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    chat INTEGER NOT NULL REFERENCES chats,
    key TEXT NOT NULL,
    revision INTEGER NOT NULL REFERENCES texts,
    speaker TEXT,
    speaker_id TEXT,
    role TEXT NOT NULL,
    at INTEGER NOT NULL,  -- microseconds since 1970, UTC
    conversation TEXT NOT NULL DEFAULT '',  -- only turns of one conversation are neighbours
    edited_at INTEGER,
    UNIQUE (chat, key)
);
CREATE INDEX messages_by_time ON messages (chat, at);
CREATE INDEX messages_by_conversation ON messages (chat, conversation, at);
CREATE INDEX messages_by_speaker ON messages (chat, speaker COLLATE NOCASE, at);
CREATE INDEX messages_by_speaker_id ON messages (chat, speaker_id, at);
CREATE INDEX messages_by_revision ON messages (chat, revision);
CREATE INDEX messages_of_assistants ON messages (chat) WHERE role != 'user';

CREATE TABLE forgotten (
    chat INTEGER NOT NULL REFERENCES chats,
    key_digest BLOB NOT NULL,
    PRIMARY KEY (chat, key_digest)
) WITHOUT ROWID;

CREATE TABLE caches (
    id INTEGER PRIMARY KEY,
    chat INTEGER NOT NULL REFERENCES chats,
    encoder TEXT NOT NULL,
    revision INTEGER NOT NULL DEFAULT 0,  -- every text up to this one has its slots
    size INTEGER NOT NULL DEFAULT 0,
    UNIQUE (chat, encoder)
);

CREATE TABLE slots (
    id INTEGER PRIMARY KEY,  -- (cache - 1) * 2^32 + the number by which buckets list it
    cache INTEGER NOT NULL REFERENCES caches,
    message INTEGER NOT NULL REFERENCES messages,
    start INTEGER NOT NULL,
    stop INTEGER NOT NULL,
    asks REAL NOT NULL,
    tells REAL NOT NULL,
    words BLOB NOT NULL,
    buckets BLOB NOT NULL,
    vectors BLOB NOT NULL,
    checksum INTEGER NOT NULL
);
CREATE INDEX slots_by_message ON slots (message, cache);

CREATE TABLE buckets (
    cache INTEGER NOT NULL REFERENCES caches,
    bucket INTEGER NOT NULL,
    size INTEGER NOT NULL,
    latest BLOB NOT NULL,  -- the members that are in no run yet
    PRIMARY KEY (cache, bucket)
) WITHOUT ROWID;

CREATE TABLE bucket_runs (
    cache INTEGER NOT NULL REFERENCES caches,
    bucket INTEGER NOT NULL,
    first INTEGER NOT NULL,  -- no member is below this, and none of an earlier run reaches it
    members BLOB NOT NULL,
    UNIQUE (cache, bucket, first)
)
"""


def _create_first_format(db: Database) -> None:
    # One at a time, because executescript would commit the migration's transaction.
    for statement in _FIRST_FORMAT.split(";"):
        db.execute(statement)
    db.execute(f"PRAGMA application_id = {APPLICATION_ID}")


STEPS: list[Callable[[Database], None]] = [_create_first_format, upgrade_to_format_2]


def get_format_version(db: Database, name: str) -> int:
    """0 for an empty file. Refuses a file that this release must not touch."""
    (owner,) = db.execute("PRAGMA application_id").fetchone()
    (version,) = db.execute("PRAGMA user_version").fetchone()
    if owner != APPLICATION_ID and (owner or version or db.schema):
        raise MemChatError(f"{name} is another program's database, not a memchat store")
    if version > len(STEPS):
        raise MemChatError(
            f"{name} has format {version}, from a newer memchat; this one reads up to "
            f"format {len(STEPS)}. Upgrade memchat to open it"
        )
    return int(version)


def migrate_schema(db: Database, name: str) -> None:
    """Runs inside the caller's transaction, so a failure leaves the old format intact."""
    for step in STEPS[get_format_version(db, name) :]:
        step(db)
    db.execute(f"PRAGMA user_version = {len(STEPS)}")
