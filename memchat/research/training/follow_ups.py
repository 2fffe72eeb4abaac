"""Generates follow-up questions from pairs of self-contained questions about one conversation."""

import random
import re
from collections.abc import Iterator
from typing import NamedTuple

from memchat.research.datasets.conversations import Conversation, LabeledQuestion

FIRST_PERSON = re.compile(r"\b(i|im|ive|me|my|mine|we|our|us)\b", re.IGNORECASE)
NAME = re.compile(r"(?<=\s)[A-Z][a-z]{2,}(?:'s)?\b")
DETERMINERS = {"the", "my", "our", "a", "his", "her"}
MAX_DIFFERENT_WORDS = 3

PREVIOUS_VALUE_QUESTIONS = (
    "and before that?|And before that?|before that?|and before|what about before that|"
    "What about before?|and previously?|and originally?|What was it before?|and earlier?|"
    "ok and before then?|And prior to that?|what did it use to be|and at first?"
).split("|")
SUBSTITUTION_TEMPLATES = (
    "what about {}?|What about {}?|and {}?|And {}?|how about {}|and what about {}|"
    "what about {}|ok and {}?|How about {}?|same for {}?|and for {}?"
).split("|")


class FollowUp(NamedTuple):
    previous_question: str
    text: str


def generate_follow_up(
    label: LabeledQuestion, conversation: Conversation, rng: random.Random
) -> FollowUp | None:
    """Returns a phrasing of `label` that depends on the previous question."""
    text = rng.choice(label.phrasings)
    others = [
        (other, phrasing)
        for other in conversation.questions
        for phrasing in other.phrasings
        if other is not label and (other.asker == label.asker or not FIRST_PERSON.search(phrasing))
    ]
    generators = (
        _ask_previous_value(label, others, conversation, rng),
        _substitute_subject(label, [phrasing for _, phrasing in others], rng),
        _substitute_pronoun(text, [phrasing for _, phrasing in others], rng),
        _substitute_name(text, conversation, rng),
    )
    for generator, probability in zip(generators, (0.8, 0.9, 0.15, 0.08), strict=True):
        if (candidates := list(generator)) and rng.random() < probability:
            return rng.choice(candidates)
    return None


def _ask_previous_value(
    label: LabeledQuestion,
    others: list[tuple[LabeledQuestion, str]],
    conversation: Conversation,
    rng: random.Random,
) -> Iterator[FollowUp]:
    if label.kind != "previous" or not label.supports:
        return
    first = conversation.messages[min(label.supports)]
    for other, phrasing in others:
        has_same_supports = set(other.supports) == set(label.supports) and len(other.supports) == 2
        if other.kind == "update" and has_same_supports and label.answer[0] in first.text:
            yield FollowUp(phrasing, rng.choice(PREVIOUS_VALUE_QUESTIONS))


def _substitute_subject(
    label: LabeledQuestion, others: list[str], rng: random.Random
) -> Iterator[FollowUp]:
    for text in label.phrasings:
        words = text.rstrip("?").split()
        for other in others:
            other_words = other.rstrip("?").split()
            prefix_length = _count_common_prefix(words, other_words)
            suffix_length = _count_common_prefix(
                words[prefix_length:][::-1], other_words[prefix_length:][::-1]
            )
            sizes = [
                len(sequence) - prefix_length - suffix_length for sequence in (words, other_words)
            ]
            if (
                prefix_length >= 1
                and prefix_length + suffix_length >= 3
                and min(sizes)
                and max(sizes) <= MAX_DIFFERENT_WORDS
            ):
                stop = len(words) - suffix_length
                prefix_length -= words[prefix_length - 1] in DETERMINERS
                if words[prefix_length] in DETERMINERS or NAME.match(f" {words[prefix_length]}", 1):
                    subject = " ".join(words[prefix_length:stop])
                    subject = {"my": "mine", "our": "ours"}.get(subject, subject)
                    yield FollowUp(other, rng.choice(SUBSTITUTION_TEMPLATES).format(subject))


def _substitute_pronoun(text: str, others: list[str], rng: random.Random) -> Iterator[FollowUp]:
    names = NAME.findall(text)
    if len(names) != 1:
        return
    name = names[0].removesuffix("'s")
    is_subject = re.search(rf"\b(is|was|does|did|has|will|can) {name}(?!')\b", text, re.IGNORECASE)
    if name != names[0] or is_subject:
        pronoun = rng.choice(["he", "she"] if is_subject else ["his", "her"])
        for other in others:
            if [match.removesuffix("'s") for match in NAME.findall(other)] == [name]:
                yield FollowUp(other, text.replace(names[0], pronoun))


def _substitute_name(
    text: str, conversation: Conversation, rng: random.Random
) -> Iterator[FollowUp]:
    names = NAME.findall(text)
    if len(names) == 1:
        name = names[0].removesuffix("'s")
        for speaker in dict.fromkeys(message.speaker for message in conversation.messages):
            if speaker and speaker != name:
                yield FollowUp(
                    text.replace(name, speaker), rng.choice(SUBSTITUTION_TEMPLATES).format(names[0])
                )


def _count_common_prefix(left: list[str], right: list[str]) -> int:
    is_equal = [a.lower() == b.lower() for a, b in zip(left, right, strict=False)]
    return [*is_equal, False].index(False)
