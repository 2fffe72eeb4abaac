"""The `memchat` command. Each subcommand is one call of the public API."""

import sys
from collections.abc import Iterable
from io import TextIOWrapper
from typing import Any

import click

from memchat.cli import (
    download,
    evaluate,
    import_export,
    maintenance,
    render,
    schedule,
    search,
    serve,
    train,
)
from memchat.cli.erasure import format_erase_prompt
from memchat.cli.options import (
    FAILED,
    INTERRUPTED,
    NOT_FOUND,
    Settings,
    get_stdin,
    with_message,
    with_question,
    with_settings,
)
from memchat.cli.session import Session
from memchat.errors import InputError, MemChatError
from memchat.types import Reply
lazy from memchat.cli.repl import run_repl


@click.group(invoke_without_command=True, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="memchat", message="memchat %(version)s")
@with_settings
def cli(settings: Settings) -> int:
    """A chatbot that remembers. With no command it opens the chat, or replies to piped lines.

    Exit codes: 0 done, 1 nothing known or found, 2 an error.
    """
    if click.get_current_context().invoked_subcommand:
        return 0
    session = Session(
        *settings.open_chat(), settings.speaker, render.request_confirmation, settings.as_json
    )
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        return _reply_to_lines(session)
    run_repl(session)
    return 0


for command in (
    *search.COMMANDS,
    *schedule.COMMANDS,
    *import_export.COMMANDS,
    *maintenance.COMMANDS,
    *serve.COMMANDS,
    download.data,
    train.train_network,
    evaluate.evaluate_network,
    evaluate.sample_text,
):
    cli.add_command(command)


@cli.command()
@with_message
@with_settings
def say(settings: Settings, text: str, **fields: Any) -> None:
    """Store TEXT, and answer if it asks something.

    A request to forget something lists the messages, and a following "yes" erases them.
    """
    _, chat = settings.open_chat()
    _print_reply(settings, chat.say(text, settings.speaker, **fields))


@cli.command()
@with_question
@click.option("--why", is_flag=True, help="Also show the hops and the ranked candidates.")
@with_settings
def ask(settings: Settings, text: str, why: bool, **fields: Any) -> int:
    """Answer a question, and store nothing."""
    _, chat = settings.open_chat()
    reply = chat.ask(text, settings.speaker, **fields)
    _print_reply(settings, reply, why)
    return 0 if reply.kind == "answer" else NOT_FOUND


@cli.command()
@with_message
@with_settings
def remember(settings: Settings, text: str, **fields: Any) -> None:
    """Store TEXT. With '-', store standard input."""
    _, chat = settings.open_chat()
    memory = chat.remember(text, settings.speaker, **fields)
    line = (
        f"Remembered as #{memory.id}."
        if memory
        else "Not stored: that key was forgotten, or --expires-at has passed."
    )
    _print_result(settings, memory, [line])


@cli.command()
@click.option("--yes", is_flag=True, help="Do not ask first.")
@with_settings
def clear(settings: Settings, yes: bool) -> None:
    """Permanently erase a whole chat."""
    _, chat = settings.open_chat()
    is_confirmed = yes or render.request_confirmation(
        format_erase_prompt(chat, chat.stats().messages)
    )
    count = chat.clear() if is_confirmed else 0
    _print_result(settings, {"erased": count}, [f"Erased {render.pluralize(count, 'message')}."])


@cli.command()
@with_settings
def chats(settings: Settings) -> None:
    """List the chats in the store."""
    names = settings.open_chat()[0].chats()
    _print_result(settings, names, map(render.escape_control_characters, names))


@cli.command()
@with_settings
def stats(settings: Settings) -> None:
    """Show the size of a chat."""
    bot, chat = settings.open_chat()
    chat_stats = chat.stats()
    _print_result(settings, chat_stats, render.format_stats(chat.name, chat_stats, bot.path))


def _print_result(settings: Settings, value: object, lines: Iterable[str]) -> None:
    render.print_result(value, lines, settings.as_json)


def _print_reply(settings: Settings, reply: Reply, why: bool = False) -> None:
    _print_result(
        settings, reply, [*render.format_reply(reply), *(render.format_trace(reply) if why else [])]
    )


def _reply_to_lines(session: Session) -> int:
    status = 0
    for number, line in enumerate(get_stdin(), 1):
        try:
            render.print_lines(session.handle_line(line.rstrip("\r\n")))
        except InputError as error:  # an invalid line must not discard the later ones
            render.print_error(MemChatError(f"line {number}: {error}"))
            status = FAILED
        if session.ended:
            break
    return status


def main() -> int:
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        # On Windows, click would expand $NAME, %NAME%, ~ and globs inside the text to be stored.
        status = cli(prog_name="memchat", standalone_mode=False, windows_expand_args=False)
        return int(status or 0)
    except click.ClickException as error:
        error.show()
    except (MemChatError, OSError) as error:
        render.print_error(error)
    except click.Abort:
        return INTERRUPTED
    return FAILED
