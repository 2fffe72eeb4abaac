"""Stories as unpunctuated streams of words (Weston et al. 2014, appendix A)."""

import random
from bisect import bisect
from collections.abc import Callable
from dataclasses import replace
from itertools import accumulate

from memchat.input.words import Span, split_plain_words
from memchat.research.datasets.conversations import Conversation

CONNECTIVES = ("", "", "and", "then", "and then", "later", "after that", "next")


def convert_to_speech(text: str, rng: random.Random) -> str:
    """Removes case and punctuation, and prepends a random connective."""
    return " ".join([*rng.choice(CONNECTIVES).split(), *split_plain_words(text)])


def convert_to_stream(
    story: Conversation, find_segments: Callable[[str], list[Span]], rng: random.Random
) -> Conversation:
    """Concatenates the statements between questions, and splits them with `find_segments`."""
    stream = Conversation(story.name)
    segment_indices: list[int] = []  # for each statement, the segment that contains its midpoint
    for question in story.questions:
        statements = [
            convert_to_speech(message.text, rng) + " "
            for message in story.messages[len(segment_indices) : question.position]
        ]
        if text := "".join(statements):
            spans, offset = find_segments(text), len(stream.messages)
            for span in spans:
                stream.add_undated_message(text[slice(*span)])
            for statement, end in zip(statements, accumulate(map(len, statements)), strict=True):
                midpoint = end - len(statement) // 2
                segment_indices.append(offset + bisect([stop for _, stop in spans], midpoint))
        supports = tuple(segment_indices[index] for index in question.supports)
        stream.questions.append(replace(question, supports=supports, position=len(stream.messages)))
    return stream
