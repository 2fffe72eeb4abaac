"""The protocols that a storage back end implements.

Each method is coarse enough for a database server to answer it in one or two round trips.
`tests/storage/test_contract.py` is the executable specification.
"""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from datetime import datetime
from pathlib import Path
from typing import Protocol
from zoneinfo import ZoneInfo

from memchat.storage.filters import NO_FILTER, MessageFilter
from memchat.storage.records import Postings, SlotRecord, StoredSlot
from memchat.storage.timestamps import MAX_TIMESTAMP, MIN_TIMESTAMP
from memchat.types import ChatStats, Memory, Message, Problem, Speaker


class SearchIndex(Protocol):
    """One encoder's slots and inverted index for one chat.

    It is valid until its transaction ends, or writes through another object.
    Searches return only slots of the messages that pass the index's filter. `size` and
    `count_postings` describe the whole chat, so that a filter does not change a term's IDF.
    """

    @property
    def revision(self) -> int:
        """Every message up to this revision is indexed."""

    @property
    def size(self) -> int:
        """The number of slots."""

    @property
    def last_slot_id(self) -> int:
        """The greatest slot id, or 0 for an empty index."""

    @property
    def is_post_filtered(self) -> bool:
        """If true, `read_postings` ignores the filter, and only `load_slots` applies it."""

    def add_slots(
        self, slots_by_message_id: Mapping[int, Sequence[SlotRecord]], revision: int
    ) -> None:
        """Appends the slots in order, and advances the index to `revision`."""

    def count_postings(self, terms: Iterable[int]) -> dict[int, int]:
        """The document frequency of each term. Terms with no postings are omitted."""

    def read_postings(self, limits: Mapping[int, int]) -> list[Postings]:
        """The last `limits[term]` postings of each term, in the order of `limits`."""

    def find_latest(
        self, count: int, since: int = MIN_TIMESTAMP, before: int = MAX_TIMESTAMP
    ) -> list[int]:
        """The first slot id of each of the latest messages in the range, newest first."""

    def find_neighbors(self, slots: Sequence[StoredSlot], turns: int) -> list[int]:
        """The ids, ascending, of adjacent passages and of the first slots of nearby turns.

        Those are the `turns` messages on either side in the same conversation. Messages with
        an equal timestamp are counted separately from the rest.
        """

    def load_slots(self, slot_ids: Iterable[int]) -> list[StoredSlot]:
        """In any order. Unknown ids are omitted."""

    def load_message_slots(self, message_ids: Iterable[int]) -> list[StoredSlot]:
        """Every slot of these messages, in any order."""


