"""Classifies an utterance as a question, a statement or a kind of small talk."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from memchat.input.encodings import encode_bag_of_words, encode_with_positions
from memchat.input.slot import BASIC_INTENTS, Intent

QUESTION_INTENTS: tuple[Intent, ...] = ("asks", "clock")
STATEMENT_INTENTS: tuple[Intent, ...] = ("tells", "remind")


class IntentPrediction(NamedTuple):
    question_probability: float
    statement_probability: float
    intent: Intent
    intent_probability: float


def compute_sentence_features(embeddings: Tensor, mask: Tensor) -> Tensor:
    """Returns [sentences, 4d] from token embeddings and a [sentences, tokens] mask.

    The features are the mean, the position-encoded mean, the first token and the last token.
    """
    positions = mask.cumsum(-1)
    lengths = positions[..., -1:].clamp(min=1)
    features = [
        encode_bag_of_words(embeddings, mask) / lengths,
        encode_with_positions(embeddings, mask) / lengths,
        encode_bag_of_words(embeddings, mask & (positions == 1)),
        encode_bag_of_words(embeddings, mask & (positions == lengths)),
    ]
    return torch.cat(features, -1)


def build_classifier_head(input_size: int, hidden_size: int, class_count: int) -> nn.Sequential:
    return nn.Sequential(
        nn.LayerNorm(input_size),
        nn.Dropout(0.2),
        nn.Linear(input_size, hidden_size),
        nn.GELU(),
        nn.Linear(hidden_size, class_count),
    )


class IntentClassifier(nn.Module):
    """`intents` lists the classes in order of priority."""

    def __init__(
        self, dimensions: int, hidden_size: int = 64, intents: Sequence[Intent] = BASIC_INTENTS
    ) -> None:
        super().__init__()
        self.intents = intents
        self.layers = build_classifier_head(4 * dimensions, hidden_size, len(intents))

    def forward(self, features: Tensor) -> Tensor:
        """Returns each sentence's probability of each intent."""
        logits: Tensor = self.layers(features)
        return logits.softmax(-1)

    def aggregate_intents(self, sentence_probabilities: Tensor) -> IntentPrediction:
        """An utterance has the highest-priority intent that any of its sentences has."""
        intent = self.intents[int(sentence_probabilities.argmax(-1).min())]
        maxima = dict(zip(self.intents, sentence_probabilities.amax(0).tolist(), strict=True))
        question = max(maxima.get(name, 0.0) for name in QUESTION_INTENTS)
        statement = max(maxima.get(name, 0.0) for name in STATEMENT_INTENTS)
        return IntentPrediction(question, statement, intent, maxima[intent])
