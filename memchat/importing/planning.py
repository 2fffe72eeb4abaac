"""Gives a key and a match to each message of one file that has no id, for one chat.

The invariants: a first import keeps every row, a later one adds exactly what is new, and what
was forgotten stays out.
"""

from collections.abc import Collection, Iterator
from datetime import UTC, datetime, time, timedelta
from itertools import islice
from typing import NamedTuple

from memchat.formats import Entry
from memchat.importing.alignment import Alignment, Match, align_minute
from memchat.importing.conversation_index import ConversationIndex
from memchat.importing.export_file import ExportFile
from memchat.importing.format_1 import hash_rendered_note
from memchat.importing.positional_keys import (
    PositionalKey,
    compute_speaker_fingerprint,
    compute_text_fingerprint,
    hash_name,
)
from memchat.importing.rows import Clock, FileConversation, Row, StoredConversation
from memchat.importing.similarity import UNTITLED, Similarity, compare_conversations

MAX_DOCUMENT_CANDIDATES = 8

type Similarities = dict[StoredConversation, Similarity]


class Assignment(NamedTuple):
    match: Match
    key: str  # empty if the message is held back
    conversation: str
    tombstone_key: str | None  # to delete if the message is restored
    text_hash: int | None


class ImportPlanner:
    def __init__(
        self,
        file: ExportFile,
        index: ConversationIndex,
        import_path_digests: Collection[str],
        restore_forgotten: bool,
    ) -> None:
        self._file, self._index = file, index
        self._import_path_digests = import_path_digests
        self._restore_forgotten = restore_forgotten
        self._conversations: dict[str | None, FileConversation] = {}
        self._rows: list[Row] = []

    def add_entry(self, entry: Entry, at: datetime) -> None:
        """`at` is the entry's time with its zone applied."""
        if entry.conversation.part not in self._conversations:
            self._conversations[entry.conversation.part] = self._create_conversation(entry)
        conversation = self._conversations[entry.conversation.part]
        row = self._create_row(entry, at)
        row.number = len(conversation.rows)
        conversation.rows.append(row)
        conversation.add_row(row)
        self._rows.append(row)

    def assign_keys(self) -> Iterator[Assignment]:
        """Returns one assignment per entry, in order, and adds the new rows to the index."""
        for conversation in self._conversations.values():
            conversation.has_siblings = len(self._conversations) > 1
        similarities = {
            conversation: self._compare_candidates(conversation)
            for conversation in self._conversations.values()
        }
        assignments: dict[Row, Assignment] = {}
        for conversation, matched in _select_matches(similarities).items():
            assignments |= self._assign_rows(conversation, matched, similarities[conversation])
        return (assignments[row] for row in self._rows)

    def _create_conversation(self, entry: Entry) -> FileConversation:
        title, part, path = entry.conversation.title, entry.conversation.part, self._file.path
        is_document = self._index.has_file_dates or entry.at is None
        is_append_only = not (self._file.reader.generic or is_document)
        if is_document:
            name_digest = hash_name(f"{path.parent.name}/{path.name}")
        else:
            name_digest = hash_name(str(title)) if title else UNTITLED
        return FileConversation(
            name_digest=name_digest,
            part="" if part is None else hash_name(part),
            date=_get_minute(entry.at) if entry.at and self._index.has_file_dates else None,
            path_digest="" if is_append_only else self._file.path_digest,
            stem_digest=hash_name(path.stem) if is_document else name_digest,
            has_title=bool(title),
            is_append_only=is_append_only,
        )

    def _create_row(self, entry: Entry, at: datetime) -> Row:
        row = Row(None, timedelta(), "", hash(entry.text), entry.speaker, edited=entry.edited)
        if entry.at is None or self._index.has_file_dates:
            row.fingerprint = compute_text_fingerprint(entry.text)
            row.normalized_hashes = hash_rendered_note(entry.text)
            return row
        row.minute = _get_minute(entry.at)
        row.utc_offset = row.minute - _get_minute(at)
        if self._file.reader.generic and entry.at.timetz() == time.min:  # a date with no time
            row.fingerprint = compute_text_fingerprint(entry.text)
        else:
            row.fingerprint = compute_speaker_fingerprint(entry.speaker, entry.at.second)
        return row

    def _compare_candidates(self, conversation: FileConversation) -> Similarities:
        candidates = self._index.find_candidates(conversation)
        eligible = (
            stored for stored in candidates if not self._belongs_to_other_file(conversation, stored)
        )
        # Few conversations share minutes with a timed one, and it can span all of them.
        limit = None if conversation.is_timed else MAX_DOCUMENT_CANDIDATES
        similarities = {
            stored: compare_conversations(conversation, stored)
            for stored in islice(eligible, limit)
        }
        with_tombstones = (stored for stored in candidates if stored.has_tombstones)
        for stored in islice(with_tombstones, limit):
            if stored not in similarities:
                similarity = compare_conversations(conversation, stored)
                similarities[stored] = similarity._replace(is_match=False)
        return similarities

    def _belongs_to_other_file(
        self, conversation: FileConversation, stored: StoredConversation
    ) -> bool:
        """Without a speaker and a time, equal lines in two files of one import are two facts."""
        if conversation.is_timed and conversation.speakers:
            return False
        # Format 1 could merge documents with one stem into one conversation.
        if not conversation.is_timed and stored.name_digest == conversation.stem_digest:
            return False
        return conversation.path_digest not in stored.path_digests and any(
            digest in self._import_path_digests for digest in stored.path_digests
        )

    def _assign_rows(
        self,
        conversation: FileConversation,
        matched: list[StoredConversation],
        similarities: Similarities,
    ) -> dict[Row, Assignment]:
        if matched:
            target, best = matched[0], similarities[matched[0]]
        else:
            first = conversation.rows[0]
            seed = conversation.path_digest or hash_name(f"{first.minute} {first.speaker}")
            target, best = self._index.create_conversation(conversation, seed), Similarity(True, 0)
        related = {
            stored: similarity.clock
            for stored, similarity in similarities.items()
            if similarity.is_related and stored.has_tombstones and stored not in matched
        }
        possibly_forgotten = set(_find_possibly_forgotten(conversation, related))
        assignments: dict[Row, Assignment] = {}
        additions: list[tuple[PositionalKey, Row]] = []
        for minute, rows in conversation.timelines[best.clock].groups.items():
            alignment = align_minute(conversation, matched, best.clock, minute)
            stored_rows = target.timelines[best.clock].groups.get(minute, [])
            numbers = _allocate_numbers(rows, alignment, stored_rows)
            for row in rows:
                match, stored_row = alignment.matches.get(row), alignment.counterparts.get(row)
                if match is None:
                    match = Match.AMBIGUOUS if row in possibly_forgotten else Match.NEW
                elif match is Match.FORGOTTEN and best.is_tentative:
                    match = Match.AMBIGUOUS
                tombstone_key = stored_row.key if stored_row and stored_row.is_tombstone else None
                if stored_row and match is not Match.AMBIGUOUS:
                    row.key = stored_row.key
                    if match is Match.EDITED or (tombstone_key and self._restore_forgotten):
                        stored_row.text_hash, stored_row.speaker = row.text_hash, row.speaker
                elif match is Match.NEW or self._restore_forgotten:
                    key = _create_key(conversation, target, row, numbers[row])
                    row.key = str(key)
                    additions.append((key, row))
                assignments[row] = Assignment(
                    match, row.key, target.name, tombstone_key, row.text_hash
                )
        for key, row in additions:
            row.normalized_hashes = ()
            self._index.add_row(key, row)
        return assignments


