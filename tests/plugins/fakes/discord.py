import json
import re
import threading
from contextlib import contextmanager
from datetime import timedelta

import discord
import pytest
import yarl
from aiohttp import web
from discord.ext import commands
from discord.gateway import DiscordWebSocket

from fakes.base import (
    BOT,
    SENT_AT,
    TIMEOUT_SECONDS,
    ChatPlatform,
    LoopThread,
    Post,
    Room,
    User,
    count_utf16_units,
    generate_id,
)
from memchat_discord import MemoryCog, intents

TOKEN = "discord-secret"
GUILD, ADMINS, BOT_ROLE = generate_id(), generate_id(), generate_id()
MANAGE_GUILD, MESSAGE_CONTENT, SUPPRESS_EMBEDS = 1 << 5, 1 << 15, 1 << 2
_SNOWFLAKE = discord.utils.time_snowflake(SENT_AT)


def redirect_client(url, patch):
    patch.setattr(discord.http.Route, "BASE", url)
    patch.setattr(DiscordWebSocket, "DEFAULT_GATEWAY", yarl.URL(f"{url}/gateway"))


def get_snowflake(post):
    """A message's id holds its time."""
    return str(_SNOWFLAKE + post.id % 2**22)


class Discord(ChatPlatform):
    """The REST API and the gateway."""

    name, limit = "discord", 2000
    environment = {"DISCORD_BOT_TOKEN": TOKEN}
    grants_message_content = True

    def __init__(self):
        self._rooms = set()
        self._heartbeat = threading.Event()
        super().__init__()

    @contextmanager
    def run_bot(self, bridge):
        """A bot with a listener, a command and a prefix of its own, and no message cache."""
        self.handled_texts = handled_texts = []

        class Bot(commands.Bot):
            async def setup_hook(self):
                await self.add_cog(MemoryCog(self, bridge))

            async def on_message(self, message):
                handled_texts.append(message.content)
                await self.process_commands(message)

        bot = Bot("?", intents=intents(), max_messages=None)

        @bot.command()
        async def login(context, password):
            handled_texts.append(f"logged in with {password}")

        host = LoopThread()
        with pytest.MonkeyPatch.context() as patch:
            redirect_client(self.url, patch)
            running = host.start(bot.start(TOKEN))
            yield
            host.run(bot.close())
            running.result()
        host.close()

    def get_chat_name(self, room):
        return f"discord:{room.id}"

    def push_event(self, event, data):
        self.run(self._socket.send_json({"op": 0, "s": generate_id(), "t": event, "d": data}))

    def wait_until_received(self):
        self._heartbeat.clear()
        self.run(self._socket.send_json({"op": 1}))
        assert self._heartbeat.wait(TIMEOUT_SECONDS)

    def push_message(self, post):
        if not post.room.private and post.room not in self._rooms:
            self._rooms.add(post.room)
            self.push_event("CHANNEL_CREATE", self.build_channel(post.room))
        self.push_event("MESSAGE_CREATE", self.build_message(post))

    def push_thread(self, event, thread, parent, archived):
        self._rooms.add(thread)
        metadata = {"archived": archived, "auto_archive_duration": 60}
        metadata["archive_timestamp"] = SENT_AT.isoformat()
        fields = {"type": 11, "parent_id": str(parent.id), "owner_id": str(BOT.id)}
        fields |= {"message_count": 0, "member_count": 0, "thread_metadata": metadata}
        self.push_event(event, self.build_channel(thread) | fields)

    def push_edit(self, post):
        edited = {"edited_timestamp": (SENT_AT + timedelta(seconds=post.edit)).isoformat()}
        self.push_event("MESSAGE_UPDATE", self.build_message(post) | edited)

    def push_deletion(self, post):
        self.push_event(
            "MESSAGE_DELETE", self.build_location(post.room) | {"id": get_snowflake(post)}
        )

    def build_location(self, room):
        return {"channel_id": str(room.id)} | ({} if room.private else {"guild_id": str(GUILD)})

    def build_channel(self, room):
        return {"id": str(room.id), "guild_id": str(GUILD), "type": 0, "name": "x", "position": 0}

    def build_message(self, post):
        message = self.build_location(post.room) | {
            "id": get_snowflake(post),
            "type": 0,
            "author": build_user(post.user),
            "content": f"<@{BOT.id}> {post.text}" if post.mention else post.text,
            "mentions": [build_user(BOT)] if post.mention else [],
            "mention_roles": [],
            "mention_everyone": "@everyone" in post.text,
        }
        if not post.room.private:
            message["member"] = {"roles": [str(ADMINS)] * post.user.admin, "flags": 0}
        if parent := post.reply_to:
            message["type"] = 19
            message["message_reference"] = self.build_location(post.room) | {
                "message_id": get_snowflake(parent)
            }
            message["referenced_message"] = self.build_message(parent)
        return message

    def render_reply(self, request):
        assert request["allowed_mentions"].items() <= {"parse": [], "replied_user": False}.items()
        assert request["allowed_mentions"]["parse"] == []
        assert request["flags"] & SUPPRESS_EMBEDS
        inert = r"\\(\W|_)|<(https?://[^\s>]+)>"
        assert not re.search(r"[*_~|`<\[#@\\]", re.sub(inert, "", request["content"]))
        return re.sub(inert, lambda match: match[1] or match[2], request["content"])

    async def handle_request(self, request):
        if request.path == "/gateway":
            return await self._serve_gateway(request)
        if request.headers["Authorization"] != f"Bot {TOKEN}":
            return _create_json_response({"message": "401: Unauthorized", "code": 0}, 401)
        if request.path == "/users/@me":
            return _create_json_response(build_user(BOT))
        if request.path == "/oauth2/applications/@me":
            blank = dict.fromkeys(["name", "description", "icon", "verify_key"], "")
            public = {"bot_public": False, "bot_require_code_grant": False}
            return _create_json_response(
                blank | public | {"id": str(BOT.id), "owner": build_user(User("Owner"))}
            )
        room_id = int(re.fullmatch(r"/channels/(\d+)/messages", request.path)[1])
        body = await request.json()
        if count_utf16_units(body["content"]) > self.limit:
            return _create_json_response({"message": "Invalid Form Body", "code": 50035}, 400)
        self.outbox.put((room_id, body))
        own = self.build_message(
            Post(Room(Room(id=room_id) not in self._rooms, room_id), BOT, "Noted.")
        )
        await self._socket.send_json({"op": 0, "s": generate_id(), "t": "MESSAGE_CREATE", "d": own})
        return _create_json_response(own)

    async def _serve_gateway(self, request):
        self._socket = socket = web.WebSocketResponse()
        await socket.prepare(request)
        await socket.send_json({"op": 10, "d": {"heartbeat_interval": 600_000}})
        async for frame in socket:
            sent = frame.json()
            if sent["op"] == 1:
                self._heartbeat.set()
                await socket.send_json({"op": 11})
            elif not self.grants_message_content:
                await socket.close(code=4014)
            elif sent["op"] == 2 and sent["d"]["intents"] & MESSAGE_CONTENT:
                await socket.send_json(
                    {"op": 0, "s": 1, "t": "READY", "d": self._build_ready_event()}
                )
                self.connected.set()
        return socket

    def _build_ready_event(self):
        roles = [
            {"id": str(GUILD), "name": "@everyone", "permissions": "0"},
            {"id": str(ADMINS), "name": "admins", "permissions": str(MANAGE_GUILD)},
            {"id": str(BOT_ROLE), "name": "Memo", "tags": {"bot_id": str(BOT.id)}},
        ]
        return {
            "user": build_user(BOT),
            "guilds": [{"id": str(GUILD), "roles": roles}],
            "session_id": "session",
            "resume_gateway_url": f"{self.url}/gateway",
        }


def build_user(user):
    fixed = {"discriminator": "0", "avatar": None}
    return fixed | {"id": str(user.id), "username": user.name, "bot": user.bot}


def _create_json_response(body, status=200):
    return web.Response(
        body=json.dumps(body).encode(), status=status, content_type="application/json"
    )
