"""Stories in the format of the bAbI tasks (Weston et al. 2015)."""

import random
import re
from dataclasses import replace
from pathlib import Path
from typing import Literal, NamedTuple

from memchat.errors import MemChatError
from memchat.research.datasets.conversations import (
    Conversation,
    LabeledQuestion,
    Term,
    replace_words,
)
from memchat.research.datasets.files import read_text
from memchat.research.datasets.simulator import PEOPLE, PLACES, THINGS

_NUMBER_WORDS = {"none": "0", "one": "1", "two": "2", "three": "3"}


class Entities(NamedTuple):
    people: list[str]
    places: list[str]
    things: list[str]


_BABI_ENTITIES = Entities(
    "Mary John Daniel Sandra Bill Fred Jeff Julie".split(),
    "kitchen garden office hallway bathroom bedroom cinema park school".split(),
    "football apple milk".split(),
)
TRAINING_ENTITIES = Entities(PEOPLE, PLACES, THINGS)


def find_task_file(directory: Path, task: int, split: Literal["train", "test"]) -> Path:
    return next(directory.glob(f"qa{task}_*_{split}.txt"), directory / f"qa{task}_{split}.txt")


def read_stories(path: Path) -> list[Conversation]:
    """`1 Mary went home.` or `2 Where is Mary?<tab>home<tab>1`. Line 1 starts a story."""
    stories: list[Conversation] = []
    indices_by_line: dict[str, int] = {}
    for line_number, line in enumerate(read_text(path).splitlines(), 1):
        if not line.strip():
            continue
        try:
            match = re.fullmatch(r"(\d+)\s+(.+)", line.strip())
            if not match:
                raise ValueError("expected a line number, a space and a sentence")
            if match[1] == "1" or not stories:
                stories.append(Conversation(f"{path.stem} {len(stories)}"))
                indices_by_line = {}
            text, *labels = (value.strip() for value in match[2].split("\t"))
            if labels:
                stories[-1].questions.append(_parse_question(text, labels, indices_by_line))
            elif "?" in text:
                raise ValueError("a question needs a tab and then its answer")
            else:
                indices_by_line[match[1]] = stories[-1].add_undated_message(text)
        except ValueError as error:
            raise MemChatError(f"{path}, line {line_number}: {error}") from None
    if not any(story.questions for story in stories):
        raise MemChatError(f"{path} contains no questions")
    return stories


def _parse_question(
    text: str, labels: list[str], indices_by_line: dict[str, int]
) -> LabeledQuestion:
    answer, lines = labels[0], " ".join(labels[1:]).split()
    if not answer or not indices_by_line:
        raise ValueError("a question needs an answer, and a statement before it")
    if missing := [line for line in lines if line not in indices_by_line]:
        raise ValueError(f"support {missing[0]} is not an earlier statement of this story")
    kind = (
        "count" if answer in _NUMBER_WORDS else "update"
    )  # older statements may answer it wrongly
    items = tuple(_NUMBER_WORDS.get(answer, answer).split(","))
    return LabeledQuestion(
        kind, (text,), items, tuple(map(indices_by_line.__getitem__, lines)), len(indices_by_line)
    )


def add_count_expressions(story: Conversation) -> Conversation:
    """A count's supports alternately pick up and drop each object."""

    def add_expression(question: LabeledQuestion) -> LabeledQuestion:
        terms: list[Term] = []
        for index in sorted(question.supports):
            for thing in re.findall(r"the (\w+)", story.messages[index].text)[:1]:
                terms.append(Term(thing, (-1) ** sum(term.text == thing for term in terms)))
        is_consistent = question.answer == (str(sum(term.sign for term in terms)),)
        return replace(question, expression=tuple(terms)) if is_consistent else question

    return replace(story, questions=list(map(add_expression, story.questions)))


def substitute_entities(
    story: Conversation, rng: random.Random, entities: Entities = TRAINING_ENTITIES
) -> Conversation:
    """bAbI has twenty names, places and things, which a reader would memorize."""
    substitutions = {
        old: new
        for originals, substitutes in zip(_BABI_ENTITIES, entities, strict=True)
        for old, new in zip(originals, rng.sample(substitutes, len(originals)), strict=True)
    }

    def substitute_all(*texts: str) -> tuple[str, ...]:
        return tuple(replace_words(text, substitutions) for text in texts)

    return Conversation(
        story.name,
        [replace(message, text=substitute_all(message.text)[0]) for message in story.messages],
        [
            replace(
                label,
                phrasings=substitute_all(*label.phrasings),
                answer=substitute_all(*label.answer),
            )
            for label in story.questions
        ],
    )
