"""The YAML or TOML metadata block at the start of a note."""

import re
import tomllib
from typing import Any, NamedTuple

import yaml

_BLOCK = re.compile(
    r"\s*(?P<fence>---|\+\+\+)[ \t]*(?:\r\n?|\n)"
    r"(?P<body>(?:#.*\s+)*[\w\"'][\w \"'-]*[ \t]*[:=](?s:.*?))"
    r"(?<=[\r\n])(?:(?P=fence)|\.\.\.)[ \t]*(?:\r\n?|\n|$)"
)
_FIELD_LINE = re.compile(r"[\w\"'][\w \"'-]*[:=].*|[\s#-].*|")


class FrontMatter(NamedTuple):
    fields: dict[str, Any]
    line_count: int


def parse_front_matter(text: str) -> FrontMatter | None:
    """None if `text` has none. Prose between two horizontal rules is not front matter."""
    if not (match := _BLOCK.match(text)):
        return None
    body = match["body"]
    try:
        # BaseLoader constructs only strings, lists and dicts.
        fields = (
            tomllib.loads(body) if match["fence"] == "+++" else yaml.load(body, yaml.BaseLoader)
        )
    except yaml.YAMLError, tomllib.TOMLDecodeError:
        # Editors tolerate invalid YAML, such as an unquoted title with a colon.
        if not all(map(_FIELD_LINE.fullmatch, body.splitlines())):
            return None
        fields = dict(re.findall(r"(?m)^(\w[\w -]*): *[\"']?([^\"'\r\n]*)", body))
    if not isinstance(fields, dict):
        return None
    return FrontMatter(fields, len(re.split(r"\r\n?|\n", match[0].rstrip())))