class MessageRepository(Protocol):
    """The messages, tombstones and settings of one chat. Valid for one transaction.

    Chronological order is by time, then by id. Ids and revisions increase and are never reused.
    """

    @property
    def timezone(self) -> str | None: ...

    @property
    def zone(self) -> ZoneInfo | None:
        """None is the system time zone, as in `datetime.astimezone`."""

    @property
    def me(self) -> str | None:
        """The default speaker."""

    @property
    def me_id(self) -> str | None: ...

    def set_timezone(self, name: str) -> None:
        """A change drops the chat's indexes, since a slot may depend on its local date."""

    def set_me(self, name: str | None, speaker_id: str | None) -> None:
        """Also attributes the user messages with no speaker, which then need indexing again."""

    def set_source_conversation(self, conversation: str) -> None:
        """Records the conversation for which an import created this chat."""

    def set_pending_erasure(
        self, speaker_id: str | None, message_ids: Sequence[int], at: datetime
    ) -> None:
        """Replaces the erasure that awaits this speaker's confirmation. No ids deletes it.

        It is also deleted when the last of its messages is erased.
        """

    def get_pending_erasure(self, speaker_id: str | None) -> tuple[list[int], datetime] | None: ...

    def upsert_message(self, message: Message) -> Memory | None:
        """Inserts a message, or edits the text under its key. None if the key has a tombstone.

        `message.at` must be set. An edit older than the stored one is ignored. An edit also
        replaces `metadata` and `expires_at`, unless they are None. A message that has already
        expired is not stored, or is erased, and the result is None.
        """

    def erase_messages(self, keys: Iterable[str]) -> int:
        """Adds a tombstone for each key, and returns how many messages were erased.

        The assistant turns that directly follow an erased user message get `replies_to_erased`.
        """

    def clear(self) -> int:
        """Erases everything but the time zone, and returns the number of messages."""

    def has_tombstone(self, key: str) -> bool: ...

    def delete_tombstone(self, key: str) -> None: ...

    def is_edited_after(self, key: str, time: datetime | None) -> bool: ...

    def get_by_key(self, key: str) -> Memory | None: ...

    def get_by_key_range(self, first: str, stop: str) -> list[Memory]:
        """The messages with an import's generated key in `first <= key < stop`."""

    def list_tombstone_keys(self, first: str, stop: str) -> list[str]:
        """The forgotten keys that an import generated in `first <= key < stop`."""

    def get_by_ids(self, ids: Iterable[int]) -> dict[int, Memory]: ...

    def list_page(
        self, after: Memory | None, count: int, message_filter: MessageFilter = NO_FILTER
    ) -> list[Memory]:
        """The first `count` messages that follow `after`, in chronological order."""

    def list_latest(
        self, count: int, message_filter: MessageFilter = NO_FILTER, before: Memory | None = None
    ) -> list[Memory]:
        """The last `count` messages that precede `before`, in chronological order."""

    def get_neighbors(self, memory: Memory, turns: int) -> list[Memory]:
        """`memory` and up to `turns` messages of its conversation on either side."""

    def list_revised(self, after: int, count: int) -> dict[int, Memory]:
        """The first `count` messages with a revision above `after`, by ascending revision."""

    def count_revised(self, after: int) -> tuple[int, int]:
        """The number of messages with a revision above `after`, and the greatest revision."""

    def list_revisions(self, after: int, last: int) -> list[tuple[int, int]]:
        """(revision, message id) for `after < revision <= last`, ascending."""

    def count_unindexed(self, limit: int) -> int:
        """The number of messages that no encoder has indexed, up to `limit`."""

    def has_assistant_messages(self) -> bool: ...

    def list_speakers(self) -> list[Speaker]:
        """By descending message count, then by name."""

    def find_speaker_id(self, name: str) -> str | None:
        """The id of the most frequent speaker with this name, ignoring case."""

    def get_stats(self, message_filter: MessageFilter = NO_FILTER) -> ChatStats: ...

    def open_index(self, encoder: str, message_filter: MessageFilter = NO_FILTER) -> SearchIndex:
        """The index of `encoder`, in this transaction. A new one is empty."""


class Store(Protocol):
    """Any number of isolated chats. Thread-safe, and usable on both sides of a fork.

    No transaction sees a message that had expired when it began. Such messages are erased, in
    every chat, and leave no tombstone. A thread must not nest transactions.
    """

    def read_transaction(self, chat: str) -> AbstractContextManager[MessageRepository]:
        """One consistent snapshot. It is always rolled back, which discards any write."""

    def read_chats(
        self, chats: Sequence[str]
    ) -> AbstractContextManager[Sequence[MessageRepository]]:
        """One `read_transaction` over several chats. Message ids are unique across them."""

    def write_transaction(
        self, chat: str, durable: bool = True
    ) -> AbstractContextManager[MessageRepository]:
        """Atomic, and serialized with the chat's other writers.

        On exit, writes are durable and erased data is unrecoverable. `durable=False` is for
        index updates, which may be lost in a power failure.
        """

    def list_chat_names(self) -> list[str]:
        """The chats that have messages, sorted."""

    def list_chats_in_use(self) -> dict[str, str | None]:
        """The source conversation of each chat that has one, or has messages or tombstones."""

    def check_integrity(self) -> list[Problem]: ...

    def drop_indexes(self) -> None:
        """Of every chat and encoder, corrupted or not."""

    def copy_to(self, target: Path) -> None:
        """Writes a snapshot to a new file, which `open_store` can open."""

    def close(self) -> None: ...
