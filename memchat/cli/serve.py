"""`memchat plugins`, `run`, `mcp` and `serve`. Adapters load through their entry points."""

import logging
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from importlib.metadata import EntryPoint

import click

from memchat import MemChat, MemChatError, extensions
from memchat.cli import render
from memchat.cli.options import Settings, combine_decorators, with_json, with_model, with_settings
from memchat.plugin import Adapter, Bridge
from memchat.plugin.secrets import mask_secrets

_with_server_options = combine_decorators(
    click.option("--db", metavar="FILE", help="The store. [default: in your data directory]"),
    click.option("--timezone", metavar="ZONE", help="For chats that have none, as in Asia/Tokyo."),
    with_model,
)


@dataclass(frozen=True)
class PluginInfo:
    kind: str
    name: str
    package: str
    summary: str | None = None
    problem: str | None = None


@click.command()
@with_json
def plugins(settings: Settings) -> None:
    """List the adapters and import formats."""
    groups = {"adapter": extensions.ADAPTERS, "format": extensions.FORMATS}
    descriptions = [
        _describe_plugin(kind, entry)
        for kind, group in groups.items()
        for entry in extensions.find_entry_points(group).values()
    ]
    rows = {
        f"{plugin.kind} {render.escape_control_characters(plugin.name)}": plugin.problem
        or plugin.summary
        or plugin.package
        for plugin in descriptions
    }
    render.print_lines(
        [render.to_json(descriptions)] if settings.as_json else render.format_table(rows)
    )


@click.command()
@click.argument("name")
@_with_server_options
def run(settings: Settings, name: str) -> None:
    """Run the adapter NAME, such as telegram, as a bot of its own."""
    run_adapter = _find_runner(name)
    with _open_bridge(settings) as bridge:
        run_adapter(bridge)


@click.command()
@with_settings
def mcp(settings: Settings) -> None:
    """Serve one chat to an MCP client, on standard input and output."""
    run_adapter = _find_runner("mcp")
    settings.open_chat()  # checks the chat's name, and sets its time zone
    with _open_bridge(settings) as bridge:
        run_adapter(bridge, chat=settings.chat, speaker=settings.speaker)


@click.command()
@click.option(
    "--host", default="127.0.0.1", show_default=True, help="Others need MEMCHAT_HTTP_TOKEN."
)
@click.option("--port", default=8765, show_default=True, type=click.IntRange(0, 65535))
@_with_server_options
def serve(settings: Settings, host: str, port: int) -> None:
    """Serve every chat over HTTP. The token is MEMCHAT_HTTP_TOKEN, or else a generated one."""
    run_adapter = _find_runner("http")
    with _open_bridge(settings) as bridge:
        run_adapter(bridge, host=host, port=port)


COMMANDS = [plugins, run, mcp, serve]


def _describe_plugin(kind: str, entry: EntryPoint) -> PluginInfo:
    identity = (kind, entry.name, extensions.get_package_name(entry))
    try:
        loaded = _load_adapter(entry) if kind == "adapter" else extensions.load_entry_point(entry)
    except extensions.BrokenExtension as error:
        return PluginInfo(*identity, problem=str(error))
    summary = getattr(loaded, "summary", None)
    return PluginInfo(*identity, summary=None if summary is None else str(summary))


def _find_runner(name: str) -> Callable[..., None]:
    entries = extensions.find_entry_points(extensions.ADAPTERS)
    if name not in entries:
        raise MemChatError(f"there is no adapter {name!r}; there are: {', '.join(entries)}")
    adapter = _load_adapter(entries[name])
    if adapter.run is None:
        raise MemChatError(f"the {name} adapter goes inside your own program, and cannot run alone")
    return adapter.run


def _load_adapter(entry: EntryPoint) -> Adapter:
    adapter = extensions.load_entry_point(entry)
    if not isinstance(adapter, Adapter):
        raise extensions.BrokenExtension(
            f"the plugin {entry.name!r} is a {type(adapter).__name__}, not a memchat.plugin.Adapter"
        )
    return adapter


@contextmanager
def _open_bridge(settings: Settings) -> Iterator[Bridge]:
    handler = logging.StreamHandler()
    handler.setFormatter(_RedactingFormatter())
    # Below warnings, the frameworks log whole messages.
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    logging.getLogger("memchat").setLevel(logging.INFO)
    # A service manager's stop acts as Ctrl-C, so that queued replies are sent first.
    signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))
    if signal.getsignal(signal.SIGINT) == signal.SIG_IGN:  # as it is in a script's background job
        signal.signal(signal.SIGINT, signal.default_int_handler)
    with (
        MemChat(settings.db, settings.model) as bot,
        Bridge(bot, timezone=settings.timezone) as bridge,
        suppress(KeyboardInterrupt),  # the usual way to stop
    ):
        yield bridge


class _RedactingFormatter(logging.Formatter):
    """One line per record, without tokens or the payloads that frameworks attach to some errors."""

    def format(self, record: logging.LogRecord) -> str:
        if record.args and "%(" not in str(record.msg):
            values = record.args if isinstance(record.args, tuple) else [record.args]
            scalar_types = str | int | float | BaseException
            record.args = tuple(
                value if isinstance(value, scalar_types) else "…" for value in values
            )
        line = record.getMessage()
        if error := record.exc_info and record.exc_info[1]:
            line += f" ({type(error).__name__}: {error})"
        timestamp = self.formatTime(record, "%Y-%m-%d %H:%M:%S")
        return render.escape_control_characters(
            mask_secrets(f"{timestamp} {record.levelname} {record.name}: {line}")
        )
