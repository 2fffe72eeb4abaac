"""The stored conversations of one format in one chat, indexed by what a file can share with them.

It is loaded once per import, so the cost of a file does not grow with the number of files.
"""

from collections import Counter
from collections.abc import Hashable, Iterable
from datetime import datetime, timedelta, tzinfo
from itertools import count, pairwise

from memchat.importing import format_1
from memchat.importing.positional_keys import (
    PositionalKey,
    compute_text_fingerprint,
    parse_key,
)
from memchat.importing.rows import Clock, FileConversation, Row, StoredConversation
from memchat.types import Memory

MAX_POSTINGS = 50  # per term; a line that more conversations share identifies none of them


class ConversationIndex:
    def __init__(self, format_name: str) -> None:
        self._format_name = format_name
        self._conversations: dict[tuple[str, str], StoredConversation] = {}
        self._postings: dict[int, list[StoredConversation]] = {}

    @property
    def has_file_dates(self) -> bool:
        """Whether a time is the whole file's, and so no part of a line's identity."""
        return self._format_name == "notes"

    def load_rows(
        self, memories: Iterable[Memory], tombstone_keys: Iterable[str], zone: tzinfo | None
    ) -> None:
        stored: dict[str, Memory | None] = dict.fromkeys(tombstone_keys)
        stored |= {memory.key: memory for memory in memories}
        keys = {key: key_string for key_string in stored if (key := parse_key(key_string))}
        rows = [(key, stored[keys[key]]) for key in sorted(keys, key=_get_sort_key)]
        utc_offsets = format_1.infer_utc_offsets(rows, zone)
        for index, ((key, memory), utc_offset) in enumerate(zip(rows, utc_offsets, strict=True), 1):
            row = Row(key.minute, utc_offset, key.fingerprint, None, None, key=keys[key])
            if memory:
                row.text_hash, row.speaker = hash(memory.text), memory.speaker
            if memory and not (key.fingerprint or key.minute):
                following = rows[index : index + format_1.MAX_CONTINUATION_LINES]
                row.fingerprint = compute_text_fingerprint(memory.text)
                row.normalized_hashes = format_1.hash_raw_note(
                    memory.text, [next_memory for _, next_memory in following]
                )
            self.add_row(key, row)

    def create_conversation(self, conversation: FileConversation, seed: str) -> StoredConversation:
        origins = (
            f"{self._format_name}:{conversation.name_digest}:{seed}:{number}" for number in count(1)
        )
        origin = next(
            name for name in origins if (name, conversation.part) not in self._conversations
        )
        return self._get_conversation(origin, conversation.part)

    def add_row(self, key: PositionalKey, row: Row) -> None:
        stored = self._get_conversation(key.origin, key.part)
        row.number = key.number
        if self.has_file_dates:
            stored.date, row.minute, row.utc_offset = key.minute, None, timedelta()
        if key.path_digest:
            stored.path_digests.add(key.path_digest)
            self._add_posting((key.path_digest, key.part), stored)
        stored.has_tombstones |= row.is_tombstone
        for term in _list_terms(row, row.text_hash):
            self._add_posting(term, stored)
        if row.minute is None:
            for previous in stored.untimed_rows[-1:]:
                if previous.is_tombstone or row.is_tombstone:
                    self._add_posting((previous.fingerprint, row.fingerprint), stored)
            if row.is_tombstone and not stored.untimed_rows:
                self._add_posting(row.fingerprint, stored)
        stored.add_row(row)

    def find_candidates(self, conversation: FileConversation) -> list[StoredConversation]:
        """Returns the conversations that share a term with it, its own path's first."""
        rows = conversation.untimed_rows
        terms: list[Hashable] = [
            (name, conversation.part)
            for name in (conversation.name_digest, conversation.stem_digest)
            if rows or conversation.has_title
        ]
        terms += [
            *pairwise(row.fingerprint for row in rows),
            *(row.fingerprint for row in rows[:1]),
        ]
        votes = Counter[StoredConversation]()
        for term in terms:
            votes.update(self._get_postings(term))
        for row in conversation.rows:
            for term in (*_list_terms(row, row.text_hash), *_list_terms(row, None)):
                votes.update(self._get_postings(term))
        same_path = self._get_postings((conversation.path_digest, conversation.part))
        return list(dict.fromkeys([*same_path, *(stored for stored, _ in votes.most_common())]))

    def _get_conversation(self, origin: str, part: str) -> StoredConversation:
        if (origin, part) not in self._conversations:
            name_digest = origin.removeprefix(f"{self._format_name}:").partition(":")[0]
            stored = StoredConversation(origin=origin, part=part, name_digest=name_digest)
            self._conversations[origin, part] = stored
            self._add_posting((name_digest, part), stored)
        return self._conversations[origin, part]

    def _get_postings(self, term: Hashable) -> list[StoredConversation]:
        return self._postings.get(hash(term), [])

    def _add_posting(self, term: Hashable, stored: StoredConversation) -> None:
        postings = self._postings.setdefault(hash(term), [])
        if len(postings) < MAX_POSTINGS and stored not in postings:
            postings.append(stored)


def _list_terms(row: Row, text_hash: int | None) -> set[Hashable]:
    if row.minute is None:
        return set() if text_hash is None else {text_hash, *row.normalized_hashes}
    return {(row.get_minute(clock), text_hash) for clock in Clock}


def _get_sort_key(key: PositionalKey) -> tuple[str, str, datetime, int]:
    return key.origin, key.part, key.minute or datetime.min, key.number
