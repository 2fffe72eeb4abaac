"""The base of the CSV and JSON readers: each message is a record with common field names."""

import json
import re
import unicodedata
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from datetime import UTC, datetime
from decimal import Decimal
from functools import cached_property, lru_cache
from typing import Any

from memchat.formats.date_order import DateOrderDetector
from memchat.formats.interface import (
    EMPTY,
    MEDIA,
    SYSTEM_MESSAGE,
    Conversation,
    Entry,
    ExportMetadata,
    Format,
    Skipped,
)
from memchat.formats.times import (
    find_ambiguous_date,
    get_date_components,
    parse_ambiguous_time,
    parse_time,
)

type Record = dict[str, Any]

# Each field's aliases, without case or punctuation, in order of precedence.
FIELD_ALIASES = {
    "text": "text message content body messagetext messagebody contents msg note notes comment",
    "speaker": "speaker sendername sender authorname author fromname from name username user who",
    "speaker_id": "speakerid senderid authorid fromid userid",
    "role": "role",
    "at": "at timestamp datetime createdat sentat messagedate createtime created sent when ts",
    "date": "date day",
    "time": "time",
    "conversation": "conversation conversationid thread threadid channel chatname session",
    "chat": "chat",
    "key": "key",
    "timezone": "timezone",
    "me": "me",
    "me_id": "meid",
}
# Read only from memchat's own export: another program's "metadata" can have any shape.
_NATIVE_ONLY_FIELDS = ("metadata", "expires_at")
_EXPIRED = Skipped("expired message")
# Only records with all of these exact names may choose their chat, key and settings. The list is
# that of the first release's exports, so it must not grow with MESSAGE_FIELDS.
_NATIVE_FIELDS = frozenset("chat text speaker speaker_id role at key conversation".split())
_ASSISTANT_ROLES = {"assistant", "ai", "bot", "model", "gpt"}
_SYSTEM_ROLES = {"system", "developer", "tool", "function"}
_NAME_KEYS = ("name", "title", "first_name", "username", "id")
_TIME_ONLY = re.compile(r"\s*(?:\d\d?[:.]\d\d\b(?![./-]\d{4})|\d{4}(?:\d\d)?\s*$)")
_MIDNIGHT = re.compile(r"[ T]0?0:00(?::00)?$")


@lru_cache(maxsize=256)
def match_fields(names: tuple[str, ...]) -> dict[str, str]:
    """Map each field to the one of `names` that is its best alias."""
    by_alias = {re.sub(r"\(.*\)|[\W_]", "", name.casefold()): name for name in reversed(names)}
    native_fields = _NATIVE_ONLY_FIELDS if is_native_export(names) else ()
    return {field: field for field in native_fields if field in names} | {
        field: by_alias[alias]
        for field, aliases in FIELD_ALIASES.items()
        if (alias := next(filter(by_alias.__contains__, aliases.split()), None))
    }


def is_native_export(names: Iterable[str]) -> bool:
    return _NATIVE_FIELDS.issubset(names)


def create_record(values: Mapping[str, Any]) -> Record:
    return {field: values[name] for field, name in match_fields(tuple(values)).items()}


class RecordFormat(Format):
    generic = True

    @abstractmethod
    def iter_records(self) -> Iterable[Record]:
        """Keyed as `FIELD_ALIASES` is. "is_native" marks a record of memchat's own export."""

    def read(self) -> Iterator[Entry | Skipped]:
        return map(self._create_entry, self.iter_records())

    def _create_entry(self, record: Record) -> Entry | Skipped:
        if "text" not in record:
            raise ValueError('the record has no "text" or "content"')
        part = _get_string(record, "conversation")
        entry = Entry(
            _extract_text(record["text"]),
            speaker=_get_string(record, "speaker"),
            speaker_id=_get_string(record, "speaker_id"),
            at=self._parse_record_time(record),
        )
        if record.get("is_native"):
            entry.role = record.get("role") or "user"
            chat = None if record.get("chat") is None else _get_string(record, "chat") or ""
            settings = (_get_string(record, field) for field in ("timezone", "me", "me_id"))
            entry.exported = ExportMetadata(chat, _get_string(record, "key"), part, *settings)
            entry.conversation = Conversation(part=part)
            entry.metadata = _parse_metadata(record.get("metadata"))
            entry.expires_at = parse_time(record.get("expires_at"))
            if entry.expires_at and entry.expires_at.tzinfo and entry.exported.key:
                return _EXPIRED if entry.expires_at <= datetime.now(UTC) else entry
            return entry
        # Composed and decomposed accents must not make two speakers of one name.
        entry.speaker = entry.speaker and unicodedata.normalize("NFC", entry.speaker)
        role = (_get_string(record, "role") or "user").strip().casefold()
        if role in _SYSTEM_ROLES:
            return SYSTEM_MESSAGE
        if not entry.text:
            return MEDIA if record["text"] else EMPTY
        if role in _ASSISTANT_ROLES:
            # An unnamed assistant would have the same identity as an unnamed user.
            entry.role, entry.speaker = "assistant", entry.speaker or "Assistant"
        part = part or _get_string(record, "chat")
        entry.conversation = Conversation(title=record.get("title", part), part=part)
        return entry

    def _parse_record_time(self, record: Record) -> datetime | None:
        value = _get_time_value(record)
        if match := find_ambiguous_date(value):
            return parse_ambiguous_time(match, self._date_order)
        return parse_time(value)

    @cached_property
    def _date_order(self) -> str:
        line, detector = self.source.line, DateOrderDetector(self.source)
        for record in self.iter_records():
            if match := find_ambiguous_date(_get_time_value(record)):
                detector.add_sample(get_date_components(match))
        order = detector.infer_order()
        self.notes += detector.get_notes(order)
        self.source.line = line
        return order


def _get_time_value(record: Record) -> object:
    at, date, time = record.get("at"), record.get("date"), record.get("time")
    if date and time and _TIME_ONLY.match(str(time)) and not at:
        return f"{_MIDNIGHT.sub('', str(date).strip())} {str(time).strip()}"
    return at or time or date


def _parse_metadata(value: object) -> dict[str, Any] | None:
    """A CSV cell contains JSON, and the JSON reader returns a `Decimal` for a float."""
    if value is None or value == "":
        return None
    metadata = json.loads(value) if isinstance(value, str) else value
    if not isinstance(metadata, dict):
        raise ValueError(f"the metadata is a {type(metadata).__name__}; expected an object")
    return {
        name: float(item) if isinstance(item, Decimal) else item for name, item in metadata.items()
    }


def _get_string(record: Record, field: str) -> str | None:
    value = record.get(field)
    if isinstance(value, dict):  # an API's user or chat object
        value = next(filter(None, map(value.get, _NAME_KEYS)), value)
    if value is not None and not isinstance(value, str | int | Decimal):
        raise ValueError(f"the {field} is a {type(value).__name__}; expected a string")
    return None if value in (None, "") else str(value)


def _extract_text(content: object) -> str:
    """Model APIs use a string, or a list of parts of which some have a text."""
    if isinstance(content, list):
        return "\n".join(filter(None, map(_extract_text, content)))
    if isinstance(content, dict):
        if "text" not in content and "type" not in content:
            raise ValueError("the text is an object; expected a string")
        return _extract_text(content.get("text"))
    return "" if content is None else str(content)
