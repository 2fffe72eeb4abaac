"""Lists of {"role": ..., "content": ...}, as model APIs take them: one list, or many."""

from collections.abc import Iterator
from itertools import islice

from memchat.formats import json_stream
from memchat.formats.records import Record, RecordFormat, create_record
from memchat.formats.source import Source

# Maps each supported path of the messages to the path of their conversation.
_CONVERSATION_PATHS = {
    "messages.item": "",
    "item.messages.item": "item",
    "conversations.item.messages.item": "conversations.item",
    "item.item": "item",
    "item": "",
    "": None,
}


class RoleLists(RecordFormat):
    summary = "Lists of role and content, in JSON or JSON Lines"

    @staticmethod
    def recognises(source: Source) -> bool:
        return _find_message_path(source) is not None

    def iter_records(self) -> Iterator[Record]:
        path = _find_message_path(self.source)
        if path is None:
            raise ValueError('the file has no list of objects with a "role" and a "content"')
        # An assistant's tool call may have no content.
        records = (
            {"text": None} | create_record(message)
            for message in json_stream.iter_objects(self.source, path)
        )
        if (conversation_path := _CONVERSATION_PATHS[path]) is None:
            yield from records
            return
        conversations = json_stream.iter_containers(self.source, {conversation_path: path})
        for index, (_, fields, message_count) in enumerate(conversations):
            title = json_stream.parse_id(fields.get("title"))
            defaults = {"conversation": fields.get("id") or index or None, "title": title}
            yield from (defaults | record for record in islice(records, message_count))


def _find_message_path(source: Source) -> str | None:
    paths = {path.casefold() for path in json_stream.sniff_paths(source)}
    for path in _CONVERSATION_PATHS:
        if paths >= {f"{path}.{field}".lstrip(".") for field in ("role", "content")}:
            return path
    return None
