"""Aligns a file's rows with the stored rows of the same minute, or with those that have no time.

A stored message is matched by its text. A tombstone is matched by its fingerprint, or by its
position. Where several rows could be the forgotten one, all of them are ambiguous.
"""

from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from datetime import datetime
from enum import Enum, auto
from typing import NamedTuple

from memchat.importing.rows import Clock, FileConversation, Row, StoredConversation

type KeyFunction = Callable[[Row], Hashable]


class Match(Enum):
    SAME = auto()
    RENAMED = auto()  # the same text, from a speaker with another name
    EDITED = auto()
    CONFLICTING = auto()  # stored with another text, and not marked as a later edit
    FORGOTTEN = auto()
    AMBIGUOUS = auto()  # possibly forgotten
    NEW = auto()


class Boundaries(NamedTuple):
    """Whether the minute is the first or the last on each side, and so possibly incomplete."""

    file_first: bool = False
    file_last: bool = False
    stored_first: bool = False
    stored_last: bool = False


class Alignment:
    def __init__(
        self,
        conversation: FileConversation,
        rows: Sequence[Row],
        stored_rows: Sequence[Row],
        boundaries: Boundaries | None,
    ) -> None:
        """`boundaries` is None unless both sequences are contiguous ranges of one chat log."""
        self._rows, self._stored_rows, self._boundaries = rows, stored_rows, boundaries
        self._conversation = conversation
        self.matches: dict[Row, Match] = {}
        self.counterparts: dict[Row, Row] = {}
        self.unmatched_stored = dict.fromkeys(stored_rows)  # an ordered set
        if stored_rows:
            self._match_texts()
        if self.unmatched_stored and len(self.matches) < len(rows):
            self._match_edits()
            self._match_tombstones()

    def _list_unmatched(self) -> list[Row]:
        return [row for row in self._rows if row not in self.matches]

    def _list_tombstones(self) -> list[Row]:
        return [stored for stored in self.unmatched_stored if stored.is_tombstone]

    def _record_match(self, row: Row, stored: Row, match: Match) -> None:
        self.matches[row], self.counterparts[row] = match, stored
        del self.unmatched_stored[stored]

    def _match_texts(self) -> None:
        speakers = self._conversation.speakers
        self._pair_messages(Match.SAME, lambda row: [(row.speaker, row.text_hash)])
        # A row with no speaker was stored under the name of the chat's "me".
        self._pair_messages(Match.SAME, lambda row: [row.text_hash], lambda row: not row.speaker)
        self._pair_messages(
            Match.RENAMED,
            lambda row: [row.text_hash],
            is_stored_eligible=lambda stored: stored.speaker not in speakers,
        )
        self._pair_messages(Match.SAME, lambda row: row.normalized_hashes)

    def _pair_messages(
        self,
        match: Match,
        get_keys: Callable[[Row], Iterable[Hashable]],
        is_eligible: Callable[[Row], bool] = lambda row: True,
        is_stored_eligible: Callable[[Row], bool] = lambda stored: True,
    ) -> None:
        """Each stored message matches one row at most, so a repeated "ok" is kept."""
        if len(self.matches) == len(self._rows):
            return
        queues: dict[Hashable, deque[Row]] = defaultdict(deque)
        for stored in filter(is_stored_eligible, self.unmatched_stored):
            for key in () if stored.is_tombstone else get_keys(stored):
                queues[key].append(stored)
        for row in filter(is_eligible, self._list_unmatched()):
            for queue in filter(None, map(queues.get, get_keys(row))):
                while queue and row not in self.matches:
                    if (stored := queue.popleft()) in self.unmatched_stored:
                        self._record_match(row, stored, match)

    def _match_edits(self) -> None:
        ends = self._boundaries
        if ends and len(self._rows) >= len(self._stored_rows):
            # Where one side ends and the other starts, they can hold different halves of a minute.
            is_same_range = len(self._rows) == len(self._stored_rows) and not (
                (ends.file_first and ends.stored_last) or (ends.file_last and ends.stored_first)
            )
            for row, stored in zip(self._rows, self._stored_rows, strict=False):
                is_free = row not in self.matches and stored in self.unmatched_stored
                if is_free and not stored.is_tombstone and row.speaker == stored.speaker:
                    if row.edited:
                        self._record_match(row, stored, Match.EDITED)
                    elif is_same_range:
                        self._record_match(row, stored, Match.CONFLICTING)
        if not self._list_tombstones():
            self._pair_messages(Match.EDITED, lambda row: [(row.speaker,)], lambda row: row.edited)

    def _match_tombstones(self) -> None:
        tombstones = self._list_tombstones()
        if not tombstones:
            return
        is_untimed = self._rows[0].minute is None
        if self._boundaries and all(tombstone.fingerprint for tombstone in tombstones):
            self._exclude_new_ends(self._boundaries)
        if is_untimed:
            self._match_fingerprint_contexts()
        # A renamed speaker changes fingerprints, so in a chat log they only resolve a surplus.
        is_append_only = self._conversation.is_append_only
        if not is_append_only or len(self._list_unmatched()) > len(tombstones):
            self._match_groups(lambda row: row.fingerprint or None)
        if is_untimed:
            self._match_gaps()
        # A text fingerprint that no row has proves that the line is absent. Nothing else does.
        unlocated = [
            stored for stored in self._list_tombstones() if not stored.has_text_fingerprint
        ]
        if unlocated:
            # In a table, a fingerprint that no row has suggests that its row was replaced.
            is_certain = (
                (is_append_only or not unlocated[0].fingerprint)
                and not is_untimed
                and Match.AMBIGUOUS not in self.matches.values()
            )
            self._assign_tombstones(self._list_unmatched(), unlocated, is_certain)
        self._propagate_ambiguity()

    def _exclude_new_ends(self, ends: Boundaries) -> None:
        """Marks as new the rows that lie outside the stored range under every valid shift."""
        row_count, stored_count = len(self._rows), len(self._stored_rows)
        shifts = [
            shift
            for shift in range(
                1 - stored_count if ends.file_first else 0, row_count if ends.stored_first else 1
            )
            if (row_count <= stored_count + shift or ends.stored_last)
            and (row_count >= stored_count + shift or ends.file_last)
            and all(
                self._stored_rows[index - shift].text_hash in (None, self._rows[index].text_hash)
                for index in range(max(shift, 0), min(row_count, stored_count + shift))
            )
        ]
        for index, row in enumerate(self._rows if shifts else ()):
            if not shifts[0] <= index < shifts[-1] + stored_count:
                self.matches.setdefault(row, Match.NEW)

    def _match_fingerprint_contexts(self) -> None:
        """A line between its old neighbors is located, so lines that collide with it are new."""
        contexts: dict[Row, Hashable] = {}
        for rows in (self._rows, self._stored_rows):
            fingerprints = [None, *(row.fingerprint for row in rows), None]
            contexts |= {row: tuple(fingerprints[i : i + 3]) for i, row in enumerate(rows)}
        for rows, tombstones in self._group_unmatched(contexts.get):
            if len(rows) <= len(tombstones):
                self._assign_tombstones(rows, tombstones)

    def _match_gaps(self) -> None:
        """Locates format 1 tombstones by the stored messages before and after them."""
        anchors = {row: old for row, old in self.counterparts.items() if not old.is_tombstone}
        stored_anchors = {stored: stored for stored in anchors.values()}
        gaps = _find_gaps(self._rows, anchors)
        stored_gaps = _find_gaps(self._stored_rows, stored_anchors)
        # Format 1 numbered an inserted line last, so the final gap says nothing of its position.
        gaps |= {row: gap for row, gap in stored_gaps.items() if gap[1] and not row.fingerprint}
        self._match_groups(gaps.get)
        remaining = [stored for stored in self._list_tombstones() if not stored.fingerprint]
        rows = self._list_unmatched()
        if len(rows) <= len(remaining) and all(gaps[row][1] is None for row in rows):
            self._assign_tombstones(rows, [row for row in remaining if row not in gaps])

    def _match_groups(self, get_key: KeyFunction) -> None:
        for rows, tombstones in self._group_unmatched(get_key):
            self._assign_tombstones(rows, tombstones)

    def _group_unmatched(self, get_key: KeyFunction) -> Iterator[tuple[list[Row], list[Row]]]:
        """Yields the rows and the tombstones of each key other than None."""
        rows, tombstones = defaultdict(list), defaultdict(list)
        for row in self._list_unmatched():
            rows[get_key(row)].append(row)
        for tombstone in self._list_tombstones():
            tombstones[get_key(tombstone)].append(tombstone)
        return ((rows[key], group) for key, group in tombstones.items() if key is not None)

    def _assign_tombstones(
        self, rows: list[Row], tombstones: list[Row], is_certain: bool = True
    ) -> None:
        match = Match.FORGOTTEN if is_certain and len(rows) <= len(tombstones) else Match.AMBIGUOUS
        if tombstones:
            self.matches |= dict.fromkeys(rows, match)
        for row, tombstone in zip(rows, tombstones, strict=False):
            self._record_match(row, tombstone, match)

    def _propagate_ambiguity(self) -> None:
        new_rows = [row for row in self._rows if self.matches.get(row, Match.NEW) is Match.NEW]
        if self._boundaries and Match.AMBIGUOUS in self.matches.values():
            # Storing only some of them would leave the stored range of this minute with a hole.
            self.matches |= dict.fromkeys(new_rows, Match.AMBIGUOUS)
        forgotten_hashes = {
            row.text_hash
            for row, stored in self.counterparts.items()
            if stored.is_tombstone and row.minute is None
        }
        copies = (row for row in new_rows if row.text_hash in forgotten_hashes)
        self.matches |= dict.fromkeys(copies, Match.AMBIGUOUS)


