"""Connections and transactions on one store file, for any number of threads and processes."""

import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from sqlite_utils import Database

from memchat.errors import MemChatError
from memchat.storage.sqlite import migrations
from memchat.storage.sqlite.fork_guard import fork_guard

BUSY_TIMEOUT_SECONDS = 60.0
OWNER_ONLY = 0o600


class SqliteDatabase:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._idle_connections: list[Database] = []
        self._is_closed = False
        self._pool_lock = threading.Lock()
        # SQLite makes writers poll. Queueing this process's threads here is faster and fairer.
        self._write_lock = threading.Lock()
        fork_guard.register_pool(self)
        try:
            self._create_if_missing()
            self._upgrade_format()
        except BaseException:
            self.close()
            raise

    @contextmanager
    def read_transaction(self) -> Iterator[Database]:
        """One consistent snapshot."""
        with self._use_connection() as db:
            db.execute("BEGIN")
            yield db

    @contextmanager
    def write_transaction(self, durable: bool = True) -> Iterator[Database]:
        """Atomic. `durable=False` skips the fsync, for data that can be rebuilt."""
        with fork_guard.delay_forks(self.path), self._write_lock, self._use_connection() as db:
            db.execute(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
            db.execute("BEGIN IMMEDIATE")
            yield db
            db.execute("COMMIT")

    def truncate_wal(self) -> None:
        """The write-ahead log contains old versions of pages, including erased data."""
        with fork_guard.delay_forks(self.path), self._write_lock, self._use_connection() as db:
            db.execute("PRAGMA synchronous = FULL")
            for _ in _iter_attempts():
                (is_busy, _, _) = db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
                if not is_busy:
                    return
        raise MemChatError(
            f"the old text is gone from the chat, but stays in {self.path}-wal until "
            "another program stops reading the store"
        )

    def copy_to(self, target: Path) -> None:
        """Writes one snapshot, which is renamed to `target` only when it is complete."""
        if target.exists():
            raise MemChatError(f"{target} exists already; a backup needs a new name")
        try:
            with TemporaryDirectory(dir=target.parent, prefix=".memchat-") as directory:
                partial = Path(directory, "copy")
                partial.touch(OWNER_ONLY)
                with self._use_connection() as db, closing(sqlite3.connect(partial)) as copy:
                    db.conn.backup(copy)
                partial.rename(target)
        except OSError as error:
            raise MemChatError(f"cannot write {target}: {error.strerror}") from None

    def close(self) -> None:
        self._is_closed = True
        with suppress(MemChatError), fork_guard.delay_forks(self.path):
            self.close_idle_connections()

    def close_idle_connections(self) -> None:
        with self._pool_lock:
            while self._idle_connections:
                self._idle_connections.pop().close()

    def _create_if_missing(self) -> None:
        if self.path.is_dir():
            raise MemChatError(f"{self.path} is a directory; a store is a file, such as memory.db")
        try:
            self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            # Never open an existing file here: closing it would drop SQLite's locks on it.
            with suppress(FileExistsError):
                self.path.touch(OWNER_ONLY, exist_ok=False)
        except OSError as error:
            raise MemChatError(f"cannot create {self.path}: {error.strerror}") from None

    def _upgrade_format(self) -> None:
        with self.read_transaction() as db:
            version = migrations.get_format_version(db, str(self.path))
        if version == len(migrations.STEPS):
            return
        if version == 0:
            with suppress(PermissionError):  # an empty file with another owner
                self.path.chmod(OWNER_ONLY)  # SQLite gives its side files the same mode
            self._enable_wal()
        with self.write_transaction() as db:
            migrations.migrate_schema(db, str(self.path))
        if version:
            self.truncate_wal()  # the old format's pages can contain erased data

    def _enable_wal(self) -> None:
        with self._use_connection() as db:
            for _ in _iter_attempts():
                try:
                    db.enable_wal()
                    return
                except sqlite3.OperationalError as error:
                    # This statement does not wait for another process that is also starting.
                    if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                        raise
        raise MemChatError(f"{self.path} is locked by another program")

    @contextmanager
    def _use_connection(self) -> Iterator[Database]:
        try:
            with fork_guard.delay_forks(self.path):
                db = self._acquire_connection()
                try:
                    yield db
                finally:
                    db.conn.rollback()
                    self._release_connection(db)
        except sqlite3.DatabaseError as error:
            if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_NOTADB:
                raise MemChatError(f"{self.path} is not a memchat store") from None
            raise MemChatError(f"{self.path}: {error}") from error

    def _acquire_connection(self) -> Database:
        with self._pool_lock:
            if self._is_closed:
                raise MemChatError("this MemChat is closed")
            if self._idle_connections:
                return self._idle_connections.pop()
        connection = sqlite3.connect(
            self.path, timeout=BUSY_TIMEOUT_SECONDS, isolation_level=None, check_same_thread=False
        )
        db = Database(connection, execute_plugins=False)
        db.execute("PRAGMA secure_delete = ON")
        db.execute("PRAGMA temp_store = MEMORY")  # no text in temporary files
        db.execute("PRAGMA fullfsync = ON")  # on macOS a plain fsync does not reach the disk
        return db

    def _release_connection(self, db: Database) -> None:
        with self._pool_lock:
            if self._is_closed:
                db.close()
            else:
                self._idle_connections.append(db)


def _iter_attempts() -> Iterator[None]:
    deadline = time.monotonic() + BUSY_TIMEOUT_SECONDS
    while time.monotonic() < deadline:
        yield
        time.sleep(0.01)
