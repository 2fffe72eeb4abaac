"""bAbI tasks 1 to 14 as chat, with people, places and things that are in no training story."""

import random
from collections.abc import Iterator
from pathlib import Path
from statistics import mean

from memchat.chat import Chat
from memchat.input.words import get_word_set
from memchat.research.datasets.babi import (
    Entities,
    find_task_file,
    read_stories,
    substitute_entities,
)
from memchat.research.datasets.conversations import Conversation
from memchat.research.evaluation.metrics import Scores, average_scores
from memchat.research.evaluation.runner import ModelSpec, create_temporary_bot

TASKS = range(1, 15)
UNSEEN_ENTITIES = Entities(
    people="Alaric Brisa Cormac Delphine Eamon Fenella Gideon Hesper Isolde Jovan Katell".split(),
    places="belfry cloister dairy forge gazebo granary hangar mill quarry sauna vestry".split(),
    things="abacus banjo compass flask goblet ledger mallet quill sextant trowel".split(),
)


def evaluate_babi(directory: Path, spec: ModelSpec, story_count: int | None) -> dict[str, float]:
    """Returns the accuracy on each task's first `story_count` stories, and the tasks' mean."""
    rng = random.Random(0)
    stories = [
        (f"task {task:2}", substitute_entities(story, rng, UNSEEN_ENTITIES))
        for task in TASKS
        for story in read_stories(find_task_file(directory, task, "test"))[:story_count]
    ]

    def generate_scores(chat: Chat) -> Iterator[Scores]:
        for task, story in stories:
            chat.clear()
            yield from ({task: is_correct} for is_correct in evaluate_story(story, chat))

    with create_temporary_bot(spec) as bot:
        scores = generate_scores(bot.chat("story", timezone="UTC"))
        metrics = average_scores("bAbI", sum(len(story.questions) for _, story in stories), scores)
    return metrics | {"mean": round(mean(metrics[task] for task in dict(stories)), 1)}


def evaluate_story(story: Conversation, chat: Chat) -> Iterator[bool]:
    """Yields whether each answer is correct."""
    stored_count = 0
    for label in story.questions:
        chat.remember_many(story.messages[stored_count : label.position])
        stored_count = label.position
        answer = chat.ask(label.phrasings[0], at=story.messages[stored_count - 1].at).answer
        yield get_word_set(answer or "") - {"in"} == get_word_set(" ".join(label.answer))
