"""Ensures that no SQLite connection crosses a fork.

A child inherits SQLite's record of the file locks but not the locks. Even on a new connection it
would write to a log that the parent deletes on close. So a fork waits for the transactions of
other threads and closes every idle connection, and each process then reconnects.
"""

import os
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Protocol
from weakref import WeakSet

from memchat.errors import MemChatError

FORK_TIMEOUT_SECONDS = 60.0


class ConnectionPool(Protocol):
    def close_idle_connections(self) -> None: ...


class ForkGuard:
    def __init__(self) -> None:
        self._condition = threading.Condition()
        self._pools: WeakSet[ConnectionPool] = WeakSet()
        self._users: Counter[tuple[int, Path]] = Counter()  # by thread and store
        self._pending_forks = 0
        self._inherited_paths: set[Path] = set()

    def register_pool(self, pool: ConnectionPool) -> None:
        with self._condition:
            self._pools.add(pool)

    @contextmanager
    def delay_forks(self, path: Path) -> Iterator[None]:
        if path in self._inherited_paths:
            raise MemChatError(
                f"this process was forked during a transaction on {path}, so it cannot use it"
            )
        user = threading.get_ident(), path
        with self._condition:
            while self._pending_forks and user[0] not in self._list_threads():
                self._condition.wait()
            self._users[user] += 1
        try:
            yield
        finally:
            with self._condition:
                self._users -= Counter([user])
                self._condition.notify_all()

    def prepare_fork(self) -> None:
        self._condition.acquire()
        self._pending_forks += 1
        self._condition.wait_for(
            lambda: self._list_threads() <= {threading.get_ident()}, FORK_TIMEOUT_SECONDS
        )
        for pool in self._pools:
            pool.close_idle_connections()

    def resume_parent(self) -> None:
        self._pending_forks -= 1
        self._condition.notify_all()
        self._condition.release()

    def reset_child(self) -> None:
        self._condition = threading.Condition()
        self._inherited_paths |= {path for _, path in self._users}
        self._users, self._pending_forks = Counter(), 0

    def _list_threads(self) -> set[int]:
        return {thread for thread, _ in self._users}


fork_guard = ForkGuard()
if hasattr(os, "register_at_fork"):  # Windows has no fork
    os.register_at_fork(
        before=fork_guard.prepare_fork,
        after_in_parent=fork_guard.resume_parent,
        after_in_child=fork_guard.reset_child,
    )
