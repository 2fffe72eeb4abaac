"""The `/memory` command, which lists events and tasks, erases messages and sets the time zone.

There is one command, so that it cannot collide with a bot's own `/clear` or `/help`. It can also be
typed `!memory`, because Slack and Discord reserve the slash.
"""

import logging
import re
import threading
from collections import OrderedDict
from typing import NamedTuple

from memchat import Chat, InputError, MemChat, MemChatError, Memory
from memchat.plugin.events import Incoming
from memchat.plugin.text import format_erasure_candidate, format_quote, format_schedule

MAX_OPEN_OFFERS = 1_000
MAX_LISTED_REPEATS = 5

_COMMAND = re.compile(r"\s*(?P<name>[/!]memory)(?!\S)(?P<words>.*)", re.DOTALL | re.IGNORECASE)
_ADMIN_SUBCOMMANDS = ("clear", "timezone")
_MODEL_COMMANDS = (["forget", "last"], ["agenda"], ["todo"])
_HELP = """\
I remember what is said here, and answer questions about it. In a group, mention me or reply to me.
{0} agenda: lists the events of the next 30 days
{0} todo: lists what is still to do
{0} forget: as a reply to a message of yours, erases it
{0} forget last: erases your last statement
{0} forget repeats: erases the messages that repeat the one you just erased
{0} forget me: erases all that you said here
{0} clear: erases everything here (in a group, admins only)
{0} timezone Europe/Lisbon: sets the time zone (in a group, admins only)"""

_logger = logging.getLogger("memchat")


class CommandResult(NamedTuple):
    text: str
    erased: Memory | None = None  # a single erased message, whose repeats are to be offered


def is_command(text: str) -> bool:
    return _COMMAND.match(text) is not None


def needs_admin(text: str, *, addressed: bool = False) -> bool:
    """Whether `Person.is_admin` can affect this message, for platforms where it costs a request."""
    if not is_command(text):
        return addressed  # it may be an erasure request, which only the network can tell
    words = _parse_command(text)[1]
    return bool(words) and words[0].lower() in (*_ADMIN_SUBCOMMANDS, "forget")


def needs_model(text: str) -> bool:
    return [word.lower() for word in _parse_command(text)[1]] in _MODEL_COMMANDS


def erase_all_messages(chat: Chat) -> int:
    """Unlike `clear`, leaves tombstones, so that no redelivery or edit restores a message."""
    return chat.forget_many(keys=[memory.key for memory in chat.history()])


