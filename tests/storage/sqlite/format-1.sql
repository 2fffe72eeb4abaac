BEGIN TRANSACTION;
CREATE TABLE bucket_runs (
    cache INTEGER NOT NULL REFERENCES caches,
    bucket INTEGER NOT NULL,
    first INTEGER NOT NULL,  -- no member is below this, and none of an earlier run reaches it
    members BLOB NOT NULL,
    UNIQUE (cache, bucket, first)
)
;
CREATE TABLE buckets (
    cache INTEGER NOT NULL REFERENCES caches,
    bucket INTEGER NOT NULL,
    size INTEGER NOT NULL,
    latest BLOB NOT NULL,  -- the members that are in no run yet
    PRIMARY KEY (cache, bucket)
) WITHOUT ROWID;
CREATE TABLE caches (
    id INTEGER PRIMARY KEY,
    chat INTEGER NOT NULL REFERENCES chats,
    encoder TEXT NOT NULL,
    revision INTEGER NOT NULL DEFAULT 0,  -- every text up to this one has its slots
    size INTEGER NOT NULL DEFAULT 0,
    UNIQUE (chat, encoder)
);
CREATE TABLE chats (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL UNIQUE,
    timezone TEXT,
    me TEXT,  -- who speaks when no speaker is named
    me_id TEXT,
    made_for TEXT  -- the conversation that an import split off into this chat
);
INSERT INTO "chats" VALUES(1,'boat','Europe/Lisbon',NULL,NULL,NULL);
CREATE TABLE forgotten (
    chat INTEGER NOT NULL REFERENCES chats,
    key_digest BLOB NOT NULL,
    PRIMARY KEY (chat, key_digest)
) WITHOUT ROWID;
INSERT INTO "forgotten" VALUES(1,X'3E23E8160039594A33894F6564E1B134');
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
INSERT INTO "messages" VALUES(1,1,'a',1,'Zoë','7','user',1909125000000000,'',NULL);
INSERT INTO "messages" VALUES(3,1,'c',4,NULL,NULL,'assistant',1909125000000000,'',NULL);
CREATE TABLE slots (
    id INTEGER PRIMARY KEY,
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
CREATE TABLE texts (id INTEGER PRIMARY KEY, text TEXT NOT NULL);
INSERT INTO "texts" VALUES(1,'Rosa went to the attic.');
INSERT INTO "texts" VALUES(2,X'00000000');
INSERT INTO "texts" VALUES(3,X'0000000000000000000000');
INSERT INTO "texts" VALUES(4,'second draft');
CREATE INDEX messages_by_time ON messages (chat, at);
CREATE INDEX messages_by_conversation ON messages (chat, conversation, at);
CREATE INDEX messages_by_speaker ON messages (chat, speaker COLLATE NOCASE, at);
CREATE INDEX messages_by_speaker_id ON messages (chat, speaker_id, at);
CREATE INDEX messages_by_revision ON messages (chat, revision);
CREATE INDEX messages_of_assistants ON messages (chat) WHERE role != 'user';
CREATE INDEX slots_by_message ON slots (message, cache);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('messages',3);
COMMIT;
PRAGMA application_id = 1835231348;
PRAGMA user_version = 1;
PRAGMA journal_mode = WAL;
