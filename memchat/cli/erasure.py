"""Prompts that the erasing commands and the REPL share."""

from collections.abc import Callable

from memchat.chat import Chat
from memchat.cli import render
from memchat.cli.render import escape_control_characters, pluralize
from memchat.types import Memory


def format_erase_prompt(chat: Chat, count: int) -> str:
    name = escape_control_characters(chat.name)
    return f"Permanently erase {pluralize(count, 'message')} in '{name}'?"


def offer_repeats(chat: Chat, erased: Memory, confirm: Callable[[str], bool] | None) -> None:
    """Lists the messages that repeat `erased`, and erases them if `confirm` returns true."""
    repeats = chat.find_repeats(erased)
    if not repeats:
        return
    count = pluralize(len(repeats), "message")
    lines = [f"  {render.format_memory(memory)}" for memory in repeats]
    render.print_lines([f"It is repeated in {count}:", *lines])
    if confirm is None:
        render.print_lines(["To erase a repeat, forget it by its id."])
    elif confirm(f"Erase {count} too?"):
        erased_count = chat.forget_many(keys=[memory.key for memory in repeats])
        render.print_lines([f"Erased {pluralize(erased_count, 'message')}."])
