import asyncio
import itertools
import queue
import socket
import threading
import time
from dataclasses import dataclass, field
from datetime import UTC, datetime

from aiohttp import web

TIMEOUT_SECONDS = 120  # the first reply waits for the network to load
SENT_AT = datetime(2030, 3, 14, 23, 30, tzinfo=UTC)

_ids = itertools.count(10**17)


def generate_id():
    return next(_ids)


@dataclass(frozen=True)
class User:
    name: str
    id: int = field(default_factory=generate_id)
    admin: bool = False
    bot: bool = False


@dataclass(frozen=True)
class Room:
    private: bool = False
    id: int = field(default_factory=generate_id)


@dataclass(frozen=True)
class Post:
    room: Room
    user: User
    text: str
    mention: bool = False
    reply_to: Post | None = None
    id: int = field(default_factory=generate_id)
    edit: int = 0  # how many seconds later it was edited


BOT = User("memo_bot", bot=True)
_SENTINEL_USER = User("Sentinel")


def count_utf16_units(text):
    return len(text.encode("utf-16-le")) // 2


def wait_until(condition):
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not condition():
        assert time.monotonic() < deadline, "timed out waiting for the condition"
        time.sleep(0.01)


class LoopThread:
    """An event loop on a thread, so that tests can be plain functions."""

    def __init__(self):
        self.loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self.loop.run_forever, daemon=True)
        self._thread.start()

    def start(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self.loop)

    def run(self, coroutine):
        return self.start(coroutine).result(TIMEOUT_SECONDS)

    async def _cancel_tasks(self):
        tasks = asyncio.all_tasks() - {asyncio.current_task()}
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    def close(self):
        self.run(self._cancel_tasks())
        self.loop.call_soon_threadsafe(self.loop.stop)
        self._thread.join()
        self.loop.close()


class Server(LoopThread):
    """Sends every request to `handle_request`."""

    def __init__(self):
        super().__init__()
        listener = socket.create_server(("127.0.0.1", 0))
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        self._runner = self.run(self._start_server(listener))

    async def _start_server(self, listener):
        runner = web.ServerRunner(
            web.Server(self.handle_request, access_log=None), shutdown_timeout=0.1
        )
        await runner.setup()
        await web.SockSite(runner, listener).start()
        return runner

    def close(self):
        self.run(self._runner.cleanup())
        super().close()


class ChatPlatform(Server):
    """`send`, `edit` and `delete` return once the bot has processed the event.

    A subclass delivers events, and returns from `render_reply` what a user would see. That fails
    if the reply would ping anyone or be read as markup.
    """

    def __init__(self):
        self.outbox = queue.Queue()
        self.connected = threading.Event()
        self.users = {BOT.id: BOT}
        self.requests = []  # the replies as they were sent
        super().__init__()

    def send(self, post):
        self.deliver_post(post)
        return self.wait_until_idle(post.room)

    def edit(self, post):
        self.push_edit(post)
        return self.wait_until_idle(post.room)

    def delete(self, post):
        self.push_deletion(post)
        return self.wait_until_idle(post.room)

    def deliver_post(self, post):
        assert self.connected.wait(TIMEOUT_SECONDS)
        self.users[post.user.id] = post.user
        self.push_message(post)

    def wait_until_received(self):
        """Until the bot has received what was delivered. Slack's deliveries wait for that."""

    def wait_until_idle(self, room):
        """A room's events keep their order, so the reply to one more message comes last."""
        self.deliver_post(Post(room, _SENTINEL_USER, "!MeMoRy"))
        return list(
            itertools.takewhile(lambda text: "!MeMoRy" not in text, self.iter_replies(room))
        )

    def iter_replies(self, room):
        while True:
            room_id, request = self.outbox.get(timeout=TIMEOUT_SECONDS)
            assert room_id == room.id
            self.requests.append(request)
            yield self.render_reply(request)
