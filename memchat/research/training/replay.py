"""Replays episodes through a real store, so that training and inference see the same inputs."""

import os
import random
import shutil
import tempfile
from collections import ChainMap
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime
from itertools import groupby
from pathlib import Path

from memchat.input.question import Question
from memchat.input.slot import Slot
from memchat.input.time.mentions import find_time_mentions
from memchat.networks.default.follow_ups import ResolvedQuestion, resolve_question
from memchat.networks.default.network import DefaultNetwork
from memchat.research.datasets.conversations import CONTINUATION, Conversation
from memchat.research.training.augmentation import (
    Episode,
    QueryEvent,
    build_augmented_episode,
    build_episode,
)
from memchat.research.training.parallel import map_in_parallel
from memchat.research.training.sources import Split
from memchat.research.training.templates import generate_bare_erasure_request, instantiate_templates
from memchat.storage.backends import open_store
from memchat.storage.interface import MessageRepository, SearchIndex
from memchat.types import Memory, Message, create_memory

SlotKey = tuple[str, str | None, date | None]
SlotCache = dict[SlotKey, list[Slot]]

CHAT = "replay"


@dataclass
class RetrievalState:
    """A question that is about to be searched for."""

    event: QueryEvent
    resolved: ResolvedQuestion
    index: SearchIndex
    repository: MessageRepository
    gold: dict[int, Memory]  # by the index of the message in its conversation
    rng: random.Random


def build_episodes(
    split: Split, small_talk: Sequence[Message], rng: random.Random
) -> list[Episode]:
    episodes = _augment_conversations(split.everyday, small_talk, rng)
    episodes += [build_episode(chat, rng, store_questions=False) for chat in split.long]
    episodes += [build_episode(story, rng, rng.random() < 0.5) for story in split.public]
    return rng.sample(episodes, len(episodes))


def build_life_episodes(
    split: Split, small_talk: Sequence[Message], template_questions: int, rng: random.Random
) -> list[Episode]:
    conversations = []
    for chat in split.life:
        labels = [label for label, _ in instantiate_templates(chat, template_questions, rng)]
        labels += [generate_bare_erasure_request(chat, rng)] * (rng.random() < 0.5)
        conversations.append(replace(chat, questions=chat.questions + labels))
    return _augment_conversations(conversations, small_talk, rng)


def _augment_conversations(
    conversations: Sequence[Conversation], small_talk: Sequence[Message], rng: random.Random
) -> list[Episode]:
    chats = [conversation for conversation in conversations if conversation.questions]
    return [
        build_augmented_episode(chat, chats[index - len(chats) // 2 - 1], small_talk, rng)
        for index, chat in enumerate(chats)
    ]


class Replayer:
    def __init__(self, network: DefaultNetwork, small_talk: Sequence[Message]) -> None:
        self._network = network
        self._shared_slots: SlotCache = {}  # every episode samples from the small talk
        self._shared_slots = self._encode_in_parallel(small_talk)

    def replay_episodes[Result](
        self,
        episodes: Sequence[Episode],
        collect: Callable[[RetrievalState], list[Result]],
        title: str,
        distractors: Sequence[Message] = (),
    ) -> list[Result]:
        """Calls `collect` at every question. Each episode starts in a chat of `distractors`."""
        with tempfile.TemporaryDirectory() as directory:
            template_path, slots = (
                Path(directory, "template.db"),
                self._encode_in_parallel(distractors),
            )
            with (
                closing(open_store(template_path)) as store,
                store.write_transaction(CHAT) as repository,
            ):
                repository.set_timezone("UTC")
                self._store_messages(repository, distractors, slots)

            def replay_episode(indices: Sequence[int]) -> list[Result]:
                path = Path(directory, f"{os.getpid()}.db")
                if not path.exists():
                    shutil.copyfile(template_path, path)
                rng = random.Random(f"{title} {indices[0]}")
                # A read transaction is rolled back, so the next episode finds the store unchanged.
                with closing(open_store(path)) as store, store.read_transaction(CHAT) as repository:
                    states = self._generate_states(episodes[indices[0]], repository, rng)
                    return [result for state in states for result in collect(state)]

            return map_in_parallel(replay_episode, range(len(episodes)), title)

    def _generate_states(
        self, episode: Episode, repository: MessageRepository, rng: random.Random
    ) -> Iterator[RetrievalState]:
        slots = dict(
            self._encode_messages([event for event in episode if isinstance(event, Message)])
        )
        for _, group in groupby(episode, type):
            run = list(group)
            messages = [event for event in run if isinstance(event, Message)]
            index = self._store_messages(repository, messages, slots)
            for event in (event for event in run if isinstance(event, QueryEvent)):
                *earlier, text = event.text.split(CONTINUATION)
                question = Question(
                    text,
                    event.at,
                    event.asker,
                    event.asker,
                    recent_questions=tuple(earlier),
                    is_continuation=bool(earlier),
                    mode="erasure" if event.label.kind == "forget" else "answer",
                )
                memories = map(repository.get_by_key, event.support_keys)
                indices = event.label.supports or range(len(event.support_keys))
                gold = {n: memory for n, memory in zip(indices, memories, strict=True) if memory}
                resolved = resolve_question(self._network.components, question)
                yield RetrievalState(event, resolved, index, repository, gold, rng)

    def _store_messages(
        self, repository: MessageRepository, messages: Sequence[Message], slots: SlotCache
    ) -> SearchIndex:
        cache, slots_by_id = ChainMap(slots, self._shared_slots), {}
        for message in messages:
            if memory := repository.upsert_message(replace(message, speaker_id=message.speaker)):
                slots_by_id[memory.id] = cache[_get_slot_key(message)]
        index = repository.open_index(self._network.encoder_name)
        index.add_slots(slots_by_id, revision=0)
        return index

    def _encode_in_parallel(self, messages: Sequence[Message]) -> SlotCache:
        self._network.encode(
            [Memory(0, "load", None, None, "user", datetime.now(UTC), "")]
        )  # before forking
        return dict(map_in_parallel(self._encode_messages, messages, "Encoding messages", 512))

    def _encode_messages(self, messages: Sequence[Message]) -> list[tuple[SlotKey, list[Slot]]]:
        """Only those that are not shared."""
        keyed = {_get_slot_key(message): message for message in messages}
        keys = [key for key in keyed if key not in self._shared_slots]
        memories = [create_memory(0, replace(keyed[key], speaker_id=key[1])) for key in keys]
        return list(zip(keys, self._network.encode(memories), strict=True))


def _get_slot_key(message: Message) -> SlotKey:
    """A slot depends on its message's day only if the text names a time."""
    day = message.at.date() if message.at and find_time_mentions(message.text) else None
    return message.text, message.speaker, day
