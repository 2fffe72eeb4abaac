"""The `Store` protocol on one SQLite file."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from sqlite_utils import Database

from memchat.errors import MemChatError
from memchat.storage.sqlite import erasure, maintenance
from memchat.storage.sqlite.database import SqliteDatabase
from memchat.storage.sqlite.messages import (
    SqliteMessageRepository,
    list_chat_names,
    list_chats_in_use,
)
from memchat.types import Problem


class SqliteStore:
    def __init__(self, path: Path) -> None:
        self._database = SqliteDatabase(path)

    @contextmanager
    def read_transaction(self, chat: str) -> Iterator[SqliteMessageRepository]:
        with self._read_unexpired() as db:
            yield SqliteMessageRepository(db, chat)

    @contextmanager
    def read_chats(self, chats: Sequence[str]) -> Iterator[list[SqliteMessageRepository]]:
        with self._read_unexpired() as db:
            yield [SqliteMessageRepository(db, chat) for chat in chats]

    @contextmanager
    def write_transaction(
        self, chat: str, durable: bool = True
    ) -> Iterator[SqliteMessageRepository]:
        with self._database.write_transaction(durable) as db:
            expired_count = erasure.erase_expired_messages(db)
            messages = SqliteMessageRepository(db, chat)
            yield messages
        if expired_count or messages.has_erased:
            self._database.truncate_wal()

    def list_chat_names(self) -> list[str]:
        with self._read_unexpired() as db:
            return list_chat_names(db)

    def list_chats_in_use(self) -> dict[str, str | None]:
        with self._read_unexpired() as db:
            return list_chats_in_use(db)

    def check_integrity(self) -> list[Problem]:
        with self._database.read_transaction() as db:
            return list(maintenance.check_integrity(db))

    def drop_indexes(self) -> None:
        with self._database.write_transaction() as db:
            maintenance.drop_indexes(db)

    def copy_to(self, target: Path) -> None:
        with suppress(MemChatError), self._read_unexpired():  # a corrupted store is copied as it is
            pass
        self._database.copy_to(target)

    def close(self) -> None:
        self._database.close()

    @contextmanager
    def _read_unexpired(self) -> Iterator[Database]:
        """A snapshot with no expired message, so that no query needs a condition for them."""
        while True:
            with self._database.read_transaction() as db:
                if not erasure.has_expired_messages(db):
                    yield db
                    return
            with self._database.write_transaction() as db:
                erasure.erase_expired_messages(db)
            self._database.truncate_wal()
