"""One isolated memory."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import date, datetime
from itertools import islice
from typing import Any

from memchat.dialogue import reply_to_message, reply_to_stored
from memchat.erasure import CONFIRMATION_TIMEOUT
from memchat.errors import InputError
from memchat.generalization.memory import BATCH_SIZE, ChatMemory
from memchat.input.question import Question
from memchat.pipeline import Pipeline
from memchat.storage.filters import NO_FILTER, MessageFilter
from memchat.storage.interface import MessageRepository
from memchat.types import ChatStats, Event, Memory, Message, Metadata, Reply, Role, Speaker, Task
from memchat.validation import (
    MAX_MESSAGE_CHARACTERS,
    MAX_QUESTION_CHARACTERS,
    check_filter,
    check_identifier,
    check_message,
    check_string,
    convert_role_message,
    parse_time,
    split_agenda_range,
)
lazy from memchat.response import schedule

_MAX_INTEGER = 2**63 - 1  # of a database column
# speaker, speaker_id, since, until, conversation and metadata
type _FilterArguments = tuple[
    str | None, str | None, date | str | None, date | str | None, str | None, Metadata | None
]


class Chat:
    """Created by `MemChat.chat`."""

    def __init__(self, memory: ChatMemory, pipeline: Pipeline) -> None:
        self._memory = memory
        self._pipeline = pipeline

    def __repr__(self) -> str:
        return f"Chat({self.name!r})"

    @property
    def name(self) -> str:
        return self._memory.name

    @property
    def timezone(self) -> str | None:
        """None is the system time zone."""
        with self._memory.read_transaction() as messages:
            return messages.timezone

    @property
    def me(self) -> str | None:
        with self._memory.read_transaction() as messages:
            return messages.me

    def say(
        self,
        text: str,
        speaker: str | None = None,
        at: datetime | str | None = None,
        key: str | None = None,
        *,
        speaker_id: str | None = None,
        role: Role = "user",
        conversation: str | None = None,
        metadata: Metadata | None = None,
        expires_at: datetime | str | None = None,
    ) -> Reply:
        """Stores one turn of the dialogue, and answers it if it is a question."""
        message = Message(
            text,
            speaker=speaker,
            speaker_id=speaker_id,
            role=role,
            at=parse_time(at),
            key=key,
            conversation=conversation,
            metadata=metadata,
            expires_at=parse_time(expires_at, "expires_at"),
        )
        return reply_to_message(self._pipeline, self._memory, self._create_validator()(message))

    def ask(
        self,
        text: str,
        speaker: str | None = None,
        at: datetime | str | None = None,
        *,
        speaker_id: str | None = None,
    ) -> Reply:
        """Answers, and stores nothing. `at` only anchors the dates that the question names."""
        message = Message(text, speaker=speaker, speaker_id=speaker_id, at=parse_time(at))
        return self._pipeline.ask(self._memory, self._create_question(message))

    def remember(
        self,
        text: str,
        speaker: str | None = None,
        at: datetime | str | None = None,
        key: str | None = None,
        *,
        speaker_id: str | None = None,
        role: Role = "user",
        conversation: str | None = None,
        metadata: Metadata | None = None,
        expires_at: datetime | str | None = None,
    ) -> Memory | None:
        """Stores a message, or edits the one with this key. None if it is forgotten or expired."""
        message = Message(
            text,
            speaker=speaker,
            speaker_id=speaker_id,
            role=role,
            at=parse_time(at),
            key=key,
            conversation=conversation,
            metadata=metadata,
            expires_at=parse_time(expires_at, "expires_at"),
        )
        return self._pipeline.remember(self._memory, [self._create_validator()(message)])[0]

    def remember_many(self, messages: Iterable[Message | Mapping[str, Any]]) -> int:
        """Stores messages in batches, and returns their count, excluding forgotten keys.

        A `{"role", "content"}` dict is a message too; system and tool messages are skipped.
        A sequence is validated before any of it is stored. An iterator is validated as it is
        read, and the messages before a failure are kept.
        """
        checked: Iterator[Message] = filter(None, self._validate_messages(messages))
        if isinstance(messages, Sequence):
            checked = iter(list(checked))
        count = 0
        while True:
            batch: list[Message] = []
            try:
                batch.extend(islice(checked, BATCH_SIZE))
            finally:
                stored = self._pipeline.remember(self._memory, batch) if batch else []
            count += sum(memory is not None for memory in stored)
            if len(batch) < BATCH_SIZE:
                return count

    def store_messages(
        self, messages: Iterable[Message | Mapping[str, Any]]
    ) -> list[Memory | None]:
        """Stores messages in one transaction, without loading a model or indexing them.

        The result has None for each message that is forgotten, expired or skipped.
        """
        checked = list(self._validate_messages(messages))
        stored = iter(self._memory.store_messages(list(filter(None, checked))))
        return [next(stored) if message else None for message in checked]

    def index_backlog(self) -> None:
        """Indexes the stored messages now, so that the next search does not have to."""
        self._pipeline.update_index(self._memory)

    def respond(self, memory: Memory, *, is_admin: bool = False) -> Reply:
        """The reply that `say` would give, for a message that is already stored.

        With `is_admin`, an erasure request may reach other people's messages.
        """
        return reply_to_stored(self._pipeline, self._memory, _check_memory(memory), is_admin)

    def has_pending_erasure(self, memory: Memory) -> bool:
        """Whether `respond(memory)` would confirm or cancel an erasure request. Loads no model."""
        with self._memory.read_transaction() as messages:
            pending = messages.get_pending_erasure(_check_memory(memory).speaker_id)
        return pending is not None and pending[1] <= memory.at <= pending[1] + CONFIRMATION_TIMEOUT

    def list_events(
        self, *, since: date | str | None = None, until: date | str | None = None
    ) -> list[Event]:
        """The events that still stand, in time order: by default, from today for 30 days."""
        question = replace(self._create_question(Message("what is on?")), mode="events")
        events = []
        for window in split_agenda_range(since, until, question.at):
            asked = replace(
                question, text="what is on then?", windows=(window,), speaker=None, speaker_id=None
            )
            events += schedule.list_events(
                self._pipeline.run_schedule_query(self._memory, asked), asked
            )
        return list({(event.text, event.at): event for event in events}.values())

    def list_tasks(self) -> list[Task]:
        """What is still to do."""
        question = replace(self._create_question(Message("what is still to do?")), mode="tasks")
        return schedule.list_tasks(self._pipeline.run_schedule_query(self._memory, question))

    def recall(
        self,
        query: str,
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
        """The best whole messages, best first, each with a score.

        The search covers what `history` would list with the same filters. `asker` is who "I" is.
        """
        message = Message(query, speaker=asker, speaker_id=asker_id, at=parse_time(at))
        filters = speaker, speaker_id, since, until, conversation, metadata
        return recall_from_chats([self], message, k, filters)

    def history(
        self,
        last: int | None = None,
        *,
        speaker: str | None = None,
        speaker_id: str | None = None,
        since: date | str | None = None,
        until: date | str | None = None,
        conversation: str | None = None,
        metadata: Metadata | None = None,
    ) -> Iterator[Memory]:
        """Every message, or the `last` ones, oldest first.

        The range is inclusive, and a date with no time covers its whole day.
        """
        message_filter = self._create_filter(
            speaker, speaker_id, since, until, conversation, metadata
        )
        if last is None:
            return self._iter_pages(message_filter)
        with self._memory.read_transaction() as messages:
            return iter(messages.list_latest(_check_count(last, "last"), message_filter))

    def context(self, id: int, turns: int = 2) -> list[Memory]:
        """A message with up to `turns` turns of its conversation on either side, oldest first."""
        with self._memory.read_transaction() as messages:
            return messages.get_neighbors(
                self._get_by_id(messages, id), _check_count(turns, "turns")
            )

    def find_last_statement(self, *, speaker_id: str | None = None) -> Memory | None:
        """The latest user message that states something, rather than a question or small talk."""
        message_filter = check_filter(None, speaker_id=speaker_id)
        return self._pipeline.find_last_statement(self._memory, message_filter)

    def find_repeats(self, memory: Memory) -> list[Memory]:
        """Other messages that repeat the content of `memory`, oldest first. It may be erased."""
        return self._pipeline.find_repeats(self._memory, _check_memory(memory))

    def get(self, key: str) -> Memory | None:
        with self._memory.read_transaction() as messages:
            return messages.get_by_key(_check_key(key))

    def was_forgotten(self, key: str) -> bool:
        with self._memory.read_transaction() as messages:
            return messages.has_tombstone(_check_key(key))

    def forget(self, id: int | None = None, *, key: str | None = None) -> bool:
        """Erases one message, and leaves a permanent tombstone for its key.

        An id that is not in this chat is an error. A key that is not returns False, since a
        platform may report a deletion twice, or before the message itself.
        """
        key = check_identifier(key, "key")
        if (id is None) == (key is None):
            raise InputError("forget takes either an id or a key")
        if key is None:
            with self._memory.read_transaction() as messages:
                key = self._get_by_id(messages, id).key
        return self.forget_many(keys=[key]) == 1

    def forget_many(
        self,
        *,
        speaker: str | None = None,
        speaker_id: str | None = None,
        since: date | str | None = None,
        until: date | str | None = None,
        conversation: str | None = None,
        metadata: Metadata | None = None,
        keys: Iterable[str] | None = None,
    ) -> int:
        """Erases what `history` lists with the same filters, atomically, and returns the count.

        `keys` replaces the filters. Each key gets a tombstone, stored or not.
        """
        message_filter = self._create_filter(
            speaker, speaker_id, since, until, conversation, metadata
        )
        if (keys is None) == (message_filter == NO_FILTER) or isinstance(keys, str):
            raise InputError(
                "forget_many takes a speaker or dates, a conversation or metadata,"
                " or else a list of keys"
            )
        checked_keys = [_check_key(key) for key in keys or ()]
        with self._memory.write_transaction() as messages:
            if keys is not None:
                return messages.erase_messages(checked_keys)
            count, page = 0, messages.list_page(None, BATCH_SIZE, message_filter)
            while page:
                count += messages.erase_messages(memory.key for memory in page)
                page = messages.list_page(page[-1], BATCH_SIZE, message_filter)
            return count

    def clear(self) -> int:
        """Erases the chat, tombstones included, and returns its message count."""
        with self._memory.write_transaction() as messages:
            return messages.clear()

    def stats(
        self,
        *,
        speaker: str | None = None,
        speaker_id: str | None = None,
        since: date | str | None = None,
        until: date | str | None = None,
        conversation: str | None = None,
        metadata: Metadata | None = None,
    ) -> ChatStats:
        message_filter = self._create_filter(
            speaker, speaker_id, since, until, conversation, metadata
        )
        with self._memory.read_transaction() as messages:
            return messages.get_stats(message_filter)

    def speakers(self) -> list[Speaker]:
        """The named speakers, by descending message count."""
        with self._memory.read_transaction() as messages:
            return messages.list_speakers()

    def set_me(self, name: str | None, speaker_id: str | None = None) -> None:
        """Sets the default speaker, of stored messages too. None unsets it."""
        name = check_identifier(name, "speaker") or None
        speaker_id = check_identifier(speaker_id, "speaker_id")
        with self._memory.write_transaction() as messages:
            messages.set_me(name, name and (speaker_id or messages.find_speaker_id(name) or name))

    def _iter_pages(self, message_filter: MessageFilter) -> Iterator[Memory]:
        after = None
        while True:
            with self._memory.read_transaction() as messages:  # closed before each yield
                page = messages.list_page(after, BATCH_SIZE, message_filter)
            yield from page
            if len(page) < BATCH_SIZE:
                return
            after = page[-1]

    def _get_by_id(self, messages: MessageRepository, id: object) -> Memory:
        if type(id) is int and (memory := messages.get_by_ids([id]).get(id)):
            return memory
        raise InputError(f"chat {self.name!r} has no message with the id {id!r}")

    def _create_filter(
        self,
        speaker: str | None,
        speaker_id: str | None,
        since: date | str | None,
        until: date | str | None,
        conversation: str | None,
        metadata: Metadata | None,
    ) -> MessageFilter:
        zone = None
        if since is not None or until is not None:
            with self._memory.read_transaction() as messages:
                zone = messages.zone
        return check_filter(zone, speaker, speaker_id, since, until, conversation, metadata)

    def _create_validator(
        self, max_length: int = MAX_MESSAGE_CHARACTERS
    ) -> Callable[[Message], Message]:
        """Validates messages, and fills in the chat's time zone and default speaker."""
        with self._memory.read_transaction() as messages:
            zone, me, me_id = messages.zone, messages.me, messages.me_id

        def validate_message(message: Message) -> Message:
            checked = check_message(message, zone, max_length)
            is_anonymous = checked.role == "user" and not message.speaker_id
            if me and is_anonymous and checked.speaker in (None, me):
                return replace(checked, speaker=me, speaker_id=me_id)
            return checked

        return validate_message

    def _create_question(self, message: Message) -> Question:
        checked = self._create_validator(MAX_QUESTION_CHARACTERS)(message)
        assert checked.at is not None
        return Question(checked.text, checked.at, checked.speaker, checked.speaker_id)

    def _validate_messages(
        self, messages: Iterable[Message | Mapping[str, Any]]
    ) -> Iterator[Message | None]:
        if isinstance(messages, Mapping):
            raise InputError("'messages' must be a list of messages, not one dict")
        validate_message = self._create_validator()
        for number, message in enumerate(messages, 1):
            try:
                if not isinstance(message, Mapping):
                    yield validate_message(message)
                else:
                    converted = convert_role_message(message)
                    yield converted and validate_message(converted)
            except InputError as error:
                raise InputError(f"message {number}: {error}") from None


def recall_from_chats(
    chats: Sequence[Chat], query: Message, k: int, filters: _FilterArguments
) -> list[Memory]:
    """The first chat gives `query` its time zone and default speaker."""
    first = chats[0]
    question = first._create_question(query)
    filters_by_chat = {chat.name: chat._create_filter(*filters) for chat in chats}
    count = _check_count(k, "k")
    return (
        first._pipeline.recall(first._memory.store, filters_by_chat, question, count)
        if count
        else []
    )


def _check_memory(value: object) -> Memory:
    if not isinstance(value, Memory):
        raise InputError(f"'memory' must be a Memory, not {type(value).__name__}")
    return value


def _check_key(value: object) -> str:
    return check_string(check_identifier(value, "key"), "key")


def _check_count(value: object, name: str) -> int:
    if not isinstance(value, int) or value < 0:
        raise InputError(f"{name} must be a whole number from 0 up, not {value!r}")
    return min(value, _MAX_INTEGER // 16)
