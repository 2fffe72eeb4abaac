"""Keys for imported messages that have no id.

A forgotten message leaves only its key, so the key holds what a later import needs to recognize
the message: its conversation, its minute and a lossy fingerprint. Format 1 keys end at `number`.
"""

import re
from datetime import datetime, timedelta
from functools import lru_cache
from hashlib import sha256
from typing import NamedTuple

from memchat.storage.keys import POSITIONAL_KEY_PREFIX

TEXT_FINGERPRINT, SPEAKER_FINGERPRINT = "t", "s"

_NO_MINUTE = "-"
_KEY = re.compile(
    POSITIONAL_KEY_PREFIX
    + r"(?P<origin>[^/]+)/(?P<minute>-|\d{4}-\d\d-\d\dT\d\d:\d\d)/(?P<part>\w*)/"
    + r"(?P<number>-?\d{1,18})(?:/(?P<offset>-?\d{1,4})/(?P<path>\w*)/(?P<fingerprint>\w+))?",
    re.ASCII,
)
LIST_MARKER = re.compile(r"^(?:[-*+•>]\s+|\d+[.)]\s+|\[[ xX]\]\s+)+")
_HTML_TAG = re.compile(r"</?[a-z]+/?>")
_WORD = re.compile(r"[^\W_]+")


class PositionalKey(NamedTuple):
    origin: str  # with `part`, it identifies the conversation
    minute: datetime | None  # naive: as the file has it, or in UTC if the file names a zone
    part: str
    number: int  # the order within the minute
    utc_offset: timedelta | None  # None in format 1
    path_digest: str
    fingerprint: str

    def __str__(self) -> str:
        minute = self.minute.isoformat(timespec="minutes") if self.minute else _NO_MINUTE
        offset = (self.utc_offset or timedelta()) // timedelta(minutes=1)
        return (
            f"{POSITIONAL_KEY_PREFIX}{self.origin}/{minute}/{self.part}/{self.number}"
            f"/{offset}/{self.path_digest}/{self.fingerprint}"
        )


def parse_key(key: str) -> PositionalKey | None:
    """Returns None for a key that only resembles a positional one."""
    if not (match := _KEY.fullmatch(key)):
        return None
    try:
        minute = None if match["minute"] == _NO_MINUTE else datetime.fromisoformat(match["minute"])
    except ValueError:
        return None
    if minute and not 1000 <= minute.year <= 9000:
        return None
    return PositionalKey(
        match["origin"],
        minute,
        match["part"],
        int(match["number"]),
        timedelta(minutes=int(match["offset"])) if match["offset"] else None,
        match["path"] or "",
        match["fingerprint"] or "",
    )


@lru_cache(maxsize=1024)
def hash_name(name: str) -> str:
    """A key outlives its message, so it holds no name or path in plain text."""
    return sha256(name.encode(errors="replace")).hexdigest()[:10]


def compute_text_fingerprint(text: str) -> str:
    """Eight bits: of 10,000 guesses at a PIN, about 39 match. Only for lines with no time.

    It ignores case, punctuation and a prefix such as a heading, so that reformatting a forgotten
    line does not restore it.
    """
    return TEXT_FINGERPRINT + _hash_to_byte(normalize_line(text.rpartition(": ")[2]))


def compute_speaker_fingerprint(speaker: str | None, second: int) -> str:
    """Distinguishes the messages of one minute without their text."""
    return SPEAKER_FINGERPRINT + _hash_to_byte(f"{speaker} {second}")


def normalize_line(text: str) -> str:
    unformatted = _HTML_TAG.sub(" ", LIST_MARKER.sub("", text).casefold())
    return " ".join(_WORD.findall(unformatted)) or text


def _hash_to_byte(value: str) -> str:
    return sha256(value.encode(errors="replace")).hexdigest()[:2]
