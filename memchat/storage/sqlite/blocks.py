"""A heap of byte strings that can be erased without residue.

When a row is deleted, resized or inserted between others, SQLite moves rows between pages, and
can leave stale copies that `secure_delete` never clears. A row that is appended, and afterwards
only overwritten with a value of the same length, is never moved. So all content is stored in such
rows, and the other tables refer to it by block id. A freed block is zeroed, and reused.

A block is the value, its CRC-32, one terminator byte, and zeros up to the block's capacity.
"""

import json
import zlib
from collections.abc import Iterable
from typing import Literal, NamedTuple

from sqlite_utils import Database

from memchat.errors import MemChatError

IN_LIST = "IN (SELECT value FROM json_each(?))"
CAPACITY_BITS = 5  # significant bits of a capacity, so that similar values can reuse a block
MAX_REUSE_RATIO = 2
_TERMINATOR = b"\x01"
_CHECKSUM_BYTES = 4
_TRAILER_BYTES = _CHECKSUM_BYTES + len(_TERMINATOR)


class CorruptIndexError(MemChatError):
    def __init__(self) -> None:
        super().__init__("the search index is corrupted; 'memchat reindex' rebuilds it")


class Block(NamedTuple):
    id: int
    capacity: int


class BlockHeap:
    def __init__(self, db: Database, table: Literal["message_blocks", "index_blocks"]) -> None:
        self._connection, self._table = db.conn, table

    def allocate_block(self, value: bytes, growth_factor: float = 1) -> Block:
        """Stores `value` in a block of at least `growth_factor` times its length."""
        capacity = _round_capacity(int(len(value) * growth_factor) + _TRAILER_BYTES)
        row = self._connection.execute(
            f"SELECT id, capacity FROM free_{self._table} WHERE capacity BETWEEN ? AND ?"
            " ORDER BY capacity, id LIMIT 1",
            [capacity, MAX_REUSE_RATIO * capacity],
        ).fetchone()
        if row is None:
            cursor = self._connection.execute(
                f"INSERT INTO {self._table} (data) VALUES (?)", [_encode_block(value, capacity)]
            )
            assert cursor.lastrowid is not None
            return Block(cursor.lastrowid, capacity)
        self._connection.execute(
            f"DELETE FROM free_{self._table} WHERE id = ? AND capacity = ?", row
        )
        return self.replace_block(Block(*row), value)

    def replace_block(self, block: Block, value: bytes, growth_factor: float = 1) -> Block:
        """Overwrites `block` if `value` fits, and otherwise frees it and allocates another."""
        if len(value) + _TRAILER_BYTES > block.capacity:
            self.free_blocks([block.id])
            return self.allocate_block(value, growth_factor)
        self._connection.execute(
            f"UPDATE {self._table} SET data = ? WHERE id = ?",
            [_encode_block(value, block.capacity), block.id],
        )
        return block

    def read_blocks(self, block_ids: Iterable[int]) -> dict[int, bytes]:
        """Encoded blocks. Missing ones are omitted."""
        select = f"SELECT id, data FROM {self._table} WHERE id {IN_LIST}"
        return dict(self._connection.execute(select, [json.dumps(list(block_ids))]))

    def free_blocks(self, block_ids: Iterable[int]) -> None:
        parameters = [json.dumps(list(block_ids))]
        self._connection.execute(
            f"INSERT OR IGNORE INTO free_{self._table} (id, capacity)"
            f" SELECT id, length(data) FROM {self._table} WHERE id {IN_LIST}",
            parameters,
        )
        self._connection.execute(
            f"UPDATE {self._table} SET data = zeroblob(length(data)) WHERE id {IN_LIST}", parameters
        )


def decode_block(data: bytes) -> bytes:
    return data.rstrip(b"\0")[:-_TRAILER_BYTES]


def decode_index_block(data: bytes | None) -> bytes:
    """Also verifies the checksum, since a corrupted index can be rebuilt."""
    if data is None or not is_intact(data):
        raise CorruptIndexError
    return decode_block(data)


def is_intact(data: object) -> bool:
    if not isinstance(data, bytes):
        return False
    content = data.rstrip(b"\0")
    return content[-_TRAILER_BYTES:] == _compute_trailer(content[:-_TRAILER_BYTES])


def _encode_block(value: bytes, capacity: int) -> bytes:
    return (value + _compute_trailer(value)).ljust(capacity, b"\0")


def _compute_trailer(value: bytes) -> bytes:
    return zlib.crc32(value).to_bytes(_CHECKSUM_BYTES, "little") + _TERMINATOR


def _round_capacity(length: int) -> int:
    step = 1 << max(length.bit_length() - CAPACITY_BITS, 0)
    return length + -length % step
