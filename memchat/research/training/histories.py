"""Searches among long requests to an assistant, from LongMemEval's training split. For O only."""

import random
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC
from itertools import batched

from memchat.input.sentences import find_passages
from memchat.research.datasets.conversations import LabeledQuestion
from memchat.research.datasets.longmemeval import History
from memchat.research.training.augmentation import Episode, QueryEvent
from memchat.types import Message

HISTORIES_PER_EPISODE = 35  # each supplies distractors for the others
OVERSAMPLING_FACTOR = 3


def build_history_episodes(histories: Sequence[History], rng: random.Random) -> list[Episode]:
    shuffled = [history for history in histories if history.evidence]
    rng.shuffle(shuffled)
    return list(map(_merge_histories, batched(shuffled, HISTORIES_PER_EPISODE, strict=False)))


def _merge_histories(histories: Sequence[History]) -> Episode:
    episode: Episode = [
        _truncate_assistant_turn(
            replace(turn, key=f"{index} {turn.key}", at=turn.at and turn.at.replace(tzinfo=UTC))
        )
        for index, history in enumerate(histories)
        for turn in history.turns
    ]
    for index, history in enumerate(histories):
        label = LabeledQuestion("fact", (history.question,), (), (), 0)
        keys = [f"{index} {key}" for key in sorted(history.evidence)]
        at = history.at.replace(tzinfo=UTC)
        event = QueryEvent(history.question, None, at, label, keys, is_search=True)
        episode += [event] * OVERSAMPLING_FACTOR
    return episode


def _truncate_assistant_turn(turn: Message) -> Message:
    """An assistant writes six times as much as a user, and is rarely the evidence."""
    if turn.role == "user":
        return turn
    return replace(turn, text=turn.text[: find_passages(turn.text)[0][1]])
