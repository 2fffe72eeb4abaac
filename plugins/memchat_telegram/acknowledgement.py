"""Delays the acknowledgement of an update until the application has processed it."""

import asyncio
from typing import override

CONCURRENT_TIMEOUT_SECONDS = 2.0


class AcknowledgingQueue(asyncio.Queue[object]):
    """The Updater's end of the application's queue.

    The Updater confirms an update to Telegram as soon as `put` returns, in polling and webhook
    mode alike. A sequential application loses no throughput by waiting here. In a concurrent one,
    a slow handler must not delay other updates, so the wait has a timeout, and is then skipped
    until the application is idle again.
    """

    def __init__(self, target: asyncio.Queue[object], is_concurrent: bool) -> None:
        super().__init__()
        self._target = target
        self._timeout = CONCURRENT_TIMEOUT_SECONDS if is_concurrent else None
        self._join_task: asyncio.Task[None] | None = None

    @override
    async def put(self, item: object) -> None:
        await self._target.put(item)
        if self._timeout is None:
            await self._target.join()
        elif self._join_task is None or self._join_task.done():
            self._join_task = asyncio.create_task(self._target.join())
            await asyncio.wait([self._join_task], timeout=self._timeout)
