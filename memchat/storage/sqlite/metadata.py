"""A message's metadata as one block, with one `"name":value` line per item.

JSON escapes every line break, so an equality filter is a substring search of the block. No SQL
index contains a name or a value, which could not be erased from it.
"""

import json
from contextlib import suppress

from memchat.storage.sqlite.blocks import BlockHeap, decode_block
from memchat.types import Metadata, Scalar

SELECT_METADATA = "(SELECT data FROM message_blocks AS items WHERE items.id = metadata_block)"


def allocate_metadata(heap: BlockHeap, metadata: Metadata | None) -> int | None:
    """Returns the block id. Empty metadata has no block."""
    if not metadata:
        return None
    lines = "\n".join(_encode_item(name, value) for name, value in metadata.items())
    return heap.allocate_block(f"\n{lines}\n".encode()).id


def decode_metadata(data: bytes | None) -> dict[str, Scalar]:
    if data is not None:
        with suppress(ValueError):  # a corrupted block, which `check` reports
            return dict(json.loads(b"{%b}" % decode_block(data).strip().replace(b"\n", b",")))
    return {}


def build_item_condition(name: str, value: Scalar) -> str:
    """SQL on the columns of `messages`. As in JSON, 1 equals 1.0, and does not equal true."""
    values: list[Scalar] = [value]
    if isinstance(value, int | float) and not isinstance(value, bool):
        values = [number for number in (int(value), float(value), -float(value)) if number == value]
    lines = (f"\n{_encode_item(name, equal_value)}\n".encode() for equal_value in values)
    matches = " OR ".join(f"instr({SELECT_METADATA}, x'{line.hex()}')" for line in lines)
    return f"metadata_block IS NOT NULL AND ({matches})"


def _encode_item(name: str, value: Scalar) -> str:
    return json.dumps({name: value}, ensure_ascii=False, separators=(",", ":"))[1:-1]
