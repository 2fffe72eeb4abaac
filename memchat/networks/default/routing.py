"""O for the default network: chooses how to retrieve, from the type of a question."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import batched
from typing import NamedTuple

import numpy as np

from memchat.input.question import Question
from memchat.input.question_type import QuestionType
from memchat.networks.default.components import Components
from memchat.networks.default.follow_ups import ResolvedQuestion
from memchat.output.candidates import CandidateSet
from memchat.output.evidence import is_pure_question
from memchat.output.listing import MAX_LISTED, list_matching_statements
from memchat.output.retrieval import Hit, Page, Retrieval
from memchat.output.schedule import find_event_pages, find_task_pages
from memchat.output.search import Search
from memchat.response.aggregation import PassagePage
from memchat.response.schedule import get_agenda_windows
from memchat.storage.interface import SearchIndex
from memchat.types import Memory

PASSAGES_PER_PAGE = 12
MAX_PAGES = 4
MIN_AGENDA_PROBABILITY = 0.9
MIN_ERASURE_SCORE, MIN_LATER_HOP_SCORE = 0.3, 0.7
MATCHES_BESIDE_SCHEDULE = 3
MAX_STATEMENTS_TO_SELECT_FROM = 18
LATEST_STATEMENTS = 3  # "forget that" shares no word with what it means


class ReaderTask(NamedTuple):
    question: Question
    pages: list[Page]
    is_listing: bool = False  # R only drops the statements that no longer hold

    def load_pages(self, memories: Mapping[int, Memory]) -> list[PassagePage]:
        return [
            PassagePage([hit.to_passage(memories) for hit in hits], seed_message_ids)
            for hits, seed_message_ids in self.pages
            if hits
        ]


def create_search(
    components: Components,
    resolved: ResolvedQuestion,
    index: SearchIndex,
    result_count: int | None = None,
) -> Search:
    question, query, analysis = resolved
    # Identical messages on different days are different facts to a count or to a date.
    keep_duplicates = bool(question.windows) or analysis.type == QuestionType.AGGREGATE
    config = components.config.search
    return Search(
        index, components.quantizer, question, query, config, result_count, keep_duplicates
    )


def route_question(
    components: Components, resolved: ResolvedQuestion, index: SearchIndex
) -> Retrieval[ReaderTask]:
    question, query, analysis = resolved
    question_type = {
        "events": QuestionType.AGENDA,
        "tasks": QuestionType.TASKS,
        "erasure": QuestionType.AGGREGATE,
    }.get(question.mode, analysis.type)
    has_operators = components.config.reader.has_markers
    if not has_operators and question.mode == "erasure":
        return Retrieval(listing=_find_erasure_targets(components, resolved, index))
    is_agenda = (
        question_type == QuestionType.AGENDA and analysis.probability >= MIN_AGENDA_PROBABILITY
    )
    if not has_operators and is_agenda:  # such a reader lists events from the wrong days
        return Retrieval()
    if not has_operators and question_type != QuestionType.LISTING:
        question_type = QuestionType.PLAIN
    if question_type in (QuestionType.AGENDA, QuestionType.TASKS):
        return _retrieve_schedule(components, resolved, index, question_type)
    if question_type == QuestionType.LISTING:
        # A diary of some days is shown as it was told. On a subject, R selects what still holds.
        is_read = has_operators and len(analysis.subject) and not question.windows
        limit = MAX_STATEMENTS_TO_SELECT_FROM if is_read else MAX_LISTED
        slots = list_matching_statements(index, question, analysis, query.date_ranges, limit)
        if hits := [Hit(slot, analysis.probability) for slot in slots]:
            task = ReaderTask(question, [Page(hits)], is_listing=True)
            return (
                Retrieval(extra_passages=hits, state=task) if is_read else Retrieval(listing=hits)
            )
    search = create_search(components, resolved, index)
    if question_type != QuestionType.AGGREGATE:
        retrieval = search.run_hops(components.scorer)
        return retrieval.with_state(
            ReaderTask(question, [Page(retrieval.supports + retrieval.extra_passages)])
        )
    retrieval = search.run_hops(components.scorer, MAX_PAGES * PASSAGES_PER_PAGE)
    hits = retrieval.supports + retrieval.extra_passages
    if question.mode == "erasure":
        hits = _merge_hits(_find_latest_statements(index, question), hits)
        retrieval.extra_passages = [hit for hit in hits if hit not in retrieval.supports]
    pages = [Page(list(page)) for page in batched(hits, PASSAGES_PER_PAGE, strict=False)]
    return retrieval.with_state(ReaderTask(question, pages))


def _retrieve_schedule(
    components: Components,
    resolved: ResolvedQuestion,
    index: SearchIndex,
    question_type: QuestionType,
) -> Retrieval[ReaderTask]:
    question = resolved.question
    if question_type == QuestionType.AGENDA:
        pages = find_event_pages(index, question, get_agenda_windows(question))
    else:
        pages = find_task_pages(index, question)
    if question.mode == "answer" and len(pages) <= 1:
        # The type may be wrong, or the tagger may have missed what the question's words find.
        matches = create_search(components, resolved, index).run_hops(components.scorer)
        best_matches = (matches.supports + matches.extra_passages)[:MATCHES_BESIDE_SCHEDULE]
        pages = [Page(_merge_hits(*(page.hits for page in pages), best_matches))]
    hits = _merge_hits(*(page.hits for page in pages))
    return Retrieval(extra_passages=hits, state=ReaderTask(question, pages))


def _find_erasure_targets(
    components: Components, resolved: ResolvedQuestion, index: SearchIndex
) -> list[Hit]:
    """For a reader that cannot select: O's supports for the request's subject."""
    question, query, analysis = resolved
    rows = np.flatnonzero(np.isin(query.words, analysis.subject)).tolist()
    if not rows:
        return _find_latest_statements(index, question)[:1]
    query = replace(query, words=query.words[rows], vectors=query.vectors[rows])
    search = create_search(components, resolved._replace(query=query), index)
    supports = search.run_hops(components.scorer).supports
    if not supports or supports[0].score < MIN_ERASURE_SCORE:
        return []
    return [supports[0], *(hit for hit in supports[1:] if hit.score >= MIN_LATER_HOP_SCORE)]


def _merge_hits(*groups: Sequence[Hit]) -> list[Hit]:
    return list({hit.slot.id: hit for group in groups for hit in group}.values())


def _find_latest_statements(index: SearchIndex, question: Question) -> list[Hit]:
    candidates = CandidateSet(index, question)
    candidates.add_slots(index.find_latest(8 * LATEST_STATEMENTS))
    statements = [Hit(slot, 1.0) for slot in candidates.slots if not is_pure_question(slot)]
    return statements[:LATEST_STATEMENTS]