class CommandRunner:
    def __init__(self, bot: MemChat) -> None:
        self._bot = bot
        self._offered_keys: OrderedDict[tuple[str, str], list[str]] = OrderedDict()  # chat, sender
        self._lock = threading.Lock()

    def run_command(self, chat: Chat, message: Incoming) -> CommandResult:
        """Text that is not a valid command returns the help."""
        name, words = _parse_command(message.text)
        match [word.lower() for word in words]:
            case [first, *_] if first in _ADMIN_SUBCOMMANDS and not has_admin_rights(message):
                text = "Only an admin can do that here."
            case ["agenda" | "todo" as subcommand]:
                text = _list_schedule(chat, subcommand)
            case ["forget"] if message.reply_to:
                return _forget_reply_target(chat, message, message.reply_to)
            case ["forget", "last"]:
                return _forget_last_statement(chat, message)
            case ["forget", "repeats"]:
                text = self._forget_repeats(chat, message)
            case ["forget", "me"]:
                text = _format_erased_count(chat.forget_many(speaker_id=message.sender.id))
            case ["clear"]:
                text = (
                    f"That permanently erases everything here. To confirm, send: {name} clear yes"
                )
            case ["clear", "yes"]:
                text = _format_erased_count(erase_all_messages(chat))
            case ["timezone", _]:
                text = self._set_timezone(chat, words[1])
            case _:
                text = _HELP.format(name)
        return CommandResult(text)

    def format_result(self, chat: Chat, result: CommandResult, message: Incoming) -> str:
        """The reply, with an offer to erase the repeats of an erased message. Needs the models."""
        if result.erased is None:
            return result.text
        try:
            repeats = chat.find_repeats(result.erased)
        except MemChatError as error:  # the erasure itself succeeded
            _logger.error("cannot search for repeats in %s: %s", chat.name, error)
            repeats = []
        erasable = [memory for memory in repeats if _can_erase(message, memory)]
        with self._lock:
            self._offered_keys.pop((chat.name, message.sender.id), None)
            if erasable:
                self._offered_keys[chat.name, message.sender.id] = [
                    memory.key for memory in erasable
                ]
            if len(self._offered_keys) > MAX_OPEN_OFFERS:
                self._offered_keys.popitem(last=False)
        lines = [result.text]
        if erasable:
            command = f"{_parse_command(message.text)[0]} forget repeats"
            count = _format_message_count(len(erasable))
            lines.append(f"It is repeated in {count}. To erase the repeats too, send: {command}")
            lines += (
                format_erasure_candidate(memory, message.conversation.private)
                for memory in erasable[:MAX_LISTED_REPEATS]
            )
        if other_count := len(repeats) - len(erasable):
            count = _format_message_count(other_count)
            lines.append(f"Others repeated it in {count}, which they or an admin can erase.")
        return "\n".join(lines)

    def _forget_repeats(self, chat: Chat, message: Incoming) -> str:
        with self._lock:
            keys = self._offered_keys.pop((chat.name, message.sender.id), None)
        if keys is None:
            return "There are no repeats to erase. I list them after you erase a message."
        memories = filter(None, map(chat.get, keys))
        keys = [memory.key for memory in memories if _can_erase(message, memory)]
        return _format_erased_count(chat.forget_many(keys=keys))

    def _set_timezone(self, chat: Chat, zone: str) -> str:
        try:
            self._bot.chat(chat.name, timezone=zone)
        except InputError as error:
            return f"{error}."
        return f"The time zone here is now {zone}."


def _parse_command(text: str) -> tuple[str, list[str]]:
    """The command's name as it was typed, and its arguments."""
    match = _COMMAND.match(text)
    return (match["name"], match["words"].split()) if match else ("!memory", [])


def has_admin_rights(message: Incoming) -> bool:
    return message.conversation.private or message.sender.is_admin


def _can_erase(command: Incoming, memory: Memory) -> bool:
    return memory.speaker_id == command.sender.id or has_admin_rights(command)


def _list_schedule(chat: Chat, subcommand: str) -> str:
    try:
        if subcommand == "agenda":
            return format_schedule(chat.list_events()) or "Nothing is planned."
        return format_schedule(chat.list_tasks()) or "Nothing to do."
    except MemChatError as error:  # its message may name paths on the server
        _logger.error("cannot run '%s' in %s: %s", subcommand, chat.name, error)
        return "I can't list that. My log says why."


def _forget_reply_target(chat: Chat, command: Incoming, key: str) -> CommandResult:
    memory = chat.get(key)
    if memory is None:
        return CommandResult("I don't have that message.")
    if not _can_erase(command, memory):
        return CommandResult("Only its sender or an admin can erase that message.")
    return CommandResult(_format_erased_count(chat.forget(key=key)), memory)


def _forget_last_statement(chat: Chat, command: Incoming) -> CommandResult:
    memory = chat.find_last_statement(speaker_id=command.sender.id)
    if memory is None:
        return CommandResult("I have no statement of yours here.")
    chat.forget(key=memory.key)
    if command.conversation.private:
        return CommandResult(f"Erased your last statement:\n{format_quote(memory)}", memory)
    return CommandResult(f"Erased your statement of {memory.at:%Y-%m-%d %H:%M}.", memory)


def _format_message_count(count: int) -> str:
    return f"{count:,} message{'' if count == 1 else 's'}"


def _format_erased_count(count: int) -> str:
    return f"Erased {_format_message_count(count)}."
