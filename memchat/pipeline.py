"""utterance -> I encodes -> G stores and indexes -> O retrieves -> R answers, for any network."""

import os
import threading
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path
from typing import Any

from memchat.errors import MemChatError
from memchat.generalization.memory import ChatMemory, Encode
from memchat.input.question import Question
from memchat.networks.loading import load_network
from memchat.output.evidence import is_pure_question
from memchat.output.follow_up import get_recent_questions
from memchat.output.repeats import find_repeating_message_ids
from memchat.output.retrieval import Retrieval
from memchat.progress import show_indexing_progress
from memchat.replies import (
    compose_answer,
    compose_listing,
    merge_replies,
)
from memchat.response.syntax import SCHEDULE_OPERATORS
from memchat.storage.filters import MessageFilter
from memchat.storage.interface import MessageRepository, SearchIndex, Store
from memchat.storage.union import UnionIndex
from memchat.types import Memory, Message, Reply
lazy from memchat.networks.interface import Network
lazy from memchat.response.confidence import Response
lazy from memchat.response.program import Program

# Indexing is deferred until this many messages are pending, or until a search. A short-lived
# process then never loads the models, and a batch encodes twice as fast as single messages.
BATCH_SIZE_BEFORE_LOADING, BATCH_SIZE_AFTER_LOADING = 64, 16
LONG_TEXT_CHARACTERS = 2_000  # indexed immediately, so that it does not delay a search
STATEMENT_PAGE_SIZE = 32

_load_lock = threading.Lock()
if hasattr(os, "register_at_fork"):  # a child forked during a load would inherit held locks
    os.register_at_fork(
        before=_load_lock.acquire,
        after_in_parent=_load_lock.release,
        after_in_child=_load_lock.release,
    )


