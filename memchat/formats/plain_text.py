"""Removes the invisible characters that apps and editors insert."""

import re

DIRECTION_MARKS = "\u061c\u200e\u200f\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069"
INVISIBLE_CHARACTERS = f"{DIRECTION_MARKS}\u200b\ufeff"

_INVISIBLE_CHARACTER = re.compile(f"[{INVISIBLE_CHARACTERS}]")
_NARROW_SPACE = re.compile("[\u00a0\u2007\u2009\u200a\u202f]")


def normalize_text(text: str) -> str:
    if not text.isascii():
        text = _NARROW_SPACE.sub(" ", _INVISIBLE_CHARACTER.sub("", text))
    return text.replace("\0", "").replace("\r\n", "\n").replace("\r", "\n").strip()
