"""The benchmark's data: two LoCoMo conversations, with real small talk as distractors."""

import random
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from itertools import count, islice
from pathlib import Path

from memchat import Message
from memchat.research.datasets.files import read_json
from memchat.research.datasets.locomo import LocomoQuestion, read_locomo
from memchat.research.datasets.simulator import PEOPLE
from memchat.research.evaluation.locomo import ADVERSARIAL

FIRST_DAY, LAST_DAY = datetime(2021, 1, 1, tzinfo=UTC), datetime(2024, 1, 1, tzinfo=UTC)
TURN_INTERVAL = timedelta(seconds=20)
CONVERSATION_COUNT = 2
UNSTORED_MESSAGE_COUNT = 1_000  # in no store, and so in no cache: for timing writes

Dialogue = list[tuple[str, str]]  # speakers and texts


@dataclass(frozen=True)
class Haystack:
    needles: list[Message]
    questions: list[LocomoQuestion]
    dialogues: list[Dialogue]
    unstored: list[Message]

    def generate_messages(self, start: int, stop: int) -> Iterator[Message]:
        """The needles arrive first, where a search that favours the latest will miss them."""
        yield from self.needles[start:stop]
        offset = len(self.needles)
        yield from islice(self.generate_small_talk(), max(0, start - offset), max(0, stop - offset))

    def generate_small_talk(self) -> Iterator[Message]:
        """Infinite: the dialogues repeat, with new dates."""
        rng, keys = random.Random(0), count()
        while True:
            for dialogue in self.dialogues:
                started_at = FIRST_DAY + rng.random() * (LAST_DAY - FIRST_DAY)
                for turn, (speaker, text) in enumerate(dialogue):
                    at = started_at + turn * TURN_INTERVAL
                    yield Message(text, speaker=speaker, at=at, key=str(next(keys)))


def read_haystack(locomo: Path, chitchat: Path, distinct: int | None) -> Haystack:
    """`distinct` limits the small talk, and so the time that it takes to encode."""
    needles, questions = [], []
    for index, conversation in enumerate(read_locomo(locomo)[:CONVERSATION_COUNT]):
        needles += [
            replace(turn, key=f"{index} {turn.key}", at=turn.at and turn.at.replace(tzinfo=UTC))
            for turn in conversation.turns
        ]
        questions += [
            replace(question, evidence=frozenset(f"{index} {key}" for key in question.evidence))
            for question in conversation.questions
            if question.evidence and question.category != ADVERSARIAL
        ]
    rng = random.Random(0)
    rng.shuffle(questions)
    # The needles' speakers make small talk too, so that a name alone does not identify them.
    names = sorted({*PEOPLE, *(turn.speaker for turn in needles if turn.speaker)})
    dialogues = []
    for dialogue in read_json(chitchat).values():
        pair = rng.sample(names, 2)
        turns = enumerate(dialogue["messages"])
        utterances = [
            (pair[index % 2], message["text"]) for index, turn in turns for message in turn
        ]
        dialogues.append([(speaker, text) for speaker, text in utterances if text.strip()])
    rng.shuffle(dialogues)
    unstored = [
        Message(text, speaker=speaker, at=LAST_DAY, key=f"spare {index}")
        for index, (speaker, text) in enumerate(
            turn
            for dialogue in _pop_dialogues(dialogues, UNSTORED_MESSAGE_COUNT)
            for turn in dialogue
        )
    ]
    selected = _pop_dialogues(dialogues, distinct) if distinct else dialogues
    return Haystack(needles, questions, selected, unstored[:UNSTORED_MESSAGE_COUNT])


def _pop_dialogues(dialogues: list[Dialogue], message_count: int) -> list[Dialogue]:
    popped = []
    while dialogues and message_count > 0:
        popped.append(dialogues.pop())
        message_count -= len(popped[-1])
    return popped
