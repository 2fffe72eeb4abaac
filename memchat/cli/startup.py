"""The REPL's background work: loading the models, then listing what is due."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from functools import cached_property, partial
from typing import Any

from prompt_toolkit.application import Application, in_terminal

from memchat.cli import render
from memchat.cli.schedule import format_due_summary, list_due_items
from memchat.cli.session import Session
from memchat.errors import MemChatError
from memchat.types import Event, Task


class Startup:
    """Each job starts while a prompt is idle, so a line that was typed ahead is handled first."""

    def __init__(self, session: Session, application: Application[str]) -> None:
        self._session = session
        self._chat = session.chat
        self._application = application
        self._threads: list[threading.Thread] = []
        self._is_finished = False

    @property
    def has_running_job(self) -> bool:
        return any(thread.is_alive() for thread in self._threads)

    def format_status(self) -> str:
        return "" if self._is_finished or self._application.is_done else "loading…"

    def resume(self) -> None:
        """Call it at the start of each prompt, whose end cancels the task but not its job."""
        if not self._is_finished:
            self._application.create_background_task(self._show_due_items())

    @cached_property
    def _warm_up_job(self) -> Future[None]:
        return self._start_job(self._session.bot.warm_up)

    @cached_property
    def _listing_job(self) -> Future[list[Event | Task]]:
        return self._start_job(partial(list_due_items, self._chat))

    async def _show_due_items(self) -> None:
        # The task first runs after the prompt is rendered, which importing torch would delay.
        items = []
        with suppress(MemChatError):  # a line that needs the models raises it again
            await asyncio.wrap_future(self._warm_up_job)
            items = await asyncio.wrap_future(self._listing_job)
        self._is_finished = True
        self._application.invalidate()
        if lines := format_due_summary(list(filter(self._is_current, items))):
            async with in_terminal():
                render.print_lines(lines)

    def _is_current(self, item: Event | Task) -> bool:
        """The user may have switched chats, or erased its evidence, while it was being listed."""
        chat = self._session.chat
        return chat.name == self._chat.name and all(
            chat.get(memory.key) for memory in item.evidence
        )

    def _start_job[T](self, function: Callable[[], T]) -> Future[T]:
        """In a daemon thread, because an executor's thread would delay the exit."""
        future: Future[Any] = Future()
        future.set_running_or_notify_cancel()

        def run_job() -> None:
            try:
                future.set_result(function())
            except Exception as error:
                future.set_exception(error)

        self._threads.append(threading.Thread(target=run_job, daemon=True))
        self._threads[-1].start()
        return future
