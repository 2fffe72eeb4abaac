"""Gives each message of a file its key, and determines whether the store already has it."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from memchat.errors import InputError
from memchat.formats import Entry, Skipped
from memchat.importing.alignment import Match
from memchat.importing.conversation_index import ConversationIndex
from memchat.importing.destinations import Destination, Router, TimeResolver
from memchat.importing.export_file import ExportFile, has_id
from memchat.importing.planning import Assignment, ImportPlanner
from memchat.storage.interface import MessageRepository
from memchat.storage.keys import POSITIONAL_KEY_PREFIX
from memchat.types import Memory, Message

_TIME_TOLERANCE = timedelta(milliseconds=1)
_MAX_KEY_PREFIX_CHARACTERS = 900  # a key with a time appended must stay within the limit


class Decision(NamedTuple):
    destination: Destination
    entry: Entry
    message: Message
    match: Match
    tombstone_key: str | None  # to delete if the message is restored


class Merger:
    """Serves one import. A file's messages must be stored before the next file is merged."""

    def __init__(
        self, files: Sequence[ExportFile], router: Router, restore_forgotten: bool
    ) -> None:
        self._router, self._restore_forgotten = router, restore_forgotten
        self._path_digests = {file.path_digest for file in files}
        self._indexes: dict[tuple[Destination, str], ConversationIndex] = {}

    def merge_file(self, file: ExportFile) -> Iterator[Decision | Skipped]:
        assignments = self._assign_positional_keys(file) if file.summary.has_missing_ids else {}
        resolver = TimeResolver()
        for entry in file.read_entries():
            if isinstance(entry, Skipped):
                yield entry
                continue
            destination = self._router.route_entry(entry, file)
            at = resolver.resolve_time(entry.at, destination)
            if has_id(entry):
                with destination.memory.read_transaction() as repository:
                    decision = _match_by_id(file, entry, at, destination, repository)
                yield decision
                continue
            assignment = next(assignments.get(destination, iter(())), None)
            if assignment is None or assignment.text_hash != hash(entry.text):
                raise InputError(f"{file.source.path} changed during the import; import it again")
            name = entry.exported.conversation if entry.exported else assignment.conversation
            message = destination.create_message(entry, at, assignment.key or None, name)
            yield Decision(destination, entry, message, assignment.match, assignment.tombstone_key)
        if file.summary.exported_chats:  # memchat's export can hold positional keys
            self._indexes.clear()

    def _assign_positional_keys(self, file: ExportFile) -> dict[Destination, Iterator[Assignment]]:
        planners: dict[Destination, ImportPlanner] = {}
        resolver = TimeResolver()
        for entry in file.read_entries():
            if isinstance(entry, Skipped):
                continue
            destination = self._router.route_entry(entry, file)
            at = resolver.resolve_time(entry.at, destination)
            if has_id(entry):
                continue
            if destination not in planners:
                index = self._get_index(destination, file.format_name)
                planners[destination] = ImportPlanner(
                    file, index, self._path_digests, self._restore_forgotten
                )
            planners[destination].add_entry(entry, at)
        return {destination: planner.assign_keys() for destination, planner in planners.items()}

    def _get_index(self, destination: Destination, format_name: str) -> ConversationIndex:
        if (destination, format_name) not in self._indexes:
            index = self._indexes[destination, format_name] = ConversationIndex(format_name)
            prefix = POSITIONAL_KEY_PREFIX + format_name
            key_range = f"{prefix}:", f"{prefix};"  # ";" is the character after ":"
            with destination.memory.read_transaction() as repository:
                memories = repository.get_by_key_range(*key_range)
                tombstone_keys = repository.list_tombstone_keys(*key_range)
            index.load_rows(memories, tombstone_keys, destination.zone)
        return self._indexes[destination, format_name]


def _match_by_id(
    file: ExportFile,
    entry: Entry,
    at: datetime,
    destination: Destination,
    repository: MessageRepository,
) -> Decision:
    def get_stored(key: str) -> Message | Memory | None:
        return destination.pending_messages.get(key) or repository.get_by_key(key)

    conversation: str | None
    if entry.exported:
        key, conversation = str(entry.exported.key), entry.exported.conversation
    else:
        conversation = file.get_conversation_name(entry)
        key = f"{conversation}/{entry.id}"
        # A live bot's chat is named for the platform and the conversation, and has bare ids.
        platform, _, suffix = destination.memory.name.partition(":")
        if platform == file.format_name and suffix.endswith(str(entry.conversation.id)):
            bare_id = str(entry.id)
            key = bare_id if get_stored(bare_id) or repository.has_tombstone(bare_id) else key
    stored = get_stored(key)
    if stored and stored.at and entry.at and entry.at.tzinfo:
        # An edit keeps its time, so another time means that another store or account used the id.
        utc_time = entry.at.astimezone(UTC)
        may_differ = entry.exported or stored.text != entry.text
        if may_differ and abs(stored.at.astimezone(UTC) - utc_time) >= _TIME_TOLERANCE:
            key = f"{key[:_MAX_KEY_PREFIX_CHARACTERS]}@{utc_time.isoformat()}"
            stored = get_stored(key)
    message = destination.create_message(entry, at, key, conversation)
    if stored is None:
        match = Match.FORGOTTEN if repository.has_tombstone(key) else Match.NEW
    elif stored.text == entry.text:
        match = Match.SAME
    elif entry.edited and not repository.is_edited_after(key, message.edited_at):
        match = Match.EDITED
    else:
        match = Match.CONFLICTING
    return Decision(destination, entry, message, match, key if match is Match.FORGOTTEN else None)
