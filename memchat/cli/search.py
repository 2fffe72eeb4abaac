"""`memchat recall`, `history`, `forget` and `forget-speaker`: the commands that select messages."""

import sys
from collections.abc import Iterator
from dataclasses import asdict
from datetime import datetime
from itertools import groupby, islice
from typing import Any, cast

import click

from memchat.chat import Chat
from memchat.cli import render
from memchat.cli.erasure import format_erase_prompt, offer_repeats
from memchat.cli.options import NOT_FOUND, Settings, with_filters, with_settings, with_text
from memchat.cli.render import escape_control_characters, pluralize
from memchat.errors import InputError
from memchat.types import Memory

PREVIEW_EDGE_COUNT = 3
MAX_LISTED_SPEAKERS = 12


@click.command()
@with_text
@click.option("-k", default=10, show_default=True, type=click.IntRange(1), help="How many.")
@click.option(
    "--context", default=0, type=click.IntRange(0), metavar="N", help="Turns either side."
)
@click.option("--asker", metavar="NAME", help='Who "I" is in TEXT.')
@click.option(
    "--also-chat",
    "other_chats",
    multiple=True,
    metavar="NAME",
    help="Search this chat too. Repeatable.",
)
@with_filters
@with_settings
def recall(
    settings: Settings,
    text: str,
    k: int,
    context: int,
    asker: str | None,
    other_chats: tuple[str, ...],
    at: datetime | None,
    **filters: Any,
) -> int:
    """List the messages that match TEXT best, of --speaker and the dates if given."""
    bot, chat = settings.open_chat()
    memories = bot.recall(
        text, [chat.name, *other_chats], k, asker=asker, at=at, speaker=settings.speaker, **filters
    )

    def format_heading(hit: Memory) -> list[str]:
        return [escape_control_characters(f"In {hit.chat!r}:")] if other_chats else []

    if context:
        hits = [(hit, bot.chat(cast(str, hit.chat)).context(hit.id, context)) for hit in memories]
        lines = [
            line
            for hit, turns in hits
            for line in ["", *format_heading(hit), *render.format_hit(hit, turns)]
        ][1:]
        value = [asdict(hit) | {"context": turns} for hit, turns in hits]
        render.print_result(value, lines, settings.as_json)
    else:
        lines = [
            line
            for _, (first, *rest) in groupby(memories, key=lambda hit: hit.chat)
            for line in [
                *format_heading(first),
                *render.format_scored_memories([first, *rest], focus=None),
            ]
        ]
        render.print_result(memories, lines, settings.as_json)
    if not memories and not other_chats:
        _warn_of_unknown_speaker(chat, settings.speaker)
    return 0 if memories else NOT_FOUND


@click.command()
@click.option("--last", type=click.IntRange(0), metavar="N", help="Only the last N messages.")
@with_filters
@with_settings
def history(settings: Settings, last: int | None, **filters: Any) -> None:
    """List every message, or those of --speaker and the dates, oldest first."""
    _, chat = settings.open_chat()
    memories = chat.history(last, speaker=settings.speaker, **filters)
    lines = (render.format_memory(memory, focus=None) for memory in memories)
    render.print_lines(render.format_json_array(memories) if settings.as_json else lines)
    _warn_of_unknown_speaker(chat, settings.speaker)


