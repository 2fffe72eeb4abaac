import asyncio
import json
import re
from contextlib import contextmanager, suppress

from aiohttp import web
from telegram.ext import Application, ApplicationBuilder, Defaults, MessageHandler, filters

from fakes.base import (
    BOT,
    SENT_AT,
    ChatPlatform,
    LoopThread,
    Post,
    Room,
    count_utf16_units,
    generate_id,
    wait_until,
)
from memchat_telegram import add_memory

TOKEN = f"{BOT.id}:telegram-secret"


def redirect_client(url, patch):
    build = ApplicationBuilder.build
    patch.setattr(ApplicationBuilder, "build", lambda self: build(self.base_url(f"{url}/bot")))


class Telegram(ChatPlatform):
    """The Bot API, with long polling."""

    name, limit = "telegram", 4096
    environment = {"TELEGRAM_BOT_TOKEN": TOKEN}
    privacy_mode = False
    rate_limited_send_count = 0

    def __init__(self):
        self._updates = []
        self._arrived = asyncio.Event()
        super().__init__()

    @contextmanager
    def run_bot(self, bridge):
        """A bot with handlers of its own, HTML by default, and updates handled concurrently."""
        builder = Application.builder().token(TOKEN).base_url(f"{self.url}/bot")
        app = builder.defaults(Defaults(parse_mode="HTML")).concurrent_updates(True).build()
        self.handled_texts = []

        async def own_handler(update, _):
            self.handled_texts.append(update.effective_message.text)

        add_memory(app, bridge)
        app.add_handler(MessageHandler(filters.ALL, own_handler))
        host = LoopThread()
        for step in (app.initialize, app.updater.start_polling, app.start):
            host.run(step())
        yield
        for step in (app.updater.stop, app.stop, app.shutdown):
            host.run(step())
        host.close()

    def get_chat_name(self, room):
        return f"telegram:{BOT.id}:{room.id}"

    def push_event(self, kind, message):
        def append_update():
            self._updates.append({"update_id": generate_id(), kind: message})
            self._arrived.set()

        self.loop.call_soon_threadsafe(append_update)

    def count_unconfirmed(self):
        return len(self._updates)

    def wait_until_received(self):
        self.run(asyncio.sleep(0))
        wait_until(lambda: not self._updates)

    def push_message(self, post):
        self.push_event("message", self.build_message(post))

    def push_edit(self, post):
        edited = {"edit_date": int(SENT_AT.timestamp()) + post.edit}
        self.push_event("edited_message", self.build_message(post) | edited)

    def build_message(self, post):
        text = f"@{BOT.name} {post.text}" if post.mention else post.text
        entities = [
            {
                "type": kind,
                "offset": count_utf16_units(text[: match.start()]),
                "length": count_utf16_units(match[0]),
            }
            for kind, pattern in [("mention", r"(?<!\w)@\w+"), ("bot_command", r"^/[\w@]+(?!\S)")]
            for match in re.finditer(pattern, text)
        ]
        return {
            "message_id": post.id,
            "date": int(SENT_AT.timestamp()),
            "chat": {"id": post.room.id, "type": "private" if post.room.private else "supergroup"},
            "from": _build_user(post.user),
            "text": text,
            "entities": entities,
        } | ({"reply_to_message": self.build_message(post.reply_to)} if post.reply_to else {})

    def render_reply(self, request):
        assert "parse_mode" not in request
        assert json.loads(request["link_preview_options"])["is_disabled"]
        live = bytearray(request["text"].encode("utf-16-le"))
        for entity in json.loads(request.get("entities", "[]")):
            assert entity["type"] == "code"
            start, size = 2 * entity["offset"], 2 * entity["length"]
            live[start : start + size] = bytes(size)
        assert not re.search(r"(?<!\w)@\w|(?<![\w/])/\w", live.decode("utf-16-le"))
        return request["text"]

    async def handle_request(self, request):
        token, method = request.path.removeprefix("/bot").split("/")
        form = dict(await request.post())
        if token != TOKEN:
            return _create_error_response(401, "Unauthorized")
        match method:
            case "getMe":
                result = _build_user(BOT) | {"can_read_all_group_messages": not self.privacy_mode}
            case "deleteWebhook":
                result = True
            case "getUpdates":
                result = await self._poll_updates(
                    int(form.get("offset", 0)), float(form["timeout"])
                )
            case "getChatAdministrators":
                role = {"status": "creator", "is_anonymous": False}
                result = [
                    role | {"user": _build_user(user)} for user in self.users.values() if user.admin
                ]
            case "sendMessage" if self.rate_limited_send_count:
                self.rate_limited_send_count -= 1
                return _create_error_response(
                    429, "Too Many Requests", parameters={"retry_after": 1}
                )
            case "sendMessage" if count_utf16_units(form["text"]) > self.limit:
                return _create_error_response(400, "Bad Request: message is too long")
            case "sendMessage":
                self.outbox.put((int(form["chat_id"]), form))
                result = self.build_message(Post(Room(id=int(form["chat_id"])), BOT, form["text"]))
        return web.json_response({"ok": True, "result": result})

    async def _poll_updates(self, offset, timeout):
        self.connected.set()
        self._updates = [update for update in self._updates if update["update_id"] >= offset]
        if not self._updates:
            self._arrived.clear()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._arrived.wait(), timeout)
        return self._updates


def _build_user(user):
    return {"id": user.id, "is_bot": user.bot, "first_name": user.name, "username": user.name}


def _create_error_response(code, description, **fields):
    body = {"ok": False, "error_code": code, "description": description, **fields}
    return web.json_response(body, status=code)
