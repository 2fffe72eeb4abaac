"""Streaming JSON parsing. Multiple top-level values, as in JSON Lines, are accepted.

Paths are ijson prefixes: "messages.item" is each item of "messages", and "" is the root.
"""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

import ijson

from memchat.formats.source import Source

MAX_ITEM_CHARACTERS = 100 * 10**6
MAX_NESTING_DEPTH = 1_000

_SNIFF_EVENT_COUNT = 3_000
_NON_VALUE_EVENTS = ("map_key", "end_map", "end_array")
_ESCAPE = re.compile(r"(?i)\\(?:\\|ud[89ab]..\\ud[c-f]..|(ud[89a-f][0-9a-f]{2}))")
_MAX_ESCAPE_LENGTH = len(r"\ud83d\ude00")
_JSON_START = re.compile(r"\s*[\[{]")


class Container(NamedTuple):
    """An object with a list of items, such as a conversation with its messages."""

    item_path: str
    fields: dict[str, Any]  # its own strings and numbers
    item_count: int


def sniff_paths(source: Source) -> set[str]:
    """The paths at the start of a file, for format detection. Empty if it is not JSON."""
    paths: set[str] = set()
    if _JSON_START.match(source.head):
        with suppress(ijson.JSONError, ValueError):
            events = ijson.parse(_ByteStream(source), multiple_values=True)
            for path, _, _ in islice(events, _SNIFF_EVENT_COUNT):
                paths.add(path)
    return paths


def iter_objects(
    source: Source, path: str, sizes_checked: bool = False
) -> Iterator[dict[str, Any]]:
    """Yield the objects at `path`. Pass `sizes_checked` after `iter_containers` has run."""
    stream = _ByteStream(source, enforce_limits=not sizes_checked)
    try:
        for number, value in enumerate(ijson.items(stream, path, multiple_values=True), 1):
            stream.item_size = 0
            source.line = partial(_locate_value, source, path, number)
            if not isinstance(value, dict):
                raise ValueError(f"expected an object, and found {str(value)[:40]!r}")
            yield value
    except ijson.JSONError as error:
        raise _create_syntax_error(source, error) from None


def iter_containers(source: Source, item_paths: Mapping[str, str]) -> Iterator[Container]:
    """Yield the containers at the keys of `item_paths`, whose values are their items' paths.

    Together with `iter_objects`, this streams conversations that are too large to load.
    """
    stream = _ByteStream(source)
    events = ijson.parse(stream, multiple_values=True)
    all_item_paths = set(item_paths.values())
    fields: dict[str, Any] = {}
    item_count = 0
    try:
        for path, event, value in events:
            stream.item_size = 0
            if path in all_item_paths:
                item_count += 1
                if event.startswith("start"):
                    for inner_path, event, _ in events:
                        if inner_path == path and event != "map_key":
                            break
            elif path in item_paths and event.startswith("end"):
                yield Container(item_paths[path], fields, item_count)
                fields, item_count = {}, 0
            elif event in ("string", "number") and path.rpartition(".")[0] in item_paths:
                fields[path.rpartition(".")[2]] = value
    except ijson.JSONError as error:
        raise _create_syntax_error(source, error) from None


def check_syntax(source: Source) -> None:
    for _ in iter_containers(source, {}):
        pass


def parse_id(value: object) -> str | None:
    """Some versions of an app write an id as a number, and some as a string."""
    return None if value in (None, "") else str(value)


class _ByteStream:
    """Adapts a source to the binary file interface that ijson reads."""

    def __init__(self, source: Source, enforce_limits: bool = True) -> None:
        self._source, self._enforce_limits = source, enforce_limits
        self._chunks = source.iter_chunks()
        self._open_brackets: int | None = 0 if enforce_limits else None
        self.item_size = 0

    def read(self, size: int) -> bytes:
        if not size:  # ijson probes the return type with size 0
            return b""
        parts = [self._read_chunk()]
        while "\\" in parts[-1][-_MAX_ESCAPE_LENGTH:]:  # never split an escape sequence
            parts.append(self._read_chunk())
        text = "".join(parts)
        if "\\ud" in text or "\\uD" in text:
            # Apps truncate text inside a surrogate pair, and ijson rejects a lone surrogate.
            text = _ESCAPE.sub(lambda match: "\ufffd" if match[1] else match[0], text)
        return text.encode()

    def _read_chunk(self) -> str:
        chunk = next(self._chunks, "")
        self.item_size += len(chunk)
        if self._enforce_limits and self.item_size > MAX_ITEM_CHARACTERS:
            raise ValueError(f"a JSON item is over the limit of {MAX_ITEM_CHARACTERS:,} characters")
        # ijson's paths take memory quadratic in their depth. Counting brackets is fast,
        # but counts those in strings too, so it only triggers the exact check.
        if self._open_brackets is not None:
            self._open_brackets += sum(map(chunk.count, "[{")) - sum(map(chunk.count, "]}"))
            if self._open_brackets > MAX_NESTING_DEPTH or "[" * MAX_NESTING_DEPTH in chunk:
                self._open_brackets = None
                _check_nesting(self._source)
        return chunk


def _check_nesting(source: Source) -> None:
    depth, depth_changes = 0, {"start_map": 1, "start_array": 1, "end_map": -1, "end_array": -1}
    for event, _ in ijson.basic_parse(
        _ByteStream(source, enforce_limits=False), multiple_values=True
    ):
        depth += depth_changes.get(event, 0)
        if depth > MAX_NESTING_DEPTH:
            raise ValueError(f"the JSON is nested more than {MAX_NESTING_DEPTH:,} deep")


def _create_syntax_error(source: Source, error: Exception) -> ValueError:
    source.line = partial(_locate_value, source, None, 1)
    cause = str(error).splitlines()[0].partition(": ")[2] or str(error)
    return ValueError(f"the JSON is not valid ({cause.replace('premature EOF', 'it ends early')})")


def _locate_value(source: Source, path: str | None, number: int) -> str:
    """Locate value `number` at `path`, or the first error. ijson has no line numbers."""
    events = ijson.sendable_list()
    parser = ijson.parse_coro(events, multiple_values=True)
    stream, line, value_count = _ByteStream(source, enforce_limits=False), 1, 0
    with suppress(ijson.JSONError, ValueError):
        while chunk := stream.read(1):
            for line_bytes in chunk.splitlines(keepends=True):
                parser.send(line_bytes)
                value_count += sum(
                    event_path == path and event not in _NON_VALUE_EVENTS
                    for event_path, event, _ in events
                )
                events.clear()
                if value_count >= number:
                    return f"line {line}" + (f" (item {number})" if line == 1 < number else "")
                line += line_bytes.endswith(b"\n")
        line -= line > 1 and line_bytes.endswith(b"\n")
    with suppress(ijson.JSONError):
        parser.close()
    return f"line {line}"