def _find_gaps(
    rows: Sequence[Row], anchors: dict[Row, Row]
) -> dict[Row, tuple[Row | None, Row | None]]:
    """Maps each row that is no anchor to the values of the anchors before and after it."""
    gaps: dict[Row, tuple[Row | None, Row | None]] = {}
    previous: Row | None = None
    between: list[Row] = []
    for row in rows:
        if row in anchors:
            gaps |= dict.fromkeys(between, (previous, anchors[row]))
            previous, between = anchors[row], []
        else:
            between.append(row)
    return gaps | dict.fromkeys(between, (previous, None))


def align_minute(
    conversation: FileConversation,
    stored_conversations: Sequence[StoredConversation],
    clock: Clock,
    minute: datetime | None,
) -> Alignment:
    timeline = conversation.timelines[clock]
    timelines = [stored.timelines[clock] for stored in stored_conversations]
    timelines = [stored for stored in timelines if minute in stored.groups]
    boundaries = None
    if minute and conversation.is_append_only and len(timelines) == 1:
        ends = (
            minutes[end] for minutes in (timeline.minutes, timelines[0].minutes) for end in (0, -1)
        )
        boundaries = Boundaries(*(minute == end for end in ends))
    stored_rows = [row for stored in timelines for row in stored.groups[minute]]
    return Alignment(conversation, timeline.groups.get(minute, []), stored_rows, boundaries)
