"""Real processes: the commands, the manual's examples and the tutorial's plugin."""

import asyncio
import json
import os
import re
import runpy
import signal
import socket
import subprocess
import sys
from contextlib import closing, suppress
from itertools import islice
from pathlib import Path

import httpx
import pytest
import uvicorn
from discord.ext import commands
from hatchling.builders.wheel import WheelBuilder

from fakes.base import TIMEOUT_SECONDS, Post, Room, User, wait_until
from fakes.discord import Discord
from fakes.http import serve_app
from fakes.langchain import LangChain
from fakes.mcp import connect
from fakes.slack import Slack
from fakes.telegram import Telegram
from memchat import MemChat
from memchat.networks import loading
from memchat_discord import intents
from memchat_http import load_token
from memchat_http.tokens import get_token_path

ROOT = Path(__file__).parents[2]
ADAPTERS = ["discord", "http", "langchain", "mcp", "slack", "telegram"]
ANA = User("Ana")
ATTIC, WHERE = "Rosa went to the attic.", "Where is Rosa?"

for_each_bot = pytest.mark.parametrize("adapter", [Telegram, Discord, Slack])


def read_code_blocks(page, language):
    text = (ROOT / "docs" / page).read_text("utf-8")
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


def wait_for_exit(process):
    output = process.communicate(timeout=TIMEOUT_SECONDS)[0]
    assert "Traceback" not in output, output
    return process.returncode, output


def terminate_process(process):
    process.terminate()
    return wait_for_exit(process)


def run_conversation(platform):
    room = Room()
    assert platform.send(Post(room, ANA, ATTIC)) == []
    (reply,) = platform.send(Post(room, ANA, WHERE, mention=True))
    assert reply.startswith("attic\n")


