"""memchat's own export, and any JSON objects with a text field, one per line or in a list."""

from collections.abc import Iterator

from memchat.formats import json_stream
from memchat.formats.records import (
    Record,
    RecordFormat,
    create_record,
    is_native_export,
    match_fields,
)
from memchat.formats.source import Source


class JsonLines(RecordFormat):
    summary = "memchat's own JSON Lines"

    @staticmethod
    def recognises(source: Source) -> bool:
        names = (path.removeprefix("item.") for path in sorted(json_stream.sniff_paths(source)))
        fields = match_fields(tuple(name for name in names if "." not in name))
        text_name = fields.get("text", "").casefold()
        # The other aliases are too common to identify a chat without a speaker. A role indicates
        # the `messages` format.
        return text_name == "text" or bool(
            text_name and "speaker" in fields and "role" not in fields
        )

    def iter_records(self) -> Iterator[Record]:
        path = "item" if self.source.head.lstrip().startswith("[") else ""
        for values in json_stream.iter_objects(self.source, path):
            yield create_record(values) | {"is_native": is_native_export(values)}
