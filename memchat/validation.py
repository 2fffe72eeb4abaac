"""Validates arguments, before anything is stored or any model loads."""

import json
import math
from collections.abc import Mapping
from dataclasses import replace
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from typing import Any, get_args
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from memchat.errors import InputError
from memchat.input.time.period import Period
from memchat.storage.filters import MessageFilter
from memchat.types import Message, Metadata, Role, Scalar

MAX_MESSAGE_CHARACTERS = 100_000
MAX_AGENDA_DAYS, AGENDA_PART_DAYS = 366, 31
MAX_QUESTION_CHARACTERS = 2_000
MAX_NAME_CHARACTERS = 1_000
MAX_METADATA_ITEMS, MAX_METADATA_NAME_CHARACTERS, MAX_METADATA_BYTES = 32, 100, 8_192

_INSTRUCTION_ROLES = ("system", "developer", "tool", "function")  # not turns of the dialogue


def check_string(value: object, name: str, max_length: int = MAX_NAME_CHARACTERS) -> str:
    if not isinstance(value, str):
        raise InputError(f"the {name} must be a string, not {type(value).__name__}")
    if len(value) > max_length:
        raise InputError(f"the {name} has {len(value):,} characters; the limit is {max_length:,}")
    try:
        value.encode()
    except UnicodeEncodeError as error:
        raise InputError(
            f"the {name} is not valid Unicode at character {error.start + 1}; is it in UTF-8?"
        ) from None
    return value


def check_text(value: object, name: str, max_length: int) -> str:
    text = check_string(value, name, max_length)
    if not text.strip():
        raise InputError(f"the {name} is empty")
    return text


def check_identifier(value: object, name: str) -> str | None:
    """Accepts an int too, since platforms often use numeric ids."""
    if value is None:
        return None
    return check_string(str(value) if isinstance(value, int) else value, name)


def check_timezone(zone: str | tzinfo) -> str:
    try:
        return ZoneInfo(str(zone)).key
    except ZoneInfoNotFoundError, ValueError, OSError:
        raise InputError(f"{str(zone)!r} is not a time zone, such as 'Europe/Lisbon'") from None


def check_metadata(metadata: object) -> dict[str, Scalar]:
    """Returns a copy."""
    if not isinstance(metadata, Mapping):
        raise InputError(f"'metadata' must be a dict, not {type(metadata).__name__}")
    if len(metadata) > MAX_METADATA_ITEMS:
        raise InputError(
            f"'metadata' has {len(metadata):,} items; the limit is {MAX_METADATA_ITEMS}"
        )
    for name, value in metadata.items():
        check_text(name, "metadata name", MAX_METADATA_NAME_CHARACTERS)
        if not isinstance(value, Scalar):
            raise InputError(
                f"metadata[{name!r}] must be a string, number, boolean or None,"
                f" not {type(value).__name__}"
            )
        if isinstance(value, str):
            check_string(value, f"value of metadata[{name!r}]", MAX_METADATA_BYTES)
        elif isinstance(value, int) and not -(2**63) <= value < 2**63:
            raise InputError(f"metadata[{name!r}] does not fit in a 64-bit integer")
        elif isinstance(value, float) and not math.isfinite(value):
            raise InputError(f"metadata[{name!r}] is {value}, which is not a JSON number")
    byte_count = len(json.dumps(dict(metadata), ensure_ascii=False).encode())
    if byte_count > MAX_METADATA_BYTES:
        raise InputError(
            f"'metadata' has {byte_count:,} bytes as JSON; the limit is {MAX_METADATA_BYTES:,}"
        )
    return dict(metadata)


def parse_time(value: datetime | str | None, name: str = "at") -> datetime | None:
    """Parses an ISO 8601 string, and returns any other value unchanged."""
    if not isinstance(value, str):
        return value
    try:
        return datetime.fromisoformat(value)
    except ValueError:
        raise InputError(
            f"'{name}' must be a datetime or an ISO 8601 string such as '2026-03-01T09:30',"
            f" not {value[:40]!r}"
        ) from None


def convert_role_message(values: Mapping[str, Any]) -> Message | None:
    """Converts a `{"role", "content"}` dict. None for an instruction, tool call or tool result."""
    if "role" not in values or not ("content" in values or "tool_calls" in values):
        raise InputError("a message dict must have the keys 'role' and 'content'")
    role, text = values["role"], values.get("content")
    if isinstance(text, list):
        parts = (part.get("text") if isinstance(part, Mapping) else part for part in text)
        text = "\n".join(part for part in parts if isinstance(part, str))
    if role in _INSTRUCTION_ROLES or text is None or (isinstance(text, str) and not text.strip()):
        return None
    # An unnamed assistant would have the same identity as an unnamed user.
    speaker = values.get("name") or ("Assistant" if role == "assistant" else None)
    fields = {name: values[name] for name in Message.__dataclass_fields__ if name in values}
    fields.setdefault("speaker", speaker)
    fields["text"] = text
    return Message(**fields)


