"""Decides whether a conversation in a file continues a stored one.

A file name cannot decide it: every iPhone export is `_chat.txt`, and people rename the rest. So
the contents decide, and a shared name or path lowers the agreement that is required.
"""

from collections import Counter
from itertools import pairwise
from typing import NamedTuple

from memchat.importing.alignment import Match, align_minute
from memchat.importing.rows import Clock, FileConversation, StoredConversation

UNTITLED = "untitled"

MIN_STRONG_SCORE = 5  # fewer equal messages can be a greeting that was sent to two people
MIN_FORGOTTEN_SCORE = 3  # fewer equal minutes can be a coincidence
MIN_MATCHES_PER_CONFLICT = 10  # under different names; files from one template share less
_WEIGHTS = {
    Match.SAME: 1,
    Match.EDITED: 1,
    Match.RENAMED: 0.5,  # two people can each say "ok" in one minute
}


class Similarity(NamedTuple):
    is_match: bool
    score: float
    clock: Clock = Clock.UTC
    is_tentative: bool = False  # the only evidence is the minutes of a few tombstones
    is_related: bool = False  # even with no match, the file may hold its forgotten messages


def compare_conversations(conversation: FileConversation, stored: StoredConversation) -> Similarity:
    if not (conversation.is_timed and stored.is_timed):
        return _compare_documents(conversation, stored)
    has_one_offset = len(conversation.utc_offsets | stored.utc_offsets) == 1
    clocks = [Clock.UTC] if has_one_offset else list(Clock)
    similarities = (_compare_timelines(conversation, stored, clock) for clock in clocks)
    return max(similarities, key=lambda similarity: (similarity.is_match, similarity.score))


def has_same_path(conversation: FileConversation, stored: StoredConversation) -> bool:
    return conversation.path_digest in stored.path_digests and conversation.part == stored.part


def _compare_timelines(
    conversation: FileConversation, stored: StoredConversation, clock: Clock
) -> Similarity:
    """Compares the period that both cover."""
    timelines = conversation.timelines[clock], stored.timelines[clock]
    first = max(timeline.minutes[0] for timeline in timelines)
    last = min(timeline.minutes[-1] for timeline in timelines)
    counts = Counter[Match]()
    forgotten_count = file_only_count = stored_only_count = 0
    for minute in {minute for side in timelines for minute in side.list_minutes(first, last)}:
        alignment = align_minute(conversation, [stored], clock, minute)
        matches = [match for match in alignment.matches.values() if match in _WEIGHTS]
        tombstone_count = sum(row.is_tombstone for row in alignment.counterparts.values())
        counts.update(matches)
        forgotten_count += tombstone_count
        file_only, stored_only = (
            len(side.groups.get(minute, ())) - len(matches) - tombstone_count for side in timelines
        )
        if minute in (first, last):  # an export can start or end within a minute
            file_only = stored_only = min(file_only, stored_only)
        file_only_count += file_only
        stored_only_count += stored_only
    text_score = sum(_WEIGHTS[match] * count for match, count in counts.items())
    score = text_score + forgotten_count
    # One side can be a subset of the other, as when a table was filtered or messages expired.
    conflict_count = min(file_only_count, stored_only_count)
    difference_count = file_only_count + stored_only_count

    has_same_title = conversation.has_title and (
        conversation.name_digest == stored.name_digest or "" != conversation.part == stored.part
    )
    has_majority = score >= 1 and score > conflict_count
    if has_same_title or has_same_path(conversation, stored):
        return Similarity(has_majority, score, clock, is_related=True)
    if text_score >= MIN_STRONG_SCORE and text_score >= MIN_MATCHES_PER_CONFLICT * conflict_count:
        return Similarity(True, score, clock, is_related=True)
    has_other_title = conversation.has_title and stored.name_digest != UNTITLED
    has_other_speakers = bool(
        conversation.speakers - stored.speakers and stored.speakers - conversation.speakers
    )
    if forgotten_count:
        min_score = 1
    elif has_other_speakers and not counts[Match.RENAMED]:
        min_score = MIN_STRONG_SCORE
    else:
        min_score = 2 if has_other_title or not conversation.speakers else 1
    min_ratio = 2 if conversation.speakers else MIN_MATCHES_PER_CONFLICT
    is_match = score >= min_score and score > min_ratio * difference_count
    is_same_export = not has_other_title and timelines[0].minutes[0] == timelines[1].minutes[0]
    is_tentative = not (text_score or is_same_export) and score < MIN_FORGOTTEN_SCORE
    is_related = is_match or (has_majority and text_score >= 1)
    return Similarity(is_match, score, clock, is_tentative, is_related)


def _compare_documents(conversation: FileConversation, stored: StoredConversation) -> Similarity:
    """Compares the rows that have no time."""
    rows, stored_rows = conversation.untimed_rows, stored.untimed_rows
    is_same_path = has_same_path(conversation, stored)
    has_other_date = conversation.date and stored.date and conversation.date != stored.date
    if not (rows and stored_rows) or (has_other_date and not is_same_path):
        return Similarity(False, 0)
    has_same_name = conversation.part == stored.part and stored.name_digest in (
        conversation.name_digest,
        conversation.stem_digest,
    )
    counterparts = align_minute(conversation, [stored], Clock.UTC, None).counterparts.values()
    score = sum(not row.is_tombstone for row in counterparts)
    if score >= 2 or has_same_name:
        score = len(counterparts)
    else:
        # One fingerprint matches by chance, so only two adjacent ones count as evidence.
        pairs = set(pairwise(row.fingerprint for row in rows))
        adjacent = {
            row
            for pair in pairwise(stored_rows)
            if (pair[0].fingerprint, pair[1].fingerprint) in pairs
            for row in pair
        }
        score += sum(row.is_tombstone and row in adjacent for row in counterparts)
    conflict_count = min(len(rows), len(stored_rows)) - score
    has_majority = score >= max(1, conflict_count)
    # An untitled conversation that has siblings is known only by its index, which can shift.
    is_named = conversation.has_title or not conversation.has_siblings
    if is_same_path and is_named:
        is_match = True
    elif has_same_name and is_named:
        is_match = has_majority
    else:
        min_score = 1 if is_same_path else 2
        is_match = score >= max(min_score, MIN_MATCHES_PER_CONFLICT * conflict_count)
    is_related = has_majority or has_same_name or len(rows) == len(stored_rows) == 1
    # The bonuses rank the file's own conversation first among those that are equally similar.
    rank = score - conflict_count + is_same_path * (len(rows) if is_named else 0.5)
    return Similarity(is_match, rank + 0.25 * has_same_name, is_related=is_related)