def _select_matches(
    similarities: dict[FileConversation, Similarities],
) -> dict[FileConversation, list[StoredConversation]]:
    """Gives each stored conversation to at most one of the file's, the most similar first.

    A full export can match several stored conversations that do not overlap each other.
    """
    pairs = [
        (similarity.score, conversation, stored)
        for conversation, candidates in similarities.items()
        for stored, similarity in candidates.items()
        if similarity.is_match
    ]
    matches: dict[FileConversation, list[StoredConversation]] = {key: [] for key in similarities}
    claimed: set[StoredConversation] = set()
    for _, conversation, stored in sorted(pairs, key=lambda pair: -pair[0]):
        if stored not in claimed and (conversation.is_timed or not matches[conversation]):
            claimed.add(stored)
            matches[conversation].append(stored)
    return matches


def _find_possibly_forgotten(
    conversation: FileConversation, related: dict[StoredConversation, Clock]
) -> Iterator[Row]:
    """Yields the rows with the minute and the fingerprint of a tombstone in `related`."""
    for stored, clock in related.items():
        for minute, rows in conversation.timelines[clock].groups.items():
            stored_rows = stored.timelines[clock].groups.get(minute, ())
            fingerprints = {row.fingerprint for row in stored_rows if row.is_tombstone}
            yield from (row for row in rows if row.fingerprint in fingerprints)


def _allocate_numbers(
    rows: list[Row], alignment: Alignment, stored_rows: list[Row]
) -> dict[Row, int]:
    """Rows before the first match are numbered below the stored rows, and the rest above."""
    low, high = (stored_rows[0].number, stored_rows[-1].number) if stored_rows else (0, -1)
    first = next((i for i, row in enumerate(rows) if row in alignment.counterparts), 0)
    numbers = {row: number for number, row in enumerate(rows[:first], low - first)}
    matches, counterparts = alignment.matches, alignment.counterparts
    rest = (
        row for row in rows[first:] if row not in counterparts or matches[row] is Match.AMBIGUOUS
    )
    return numbers | {row: number for number, row in enumerate(rest, high + 1)}


def _create_key(
    conversation: FileConversation, target: StoredConversation, row: Row, number: int
) -> PositionalKey:
    return PositionalKey(
        target.origin,
        row.minute or conversation.date,
        target.part,
        number,
        row.utc_offset,
        conversation.path_digest,
        row.fingerprint,
    )


def _get_minute(at: datetime) -> datetime:
    """In UTC if `at` has a zone, and otherwise as written."""
    return (at.astimezone(UTC) if at.tzinfo else at).replace(
        tzinfo=None, second=0, microsecond=0, fold=0
    )
