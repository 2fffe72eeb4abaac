"""Detects corruption, and drops the indexes, which can be rebuilt."""

from collections.abc import Iterator
from contextlib import closing
from itertools import batched

import numpy as np
from sqlite_utils import Database

from memchat.storage.sqlite import migrations
from memchat.storage.sqlite.blocks import CorruptIndexError, is_intact
from memchat.storage.sqlite.index import ROWS_PER_INDEX, decode_terms
from memchat.storage.sqlite.postings import PostingsTable
from memchat.types import Problem

INDEX_TABLES = ("indexes", "slots", "shards", "index_blocks", "free_index_blocks")
MAX_FILE_ERRORS = 5
TERMS_PER_BATCH = 256

_INDEX_CHECKS = {
    "messages missing from the index": """SELECT count(*) FROM indexes AS i
        JOIN messages AS m ON m.chat = i.chat AND m.revision <= i.revision
        WHERE NOT EXISTS (SELECT 1 FROM slots WHERE message = m.id AND index_id = i.id)""",
    "slots that belong to no message": """SELECT count(*) FROM slots AS s WHERE NOT EXISTS (
        SELECT 1 FROM messages AS m JOIN indexes AS i ON i.chat = m.chat
        WHERE m.id = s.message AND i.id = s.index_id)""",
    "indexes of the wrong size": """SELECT count(*) FROM indexes WHERE size != (
        SELECT count(*) FROM slots WHERE slots.id >> 32 = indexes.id - 1
        AND slots.id BETWEEN (indexes.id - 1) << 32 AND indexes.id << 32)""",
    "free index blocks that are not empty": """SELECT count(*) FROM free_index_blocks
        LEFT JOIN index_blocks USING (id) WHERE data IS NOT zeroblob(capacity)""",
}
_MESSAGE_BLOCKS = {
    "messages that have lost their text": """SELECT data FROM messages
        LEFT JOIN message_blocks ON message_blocks.id = block""",
    "messages with corrupted metadata": """SELECT data FROM messages LEFT JOIN message_blocks
        ON message_blocks.id = metadata_block WHERE metadata_block IS NOT NULL""",
    "corrupted names": "SELECT data FROM labels LEFT JOIN message_blocks USING (id)",
}
_USED_FREE_BLOCKS = """SELECT count(*) FROM free_message_blocks
    LEFT JOIN message_blocks USING (id) WHERE data IS NOT zeroblob(capacity)"""


def check_integrity(db: Database) -> Iterator[Problem]:
    for (line,) in db.execute(f"PRAGMA integrity_check({MAX_FILE_ERRORS})").fetchall():
        if line != "ok":
            yield Problem(f"the file is corrupted: {line}", rebuildable=False)
    missing_tables = set(_list_schema()) - set(db.table_names())
    for table in sorted(missing_tables):
        yield Problem(f"the table {table} is missing", rebuildable=table in INDEX_TABLES)
    if missing_tables:
        return
    message_faults = {
        fault: sum(not is_intact(data) for (data,) in db.execute(sql))
        for fault, sql in _MESSAGE_BLOCKS.items()
    } | {"free message blocks that are not empty": db.execute(_USED_FREE_BLOCKS).fetchone()[0]}
    indexes = db.execute("SELECT id, shard_count FROM indexes").fetchall()
    index_faults = {fault: db.execute(sql).fetchone()[0] for fault, sql in _INDEX_CHECKS.items()}
    index_faults["indexes with corrupted slots or postings"] = sum(
        not _is_consistent(db, *index) for index in indexes
    )
    for faults, rebuildable in ((message_faults, False), (index_faults, True)):
        for fault, count in faults.items():
            if count:
                yield Problem(f"{fault}: {count:,}", rebuildable)


def drop_indexes(db: Database) -> None:
    """Recreating the tables also repairs a missing one."""
    schema = _list_schema()
    for table in INDEX_TABLES:
        db.execute(f"DROP TABLE IF EXISTS {table}")
        for statement in schema[table]:
            db.execute(statement)


def _is_consistent(db: Database, index_id: int, shard_count: int) -> bool:
    """Slots and postings must give the same checksum over the (term, slot id) pairs."""
    checksum, table = 0, PostingsTable(db, index_id, shard_count)
    slots = db.execute(
        "SELECT slots.id, data FROM slots LEFT JOIN index_blocks ON index_blocks.id = block"
        " WHERE slots.id >= ? AND slots.id < ?",
        [(index_id - 1) * ROWS_PER_INDEX, index_id * ROWS_PER_INDEX],
    )
    try:
        for row_id, data in slots:
            weights = map(_get_term_weight, decode_terms(data).tolist())
            checksum += row_id % ROWS_PER_INDEX * sum(weights)
        for terms in batched(table.list_terms(), TERMS_PER_BATCH, strict=False):
            frequencies = table.count_postings(terms)
            for term, postings in zip(frequencies, table.read_postings(frequencies), strict=True):
                checksum -= _get_term_weight(term) * int(postings.sum(dtype=np.int64))
    except CorruptIndexError:
        return False
    return checksum == 0


def _get_term_weight(term: int) -> int:
    return term + 2**32  # never 0


def _list_schema() -> dict[str, list[str]]:
    """The statements that create each table of a new store, and its SQL indexes."""
    schema: dict[str, list[str]] = {}
    with closing(Database(memory=True, execute_plugins=False)) as db:
        migrations.migrate_schema(db, "a new store")
        for table, sql in db.execute("SELECT tbl_name, sql FROM sqlite_schema WHERE sql NOT NULL"):
            schema.setdefault(table, []).append(sql)
    return schema
