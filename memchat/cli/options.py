"""Options that many commands share. They may come before the subcommand, or after it."""

import json
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, fields
from datetime import date, datetime
from functools import wraps
from io import TextIOWrapper
from pathlib import Path
from typing import Any

import click

from memchat.bot import MemChat
from memchat.chat import Chat
from memchat.types import DEFAULT_CHAT, Scalar

NOT_FOUND, FAILED, INTERRUPTED = 1, 2, 130

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]


@dataclass
class Settings:
    db: str | None = None
    named_chat: str | None = None
    speaker: str | None = None
    model: Path | None = None
    timezone: str | None = None
    as_json: bool = False

    @property
    def chat(self) -> str:
        return DEFAULT_CHAT if self.named_chat is None else self.named_chat

    def open_store(self) -> MemChat:
        """The store closes when the command ends."""
        return click.get_current_context().with_resource(MemChat(self.db, self.model))

    def open_chat(self) -> tuple[MemChat, Chat]:
        bot = self.open_store()
        return bot, bot.chat(self.chat, self.timezone)


def combine_decorators(*decorators: Decorator) -> Decorator:
    def apply_decorators(command: Callable[..., Any]) -> Callable[..., Any]:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply_decorators


def _collect_settings(command: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(command)
    def run_command(**arguments: Any) -> Any:
        settings = click.get_current_context().ensure_object(Settings)
        for field in fields(Settings):
            if (value := arguments.pop(field.name, None)) not in (None, False):
                setattr(settings, field.name, value)
        return command(settings, **arguments)

    return run_command


def _parse_time(text: str) -> datetime:
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        raise ValueError(f"{text!r} is not a time such as 2026-03-14 or 2026-03-14T09:30") from None


def _parse_date_or_time(text: str) -> date:
    with suppress(ValueError):
        return date.fromisoformat(text)
    return _parse_time(text)


def _parse_metadata_item(text: str) -> tuple[str, Scalar]:
    """A value that is a JSON scalar is parsed, and any other is a string."""
    name, separator, value = text.partition("=")
    if not separator:
        raise ValueError(f"{text!r} is not of the form NAME=VALUE")
    with suppress(ValueError):
        if isinstance(parsed := json.loads(value, parse_constant=str), Scalar):
            return name, parsed
    return name, value


def _collect_metadata(
    _: click.Context, __: click.Parameter, items: tuple[tuple[str, Scalar], ...]
) -> dict[str, Scalar] | None:
    if len(metadata := dict(items)) < len(items):
        raise click.BadParameter("a NAME is given twice")
    return metadata or None


def get_stdin() -> TextIOWrapper:
    """Invalid UTF-8 is passed through as surrogates, so that validation can report it."""
    assert isinstance(sys.stdin, TextIOWrapper)
    sys.stdin.reconfigure(encoding="utf-8-sig", errors="surrogateescape")
    return sys.stdin


def _join_text_arguments(_: click.Context, __: click.Parameter, words: tuple[str, ...]) -> str:
    return get_stdin().read().removesuffix("\n") if words == ("-",) else " ".join(words)


_model_option = click.option(
    "--model", type=Path, metavar="DIR", help="A network made by 'memchat train'."
)
_json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
_speaker_id_option = click.option(
    "--speaker-id", metavar="ID", help="The speaker's stable, unique id."
)
_scope_options = combine_decorators(
    click.option("--conversation", metavar="NAME", help="A session or thread within the chat."),
    click.option(
        "--metadata",
        type=_parse_metadata_item,
        multiple=True,
        callback=_collect_metadata,
        metavar="NAME=VALUE",
        help="One item of the metadata. Repeatable.",
    ),
)

with_settings = combine_decorators(
    click.option("--db", metavar="FILE", help="The store. [default: in your data directory]"),
    click.option(
        "--chat", "named_chat", metavar="NAME", help=f"The chat. [default: {DEFAULT_CHAT}]"
    ),
    click.option("--speaker", metavar="NAME", help="The speaker, or the speaker to filter by."),
    click.option("--timezone", metavar="ZONE", help="Set the chat's time zone, as in Asia/Tokyo."),
    _model_option,
    _json_option,
    _collect_settings,
)
with_model = combine_decorators(_model_option, _json_option, _collect_settings)
with_json = combine_decorators(_json_option, _collect_settings)
with_text = combine_decorators(
    click.argument("text", nargs=-1, required=True, callback=_join_text_arguments),
    click.option(
        "--at", type=_parse_time, metavar="TIME", help="When, in ISO form. [default: now]"
    ),
)
with_question = combine_decorators(with_text, _speaker_id_option)
with_date_range = combine_decorators(
    click.option(
        "--since", type=_parse_date_or_time, metavar="DATE", help="From this day or time on."
    ),
    click.option(
        "--until", type=_parse_date_or_time, metavar="DATE", help="Up to and including this."
    ),
)
with_filters = combine_decorators(_speaker_id_option, with_date_range, _scope_options)
with_message = combine_decorators(
    with_question,
    click.option("--key", help="Your own id for the message. The same key again edits it."),
    click.option("--role", type=click.Choice(["user", "assistant"]), default="user"),
    _scope_options,
    click.option("--expires-at", type=_parse_time, metavar="TIME", help="When to erase it."),
)