@click.command()
@click.argument("id_", metavar="[ID]", required=False, type=int)
@click.option("--key", help="The message's key, instead of its id.")
@with_filters
@click.option("--yes", is_flag=True, help="Do not ask first.")
@click.option("--dry-run", is_flag=True, help="Only show what would be erased.")
@with_settings
def forget(
    settings: Settings, id_: int | None, key: str | None, yes: bool, dry_run: bool, **filters: Any
) -> int:
    """Permanently erase one message, or those of --speaker and the dates after a preview."""
    _, chat = settings.open_chat()
    is_filtered = any(value is not None for value in filters.values())
    if id_ is None and key is None:
        if not is_filtered and settings.speaker is None:
            raise InputError("forget takes either an id or a key, or a filter such as --speaker")
        return _forget_many(chat, filters | {"speaker": settings.speaker}, yes, dry_run, settings)
    if is_filtered or dry_run:
        raise InputError("--dry-run and filters such as --since do not go with an id or key")
    memory = chat.get(key) if key is not None else chat.context(cast(int, id_), 0)[0]
    erased = chat.forget(id_, key=key)
    line = "Forgotten." if erased else "No message has that key, and now none will."
    render.print_result({"forgotten": erased}, [line], settings.as_json)
    if memory and sys.stdin.isatty() and not (yes or settings.as_json):
        offer_repeats(chat, memory, render.request_confirmation)
    return 0 if erased else NOT_FOUND


@click.command("forget-speaker")
@click.argument("speaker_id")
@click.option("--yes", is_flag=True, help="Do not ask first.")
@with_settings
def forget_speaker(settings: Settings, speaker_id: str, yes: bool) -> int:
    """Permanently erase one person's messages in every chat."""
    if settings.named_chat is not None:
        raise InputError("forget-speaker covers every chat; for one, use 'forget --speaker-id'")
    bot = settings.open_store()
    counts = [bot.chat(name).stats(speaker_id=speaker_id).messages for name in bot.chats()]
    match_count, chat_count = sum(counts), sum(map(bool, counts))
    question = (
        f"Permanently erase {pluralize(match_count, 'message')} in {pluralize(chat_count, 'chat')}?"
    )
    is_confirmed = match_count and (yes or render.request_confirmation(question))
    erased = bot.forget_speaker(speaker_id) if is_confirmed else 0
    line = f"Erased {pluralize(erased, 'message')}."
    render.print_result({"matching": match_count, "erased": erased}, [line], settings.as_json)
    return 0 if match_count else NOT_FOUND


COMMANDS = [recall, history, forget, forget_speaker]


def _forget_many(
    chat: Chat, filters: dict[str, Any], yes: bool, dry_run: bool, settings: Settings
) -> int:
    match_count, erased = chat.stats(**filters).messages, 0
    if match_count:
        render.print_lines(_format_preview(chat, filters, match_count), err=settings.as_json)
        question = format_erase_prompt(chat, match_count)
        if not dry_run and (yes or render.request_confirmation(question)):
            erased = chat.forget_many(**filters)
    else:
        _warn_of_unknown_speaker(chat, settings.speaker)
    verb, count = ("Would erase", match_count) if dry_run else ("Erased", erased)
    line = f"{verb} {pluralize(count, 'message')}."
    render.print_result({"matching": match_count, "erased": erased}, [line], settings.as_json)
    return 0 if match_count else NOT_FOUND


def _format_preview(chat: Chat, filters: dict[str, Any], match_count: int) -> Iterator[str]:
    yield from map(render.format_memory, islice(chat.history(**filters), PREVIEW_EDGE_COUNT))
    remaining_count = max(0, match_count - PREVIEW_EDGE_COUNT)
    if remaining_count > PREVIEW_EDGE_COUNT:
        yield render.style_dim(f"… {remaining_count - PREVIEW_EDGE_COUNT:,} more …")
    yield from map(
        render.format_memory, chat.history(min(remaining_count, PREVIEW_EDGE_COUNT), **filters)
    )


def _warn_of_unknown_speaker(chat: Chat, speaker: str | None) -> None:
    if speaker is not None and not any(chat.history(1, speaker=speaker)):
        names = dict.fromkeys(known.name for known in chat.speakers()[:MAX_LISTED_SPEAKERS])
        hint = f" It has {', '.join(map(repr, names))}." if names else ""
        render.print_lines(
            [escape_control_characters(f"This chat has no speaker {speaker!r}.{hint}")], err=True
        )
