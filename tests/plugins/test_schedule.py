"""Events, tasks and expressions, through `!memory`, HTTP and MCP."""

import asyncio
from datetime import UTC, datetime

import pytest
from mcp import Client
from mcp.server import MCPServer

from fakes.base import generate_id
from fakes.http import serve_app
from fakes.network import EXPRESSION, FACT, QUESTION, REQUEST, ScriptedNetwork
from memchat import MemChat
from memchat.plugin import Bridge, Conversation, Incoming, Person, Platform
from memchat_http import create_app
from memchat_mcp import add_memory

GROUP = Conversation(Platform("test", 2_000, escape=lambda text: text.replace("@", "(at)")), "1")
SENT_AT = datetime(2030, 3, 14, 12, tzinfo=UTC)
DATE_RANGE = {"since": "2030-03-15", "until": "2030-03-16"}


@pytest.fixture
def bridge(db):
    with MemChat(db, network=ScriptedNetwork()) as bot, Bridge(bot) as bridge:
        chat = bot.chat(GROUP.chat, "UTC")
        for text in ("event 2 dentist", "event 3 party", "task 1 pay @rent"):
            chat.remember(text, "Ana", SENT_AT)
        yield bridge


def send_command(bridge, text, conversation=GROUP):
    message = Incoming(conversation, Person("1", "Ana"), str(generate_id()), text)
    return bridge.receive(message).result()


def test_commands_list_escaped_items_with_evidence(bridge):
    assert send_command(bridge, "!memory todo").splitlines() == [
        "pay (at)rent (due 2030-03-15)",
        "• Ana, 2030-03-14: task 1 pay (at)rent",
    ]
    other_group = Conversation(GROUP.platform, "2")
    assert send_command(bridge, "!memory agenda", other_group) == "Nothing is planned."
    bridge.bot.chat(other_group.chat).remember("event 1 swim\nclub")
    heading, evidence = send_command(bridge, "!memory agenda", other_group).splitlines()
    assert (heading.endswith(": swim club"), evidence.startswith("• ")) == (True, True)


def test_command_replies_and_logs_if_the_network_cannot_list(bridge, caplog):
    bridge.bot.network.can_list_schedules = False
    assert send_command(bridge, "!memory agenda").startswith("I can't list that.")
    assert "not trained" in caplog.text


def test_http_returns_events_tasks_expressions_and_confirmations(bridge):
    with serve_app(create_app(bridge)) as client:

        def post_json(route, **fields):
            return client.post(f"/v1/{route}", json={"chat": GROUP.chat} | fields)

        (event,) = post_json("list_events", **DATE_RANGE).json()["events"]
        assert (event["text"], event["last_day"]) == ("dentist", "2030-03-16")
        assert event["evidence"][0]["text"] == "event 2 dentist"
        assert [task["due"] for task in post_json("list_tasks").json()["tasks"]] == ["2030-03-15"]
        assert post_json("list_events", since="2030-01-01", until="2040-01-01").status_code == 422
        assert post_json("ask", text=QUESTION).json()["candidates"][0]["expression"] == EXPRESSION
        post_json("say", text=FACT)
        reply = post_json("say", text=REQUEST).json()
        assert (reply["kind"], reply["memory"]) == ("confirm", None)
        assert post_json("say", text="yes").json()["text"] == "Forgotten: 1 message erased."


def test_mcp_returns_events_and_tasks(bridge):
    server = MCPServer("test")
    add_memory(server, bridge, chat=GROUP.chat)

    async def call_tools():
        async with Client(server) as client:
            events = await client.call_tool("list_events", DATE_RANGE)
            tasks = await client.call_tool("list_tasks", {})
        return events.structured_content["events"], tasks.structured_content["tasks"]

    (event,), (task,) = asyncio.run(call_tools())
    assert (event["text"], event["when"]) == ("dentist", "Saturday 16 March")
    assert (task["text"], task["due"]) == ("pay @rent", "2030-03-15")
