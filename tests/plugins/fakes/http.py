import socket
import threading
from contextlib import contextmanager
from datetime import timedelta

import httpx
import uvicorn

from fakes.base import SENT_AT, TIMEOUT_SECONDS, count_utf16_units, wait_until
from memchat_http import create_app


@contextmanager
def serve_app(app):
    """A client of the app, which uvicorn serves on loopback."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        server = uvicorn.Server(uvicorn.Config(app, log_config=None))
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        wait_until(lambda: server.started)
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        with httpx.Client(base_url=url, timeout=TIMEOUT_SECONDS, trust_env=False) as client:
            yield client
        server.should_exit = True
        thread.join()


class Http:
    """A bot in another language, which passes its platform's events on."""

    limit = 500
    environment = {"MEMCHAT_HTTP_TOKEN": "http-secret"}

    @contextmanager
    def run_bot(self, bridge):
        with serve_app(create_app(bridge, token="http-secret")) as self._client:
            self._client.headers["Authorization"] = "Bearer http-secret"
            yield

    def close(self):
        self._client.close()

    def get_chat_name(self, room):
        return f"irc:{room.id}"

    def send(self, post):
        reply = self._post_event("message", post, self._build_event(post)).json()["reply"]
        assert count_utf16_units(reply or "") <= self.limit
        return [reply] if reply else []

    def edit(self, post):
        edited = {"edited_at": (SENT_AT + timedelta(seconds=post.edit)).isoformat()}
        self._post_event("edit", post, self._build_event(post) | edited)
        return []

    def delete(self, post):
        self._post_event("delete", post, {"keys": [post.id]})
        return []

    def _post_event(self, kind, post, fields):
        body = {"platform": "irc", "conversation": post.room.id} | fields
        return self._client.post(f"/v1/events/{kind}", json=body).raise_for_status()

    def _build_event(self, post):
        user, parent = post.user, post.reply_to
        return {
            "private": post.room.private,
            "sender": {
                "id": user.id,
                "name": user.name,
                "is_bot": user.bot,
                "is_admin": user.admin,
            },
            "key": post.id,
            "text": post.text,
            "at": SENT_AT.isoformat(),
            "addressed": post.mention or bool(parent and parent.user.bot),
            "reply_to": parent and parent.id,
            "limit": self.limit,
        }
