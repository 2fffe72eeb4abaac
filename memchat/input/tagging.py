"""Tags what a text does (plans, assigns, amends, agrees) and what its time expressions mean."""

from datetime import date
from enum import IntEnum
from typing import NamedTuple

import torch
from torch import Tensor, nn

from memchat.input.embeddings import EncodedText
from memchat.input.intent import build_classifier_head
from memchat.input.time.mentions import TimeMention, find_time_mentions
from memchat.input.time.period import Direction, Period
from memchat.input.words import find_words

HIDDEN_SIZE = 64


class Tag(IntEnum):
    EVENT = 0  # announces something that will happen
    TASK = 1
    UPDATE = 2  # moves, cancels or finishes an event or a task
    AGREEMENT = 3  # says yes to a request for confirmation


class WordClass(IntEnum):
    OTHER = 0
    PAST_TIME = 1
    FUTURE_TIME = 2
    SECOND_QUESTION = 3  # the first word of the second question in a line


class DirectedMention(NamedTuple):
    mention: TimeMention
    direction: Direction

    def resolve(self, today: date) -> Period | None:
        return self.mention.resolve(today, self.direction)


class Tagger(nn.Module):
    def __init__(self, dimensions: int) -> None:
        super().__init__()
        self.sentence_head = build_classifier_head(4 * dimensions, HIDDEN_SIZE, len(Tag))
        self.word_head = build_classifier_head(dimensions, HIDDEN_SIZE, len(WordClass))

    @torch.no_grad()
    def predict_tags(self, encoded: EncodedText) -> dict[Tag, float]:
        """The probability that some sentence has each tag."""
        logits: Tensor = self.sentence_head(encoded.sentence_features)
        return dict(zip(Tag, logits.amax(0).sigmoid().tolist(), strict=True))

    def select_time_mentions(self, text: str, encoded: EncodedText) -> list[DirectedMention]:
        """The grammar's candidates that are times in this context."""
        if not (mentions := find_time_mentions(text)):
            return []
        probabilities, spans, selected = self._classify_words(encoded), find_words(text), []
        for mention in mentions:
            rows = [
                row for row, span in enumerate(spans) if mention.start <= span[0] < mention.stop
            ]
            other, past, future, _ = probabilities[rows].mean(0).tolist()
            if other < 0.8:  # a candidate is seldom wrong, so doubt counts in its favour
                selected.append(DirectedMention(mention, "past" if past > future else "future"))
        return selected

    def split_questions(self, text: str, encoded: EncodedText) -> list[str]:
        """Returns the one or two questions in `text`."""
        probabilities = self._classify_words(encoded)[1:, WordClass.SECOND_QUESTION]
        if probabilities.sum() < 0.6:
            return [text]
        start, _ = find_words(text)[1 + int(probabilities.argmax())]
        return [text[:start].rstrip(" ,;"), text[start:]]

    @torch.no_grad()
    def _classify_words(self, encoded: EncodedText) -> Tensor:
        logits: Tensor = self.word_head(encoded.word_features)
        return logits.softmax(-1)
