"""One conversation at the terminal: its state, and the slash commands that act on it."""

import os
import re
import shlex
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import click

from memchat.bot import MemChat
from memchat.chat import Chat
from memchat.cli import import_export, render, schedule
from memchat.cli.erasure import format_erase_prompt, offer_repeats
from memchat.cli.render import escape_control_characters, pluralize
from memchat.errors import InputError
from memchat.types import DEFAULT_CHAT, Reply
from memchat.validation import check_string

_COMMAND = re.compile(r"/([a-z]+)(?:\s+(.*))?", re.DOTALL)  # so "/etc/hosts is…" is a message


@dataclass
class Session:
    bot: MemChat
    chat: Chat
    speaker: str | None
    confirm: Callable[[str], bool]
    as_json: bool = False
    last_question: Reply | None = None
    ended: bool = False

    def handle_line(self, line: str) -> Iterable[str]:
        if not line.strip():
            return []
        if line.strip().lower() in ("exit", "quit"):
            return _end_session(self, "")
        if match := _COMMAND.fullmatch(line.strip()):
            name = "quit" if match[1] == "exit" else match[1]
            if name not in COMMANDS:
                raise InputError(f"there is no /{name}; /help lists the commands")
            return COMMANDS[name].run(self, match[2] or "")
        reply = self.chat.say(line, speaker=self.speaker)
        if reply.memory is None:  # an erasure request or its confirmation
            self.last_question = None  # or /why could show the erased text
        elif reply.kind in ("answer", "unknown"):
            self.last_question = reply
        return [render.to_json(reply)] if self.as_json else render.format_reply(reply)


def _show_help(session: Session, _: str) -> list[str]:
    rows = {f"/{name} {command.argument}": command.summary for name, command in COMMANDS.items()}
    return [
        "Tell me things, or ask about them. All is kept until you ask me to forget it.",
        *render.format_table(rows),
    ]


def _show_trace(session: Session, _: str) -> Iterable[str]:
    if session.last_question is None:
        return ["Ask me something first."]
    return render.format_trace(session.last_question)


def _show_agenda(session: Session, _: str) -> list[str]:
    return schedule.format_agenda(session.chat.list_events())


def _show_tasks(session: Session, _: str) -> list[str]:
    return schedule.format_tasks(session.chat.list_tasks())


def _recall_messages(session: Session, words: str) -> list[str]:
    if not words:
        raise InputError("say what to look for, as in /recall passport")
    memories = session.chat.recall(words, 5, asker=session.speaker)
    return render.format_scored_memories(memories, words) or ["Nothing found."]


def _show_history(session: Session, count: str) -> list[str]:
    if count and not count.isdecimal():
        raise InputError("/history takes a number, as in /history 50")
    memories = session.chat.history(last=int(count or 20))
    return [render.format_memory(memory) for memory in memories] or ["Nothing yet."]


def _forget_message(session: Session, target: str) -> list[str]:
    chat = session.chat
    if target == "last":
        memory = chat.find_last_statement()
        if memory is None:
            return ["There is no statement to forget."]
    elif re.fullmatch(r"#?\d{1,18}", target):
        (memory,) = chat.context(int(target.lstrip("#")), 0)
    else:
        raise InputError("/forget takes 'last' or an id from /history, as in /forget 12")
    chat.forget(key=memory.key)
    session.last_question = None  # or /why could show it again
    render.print_lines([f"Forgot {render.format_memory(memory)}"])
    offer_repeats(chat, memory, session.confirm if sys.stdin.isatty() else None)
    return []


def _clear_chat(session: Session, _: str) -> list[str]:
    if not session.confirm(format_erase_prompt(session.chat, session.chat.stats().messages)):
        return ["Nothing was erased."]
    session.last_question = None
    return [f"Erased {pluralize(session.chat.clear(), 'message')}."]


def _set_speaker(session: Session, name: str) -> list[str]:
    if name:
        session.speaker = None if name == "-" else check_string(name, "speaker")
    if session.speaker is None:
        me = session.chat.me
        return [
            f"You are speaking as {escape_control_characters(me)}."
            if me
            else "You are speaking with no name."
        ]
    return [f"You are speaking as {escape_control_characters(session.speaker)}."]


def _switch_chat(session: Session, name: str) -> list[str]:
    if not name:
        names = sorted({*session.bot.chats(), session.chat.name})
        return [
            f"{'*' if other == session.chat.name else ' '} {escape_control_characters(other)}"
            for other in names
        ]
    session.chat, session.last_question = session.bot.chat(name), None
    count = pluralize(session.chat.stats().messages, "message")
    return [f"Now in '{escape_control_characters(name)}', with {count}."]


@click.command(add_help_option=False)
@import_export.import_options
@click.option("--timezone")
@click.option("--speaker")
def _parse_import_options() -> None:
    """Never run: it parses the words after /import."""


def _import_files(session: Session, words: str) -> list[str]:
    try:
        is_one_path = words and os.access(Path(words).expanduser(), os.F_OK)  # it needs no quotes
        # A backslash is part of a Windows path. Elsewhere, a dropped file's spaces have one.
        escaped = words.replace("\\", "\\\\") if os.name == "nt" else words
        arguments = ["--", words] if is_one_path else shlex.split(escaped)
        options = _parse_import_options.make_context("/import", arguments).params
    except (click.ClickException, ValueError) as error:
        cause = error.format_message() if isinstance(error, click.ClickException) else f"{error}."
        raise InputError(f'{cause} Try /import "Chat with Mum.zip" --me Ana') from None
    chat = None if session.chat.name == DEFAULT_CHAT else session.chat.name
    files = options.pop("files")
    return import_export.run_import(session.bot, files, session.as_json, chat=chat, **options)


def _show_stats(session: Session, _: str) -> list[str]:
    return render.format_stats(session.chat.name, session.chat.stats(), session.bot.path)


def _end_session(session: Session, _: str) -> list[str]:
    session.ended = True
    return []


class Command(NamedTuple):
    run: Callable[[Session, str], Iterable[str]]
    argument: str
    summary: str


COMMANDS = {
    "help": Command(_show_help, "", "List these commands"),
    "why": Command(_show_trace, "", "Show the hops and ranked candidates behind the last answer"),
    "agenda": Command(_show_agenda, "", "List the events of the next 30 days"),
    "todo": Command(_show_tasks, "", "List what is still to do"),
    "recall": Command(_recall_messages, "WORDS", "Find the messages that match best"),
    "history": Command(_show_history, "[N]", "Show the last N messages, 20 by default"),
    "forget": Command(_forget_message, "ID|last", "Erase a message, or the last statement"),
    "clear": Command(_clear_chat, "", "Erase this chat, after asking"),
    "speaker": Command(_set_speaker, "[NAME|-]", "Show or change who is speaking"),
    "chat": Command(_switch_chat, "[NAME]", "List the chats, or switch to one"),
    "import": Command(
        _import_files, "FILE", "Import a chat export; takes the options of memchat import"
    ),
    "stats": Command(_show_stats, "", "Show the size of this chat"),
    "quit": Command(_end_session, "", "Leave; so do exit, quit and Ctrl-D"),
}