def check_local_time(at: object, zone: tzinfo | None, name: str = "at") -> datetime:
    """Now by default. A `zone` of None is the system time zone."""
    if at is None:
        return datetime.now().astimezone(zone)
    if isinstance(at, str):
        at = parse_time(at, name)
    if not isinstance(at, datetime):
        raise InputError(f"'{name}' must be a datetime, not {type(at).__name__}")
    if not 1000 <= at.year <= 9000:
        raise InputError(f"'{name}' is in the year {at.year}, not between 1000 and 9000")
    return (at.replace(tzinfo=zone) if at.utcoffset() is None else at).astimezone(zone)


def check_message(
    message: object, zone: tzinfo | None, max_length: int = MAX_MESSAGE_CHARACTERS
) -> Message:
    """The message with its defaults filled in."""
    if not isinstance(message, Message):
        raise InputError(f"expected a Message, not {type(message).__name__}")
    if message.role not in get_args(Role):
        raise InputError(f"the role is {message.role!r}, not 'user' or 'assistant'")
    check_text(
        message.text, "message" if max_length == MAX_MESSAGE_CHARACTERS else "question", max_length
    )
    speaker = check_identifier(message.speaker, "speaker") or None
    return replace(
        message,
        speaker=speaker,
        speaker_id=check_identifier(message.speaker_id, "speaker_id") or speaker,
        at=check_local_time(message.at, zone),
        edited_at=None
        if message.edited_at is None
        else check_local_time(message.edited_at, zone, "edited_at"),
        metadata=None if message.metadata is None else check_metadata(message.metadata),
        expires_at=None
        if message.expires_at is None
        else check_local_time(message.expires_at, zone, "expires_at"),
        key=check_identifier(message.key, "key") or None,
        conversation=check_identifier(message.conversation, "conversation") or None,
    )


def check_filter(
    zone: tzinfo | None,
    speaker: str | None = None,
    speaker_id: str | None = None,
    since: date | str | None = None,
    until: date | str | None = None,
    conversation: str | None = None,
    metadata: Metadata | None = None,
) -> MessageFilter:
    first = _check_bound(since, "since", zone, is_end=False)
    last = _check_bound(until, "until", zone, is_end=True)
    if first and last and first > last:
        raise InputError(f"the range ends ({until}) before it starts ({since})")
    return MessageFilter(
        check_identifier(speaker, "speaker"),
        check_identifier(speaker_id, "speaker_id"),
        first,
        last,
        check_identifier(conversation, "conversation"),
        () if metadata is None else tuple(check_metadata(metadata).items()),
    )


def _parse_bound(value: object, name: str) -> object:
    """An ISO 8601 string with no time of day is a date."""
    if not isinstance(value, str):
        return value
    try:
        return date.fromisoformat(value)
    except ValueError:
        return parse_time(value, name)


def _check_bound(value: object, name: str, zone: tzinfo | None, is_end: bool) -> datetime | None:
    """In UTC, because datetimes in one zone compare by wall clock, even in a repeated hour."""
    if value is None:
        return None
    value = _parse_bound(value, name)
    if not isinstance(value, date):
        raise InputError(f"'{name}' must be a date or a datetime, not {type(value).__name__}")
    if isinstance(value, datetime):
        return check_local_time(value, zone, name).astimezone(UTC)
    start = check_local_time(datetime.combine(value, time.min), zone, name).astimezone(UTC)
    if not is_end:
        return start
    # 23:59 can occur twice or never, so a day ends where the next one starts.
    next_midnight = datetime.combine(value + timedelta(days=1), time.min, zone)
    return next_midnight.astimezone(UTC) - timedelta.resolution


def split_agenda_range(since: object, until: object, now: datetime) -> list[Period]:
    """Checks a range of days, and returns it in parts that the index can look up at once."""
    days = []
    for name, value in (("since", since), ("until", until)):
        value = _parse_bound(value, name)
        if not isinstance(value, date | None):
            raise InputError(f"{name} must be a date or a datetime, not {value!r}")
        if isinstance(value, datetime):
            value = (value.astimezone(now.tzinfo) if value.tzinfo else value).date()
        days.append(value)
    first = days[0] or now.date()
    day_count = (days[1] - first).days + 1 if days[1] else AGENDA_PART_DAYS
    if day_count > MAX_AGENDA_DAYS or not 1900 < first.year < 2200:
        raise InputError(
            f"an agenda covers at most {MAX_AGENDA_DAYS} days, in the years 1901 to 2199"
        )
    return [
        Period(
            first + timedelta(offset),
            first + timedelta(min(offset + AGENDA_PART_DAYS, day_count) - 1),
            "range",
        )
        for offset in range(0, day_count, AGENDA_PART_DAYS)
    ]
