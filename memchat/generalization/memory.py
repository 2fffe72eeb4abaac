"""One chat's memory: its transactions, and the incremental update of each encoder's index."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager

from memchat.input.slot import Slot
from memchat.storage.filters import NO_FILTER, MessageFilter
from memchat.storage.interface import MessageRepository, SearchIndex, Store
from memchat.types import Memory, Message

BATCH_SIZE = 512

Encode = Callable[[Sequence[Memory]], Sequence[Sequence[Slot]]]


class ChatMemory:
    def __init__(self, store: Store, name: str) -> None:
        self.store = store
        self.name = name

    def read_transaction(self) -> AbstractContextManager[MessageRepository]:
        return self.store.read_transaction(self.name)

    def write_transaction(self) -> AbstractContextManager[MessageRepository]:
        return self.store.write_transaction(self.name)

    @contextmanager
    def search_transaction(
        self, encoder: str, message_filter: MessageFilter = NO_FILTER
    ) -> Iterator[tuple[MessageRepository, SearchIndex]]:
        with self.read_transaction() as messages:
            yield messages, messages.open_index(encoder, message_filter)

    def store_messages(self, messages: Sequence[Message]) -> list[Memory | None]:
        with self.write_transaction() as repository:
            return [repository.upsert_message(message) for message in messages]

    def has_key(self, key: str) -> bool:
        """Whether a message with this key is stored, or was forgotten."""
        with self.read_transaction() as messages:
            return messages.get_by_key(key) is not None or messages.has_tombstone(key)

    def count_unindexed(self, limit: int) -> int:
        with self.read_transaction() as messages:
            return messages.count_unindexed(limit)

    def has_assistant_messages(self) -> bool:
        with self.read_transaction() as messages:
            return messages.has_assistant_messages()

    def update_index(
        self,
        encoder: str,
        encode: Encode,
        on_progress: Callable[[int, int], None] = lambda done, total: None,
    ) -> None:
        """Indexes every message that any writer has added or edited since the last update."""
        with self.search_transaction(encoder) as (messages, index):
            total, last_revision = messages.count_revised(index.revision)
        done = 0
        while total:
            on_progress(done, total)
            with self.search_transaction(encoder) as (messages, index):
                pending = messages.list_revised(index.revision, BATCH_SIZE)
            if not pending:
                return
            # Encoding is slow, so it runs outside any transaction, concurrently with other writers.
            encoded = dict(zip(pending, encode(list(pending.values())), strict=True))
            if self._add_slots(encoder, encoded) and max(pending) >= last_revision:
                return
            done += len(pending)

    def _add_slots(self, encoder: str, slots_by_revision: dict[int, Sequence[Slot]]) -> bool:
        """Returns False, and adds nothing, if a concurrent reindex dropped earlier revisions."""
        with self.store.write_transaction(self.name, durable=False) as messages:
            index = messages.open_index(encoder)
            last_revision = max(slots_by_revision)
            unindexed = messages.list_revisions(index.revision, last_revision)
            if any(revision not in slots_by_revision for revision, _ in unindexed):
                return False
            if unindexed:
                slots = {id_: slots_by_revision[revision] for revision, id_ in unindexed}
                index.add_slots(slots, last_revision)
        return True
