"""Answer accuracy among many distractors."""

import json
import math
import runpy
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from statistics import mean
from typing import Any
from unittest.mock import patch

from benchmarks.scale.haystack import FIRST_DAY, LAST_DAY
from benchmarks.scale.stores import CHAT, copy_store
from benchmarks.scale.timing import Metrics
from memchat import Chat, MemChat, Message, Reply
from memchat.generalization import inverted_index
from memchat.research.datasets.babi import find_task_file, read_stories
from memchat.research.datasets.conversations import Conversation
from memchat.research.evaluation.babi import evaluate_story

TASKS = (1, 2, 3)
STORY_COUNT = 20  # of each task
DISTRACTOR_COUNT = 500  # as the everyday set's own scorer adds to each conversation


def evaluate_scattered_stories(
    path: Path, babi: Path, unstored: Sequence[Message]
) -> dict[str, Metrics]:
    """One story at a time, with its statements spread evenly over the haystack's years.

    They arrive last, which must not help: the reserved quota for recent slots is disabled, and
    a distractor precedes each statement.
    """
    with (
        copy_store(path) as copy,
        MemChat(copy) as bot,
        patch.object(inverted_index, "RECENT_SLOT_COUNT", math.inf),
    ):
        chats = {
            "Alone": (bot.chat("alone", timezone="UTC"), []),
            "Scattered": (bot.chat(CHAT), unstored),
        }
        metrics: dict[str, Metrics] = {name: {} for name in chats}
        for task in TASKS:
            stories = read_stories(find_task_file(babi, task, "test"))[:STORY_COUNT]
            for name, arguments in chats.items():
                outcomes = (
                    is_correct
                    for story in stories
                    for is_correct in _evaluate_scattered_story(story, *arguments)
                )
                metrics[name][f"task {task}"] = 100 * mean(outcomes)
    return {name: values | {"mean": mean(values.values())} for name, values in metrics.items()}


def _evaluate_scattered_story(
    story: Conversation, chat: Chat, unstored: Sequence[Message]
) -> Iterator[bool]:
    step = (LAST_DAY - FIRST_DAY) / len(story.messages)
    messages = [
        replace(message, at=FIRST_DAY + index * step, key=f"{story.name} {index} {offset}")
        for index, statement in enumerate(story.messages)
        for offset, message in enumerate([*unstored[index : index + 1], statement])
    ]
    stride = 2 if unstored else 1
    questions = [replace(label, position=stride * label.position) for label in story.questions]
    yield from evaluate_story(replace(story, messages=messages, questions=questions), chat)
    chat.forget_many(keys=[str(message.key) for message in messages])


def evaluate_everyday_set(path: Path, directory: Path) -> dict[str, Metrics]:
    """Scored by the set's own score.py. Each conversation has its own copy of the haystack."""
    scorer = runpy.run_path(str(directory / "score.py"))
    lines = (directory / "dev.jsonl").read_text(encoding="utf-8").splitlines()
    small_talk = scorer["small_talk"]()
    outcomes: dict[str, list[tuple[bool, bool]]] = {"Alone": [], "After the haystack": []}
    with MemChat(path) as loaded:
        for steps in (json.loads(line)["steps"] for line in lines):
            distractors = scorer["fill_gaps"](steps, small_talk, DISTRACTOR_COUNT)
            with copy_store(path) as copy, MemChat(copy, network=loaded.network) as bot:
                for name, values in zip(("alone", CHAT), outcomes.values(), strict=True):
                    for step, reply in _generate_replies(
                        steps, distractors, bot.chat(name, timezone="UTC")
                    ):
                        is_correct = scorer["is_right"](step, reply.answer)
                        is_correct = is_correct and scorer["is_supported"](step, reply)
                        values.append((is_correct, not is_correct and reply.answer is not None))
    return {
        name: {
            "right": 100 * mean(is_correct for is_correct, _ in values),
            "wrong": 100 * mean(is_wrong for _, is_wrong in values),
        }
        for name, values in outcomes.items()
    }


def _generate_replies(
    steps: list[Any], distractors: Any, chat: Chat
) -> Iterator[tuple[Any, Reply]]:
    for index, step in enumerate(steps):
        chat.remember_many(distractors.get(index, []))
        at = datetime.fromisoformat(step["at"])
        reply = chat.say(step.get("say") or step["ask"], step["speaker"], at)
        if "ask" in step:
            yield step, reply
