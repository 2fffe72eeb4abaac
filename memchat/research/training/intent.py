"""Trains the intent classifier. Labels are for whole utterances, not for their sentences."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from memchat.input.intent import IntentClassifier
from memchat.input.slot import Intent
from memchat.research.training.optimization import minimize_loss


def fit_classifier(
    classifier: IntentClassifier,
    features: Sequence[Tensor],
    intents: Sequence[Intent],
    step_count: int,
    device: torch.device | None = None,
) -> None:
    """Each of `features` is [sentences, d]."""
    sentences = pad_sequence(list(features), batch_first=True).to(device)
    labels = torch.tensor([classifier.intents.index(intent) for intent in intents], device=device)
    classes = torch.arange(len(classifier.intents), device=device)

    def compute_loss(rows: Tensor) -> Tensor:
        inputs, targets = sentences[rows].float(), labels[rows, None, None]
        probabilities = classifier(inputs) * inputs.any(-1, True)  # [B, sentences, intents]
        # Some sentence has the target intent, and none has an intent of higher priority.
        target_probability = (probabilities * (classes == targets)).amax((1, 2))
        higher_probability = (probabilities * (classes < targets)).sum(-1).amax(1)
        likelihood: Tensor = (target_probability + 1e-4) * (1.0001 - higher_probability)
        return -likelihood.log().mean()

    minimize_loss(classifier, compute_loss, len(labels), step_count, device)
