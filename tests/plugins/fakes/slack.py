import html
import re
from contextlib import closing, contextmanager

from aiohttp import web
from slack_bolt import App
from slack_bolt.adapter.socket_mode import SocketModeHandler
from slack_bolt.adapter.socket_mode.aiohttp import AsyncSocketModeHandler
from slack_bolt.async_app import AsyncApp
from slack_sdk import WebClient
from slack_sdk.web.async_client import AsyncWebClient

from fakes.base import (
    BOT,
    SENT_AT,
    ChatPlatform,
    LoopThread,
    count_utf16_units,
    generate_id,
    wait_until,
)
from memchat_slack import add_memory

BOT_TOKEN, APP_TOKEN, TEAM = "xoxb-slack-secret", "xapp-slack-secret", "T1"


def redirect_client(url, patch):
    create = WebClient.__init__
    patch.setattr(
        WebClient,
        "__init__",
        lambda self, token=None, base_url=None, **rest: create(self, token, f"{url}/api/", **rest),
    )


def get_ts(post, delay_seconds=0):
    return f"{int(SENT_AT.timestamp()) + delay_seconds}.{post.id % 10**6:06}"


class Slack(ChatPlatform):
    """The Web API and Socket Mode. Each event must be acknowledged."""

    name, limit = "slack", 4000
    environment = {"SLACK_BOT_TOKEN": BOT_TOKEN, "SLACK_APP_TOKEN": APP_TOKEN}

    def __init__(self):
        self.acknowledged_ids = set()
        self.teams = {}  # of the users who are not in TEAM
        self.unavailable_users = set()  # users whom users.info fails on
        super().__init__()

    @contextmanager
    def run_bot(self, bridge):
        """An app with a listener of its own for some messages, added after the memory."""
        self.handled_texts = []
        client = WebClient(BOT_TOKEN, f"{self.url}/api/")
        app = App(client=client, request_verification_enabled=False)
        add_memory(app, bridge)
        app.message("Rosa")(lambda message: self.handled_texts.append(message["text"]))
        with closing(SocketModeHandler(app, APP_TOKEN)) as handler:
            handler.connect()
            yield

    def get_chat_name(self, room):
        return f"slack:{TEAM}:C{room.id}"

    def push_event(self, event, acknowledged=True):
        envelope = str(generate_id())
        payload = {"type": "event_callback", "team_id": TEAM, "event": event}
        frame = {"type": "events_api", "envelope_id": envelope, "payload": payload}
        self.run(self._socket.send_json(frame))
        wait_until(lambda: envelope in self.acknowledged_ids or not acknowledged)
        return envelope

    def deliver_post(self, post):
        if self.users.get(post.user.id, post.user).name != post.user.name:
            self.push_event({"type": "user_change", "user": {"id": f"U{post.user.id}"}})
        super().deliver_post(post)

    def push_message(self, post):
        self.push_event(self.build_message(post) | self.build_location(post.room))

    def push_edit(self, post):
        message = self.build_message(post) | {"edited": {"ts": get_ts(post, post.edit)}}
        self.push_change(post, message, self.build_message(post) | {"text": "as it was"})

    def push_change(self, post, message, previous):
        change = {"subtype": "message_changed", "message": message, "previous_message": previous}
        self.push_event(self.build_location(post.room) | change)

    def push_deletion(self, post):
        self.push_event(
            self.build_location(post.room)
            | {"subtype": "message_deleted", "deleted_ts": get_ts(post)}
        )

    def build_location(self, room):
        kind = "im" if room.private else "channel"
        return {"type": "message", "channel": f"C{room.id}", "channel_type": kind}

    def build_message(self, post):
        text = f"<@U{BOT.id}> " * post.mention + html.escape(post.text, quote=False)
        message = {"type": "message", "user": f"U{post.user.id}", "ts": get_ts(post), "text": text}
        if post.user.bot:
            message["bot_id"] = f"B{post.user.id}"
        if parent := post.reply_to:
            message |= {"thread_ts": get_ts(parent), "parent_user_id": f"U{parent.user.id}"}
        return message

    def render_reply(self, request):
        switches = ["mrkdwn", "link_names", "unfurl_links", "unfurl_media"]
        assert [request[name] for name in switches] == [False] * 4
        assert not re.search("[<>]", request["text"])
        assert count_utf16_units(request["text"]) <= self.limit
        return html.unescape(request["text"])

    async def handle_request(self, request):
        if request.path == "/socket":
            return await self._serve_socket_mode(request)
        method = request.path.removeprefix("/api/")
        token = APP_TOKEN if method == "apps.connections.open" else BOT_TOKEN
        if request.headers["Authorization"] != f"Bearer {token}":
            return web.json_response({"ok": False, "error": "invalid_auth"})
        match method:
            case "auth.test":
                result = {"team_id": TEAM, "user_id": f"U{BOT.id}", "bot_id": f"B{BOT.id}"}
            case "apps.connections.open":
                result = {"url": f"{self.url.replace('http', 'ws')}/socket"}
            case "users.info":
                result = self._build_user({**request.query, **await request.post()}["user"])
            case "chat.postMessage":
                body = await request.json()
                self.outbox.put((int(body["channel"][1:]), body))
                result = {}
        return web.json_response({"ok": True} | result)

    def _build_user(self, user_id):
        user = self.users[int(user_id[1:])]
        if user in self.unavailable_users:
            return {"ok": False, "error": "missing_scope"}
        role = {"team_id": self.teams.get(user, TEAM), "is_admin": user.admin, "is_bot": user.bot}
        return {"user": role | {"profile": {"display_name": "", "real_name": user.name}}}

    async def _serve_socket_mode(self, request):
        self._socket = socket = web.WebSocketResponse()
        await socket.prepare(request)
        self.connected.set()
        async for frame in socket:
            self.acknowledged_ids.add(frame.json()["envelope_id"])
        return socket


class AsyncSlack(Slack):
    @contextmanager
    def run_bot(self, bridge):
        self.handled_texts = []
        client = AsyncWebClient(BOT_TOKEN, f"{self.url}/api/")
        app = AsyncApp(client=client, request_verification_enabled=False)
        add_memory(app, bridge)

        @app.message("Rosa")
        async def own_listener(message):
            self.handled_texts.append(message["text"])

        async def connect():
            handler = AsyncSocketModeHandler(app, APP_TOKEN)
            await handler.connect_async()
            return handler

        host = LoopThread()
        handler = host.run(connect())
        yield
        host.run(handler.close_async())
        host.close()