class Pipeline:
    def __init__(self, model_directory: Path | None, network: Network[Any] | None = None) -> None:
        """Without a `network`, the one in `model_directory` is loaded on first use."""
        self._model_directory = model_directory
        self._network = network

    @property
    def network(self) -> Network[Any]:
        if self._network is None:
            with _load_lock:
                self._network = self._network or load_network(self._model_directory)
        return self._network

    def update_index(self, memory: ChatMemory, encode: Encode | None = None) -> None:
        network = self.network
        with show_indexing_progress() as on_progress:
            memory.update_index(network.encoder_name, encode or network.encode, on_progress)

    def remember(self, memory: ChatMemory, messages: Sequence[Message]) -> list[Memory | None]:
        is_loaded = self._network is not None
        batch_size = BATCH_SIZE_AFTER_LOADING if is_loaded else BATCH_SIZE_BEFORE_LOADING
        character_count = sum(len(message.text) for message in messages)
        should_index = (is_loaded and character_count >= LONG_TEXT_CHARACTERS) or (
            memory.count_unindexed(batch_size) + len(messages) >= batch_size
        )
        if should_index:
            _ = self.network  # if loading fails, nothing has been stored
        stored = memory.store_messages(messages)
        if should_index:
            self.update_index(memory)
        return stored

    def ask(self, memory: ChatMemory, question: Question) -> Reply:
        self.update_index(memory)
        first, *rest = self.network.split_questions(question.text)
        replies = [self._answer_question(memory, replace(question, text=first))]
        for text in rest:
            second = replace(question, text=text, recent_questions=(first,), is_continuation=True)
            reply = self._answer_question(memory, second)
            if reply.kind == "unknown":  # it may have nothing to do with the first
                reply = self._answer_question(memory, replace(second, recent_questions=()))
            replies.append(reply)
        return merge_replies(replies)

    def run_schedule_query(self, memory: ChatMemory, question: Question) -> Program:
        """Returns R's program for a question whose mode is "events" or "tasks"."""
        if not self.network.can_list_schedules:
            raise MemChatError(
                f"this network was not trained to list {question.mode}; see docs/model-card.md"
            )
        self.update_index(memory)
        _, program = self._run_stages(memory, replace(question, exclude_assistant=True))
        return program if program and program.operator in SCHEDULE_OPERATORS else Program("events")

    def find_erasure_targets(
        self, memory: ChatMemory, request: Question
    ) -> tuple[list[Memory], float]:
        """The statements that R selects, the turns that echo them, and R's confidence."""
        self.update_index(memory)
        reply, _ = self._run_stages(memory, request)
        selected = reply.evidence if reply.is_listing else []
        with self._open_updated_index(memory) as (messages, index):
            ids = {id_ for stored in selected for id_ in find_repeating_message_ids(index, stored)}
            slots = index.load_message_slots(ids - {stored.id for stored in selected})
            # R never reads an unanswered question, which may still contain the fact.
            echoes = messages.get_by_ids(
                slot.message_id for slot in slots if slot.role != "user" or is_pure_question(slot)
            )
        return [*selected, *echoes.values()], reply.confidence

    def recall(
        self, store: Store, filters: Mapping[str, MessageFilter], question: Question, count: int
    ) -> list[Memory]:
        """`filters` has the filter of each chat to search.

        Scores from separate searches are not comparable: each is a softmax over its own
        candidates, with its own IDF. So several chats are searched as one index.
        """
        names = sorted(filters)
        for name in names:
            self.update_index(ChatMemory(store, name))
        with store.read_chats(names) as repositories:
            indexes = [
                messages.open_index(self.network.encoder_name, filters[name])
                for name, messages in zip(names, repositories, strict=True)
            ]
            index = indexes[0] if len(indexes) == 1 else UnionIndex(indexes)
            scores: dict[int, float] = {}
            for hit in self.network.rank(question, index, count):
                if len(scores) < count:
                    scores.setdefault(hit.slot.message_id, hit.score)
            memories = {
                id_: memory
                for messages in repositories
                for id_, memory in messages.get_by_ids(scores).items()
            }
        return [replace(memories[id_], score=score) for id_, score in scores.items()]

    def find_last_statement(
        self, memory: ChatMemory, message_filter: MessageFilter
    ) -> Memory | None:
        with self._open_updated_index(memory) as (messages, index):
            before = None
            while page := messages.list_latest(STATEMENT_PAGE_SIZE, message_filter, before):
                statement_ids = {
                    slot.message_id
                    for slot in index.load_message_slots(stored.id for stored in page)
                    if slot.role == "user" and slot.statement_probability > 0.5
                }
                if statements := [stored for stored in page if stored.id in statement_ids]:
                    return statements[-1]
                before = page[0]
        return None

    def find_repeats(self, memory: ChatMemory, original: Memory) -> list[Memory]:
        with self._open_updated_index(memory) as (messages, index):
            repeats = messages.get_by_ids(find_repeating_message_ids(index, original))
        return sorted(repeats.values(), key=lambda repeat: (repeat.at.timestamp(), repeat.id))

    def _open_updated_index(
        self, memory: ChatMemory
    ) -> AbstractContextManager[tuple[MessageRepository, SearchIndex]]:
        self.update_index(memory)
        return memory.search_transaction(self.network.encoder_name)

    def _answer_question(self, memory: ChatMemory, question: Question) -> Reply:
        reply, _ = self._run_stages(memory, replace(question, exclude_assistant=True))
        # Assistant messages are evidence only if user messages give no answer.
        if reply.kind == "unknown" and memory.has_assistant_messages():
            reply, _ = self._run_stages(memory, question)
        return reply

    def _run_stages(self, memory: ChatMemory, question: Question) -> tuple[Reply, Program | None]:
        network = self.network
        with memory.search_transaction(network.encoder_name) as (messages, index):
            if question.mode == "answer" and not question.is_continuation:
                recent_questions = get_recent_questions(question, messages, index)
                question = replace(question, recent_questions=recent_questions)
            retrieval = network.retrieve(question, index) if index.size else Retrieval()
            hits = [hit for hop in retrieval.hops for hit in hop]
            hits += retrieval.extra_passages + retrieval.listing
            memories = messages.get_by_ids({hit.slot.message_id for hit in hits})
        if retrieval.listing:
            return compose_listing([hit.to_passage(memories) for hit in retrieval.listing]), None
        hops = [[hit.to_passage(memories) for hit in hop] for hop in retrieval.hops]
        extra_passages = [hit.to_passage(memories) for hit in retrieval.extra_passages]
        passages = [hop[0] for hop in hops] + extra_passages
        response = (
            network.respond(question, retrieval, passages) if passages else Response([], None, 1.0)
        )
        return compose_answer(response, hops, extra_passages), response.program
