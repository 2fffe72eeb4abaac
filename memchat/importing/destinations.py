"""Routes each entry to a chat, and resolves its speaker and its time there."""

from datetime import UTC, datetime, timedelta, tzinfo
from itertools import count
from zoneinfo import ZoneInfo

from memchat.formats import Entry
from memchat.formats.interface import ExportMetadata
from memchat.formats.plain_text import normalize_text
from memchat.generalization.memory import ChatMemory
from memchat.importing.export_file import ExportFile
from memchat.importing.options import ImportOptions
from memchat.storage.interface import Store
from memchat.types import DEFAULT_CHAT, Message
from memchat.validation import check_local_time

MAX_TITLE_CHARACTERS = 200

_MAX_JITTER = timedelta(minutes=5)  # a phone can list a message after a slightly later one


class Destination:
    """One chat. Its settings are written with its first batch, so a dry run changes nothing."""

    def __init__(
        self, memory: ChatMemory, options: ImportOptions, metadata: ExportMetadata | None
    ) -> None:
        self.memory = memory
        self.pending_messages: dict[str, Message] = {}
        self.restored_keys: list[str] = []
        self.source_conversation: str | None = None
        metadata, me = metadata or ExportMetadata(), options.me
        self._default_speaker = options.speaker
        with memory.read_transaction() as repository:
            self._new_zone = None if repository.zone else metadata.timezone or options.timezone
            self._new_me = None
            if me:
                self._new_me = me, repository.find_speaker_id(me) or repository.me_id or me
            elif metadata.me and not repository.me:
                self._new_me = metadata.me, metadata.me_id or metadata.me
            self._me, self._me_id = self._new_me or (repository.me, repository.me_id)
            self.zone = ZoneInfo(self._new_zone) if self._new_zone else repository.zone
        self._casefolded_me = me and me.casefold()
        self.file_zone: tzinfo | None = (
            ZoneInfo(options.timezone) if options.timezone else self.zone
        )
        self.import_time = datetime.now(UTC)

    def create_message(
        self, entry: Entry, at: datetime, key: str | None, conversation: str | None
    ) -> Message:
        speaker, speaker_id = entry.speaker, entry.speaker_id or entry.speaker
        if not speaker_id and entry.role == "user" and not entry.exported:
            speaker = self._default_speaker or self._me
            speaker_id = self._me_id if speaker == self._me else speaker
        elif speaker and speaker.casefold() == self._casefolded_me:
            speaker_id = self._me_id
        return Message(
            entry.text,
            speaker=speaker,
            speaker_id=speaker_id,
            role=entry.role,
            at=at.astimezone(self.zone),
            key=key,
            conversation=conversation,
            edited_at=entry.edited_at and check_local_time(entry.edited_at, self.file_zone),
            metadata=entry.metadata,
            expires_at=entry.expires_at and check_local_time(entry.expires_at, self.file_zone),
        )

    def write_settings(self) -> None:
        """Also deletes the tombstones of `restored_keys`."""
        if not (self._new_zone or self._new_me or self.source_conversation or self.restored_keys):
            return
        with self.memory.write_transaction() as repository:
            if self._new_zone:
                repository.set_timezone(self._new_zone)
            if self._new_me:
                repository.set_me(*self._new_me)
            if self.source_conversation:
                repository.set_source_conversation(self.source_conversation)
            for key in self.restored_keys:
                repository.delete_tombstone(key)
        self._new_zone = self._new_me = self.source_conversation = None


class TimeResolver:
    """Applies a chat's zone to the times of one pass over one file."""

    def __init__(self) -> None:
        self._previous: dict[Destination, datetime] = {}

    def resolve_time(self, at: datetime | None, destination: Destination) -> datetime:
        if at is None or at.tzinfo:
            return at or destination.import_time
        # At the end of summer time an hour repeats, and only the order tells which is meant.
        first, second = (
            check_local_time(at.replace(fold=fold), destination.file_zone).astimezone(UTC)
            for fold in (0, 1)
        )
        previous = self._previous.get(destination, first)
        is_repeat = first < second and first + _MAX_JITTER < previous <= second + _MAX_JITTER
        self._previous[destination] = second if is_repeat else first
        return self._previous[destination]


class Router:
    def __init__(self, store: Store, options: ImportOptions) -> None:
        self._store, self._options = store, options
        self._destinations: dict[str, Destination] = {}
        self._chats_in_use = store.list_chats_in_use()
        self._chats_by_source = {
            source: name for name, source in self._chats_in_use.items() if source
        }

    def route_entry(self, entry: Entry, file: ExportFile) -> Destination:
        chat = self._options.chat
        if entry.exported and entry.exported.chat is not None:
            # Chats are isolated on purpose, so only an export of one chat moves to `chat`.
            is_moved = chat is not None and len(file.summary.exported_chats) == 1
            return self._get_destination(chat if is_moved else entry.exported.chat, entry.exported)
        if not self._options.split:
            return self._get_destination(chat, entry.exported)
        if entry.conversation.id is None:
            return self._get_destination(self._derive_chat_name(entry, file))
        source = f"{chat or ''}/{file.get_conversation_name(entry)}"
        if source not in self._chats_by_source:
            title = self._derive_chat_name(entry, file)
            names = (title if number == 1 else f"{title} ({number})" for number in count(1))
            name = next(name for name in names if name not in self._chats_in_use)
            self._chats_by_source[source] = name
            self._get_destination(name).source_conversation = source
        return self._get_destination(self._chats_by_source[source])

    def _get_destination(
        self, name: str | None, metadata: ExportMetadata | None = None
    ) -> Destination:
        name = DEFAULT_CHAT if name is None else name
        if name not in self._destinations:
            memory = ChatMemory(self._store, name)
            self._destinations[name] = Destination(memory, self._options, metadata)
            self._chats_in_use.setdefault(name)
        return self._destinations[name]

    def _derive_chat_name(self, entry: Entry, file: ExportFile) -> str:
        title, part, stem = entry.conversation.title, entry.conversation.part, file.source.path.stem
        if stem == "_chat":  # every export from an iPhone
            stem = ", ".join(sorted(file.summary.speakers))
        name = normalize_text(str(title or "")) or (f"{stem} {part}" if part else stem)
        name = name[:MAX_TITLE_CHARACTERS].encode(errors="replace").decode()
        return name if self._options.chat is None else f"{self._options.chat}/{name}"
