import sys
from contextlib import ExitStack, contextmanager

from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters, stdio_client

from fakes.base import TIMEOUT_SECONDS


class Session:
    """The SDK's own client, on a subprocess."""

    def __init__(self, portal, client):
        self._portal, self._client = portal, client

    def list_tools(self):
        return {tool.name: tool for tool in self._portal.call(self._client.list_tools).tools}

    def call_tool(self, tool, **arguments):
        return self._portal.call(self._client.call_tool, tool, arguments)

    def get_result(self, tool, **arguments):
        result = self.call_tool(tool, **arguments)
        assert not result.is_error, result.content
        return result.structured_content


@contextmanager
def connect(arguments, log, cwd=None, **environment):
    command = StdioServerParameters(
        command=sys.executable, args=[*map(str, arguments)], cwd=cwd, env=environment
    )
    with start_blocking_portal() as portal, log.open("a") as errors:
        client = Client(stdio_client(command, errors), read_timeout_seconds=TIMEOUT_SECONDS)
        with portal.wrap_async_context_manager(client):
            yield Session(portal, client)


class Mcp:
    """A model that stores what it is statement, and asks what it is asked."""

    environment = {}

    def __init__(self):
        self._servers = ExitStack()
        self._sessions = {}
        self._rooms = {}
        self._ids = {}

    @contextmanager
    def run_bot(self, bridge):
        self._bot = bridge.bot
        self.log = self._bot.path.with_name("mcp.log")
        yield

    def close(self):
        self._servers.close()

    def get_chat_name(self, room):
        """Servers are slow to start, so there are two, and a new room gets one emptied."""
        name = "direct" if room.private else "shared"
        if self._rooms.get(name) != room:
            self._rooms[name] = room
            self._bot.chat(name).clear()
        return name

    def send(self, post):
        session = self._get_session(post.room)
        if post.text.endswith("?"):
            answer = session.get_result("ask", question=post.text)
            return ["\n".join([answer["text"], *(memory["text"] for memory in answer["evidence"])])]
        self._ids[post] = session.get_result("remember", text=post.text)["id"]
        return []

    def delete(self, post):
        self._get_session(post.room).get_result("forget", id=self._ids[post])
        return []

    def _get_session(self, room):
        name = self.get_chat_name(room)
        if name not in self._sessions:
            options = ["--db", self._bot.path, "--model", self._bot.model, "--chat", name]
            server = connect(["-m", "memchat", "mcp", *options], self.log)
            self._sessions[name] = self._servers.enter_context(server)
        return self._sessions[name]
