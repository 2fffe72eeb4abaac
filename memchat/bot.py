"""The entry point: one store, one network, any number of chats."""

import os
from collections.abc import Callable, Iterable
from datetime import date, datetime, tzinfo
from pathlib import Path
from typing import IO, Any, Self

from platformdirs import user_data_path

from memchat import exporting
from memchat.chat import Chat, recall_from_chats
from memchat.errors import InputError, MemChatError
from memchat.generalization.memory import ChatMemory
from memchat.importing.options import ImportOptions
from memchat.importing.report import ImportReport, Progress
from memchat.pipeline import Pipeline
from memchat.storage.backends import open_store
from memchat.types import DEFAULT_CHAT as DEFAULT_CHAT
from memchat.types import Memory, Message, Metadata, Problem
from memchat.validation import (
    MAX_NAME_CHARACTERS,
    check_identifier,
    check_string,
    check_text,
    check_timezone,
    parse_time,
)
lazy from memchat.importing.importer import Importer
lazy from memchat.networks.interface import Network

HOME_VARIABLE = "MEMCHAT_HOME"


def get_default_path() -> Path:
    directory = os.environ.get(HOME_VARIABLE) or user_data_path("memchat", appauthor=False)
    return Path(directory, "memory.db")


class MemChat:
    """Safe to share between threads. Models load when they are first needed.

    `path` is the store, in the user's data directory by default. `model` is the directory of a
    network from `memchat train`, and `network` is one that is already loaded. The default is the
    shipped network.
    """

    def __init__(
        self,
        path: str | os.PathLike[str] | None = None,
        model: str | os.PathLike[str] | None = None,
        *,
        network: Network[Any] | None = None,
    ) -> None:
        if model is not None and network is not None:
            raise InputError("MemChat takes either 'model' or 'network', not both")
        if path in ("", ":memory:"):
            raise MemChatError(f"a store is a file, so its path cannot be {path!r}")
        self.model = None if model in (None, "default") else Path(model or "").expanduser()
        if self.model and not (self.model / "config.json").is_file():
            raise MemChatError(
                f"{self.model} is not a model directory (no config.json); "
                "make one with 'memchat train'"
            )
        self.path = Path(path or get_default_path()).expanduser().absolute()
        self._store = open_store(self.path)
        self._pipeline = Pipeline(self.model and self.model.absolute(), network)

    @property
    def network(self) -> Network[Any]:
        """Loaded on first use. It can be passed to another MemChat."""
        return self._pipeline.network

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def chat(self, name: str = DEFAULT_CHAT, timezone: str | tzinfo | None = None) -> Chat:
        """A `timezone`, such as "Europe/Lisbon", is persisted. The default is the system's."""
        memory = ChatMemory(self._store, check_string(name, "chat's name"))
        if timezone is not None:
            zone = check_timezone(timezone)
            with memory.read_transaction() as messages:
                is_unchanged = str(messages.zone) == zone
            if not is_unchanged:
                with memory.write_transaction() as messages:
                    messages.set_timezone(zone)
        return Chat(memory, self._pipeline)

    def chats(self) -> list[str]:
        """The names of the chats that hold messages."""
        return self._store.list_chat_names()

    def recall(
        self,
        query: str,
        chats: Iterable[str],
        k: int = 10,
        *,
        speaker: str | None = None,
        speaker_id: str | None = None,
        since: date | str | None = None,
        until: date | str | None = None,
        conversation: str | None = None,
        metadata: Metadata | None = None,
        asker: str | None = None,
        asker_id: str | None = None,
        at: datetime | str | None = None,
    ) -> list[Memory]:
        """`Chat.recall` with one ranking over the named chats, and no others.

        The query is read with the time zone and the default speaker of the first chat.
        """
        if isinstance(chats, str) or not isinstance(chats, Iterable):
            raise InputError(f"'chats' must be a list of names, not {type(chats).__name__}")
        opened_chats = [self.chat(name) for name in chats]
        message = Message(query, speaker=asker, speaker_id=asker_id, at=parse_time(at))
        filters = speaker, speaker_id, since, until, conversation, metadata
        return recall_from_chats(opened_chats, message, k, filters) if opened_chats else []

    def forget_speaker(self, speaker_id: str) -> int:
        """Erases that person's messages, in one transaction per chat, and returns their count."""
        checked_id = check_text(
            check_identifier(speaker_id, "speaker_id"), "speaker_id", MAX_NAME_CHARACTERS
        )
        return sum(self.chat(name).forget_many(speaker_id=checked_id) for name in self.chats())

    def import_files(
        self,
        *paths: str | os.PathLike[str],
        chat: str | None = None,
        format: str | None = None,
        timezone: str | tzinfo | None = None,
        me: str | None = None,
        speaker: str | None = None,
        split: bool = False,
        date_order: str | None = None,
        encoding: str = "utf-8",
        restore_forgotten: bool = False,
        dry_run: bool = False,
        progress: Callable[[Progress], None] = lambda progress: None,
    ) -> ImportReport:
        """Adds what is new in chat exports, archives or directories. A bad file changes nothing."""
        for path in paths:
            if not isinstance(path, str | os.PathLike):
                raise InputError(
                    f"each path must be a string or a path, not {type(path).__name__}; "
                    "pass a list as import_files(*paths)"
                )
        options = ImportOptions(
            chat=None if chat is None else check_string(chat, "chat's name"),
            format=format,
            timezone=None if timezone is None else check_timezone(timezone),
            me=check_identifier(me, "speaker"),
            speaker=check_identifier(speaker, "speaker"),
            split=split,
            date_order=date_order,
            encoding=encoding,
            restore_forgotten=restore_forgotten,
            dry_run=dry_run,
        )
        importer = Importer(self._store, self._pipeline, options, progress)
        return importer.import_paths([Path(path).expanduser() for path in paths])

    def export(self, file: IO[str], chat: str | None = None, format: str = "jsonl") -> int:
        """Writes one chat, or all, as "jsonl" or "csv", and returns how many messages.

        Open the file with `encoding="utf-8"` and `newline=""`.
        """
        names = self.chats() if chat is None else [chat]
        return exporting.export_chats(map(self.chat, names), file, format)

    def check(self) -> list[Problem]:
        """Reads the whole store, and changes nothing."""
        return self._store.check_integrity()

    def reindex(self) -> int:
        """Rebuilds every chat's index from its messages, and returns how many there are."""
        _ = self.network  # if loading fails, nothing has been dropped
        self._store.drop_indexes()
        names = self.chats()
        for name in names:
            self._pipeline.update_index(ChatMemory(self._store, name))
        return sum(self.chat(name).stats().messages for name in names)

    def backup(self, path: str | os.PathLike[str]) -> None:
        """Copies the store to a new file, which is a store too. Writers are not blocked."""
        self._store.copy_to(Path(path).expanduser())

    def warm_up(self) -> None:
        """Loads the models now, so that the first question does not wait for them."""
        self.network.warm_up()

    def close(self) -> None:
        self._store.close()
