"""Speaker names, speaker ids and conversations, interned so that no SQL index contains them."""

import json
from collections.abc import Iterable
from functools import cached_property

from sqlite_utils import Database

from memchat.storage.filters import MessageFilter
from memchat.storage.sqlite.blocks import IN_LIST, BlockHeap, decode_block
from memchat.storage.sqlite.metadata import build_item_condition
from memchat.storage.timestamps import to_epoch_microseconds

NO_CONVERSATION = 0  # not NULL, so that `=` matches it


class LabelTable:
    """The labels of one chat, for one transaction. A label's id is that of its block."""

    def __init__(self, db: Database, chat_id: int | None) -> None:
        self._connection, self._chat_id = db.conn, chat_id
        self._heap = BlockHeap(db, "message_blocks")

    def intern_label(self, text: str | None) -> int | None:
        if text is None:
            return None
        value = text.encode()
        if value not in self._ids:
            self._ids[value] = self._heap.allocate_block(value).id
            self._connection.execute(
                "INSERT INTO labels (chat, id) VALUES (?, ?)", [self._chat_id, self._ids[value]]
            )
        return self._ids[value]

    def erase_unused(self, label_ids: Iterable[int | None]) -> int:
        """Erases those that nothing refers to, and returns their number."""
        references = " OR ".join(
            f"EXISTS (SELECT 1 FROM messages WHERE chat = labels.chat AND {column} = labels.id)"
            for column in ("speaker", "speaker_id", "conversation")
        )
        rows = self._connection.execute(
            f"DELETE FROM labels WHERE chat = ? AND id {IN_LIST} AND NOT ({references}"
            " OR EXISTS (SELECT 1 FROM pending_erasures"
            " WHERE chat = labels.chat AND speaker_id = labels.id)"
            " OR EXISTS (SELECT 1 FROM chats WHERE chats.id = labels.chat"
            " AND labels.id IN (me, me_id, source_conversation))) RETURNING id",
            [self._chat_id, json.dumps(list(label_ids))],
        ).fetchall()
        self._heap.free_blocks(label_id for (label_id,) in rows)
        vars(self).pop("_ids", None)
        return len(rows)

    def build_condition(self, message_filter: MessageFilter) -> str:
        """SQL on the columns of `messages`. Values are inlined, as integers or in hexadecimal."""
        conditions = []
        if message_filter.speaker is not None:
            name = message_filter.speaker.encode().lower()
            label_ids = [str(id_) for value, id_ in self._ids.items() if value.lower() == name]
            conditions.append(f"speaker IN ({', '.join(label_ids)})")
        if message_filter.speaker_id is not None:
            conditions.append(
                f"speaker_id = {self._ids.get(message_filter.speaker_id.encode(), 0)}"
            )
        if message_filter.since:
            conditions.append(f"at >= {to_epoch_microseconds(message_filter.since)}")
        if message_filter.until:
            conditions.append(f"at <= {to_epoch_microseconds(message_filter.until)}")
        if message_filter.conversation is not None:
            label_id = self._ids.get(message_filter.conversation.encode(), "NULL")
            conditions.append(f"conversation = {label_id}")
        conditions += (build_item_condition(*item) for item in message_filter.metadata)
        return " AND ".join(conditions) or "1"

    @cached_property
    def _ids(self) -> dict[bytes, int]:
        rows = self._connection.execute(
            "SELECT id, data FROM labels JOIN message_blocks USING (id) WHERE chat = ?",
            [self._chat_id],
        )
        return {decode_block(data): label_id for label_id, data in rows}


def select_label(column: str) -> str:
    """A subquery for the block of the label in `column`, which `decode_label` reads."""
    return f"(SELECT data FROM message_blocks AS label WHERE label.id = {column})"


def decode_label(data: bytes | None) -> str | None:
    return None if data is None else decode_block(data).decode(errors="replace")
