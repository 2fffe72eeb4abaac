"""Trains MemN2N with the answers as its only supervision."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad
from torch.nn.utils.rnn import pad_sequence

from memchat.input.words import split_plain_words
from memchat.networks.checkpoint import Checkpoint
from memchat.networks.papers.config import Preset
from memchat.networks.papers.memn2n import MemN2N, MemN2NConfig
from memchat.networks.papers.tokenizer import SubwordTokenizer
from memchat.research.datasets.conversations import Conversation, LabeledQuestion
from memchat.research.training.papers.trainer import Run

MAX_NEGATIVE_ANSWERS = 500  # the most frequent words are negatives for every question


class Examples(NamedTuple):
    """Questions and memories are rows of `sentences`. Row 0 is the empty slot."""

    sentences: Tensor
    questions: Tensor
    memories: Tensor
    labels: Tensor


def get_answer_text(question: LabeledQuestion) -> str | None:
    """As in the paper, a list is one entry of the vocabulary."""
    return ",".join(question.answer).casefold() or None


class MemN2NTask:
    def __init__(
        self,
        training: Sequence[Conversation],
        validation: Sequence[Conversation],
        preset: Preset[MemN2NConfig],
        run: Run,
    ) -> None:
        self._training_config, self._device = preset.training, run.device
        labelled = [question for story in training for question in story.questions]
        word_counts = Counter(
            word
            for story in training
            for message in story.messages
            for word in split_plain_words(message.text)
        )
        frequent_words = [word for word, _ in word_counts.most_common(MAX_NEGATIVE_ANSWERS)]
        self.answers = list(dict.fromkeys([None, *map(get_answer_text, labelled), *frequent_words]))
        answer_texts = [answer for answer in self.answers if answer]
        texts = sorted({text for story in training for text in story.texts}.union(answer_texts))
        self.tokenizer = SubwordTokenizer.train(
            texts, [answer for answer in answer_texts if "," in answer]
        )
        self._answer_token_ids = self.tokenizer(self.answers).to(run.device)
        self._memory_size = min(
            preset.model.memory_size, max(question.position for question in labelled)
        )
        self._training, self._validation = (
            self.build_examples(training),
            self.build_examples(validation),
        )
        width = self._training.sentences.shape[1] + 1
        config = replace(
            preset.model,
            memory_size=self._memory_size,
            token_count=self.tokenizer.token_count,
            sentence_width=width,
        )
        self.model = MemN2N(config, run.restart_count).to(run.device)
        self.example_count = len(labelled)
        self._closed_answers = {
            answer
            for story in training
            for answer in set(map(get_answer_text, story.questions)).difference(
                *(split_plain_words(message.text) for message in story.messages)
            )
            if answer
        }

    def save_extras(self, checkpoint: Checkpoint, restart: int) -> dict[str, Any]:
        return {"closed_answers": sorted(self._closed_answers)}

    def build_examples(self, stories: Sequence[Conversation]) -> Examples:
        sentence_ids: dict[str, int] = {}
        answer_ids = {answer: label for label, answer in enumerate(self.answers)}
        questions, memories, labels = [], [], []
        for story in stories:
            rows = [
                sentence_ids.setdefault(message.text, 1 + len(sentence_ids))
                for message in story.messages
            ]
            for question in story.questions:
                questions.append(
                    sentence_ids.setdefault(question.phrasings[0], 1 + len(sentence_ids))
                )
                memories.append(torch.tensor(rows[: question.position][::-1][: self._memory_size]))
                labels.append(answer_ids.get(get_answer_text(question), -1))
        sentences = self.tokenizer([" ".join(split_plain_words(text)) for text in sentence_ids])
        tensors = (
            pad(sentences, (0, 0, 1, 0)),
            torch.tensor(questions),
            pad_sequence(memories, batch_first=True),
            torch.tensor(labels),
        )
        return Examples(*(tensor.to(self._device) for tensor in tensors))

    def compute_loss(self, linear_start: bool) -> Tensor:
        rows = torch.randint(
            self.example_count, (self._training_config.batch_size,), device=self._device
        )
        scores = self.compute_scores(
            self._training, rows, linear_start, self._training_config.empty_memory_fraction
        )
        targets = self._training.labels[rows].expand(len(scores), -1)
        return -scores.log_softmax(-1).gather(2, targets[..., None]).sum((1, 2))

    def compute_validation_metric(self, linear_start: bool) -> Tensor:
        return self._compute_error_rates(self._validation, linear_start)

    def compute_error_rates(self, stories: Sequence[Conversation]) -> list[float]:
        """Returns each restart's percentage."""
        return self._compute_error_rates(self.build_examples(stories)).tolist()

    def select_best_restart(self) -> int:
        """By training error, as in the paper, and then by validation error."""
        errors = [
            self._compute_error_rates(split).tolist()
            for split in (self._training, self._validation)
        ]
        return min(
            range(len(errors[0])), key=lambda restart: (errors[0][restart], errors[1][restart])
        )

    def compute_scores(
        self,
        examples: Examples,
        rows: Tensor,
        linear: bool = False,
        empty_memory_fraction: float = 0.0,
    ) -> Tensor:
        memories = examples.memories[rows]
        memory_counts = memories.count_nonzero(1)[:, None]
        memories = memories[:, : int(memory_counts.max())]
        ages = (
            self._sample_ages(memory_counts, memories.shape[1], empty_memory_fraction)
            if empty_memory_fraction
            else None
        )
        question = examples.sentences[examples.questions[rows]]
        u, _ = self.model(question, examples.sentences[memories], ages, linear)
        return self.model.score_answers(u, self._answer_token_ids)

    def _sample_ages(self, memory_counts: Tensor, slot_count: int, fraction: float) -> Tensor:
        """Returns the ages after inserting up to `fraction` more memories, all empty."""
        ages = torch.arange(slot_count, device=self._device)
        random_values = torch.rand(
            len(memory_counts), 2 + int(fraction * slot_count), device=self._device
        )
        gap_counts = (random_values[:, :1] * ((fraction * memory_counts).ceil() + 1)).floor()
        gap_positions = (random_values[:, 1:] * (memory_counts + 1)).floor()
        gap_positions.masked_fill_(ages[: gap_positions.shape[1]] >= gap_counts, slot_count)
        return (ages + (gap_positions[..., None] <= ages).sum(1)).clamp(max=self._memory_size - 1)

    def _compute_error_rates(self, examples: Examples, linear: bool = False) -> Tensor:
        is_incorrect = [
            self.compute_scores(examples, rows, linear).argmax(-1) != examples.labels[rows]
            for rows in torch.arange(len(examples.labels), device=self._device).split(128)
        ]
        return 100 * torch.cat(is_incorrect, 1).float().mean(1)
