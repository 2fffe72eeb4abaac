"""Reads a data file, with errors that name it."""

import gzip
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from memchat.errors import MemChatError


def read_text(path: Path) -> str:
    opener: Any = gzip.open if path.suffix == ".gz" else open
    try:
        with opener(path, "rt", encoding="utf-8-sig") as file:
            return str(file.read())
    except UnicodeDecodeError:
        raise MemChatError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    except (OSError, EOFError) as error:
        cause = getattr(error, "strerror", None) or error
        raise MemChatError(f"cannot read {path}: {cause}") from None


def read_json(path: Path) -> Any:
    try:
        return json.loads(read_text(path))
    except json.JSONDecodeError as error:
        raise MemChatError(f"{path}, line {error.lineno}: not JSON ({error.msg})") from None


def read_records[Record](
    path: Path, convert: Callable[[Any], Record], format_name: str
) -> list[Record]:
    """Reads a JSON array, and converts each element."""
    try:
        records = [convert(item) for item in read_json(path)]
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        cause = f"no field {error}" if isinstance(error, KeyError) else error
        raise MemChatError(f"{path} is not in {format_name}'s format ({cause})") from None
    if not records:
        raise MemChatError(f"{path} contains no questions")
    return records