@pytest.fixture
def small_default_network(monkeypatch, small_model, tmp_path):
    """For an example that runs in this process."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(
        loading, "_load_shipped_network", lambda: loading._load_checkpoint(small_model)
    )


@pytest.mark.parametrize("name", ADAPTERS)
def test_the_manual_shows_each_example_as_it_is(name):
    example = (ROOT / "plugins" / f"memchat_{name}" / "example.py").read_text("utf-8")
    assert example in read_code_blocks("plugins.md", "python")


@for_each_bot
def test_a_bots_example(launch, adapter):
    with closing(adapter()) as platform:
        launch(f"memchat_{platform.name}.example", platform=platform)
        run_conversation(platform)


def test_discord_loads_it_as_an_extension(small_default_network):
    async def load_extension():
        async with commands.Bot("!", intents=intents()) as bot:
            await bot.load_extension("memchat_discord")
            return list(bot.cogs)

    assert asyncio.run(load_extension()) == ["Memory"]


def test_the_mcp_example(small_model, tmp_path):
    command = ["-m", "fakes.launch", small_model, "", "", "memchat_mcp.example"]
    with connect(
        command, tmp_path / "log", tmp_path, PYTHONPATH=str(Path(__file__).parent)
    ) as session:
        session.get_result("remember", text=ATTIC)
        assert session.get_result("ask", question=WHERE)["answer"] == "attic"


def test_the_langchain_example(small_default_network, monkeypatch, capsys):
    with closing(LangChain()) as api:
        settings = {"CHAT_MODEL": "openai:fake", "OPENAI_BASE_URL": api.url}
        for name, value in (api.environment | settings).items():
            monkeypatch.setenv(name, value)
        for line in (ATTIC, WHERE):
            monkeypatch.setattr("builtins.input", lambda line=line: line)
            runpy.run_module("memchat_langchain.example")
        assert api.get_prompt_memories()[0]["text"] == ATTIC
    assert capsys.readouterr().out == "Hm.\nHm.\n"


def test_the_http_example(small_default_network, monkeypatch):
    apps = []
    monkeypatch.setattr(uvicorn, "run", lambda app, port: apps.append(app))  # its port may be taken
    runpy.run_module("memchat_http.example")
    (curl,) = [block for block in read_code_blocks("plugins.md", "sh") if "curl" in block]
    with serve_app(*apps) as client:
        assert client.post("/v1/history", json={"chat": "home"}).status_code == 401
        client.headers["Authorization"] = f"Bearer {load_token()}"
        for path, body in re.findall(r"localhost:8765(\S+) --json '(.*)'", curl):
            reply = client.post(path, json=json.loads(body)).raise_for_status().json()
    assert reply["answer"] == "attic"


def test_the_manuals_use_of_the_bridge(small_default_network, capsys):
    (block,) = [code for code in read_code_blocks("plugins.md", "python") if "Incoming(" in code]
    exec(block, {})
    assert capsys.readouterr().out.startswith("attic\n• Ana")


@for_each_bot
def test_run_command_finishes_its_backlog_on_sigterm(launch, adapter, db):
    with closing(adapter()) as platform:
        platform.privacy_mode = True
        options = ["--db", db, "--timezone", "Asia/Tokyo"]
        process = launch("memchat", "run", platform.name, *options, platform=platform)
        room = Room(private=True)
        for text in (ATTIC, WHERE, "!attic is no command"):  # while the network is still loading
            platform.deliver_post(Post(room, ANA, text))
        platform.wait_until_received()
        status, log = terminate_process(process)
        assert platform.outbox.qsize() == 3
        _, answer = islice(platform.iter_replies(room), 2)
        assert answer.startswith("attic\n")
    assert status == 0
    assert [word for word in ("secret", "Rosa", "attic") if word in log] == []
    assert ("privacy mode is on" in log) == (adapter is Telegram)
    with MemChat(db) as bot:
        stats = bot.chat(platform.get_chat_name(room)).stats()
    assert (stats.messages, stats.timezone) == (3, "Asia/Tokyo")


@for_each_bot
def test_rejected_token_is_reported_but_not_printed(launch, adapter):
    with closing(adapter()) as platform:
        variable = next(iter(platform.environment))
        process = launch(
            "memchat", "run", platform.name, platform=platform, **{variable: "1:wrong-secret"}
        )
        status, output = wait_for_exit(process)
    assert (status, "secret" in output) == (2, False)
    assert f"refused the token in {variable}" in output


def test_discord_says_which_intent_to_turn_on(launch):
    with closing(Discord()) as platform:
        platform.grants_message_content = False
        status, output = wait_for_exit(launch("memchat", "run", "discord", platform=platform))
    assert (status, "Message Content intent" in output) == (2, True)


def test_mcp_stops_on_a_signal_while_its_input_is_still_open(launch):
    process = launch("memchat", "mcp")
    print(json.dumps({"jsonrpc": "2.0", "id": 1, "method": "ping"}), file=process.stdin, flush=True)
    assert json.loads(process.stdout.readline())["id"] == 1
    process.terminate()
    assert process.wait(TIMEOUT_SECONDS) == 0


def test_serve(launch):
    process = launch("memchat", "serve", "--port", 0, MEMCHAT_HTTP_TOKEN="secret")
    url = process.stdout.readline().split("serving on ")[1].strip()
    with httpx.Client(base_url=url, timeout=TIMEOUT_SECONDS) as client:
        assert client.post("/v1/say", json={"chat": "a", "text": ATTIC}).status_code == 401
        client.headers["Authorization"] = "Bearer secret"
        replies = [
            client.post("/v1/say", json={"chat": "a", "text": text}) for text in (ATTIC, WHERE)
        ]
    assert replies[1].json()["answer"] == "attic"
    assert terminate_process(process) == (0, "")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["serve", "--host", "0.0.0.0"], "set a token in MEMCHAT_HTTP_TOKEN"),
        (["run", "telegram"], "set the environment variable TELEGRAM_BOT_TOKEN"),
        (["run", "irc"], "there is no adapter 'irc'"),
    ],
)
def test_startup_error_is_one_line(memchat, arguments, cause):
    tokenless = {name: value for name, value in os.environ.items() if "TOKEN" not in name}
    result = memchat(*arguments, env=tokenless)
    assert (result.returncode, result.stderr.count("\n"), cause in result.stderr) == (2, 1, True)


def test_plugins_lists_the_built_in_ones_without_torch(memchat):
    result = memchat("plugins", "--json", env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    plugins = json.loads(result.stdout)
    assert [plugin["name"] for plugin in plugins if plugin["kind"] == "adapter"] == ADAPTERS
    assert "whatsapp" in [plugin["name"] for plugin in plugins if plugin["kind"] == "format"]
    assert [plugin for plugin in plugins if plugin["problem"]] == []
    assert not re.search(r"\btorch\b", result.stderr)


def test_broken_plugin_or_missing_extra_is_reported_and_affects_no_other(memchat, tmp_path):
    site = tmp_path / "site"
    (site / "odd-1.dist-info").mkdir(parents=True)
    files = {
        "odd-1.dist-info/METADATA": "Name: odd\nVersion: 1\n",
        "odd-1.dist-info/entry_points.txt": "[memchat.adapters]\n"
        "crashes = crashes:x\nexits = exits:x\nmistyped = os:sep\nhttp = crashes:x\n",
        "crashes.py": "raise ValueError('two\\nlines')",
        "exits.py": "raise SystemExit(0)",
        # As if the frameworks were not installed.
        "sitecustomize.py": "import sys; sys.modules.update(dict.fromkeys("
        "['telegram', 'discord', 'slack_bolt', 'mcp', 'langchain']))",
    }
    for name, text in files.items():
        (site / name).write_text(text)
    environment = os.environ | {"PYTHONPATH": str(site)}
    result = memchat("plugins", env=environment)
    lines = {
        line.split()[1]: line for line in result.stdout.splitlines() if line.startswith("adapter")
    }
    assert (result.returncode, len(lines)) == (0, len(ADAPTERS) + 3)
    assert "'crashes' does not load (ValueError: two lines)" in lines["crashes"]
    assert "'exits' does not load" in lines["exits"]
    assert "not a memchat.plugin.Adapter" in lines["mistyped"]
    assert "An HTTP API" in lines["http"]
    assert "pip install 'python-telegram-bot>=" in lines["telegram"]
    for command in (["mcp"], ["run", "slack"]):
        result = memchat(*command, env=environment)
        assert (result.returncode, result.stderr.count("\n")) == (2, 1)
        assert f"{command[-1]!r} extra is not installed" in result.stderr


def test_the_tutorials_plugin_installs_and_runs(launch, tmp_path):
    source, site = tmp_path / "memchat-irc", tmp_path / "site"
    source.mkdir()
    for name, language in [("pyproject.toml", "toml"), ("memchat_irc.py", "python")]:
        (source / name).write_text(*read_code_blocks("plugin-tutorial.md", language))
    offline = ["--no-index", "--no-build-isolation", "--disable-pip-version-check", "--quiet"]
    pip = [sys.executable, "-m", "pip", "install", *offline, "--target", site, source]
    subprocess.run(pip, check=True)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(TIMEOUT_SECONDS)
        settings = {"IRC_SERVER": f"127.0.0.1:{listener.getsockname()[1]}", "IRC_CHANNEL": "#home"}
        process = launch("memchat", "run", "irc", paths=[str(site)], **settings)
        connection = listener.accept()[0]
    lines = [
        ":server 001 memo :Welcome",
        f":ana!a@host PRIVMSG #home :{ATTIC}",
        f":ben!b@host PRIVMSG #home :memo: {WHERE}",
        f":ben!b@host PRIVMSG memo :{WHERE}",
    ]
    connection.settimeout(TIMEOUT_SECONDS)
    with connection, connection.makefile(encoding="utf-8") as replies:
        connection.sendall("".join(f"{line}\r\n" for line in lines).encode())
        connection.shutdown(socket.SHUT_WR)
        *_, joined, in_channel, in_private = replies.read().splitlines()
    assert (joined, in_private) == ("JOIN #home", "NOTICE ben :I don't know.")
    assert re.fullmatch(rf"NOTICE #home :attic • ana, \S+ {ATTIC}", in_channel)
    assert wait_for_exit(process) == (0, "")


def test_wheel_contains_only_memchat_packages():
    files = [
        Path(file.distribution_path) for file in WheelBuilder(str(ROOT)).recurse_included_files()
    ]
    packages = {"memchat", *(f"memchat_{name}" for name in ADAPTERS)}
    assert {file.parts[0] for file in files} == packages
    assert {file.parts[0] for file in files if file.name == "py.typed"} == packages


def test_serve_generates_a_token_by_default(launch):
    process = launch("memchat", "serve", "--port", 0)
    url = process.stdout.readline().split("serving on ")[1].strip()
    hint, token = process.stdout.readline(), get_token_path().read_text()
    assert (str(get_token_path()) in hint, token in hint) == (True, False)
    with httpx.Client(base_url=url, timeout=TIMEOUT_SECONDS) as client:
        assert client.post("/v1/history", json={"chat": "a"}).status_code == 401
        client.headers["Authorization"] = f"Bearer {token}"
        assert client.post("/v1/history", json={"chat": "a"}).json() == {"memories": []}


@for_each_bot
@pytest.mark.parametrize("signal_number", [signal.SIGKILL, signal.SIGTERM])
def test_signal_during_model_loading_loses_no_acknowledged_message(
    launch, adapter, db, signal_number
):
    texts = [f"Rosa went to room {number}." for number in range(70)]  # more than one index batch
    with closing(adapter()) as platform, MemChat(db) as bot:
        arguments = ["run", platform.name, "--db", db]
        process = launch("memchat", *arguments, platform=platform, BLOCK_MODEL_LOADING="1")
        room = Room(private=True)
        chat = bot.chat(platform.get_chat_name(room))
        for text in texts:
            platform.deliver_post(Post(room, ANA, text))
        platform.wait_until_received()
        if adapter is Discord:  # its gateway has no acknowledgements
            wait_until(lambda: chat.stats().messages == len(texts))
        process.send_signal(signal_number)
        with suppress(subprocess.TimeoutExpired):  # a service manager's grace period
            process.wait(1)
        process.kill()
        process.wait()
        assert [memory.text for memory in chat.history()] == texts
        assert platform.outbox.empty()


def test_core_imports_no_adapter():
    sources = {path: path.read_text("utf-8") for path in (ROOT / "memchat").rglob("*.py")}
    pattern = re.compile(r"\b(import|from) memchat_")
    assert [path for path, source in sources.items() if pattern.search(source)] == []
