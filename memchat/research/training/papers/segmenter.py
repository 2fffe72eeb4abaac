"""Trains the segmenter to fire on a complete statement or question, and not on its prefixes."""

import random
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from memchat.input.words import split_plain_words
from memchat.networks.papers.config import TrainingConfig
from memchat.networks.papers.memnn import MARGIN
from memchat.networks.papers.segmenter import Segmenter
from memchat.research.datasets.conversations import Conversation
from memchat.research.datasets.streams import convert_to_speech
from memchat.research.training.papers.trainer import Run, train_model

TRAINING_CONFIG = TrainingConfig(10, 0.01, steps_per_epoch=100, optimizer="adam")


def fit_segmenter(stories: Sequence[Conversation], dimensions: int, seed: int) -> Segmenter:
    task = _SegmenterTask(stories, dimensions, random.Random(seed))
    train_model(task, TRAINING_CONFIG, Run(seed, title="Training the segmenter"))
    return task.model


class _SegmenterTask:
    def __init__(
        self, stories: Sequence[Conversation], dimensions: int, rng: random.Random
    ) -> None:
        texts = [text for story in stories for text in story.texts]
        sentences = set(map(split_plain_words, texts))
        segments, signs = [], []
        remainder: list[str] = []
        for text in texts:
            words = remainder + convert_to_speech(text, rng).split()
            prefix_length = len(words) - len(split_plain_words(text))
            # "Ann took the key" is complete, so a "there" after it starts the next segment.
            ends = (
                end
                for end in range(prefix_length, len(words))
                if (*words[prefix_length:end],) in sentences
            )
            boundary = next(ends, len(words))
            segments.append(words[:boundary])
            signs.append(torch.tensor([*[-1] * (boundary - 1), 1]))
            remainder = words[boundary:]
        self.model = Segmenter(
            sorted({word for segment in segments for word in segment}), dimensions
        )
        self._word_ids = pad_sequence([*map(self.model.encode_words, segments)], batch_first=True)
        self._signs = pad_sequence(signs, batch_first=True)
        self.example_count = len(texts)

    def compute_loss(self, linear_start: bool) -> Tensor:
        indices = torch.randint(self.example_count, (TRAINING_CONFIG.batch_size,))
        scores: Tensor = self.model(self._word_ids[indices]).cumsum(1) - self.model.threshold
        signs = self._signs[indices]
        return ((MARGIN - signs * scores).relu() * signs.abs()).sum()[None]

    def compute_validation_metric(self, linear_start: bool) -> None:
        """The network that reads its segments is validated instead."""
