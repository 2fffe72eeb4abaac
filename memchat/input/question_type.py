"""Classifies a question by the kind of reply that it needs, and tags its subject."""

from collections.abc import Sequence
from enum import IntEnum, StrEnum
from typing import NamedTuple

import torch
from torch import Tensor, nn

from memchat.inference.config import EncoderConfig
from memchat.input.embeddings import EncodedText
from memchat.input.intent import build_classifier_head
from memchat.input.slot import Ids

# Below this a question is PLAIN. These types change what is asked, so misrouting is costly.
MIN_TYPE_PROBABILITY = 0.8
MIN_AGGREGATE_PROBABILITY = 0.2  # this type only gives R more passages


class QuestionType(StrEnum):
    """The values name the files in corpora/questions/."""

    PLAIN = "plain"
    FOLLOW_UP = "follow-up"
    LISTING = "survey"
    DURATION = "span"
    AGGREGATE = "aggregate"  # a total, count, list or comparison
    AGENDA = "agenda"
    TASKS = "tasks"


class WordRole(IntEnum):
    """In "what have I told you about the boat", "I" is ASKER and "boat" is SUBJECT."""

    OTHER = 0
    SUBJECT = 1
    ASKER = 2


class QuestionAnalysis(NamedTuple):
    type: QuestionType
    probability: float
    subject: Ids
    is_about_asker: bool

    def apply_follow_up(self, follow_up: QuestionAnalysis) -> QuestionAnalysis:
        """A follow-up like "and Ben?" changes the subject, while "and today?" keeps it."""
        if len(follow_up.subject) or follow_up.is_about_asker:
            return self._replace(subject=follow_up.subject, is_about_asker=follow_up.is_about_asker)
        return self


class QuestionTypeClassifier(nn.Module):
    def __init__(
        self, encoder: EncoderConfig, types: Sequence[QuestionType] = tuple(QuestionType)
    ) -> None:
        super().__init__()
        self.types = types
        self.type_head = build_classifier_head(4 * encoder.classifier_dimensions, 32, len(types))
        self.role_head = build_classifier_head(encoder.dimensions, 32, len(WordRole))

    @torch.no_grad()
    def forward(self, question: EncodedText) -> QuestionAnalysis:
        question_type, probability = self.predict_type(question.sentence_features[-1])
        roles = self.role_head(question.embeddings).argmax(-1).numpy()
        subject = question.word_ids[roles == WordRole.SUBJECT]
        return QuestionAnalysis(question_type, probability, subject, WordRole.ASKER in roles)

    def predict_type(self, sentence_features: Tensor) -> tuple[QuestionType, float]:
        values = self.type_head(sentence_features).softmax(-1).tolist()
        probabilities = dict(zip(self.types, values, strict=True))
        best = max(probabilities, key=probabilities.__getitem__)
        is_schedule = best in (QuestionType.AGENDA, QuestionType.TASKS)
        if probabilities[best] < (0.5 if is_schedule else MIN_TYPE_PROBABILITY):
            is_aggregate = probabilities.get(QuestionType.AGGREGATE, 0) >= MIN_AGGREGATE_PROBABILITY
            best = QuestionType.AGGREGATE if is_aggregate else QuestionType.PLAIN
        return best, probabilities[best]
