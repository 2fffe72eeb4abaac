-- memchat 2d9c95f imported each of files/ in Europe/London, and then forgot ten messages.
PRAGMA application_id = 1835231348;
PRAGMA user_version = 1;
PRAGMA journal_mode = WAL;
BEGIN TRANSACTION;
CREATE TABLE bucket_runs (
    cache INTEGER NOT NULL REFERENCES caches,
    bucket INTEGER NOT NULL,
    first INTEGER NOT NULL,  -- no member is below this, and none of an earlier run reaches it
    members BLOB NOT NULL,
    UNIQUE (cache, bucket, first)
);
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
INSERT INTO "chats" VALUES(1,'default','Europe/London',NULL,NULL,NULL);
CREATE TABLE forgotten (
    chat INTEGER NOT NULL REFERENCES chats,
    key_digest BLOB NOT NULL,
    PRIMARY KEY (chat, key_digest)
) WITHOUT ROWID;
INSERT INTO "forgotten" VALUES(1,X'696D706F72743A6373763A756E7469746C65643A643831613430646538353A312F323032342D30332D32355430383A30302F616236646235393932332F31');
INSERT INTO "forgotten" VALUES(1,X'696D706F72743A6D657373616765733A393337326334373065653A663662646535373763643A312F2D2F2F31');
INSERT INTO "forgotten" VALUES(1,X'696D706F72743A6E6F7465733A323563646234366438643A663662646535373763643A312F2D2F2F34');
INSERT INTO "forgotten" VALUES(1,X'696D706F72743A6E6F7465733A613432363265316339623A663662646535373763643A312F2D2F2F33');
INSERT INTO "forgotten" VALUES(1,X'696D706F72743A6E6F7465733A616235616139373037343A663662646535373763643A312F2D2F2F30');
INSERT INTO "forgotten" VALUES(1,X'696D706F72743A77686174736170703A346563646532343964373A613536656330326336633A312F323032342D30332D32355431313A30302F2F30');
INSERT INTO "forgotten" VALUES(1,X'696D706F72743A77686174736170703A346563646532343964373A613536656330326336633A312F323032342D30332D32355431313A30342F2F30');
INSERT INTO "forgotten" VALUES(1,X'696D706F72743A77686174736170703A633632643235346263663A356437376237313561343A312F323032342D30332D32355431303A30302F2F31');
INSERT INTO "forgotten" VALUES(1,X'696D706F72743A77686174736170703A633632643235346263663A356437376237313561343A312F323032342D30342D30315430393A33302F2F30');
INSERT INTO "forgotten" VALUES(1,X'9EF4CB6568596A47611E9E2381A24847');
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
INSERT INTO "messages" VALUES(1,1,'import:whatsapp:c62d254bcf:5d77b715a4:1/2024-03-25T10:00//0',1,'Mum','Mum','user',1711360800000000,'whatsapp:c62d254bcf:5d77b715a4:1',NULL);
INSERT INTO "messages" VALUES(3,1,'import:whatsapp:c62d254bcf:5d77b715a4:1/2024-03-25T10:00//2',3,'Mum','Mum','user',1711360800000000,'whatsapp:c62d254bcf:5d77b715a4:1',NULL);
INSERT INTO "messages" VALUES(4,1,'import:whatsapp:c62d254bcf:5d77b715a4:1/2024-03-25T10:07//0',4,'Me','Me','user',1711361220000000,'whatsapp:c62d254bcf:5d77b715a4:1',NULL);
INSERT INTO "messages" VALUES(8,1,'import:notes:25cdb46d8d:f6bde577cd:1/-//0',8,NULL,NULL,'user',1799542308215997,'notes:25cdb46d8d:f6bde577cd:1',NULL);
INSERT INTO "messages" VALUES(9,1,'import:notes:25cdb46d8d:f6bde577cd:1/-//1',9,NULL,NULL,'user',1799542308215997,'notes:25cdb46d8d:f6bde577cd:1',NULL);
INSERT INTO "messages" VALUES(10,1,'import:notes:25cdb46d8d:f6bde577cd:1/-//2',10,NULL,NULL,'user',1799542308215997,'notes:25cdb46d8d:f6bde577cd:1',NULL);
INSERT INTO "messages" VALUES(11,1,'import:notes:25cdb46d8d:f6bde577cd:1/-//3',11,NULL,NULL,'user',1799542308215997,'notes:25cdb46d8d:f6bde577cd:1',NULL);
INSERT INTO "messages" VALUES(13,1,'import:notes:25cdb46d8d:f6bde577cd:1/-//5',13,NULL,NULL,'user',1799542308215997,'notes:25cdb46d8d:f6bde577cd:1',NULL);
INSERT INTO "messages" VALUES(14,1,'import:notes:25cdb46d8d:f6bde577cd:1/-//6',14,NULL,NULL,'user',1799542308215997,'notes:25cdb46d8d:f6bde577cd:1',NULL);
INSERT INTO "messages" VALUES(15,1,'import:notes:25cdb46d8d:f6bde577cd:1/-//7',15,NULL,NULL,'user',1799542308215997,'notes:25cdb46d8d:f6bde577cd:1',NULL);
INSERT INTO "messages" VALUES(16,1,'import:notes:25cdb46d8d:f6bde577cd:1/-//8',16,NULL,NULL,'user',1799542308215997,'notes:25cdb46d8d:f6bde577cd:1',NULL);
INSERT INTO "messages" VALUES(17,1,'import:notes:25cdb46d8d:f6bde577cd:1/-//9',17,NULL,NULL,'user',1799542308215997,'notes:25cdb46d8d:f6bde577cd:1',NULL);
INSERT INTO "messages" VALUES(18,1,'import:notes:25cdb46d8d:f6bde577cd:1/-//10',18,NULL,NULL,'user',1799542308215997,'notes:25cdb46d8d:f6bde577cd:1',NULL);
INSERT INTO "messages" VALUES(19,1,'import:notes:25cdb46d8d:f6bde577cd:1/-//11',19,NULL,NULL,'user',1799542308215997,'notes:25cdb46d8d:f6bde577cd:1',NULL);
INSERT INTO "messages" VALUES(20,1,'import:notes:25cdb46d8d:f6bde577cd:1/-//12',20,NULL,NULL,'user',1799542308215997,'notes:25cdb46d8d:f6bde577cd:1',NULL);
INSERT INTO "messages" VALUES(21,1,'import:notes:25cdb46d8d:f6bde577cd:1/-//13',21,NULL,NULL,'user',1799542308215997,'notes:25cdb46d8d:f6bde577cd:1',NULL);
INSERT INTO "messages" VALUES(22,1,'import:notes:25cdb46d8d:f6bde577cd:1/-//14',22,NULL,NULL,'user',1799542308215997,'notes:25cdb46d8d:f6bde577cd:1',NULL);
INSERT INTO "messages" VALUES(23,1,'import:notes:25cdb46d8d:f6bde577cd:1/-//15',23,NULL,NULL,'user',1799542308215997,'notes:25cdb46d8d:f6bde577cd:1',NULL);
INSERT INTO "messages" VALUES(24,1,'import:notes:25cdb46d8d:f6bde577cd:1/-//16',24,NULL,NULL,'user',1799542308215997,'notes:25cdb46d8d:f6bde577cd:1',NULL);
INSERT INTO "messages" VALUES(25,1,'import:notes:25cdb46d8d:f6bde577cd:1/-//17',25,NULL,NULL,'user',1799542308215997,'notes:25cdb46d8d:f6bde577cd:1',NULL);
INSERT INTO "messages" VALUES(26,1,'import:notes:25cdb46d8d:f6bde577cd:1/-//18',26,NULL,NULL,'user',1799542308215997,'notes:25cdb46d8d:f6bde577cd:1',NULL);
INSERT INTO "messages" VALUES(27,1,'import:notes:a4262e1c9b:f6bde577cd:1/-//0',27,NULL,NULL,'user',1799542308256439,'notes:a4262e1c9b:f6bde577cd:1',NULL);
INSERT INTO "messages" VALUES(28,1,'import:notes:a4262e1c9b:f6bde577cd:1/-//1',28,NULL,NULL,'user',1799542308256439,'notes:a4262e1c9b:f6bde577cd:1',NULL);
INSERT INTO "messages" VALUES(29,1,'import:notes:a4262e1c9b:f6bde577cd:1/-//2',29,NULL,NULL,'user',1799542308256439,'notes:a4262e1c9b:f6bde577cd:1',NULL);
INSERT INTO "messages" VALUES(30,1,'import:messages:9372c470ee:f6bde577cd:1/-//0',30,NULL,NULL,'user',1799542308295889,'messages:9372c470ee:f6bde577cd:1',NULL);
INSERT INTO "messages" VALUES(32,1,'import:messages:9372c470ee:f6bde577cd:1/-/6b86b273ff/0',32,NULL,NULL,'user',1799542308295889,'messages:9372c470ee:f6bde577cd:1/6b86b273ff',NULL);
INSERT INTO "messages" VALUES(33,1,'import:messages:9372c470ee:f6bde577cd:1/-/6b86b273ff/1',33,'Assistant','Assistant','assistant',1799542308295889,'messages:9372c470ee:f6bde577cd:1/6b86b273ff',NULL);
INSERT INTO "messages" VALUES(35,1,'import:notes:ab5aa97074:f6bde577cd:1/-//1',35,NULL,NULL,'user',1799542308339385,'notes:ab5aa97074:f6bde577cd:1',NULL);
INSERT INTO "messages" VALUES(36,1,'import:notes:ab5aa97074:f6bde577cd:1/-//2',36,NULL,NULL,'user',1799542308339385,'notes:ab5aa97074:f6bde577cd:1',NULL);
INSERT INTO "messages" VALUES(37,1,'import:notes:ab5aa97074:f6bde577cd:1/-//3',37,NULL,NULL,'user',1799542308339385,'notes:ab5aa97074:f6bde577cd:1',NULL);
INSERT INTO "messages" VALUES(39,1,'import:csv:untitled:d81a40de85:1/2024-03-25T08:00/ab6db59923/0',39,'Ida','Ida','user',1711353600000000,'csv:untitled:d81a40de85:1/ab6db59923',NULL);
INSERT INTO "messages" VALUES(41,1,'import:csv:untitled:d81a40de85:1/2024-03-25T12:00/96f2f0811d/0',41,'Ida','Ida','user',1711368000000000,'csv:untitled:d81a40de85:1/96f2f0811d',NULL);
INSERT INTO "messages" VALUES(43,1,'telegram:5/2',43,'Ida','7','user',1711400820000000,'telegram:5',NULL);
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
CREATE TABLE texts (id INTEGER PRIMARY KEY, text TEXT NOT NULL);
INSERT INTO "texts" VALUES(1,'hello');
INSERT INTO "texts" VALUES(2,X'0000000000000000000000000000000000');
INSERT INTO "texts" VALUES(3,'ok');
INSERT INTO "texts" VALUES(4,'ok');
INSERT INTO "texts" VALUES(5,X'0000000000000000000000000000000000000000000000000000');
INSERT INTO "texts" VALUES(6,X'00000000000000000000');
INSERT INTO "texts" VALUES(7,X'00000000000000000000');
INSERT INTO "texts" VALUES(8,'date: 2024-03-02');
INSERT INTO "texts" VALUES(9,'tags: home');
INSERT INTO "texts" VALUES(10,'# Boat');
INSERT INTO "texts" VALUES(11,'- the mooring is B12');
INSERT INTO "texts" VALUES(12,X'000000000000000000000000000000');
INSERT INTO "texts" VALUES(13,'- [ ] check the *bilge* pump');
INSERT INTO "texts" VALUES(14,'## Crew');
INSERT INTO "texts" VALUES(15,'1. Noor steers');
INSERT INTO "texts" VALUES(16,'2. See [the rota](https://example.com/rota)');
INSERT INTO "texts" VALUES(17,'We leave at dawn.');
INSERT INTO "texts" VALUES(18,'Bring boots.');
INSERT INTO "texts" VALUES(19,'## Stores');
INSERT INTO "texts" VALUES(20,'| Item | Locker |');
INSERT INTO "texts" VALUES(21,'| --- | --- |');
INSERT INTO "texts" VALUES(22,'| flares | aft |');
INSERT INTO "texts" VALUES(23,'| rope | fore |');
INSERT INTO "texts" VALUES(24,'- _spare_ fuses are');
INSERT INTO "texts" VALUES(25,'under the <b>chart</b> table');
INSERT INTO "texts" VALUES(26,'- tea');
INSERT INTO "texts" VALUES(27,'Vegetarian');
INSERT INTO "texts" VALUES(28,'Plays chess');
INSERT INTO "texts" VALUES(29,'Ida keeps bees');
INSERT INTO "texts" VALUES(30,'hi');
INSERT INTO "texts" VALUES(31,X'0000000000000000000000000000000000');
INSERT INTO "texts" VALUES(32,'hi');
INSERT INTO "texts" VALUES(33,'Hello');
INSERT INTO "texts" VALUES(34,X'000000000000000000000000000000000000000000000000');
INSERT INTO "texts" VALUES(35,'buy oats');
INSERT INTO "texts" VALUES(36,'call Ravi');
INSERT INTO "texts" VALUES(37,'fix the gate');
INSERT INTO "texts" VALUES(38,X'000000000000000000000000000000');
INSERT INTO "texts" VALUES(39,'present');
INSERT INTO "texts" VALUES(40,X'0000000000000000000000000000000000000000');
INSERT INTO "texts" VALUES(41,'present');
INSERT INTO "texts" VALUES(42,X'00000000000000000000');
INSERT INTO "texts" VALUES(43,'see you');
CREATE INDEX messages_by_time ON messages (chat, at);
CREATE INDEX messages_by_conversation ON messages (chat, conversation, at);
CREATE INDEX messages_by_speaker ON messages (chat, speaker COLLATE NOCASE, at);
CREATE INDEX messages_by_speaker_id ON messages (chat, speaker_id, at);
CREATE INDEX messages_by_revision ON messages (chat, revision);
CREATE INDEX messages_of_assistants ON messages (chat) WHERE role != 'user';
CREATE INDEX slots_by_message ON slots (message, cache);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('messages',43);
COMMIT;
