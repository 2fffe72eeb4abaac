"""Listing queries: the latest statements by subject, speaker or date."""

from collections.abc import Sequence

import numpy as np

from memchat.generalization.inverted_index import get_speaker_term
from memchat.input.question import Question
from memchat.input.question_type import QuestionAnalysis
from memchat.input.words import compute_name_ids
from memchat.output.candidates import CandidateSet, merge_term_weights
from memchat.storage.interface import SearchIndex
from memchat.storage.records import ID_TYPE, StoredSlot

MAX_LISTED = 10
CANDIDATE_COUNT = 200


def list_matching_statements(
    index: SearchIndex,
    question: Question,
    analysis: QuestionAnalysis,
    date_ranges: Sequence[tuple[int, int]],
    limit: int,
) -> list[StoredSlot]:
    """Oldest first, without duplicates."""
    subject = set(analysis.subject.tolist())
    candidates = CandidateSet(index, question)
    for start, end in date_ranges:
        candidates.add_slots(index.find_latest(CANDIDATE_COUNT, since=start, before=end))
    asker_terms = [get_speaker_term(question.speaker_id)] if analysis.is_about_asker else []
    candidates.add_matches(merge_term_weights((subject, 1.0), (asker_terms, 1.0)), CANDIDATE_COUNT)
    candidates.add_slots(index.find_latest(CANDIDATE_COUNT))

    def is_match(slot: StoredSlot) -> bool:
        words = [*np.frombuffer(slot.words, ID_TYPE).tolist(), *compute_name_ids(slot.speaker)]
        return (
            slot.statement_probability > 0.5
            and subject.issubset(words)
            and (not asker_terms or slot.speaker_id == question.speaker_id)
            and (not date_ranges or any(start <= slot.at < end for start, end in date_ranges))
        )

    matches = filter(is_match, candidates.slots)
    distinct: dict[tuple[str | None, bytes], StoredSlot] = {}
    for slot in sorted(matches, key=lambda slot: slot.write_time, reverse=True):
        distinct.setdefault((slot.speaker_id, slot.words), slot)
    return list(distinct.values())[:limit][::-1]
