"""A thread pool with one bounded FIFO queue per chat. Different chats run concurrently."""

import asyncio
import atexit
import os
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Generator
from concurrent.futures import Future
from contextlib import suppress
from typing import Any, NamedTuple
from weakref import WeakSet

from memchat import MemChatError

MAX_JOBS_PER_CHAT = 1_000
MAX_JOBS = 10_000
# A job that runs for longer no longer counts against `workers`, so it cannot starve other chats.
LONG_JOB_SECONDS = 1.0
MAX_EXTRA_THREADS = 16


class QueueFullError(MemChatError):
    """The job was not queued. It can be submitted again when the backlog has shrunk."""


class Pending[T](Future[T]):
    """A job that is already queued. Await it, or block on `result()`."""

    def __await__(self) -> Generator[Any, None, T]:
        return asyncio.wrap_future(self).__await__()


class _Job(NamedTuple):
    function: Callable[[], Any]
    pending: Pending[Any]
    dependency: Pending[Any] | None
    is_barrier: bool


class ChatQueues:
    """Unlike a ThreadPoolExecutor, it accepts and finishes jobs during interpreter shutdown."""

    def __init__(self, workers: int) -> None:
        if workers < 1:
            raise MemChatError(f"workers must be 1 or more, not {workers}")
        self._workers = workers
        self._is_closed = False
        self._reset_state()
        self._start_thread()  # in advance, since none can start during interpreter shutdown
        _instances.add(self)
        atexit.register(self.close)

    def submit[T](
        self,
        chat: str,
        work: Callable[[], T],
        *,
        dependency: Pending[Any] | None = None,
        is_barrier: bool = False,
    ) -> Pending[T]:
        """Queues `work`, which waits for `dependency` without occupying a thread.

        `is_barrier` only marks the job for `find_last_job`.
        """
        pending: Pending[T] = Pending()
        pending.set_running_or_notify_cancel()  # a caller that cancels must not drop the job
        with self._condition:
            if self._is_closed:
                raise MemChatError("the memory is closed")
            chat_job_count = self.count_jobs(chat)
            if chat_job_count >= MAX_JOBS_PER_CHAT or self._job_count >= MAX_JOBS:
                raise QueueFullError(
                    f"the queue is full, with {chat_job_count:,} calls for this chat and "
                    f"{self._job_count:,} in total; retry later"
                )
            self._queues.setdefault(chat, deque()).append(
                _Job(work, pending, dependency, is_barrier)
            )
            self._job_count += 1
            if len(self._threads) < min(len(self._queues), self._workers + MAX_EXTRA_THREADS):
                self._start_thread()
        if chat_job_count == 0:
            self._schedule_chat(chat, dependency)
        return pending

    def count_jobs(self, chat: str) -> int:
        with self._condition:
            return len(self._queues.get(chat, ()))

    def find_last_job(self, chat: str, *, barriers_only: bool = False) -> Pending[Any] | None:
        """The latest unfinished job of `chat`, as a dependency for a job in another pool."""
        with self._condition:
            jobs = reversed(self._queues.get(chat, ()))
            return next((job.pending for job in jobs if job.is_barrier or not barriers_only), None)

    def close(self) -> None:
        """Rejects new jobs, and blocks until the queued ones have finished."""
        self.shut_down()
        for thread in self._threads:
            thread.join()
        atexit.unregister(self.close)

    def shut_down(self) -> None:
        """Rejects new jobs. The threads exit when the queued ones have finished."""
        with self._condition:
            self._is_closed = True
            self._condition.notify_all()
            if not self._queues:
                atexit.unregister(self.close)

    def _reset_state(self) -> None:
        """Also runs in a forked child, which inherits no thread and must repeat no job."""
        self._threads: list[threading.Thread] = []
        self._queues: dict[str, deque[_Job]] = {}  # a running job stays at the head of its queue
        self._job_count = 0
        self._ready_chats: deque[str] = deque()
        self._start_times: dict[str, float] = {}  # of the running jobs, by chat
        self._condition = threading.Condition()

    def _start_thread(self) -> None:
        thread = threading.Thread(target=self._run_worker, daemon=True)
        with suppress(PythonFinalizationError):
            thread.start()
            self._threads.append(thread)

    def _schedule_chat(self, chat: str, dependency: Pending[Any] | None) -> None:
        def mark_ready(_: object) -> None:
            with self._condition:
                self._ready_chats.append(chat)  # round robin, so a busy chat starves no other
                self._condition.notify_all()

        if dependency is None:
            mark_ready(None)
        else:
            dependency.add_done_callback(mark_ready)

    def _run_worker(self) -> None:
        while (chat := self._wait_for_chat()) is not None:
            self._run_job(chat)

    def _wait_for_chat(self) -> str | None:
        """Returns a chat whose next job may start, or None when closed and empty."""
        with self._condition:
            while self._queues or not self._is_closed:
                now = time.monotonic()
                deadlines = [start + LONG_JOB_SECONDS for start in self._start_times.values()]
                timeouts = [deadline - now for deadline in deadlines if deadline > now]
                if self._ready_chats and len(timeouts) < self._workers:
                    chat = self._ready_chats.popleft()
                    self._start_times[chat] = now
                    return chat
                self._condition.wait(min(timeouts) if self._ready_chats else None)
        return None

    def _run_job(self, chat: str) -> None:
        queue = self._queues[chat]
        job = queue[0]
        try:
            job.pending.set_result(job.function())
        except BaseException as error:  # the caller receives it, and the worker continues
            job.pending.set_exception(error)
        with self._condition:
            queue.popleft()
            self._job_count -= 1
            del self._start_times[chat]
            next_job = queue[0] if queue else None
            if next_job is None:
                del self._queues[chat]
            self._condition.notify_all()
        if next_job is not None:
            self._schedule_chat(chat, next_job.dependency)


_instances: WeakSet[ChatQueues] = WeakSet()


def _reset_instances() -> None:
    for queues in _instances:
        queues._reset_state()


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_reset_instances)
