"""Replies and memories as lines for a person, or as JSON for a program."""

import json
import os
import re
import sys
from collections.abc import Iterable, Iterator
from dataclasses import asdict, is_dataclass
from datetime import date, datetime

import click

from memchat.errors import InputError
from memchat.types import ChatStats, Memory, Message, Reply

EXCERPT_CHARACTERS = 240

# Escape sequences and direction overrides would let a stored message rewrite the screen.
_CONTROL_CHARACTERS = re.compile(
    "[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]"
)


def is_color_enabled() -> bool:
    return not os.environ.get("NO_COLOR")


def print_lines(lines: Iterable[str], err: bool = False) -> None:
    for line in lines:
        click.echo(line, err=err, color=None if is_color_enabled() else False)


def print_result(value: object, lines: Iterable[str], as_json: bool) -> None:
    print_lines([to_json(value)] if as_json else lines)


def request_confirmation(question: str) -> bool:
    if not sys.stdin.isatty():
        raise InputError("there is no terminal to ask on; run the command with --yes")
    try:
        return click.confirm(question, err=True)
    except click.Abort:
        print_lines([""], err=True)
        return False


def print_error(error: Exception) -> None:
    print_lines(
        [click.style("Error: ", fg="red") + escape_control_characters(str(error))], err=True
    )


def escape_control_characters(text: str) -> str:
    single_line = re.sub(r"\r?\n", " ⏎ ", text).replace("\t", " ")
    return _CONTROL_CHARACTERS.sub(lambda match: ascii(match[0])[1:-1], single_line)


def style_dim(text: str) -> str:
    return click.style(text, dim=True)


def to_json(value: object) -> str:
    def encode_value(item: object) -> object:
        if is_dataclass(item) and not isinstance(item, type):
            return asdict(item)
        if isinstance(item, date):
            return item.isoformat()
        raise TypeError(f"{type(item).__name__} has no JSON form")

    return json.dumps(value, default=encode_value)


def format_json_array(items: Iterable[object]) -> Iterator[str]:
    """One item per line, so that a long history streams."""
    prefix = "["
    for item in items:
        yield prefix + to_json(item)
        prefix = ","
    yield "[]" if prefix == "[" else "]"


def format_memory(memory: Memory | Message, focus: str | None = "") -> str:
    """A long text is truncated to an excerpt around `focus`. None disables truncation."""
    text = memory.text if focus is None else _extract_excerpt(memory.text, focus)
    speaker = f" {escape_control_characters(memory.speaker)}:" if memory.speaker else ""
    number = f"#{memory.id} " if isinstance(memory, Memory) else ""
    label = style_dim(number + format_timestamp(memory.at)) + click.style(speaker, fg="cyan")
    return f"{label} {escape_control_characters(text)}"


def format_scored_memories(memories: Iterable[Memory], focus: str | None = "") -> list[str]:
    return [
        f"{style_dim(f'{memory.score or 0:.2f}')} {format_memory(memory, focus)}"
        for memory in memories
    ]


def format_hit(hit: Memory, context: Iterable[Memory]) -> list[str]:
    return [
        format_scored_memories([hit], focus=None)[0]
        if memory.id == hit.id
        else f"     {format_memory(memory)}"
        for memory in context
    ]


def format_reply(reply: Reply) -> list[str]:
    if reply.is_listing:
        return [format_memory(memory) for memory in reply.evidence]
    if reply.kind in ("answer", "confirm"):
        evidence = [f"  {format_memory(memory, reply.text)}" for memory in reply.evidence]
        return [click.style(escape_control_characters(reply.text), bold=True), *evidence]
    if reply.nearest:
        nearest = [f"  {format_memory(memory)}" for memory in reply.nearest]
        return [f"{reply.text} {style_dim('The nearest I have:')}", *nearest]
    return [style_dim(reply.text) if reply.kind == "noted" else reply.text]


def format_trace(reply: Reply) -> Iterator[str]:
    if reply.is_listing:
        yield "No hops: these are the latest statements on that subject, or from that time."
        return
    for number, hop in enumerate(reply.hops, 1):
        chosen, *alternatives = format_scored_memories(hop)
        yield f"Hop {number}  {chosen}"
        yield from (f"{style_dim('   not')} {alternative}" for alternative in alternatives)
    yield (
        "Stopped." if reply.hops else "Stopped before the first hop: no memory scored high enough."
    )
    if reply.candidates:
        yield "Candidates"
    for candidate in reply.candidates:
        text = (
            "(I don't know)"
            if candidate.text is None
            else escape_control_characters(candidate.text)
        )
        if candidate.expression:
            text += f" = {escape_control_characters(candidate.expression)}"
        yield f"       {style_dim(f'{candidate.score:.2f}')} {text}"
    yield f"Confidence {reply.confidence:.2f} in: {escape_control_characters(reply.text)}"


def format_stats(chat: str, stats: ChatStats, store: os.PathLike[str]) -> list[str]:
    rows = {
        "chat": chat,
        "messages": f"{stats.messages:,}",
        "speakers": f"{stats.speakers:,}",
        "first": format_timestamp(stats.first),
        "last": format_timestamp(stats.last),
        "time zone": stats.timezone or "the system's",
        **({"me": stats.me} if stats.me else {}),
        "store": os.fspath(store),
    }
    return format_table(rows)


def format_table(rows: dict[str, str]) -> list[str]:
    width = max(map(len, rows))
    return [
        f"{style_dim(name.ljust(width))}  {escape_control_characters(value)}"
        for name, value in rows.items()
    ]


def pluralize(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def format_timestamp(at: datetime | None) -> str:
    return f"{at:%Y-%m-%d %H:%M}" if at else "-"


def _extract_excerpt(text: str, focus: str) -> str:
    if len(text) <= EXCERPT_CHARACTERS:
        return text
    start = max(0, text.find(focus) - EXCERPT_CHARACTERS // 2)
    stop = start + EXCERPT_CHARACTERS
    return f"{'…' * (start > 0)}{text[start:stop]}{'…' * (stop < len(text))}"
