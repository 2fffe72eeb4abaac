"""Distils the pretrained encoder into a few layers, token by token.

The student starts as the teacher's lowest layers. A linear projection of its last layer learns the
teacher's centred token vectors. Auxiliary heads, discarded afterwards, make that same layer encode
what the classifiers need: intent, question type, tags and word classes.
"""

import random
from collections import ChainMap
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from tokenizers import Tokenizer
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, cosine_similarity, cross_entropy
from tqdm import tqdm

from memchat.inference import pretrained
from memchat.inference.bert import PADDING_ID, PROJECTION_PREFIX, Bert
from memchat.inference.config import EncoderConfig
from memchat.inference.t5 import Weights
from memchat.input.embeddings import format_prefix
from memchat.input.question_type import QuestionType
from memchat.input.slot import INTENTS
from memchat.input.tagging import Tag, WordClass
from memchat.research.training.config import DistillationConfig
from memchat.research.training.optimization import ScheduledOptimizer
from memchat.research.training.progress import TrainingProgress
from memchat.research.training.utterances import IGNORED, Utterance

MAX_TOKENS = 128
UTTERANCES_PER_BATCH = 192
NORM_LOSS_WEIGHT = 0.2  # a word is the mean of its tokens, so their norms matter too


class _LabeledBatch(NamedTuple):
    token_ids: Tensor
    intents: Tensor
    question_types: Tensor
    tags: Tensor
    word_classes: Tensor  # one for each token that is not padding


class _Student(nn.Module):
    def __init__(self, config: EncoderConfig, weights: Weights, head_count: int) -> None:
        super().__init__()
        assert config.student_layers is not None
        self._layer_count = config.student_layers
        self._head_count = head_count
        prefixes = tuple(f"encoder.layer.{index}." for index in range(self._layer_count))
        self._frozen = {key: weights[key] for key in weights if key.startswith("embed")}
        size = config.dimensions
        initial = {key: weights[key] for key in weights if key.startswith(prefixes)} | {
            f"{PROJECTION_PREFIX}.weight": torch.zeros(size, 2 * size).normal_(std=0.005),
            f"{PROJECTION_PREFIX}.bias": torch.zeros(size),
        }
        self._keys = list(initial)
        self.weights = nn.ParameterList(nn.Parameter(value.clone()) for value in initial.values())
        self.head_sizes = [len(INTENTS), len(QuestionType), len(Tag)]
        self.utterance_head = nn.Linear(size, sum(self.head_sizes))
        self.token_head = nn.Linear(size, len(WordClass))

    def get_named_weights(self) -> dict[str, Tensor]:
        return dict(zip(self._keys, self.weights, strict=True))

    def build_model(self) -> Bert:
        weights = ChainMap(self.get_named_weights(), self._frozen)
        return Bert(weights, self._layer_count, self._head_count, torch.float32)


def distill_encoder(
    encoder: EncoderConfig,
    config: DistillationConfig,
    texts: Sequence[str],
    utterances: Sequence[Utterance],
    device: torch.device,
    progress_file: Path,
    rng: random.Random,
) -> dict[str, Tensor]:
    """`texts` include their prefixes. Returns the student's weights."""
    tokenizer = pretrained.load_encoder_tokenizer(encoder)
    tokenizer.no_padding()
    tokenizer.enable_truncation(MAX_TOKENS)
    is_cuda = device.type == "cuda"
    pretrained_weights, layer_count, head_count = pretrained.read_bert_weights(encoder)
    weights = {key: value.to(device) for key, value in pretrained_weights.items()}
    teacher = Bert(weights, layer_count, head_count, torch.float16 if is_cuda else torch.float32)
    student = _Student(encoder, weights, head_count).to(device)
    sequences = [encoding.ids for encoding in tokenizer.encode_batch_fast(list(texts))]
    batches = _batch_sequences(sequences, config.tokens_per_batch, rng)
    labeled_batches = _batch_utterances(utterances, tokenizer, encoder, rng)
    with torch.no_grad():
        sample = _pad_sequences(rng.sample(sequences, min(len(sequences), 256))).to(device)
        mean = list(teacher.run_layers(sample))[-1].float().mean(0)
    optimizer = ScheduledOptimizer(student.parameters(), config.learning_rate, config.steps)
    progress = TrainingProgress(progress_file, student, optimizer)
    for step in (bar := tqdm(progress.list_steps(), "Distilling", config.steps, mininterval=10)):
        token_ids = batches[step % len(batches)].to(device)
        labeled = labeled_batches[step % len(labeled_batches)]
        with torch.no_grad():
            targets = list(teacher.run_layers(token_ids))[-1].float() - mean
        with torch.autocast(device.type, torch.bfloat16, enabled=is_cuda):
            model = student.build_model()
            outputs = list(model.run_layers(token_ids))[-1].float()
            task_loss = _compute_task_loss(
                student, model, _LabeledBatch(*(t.to(device) for t in labeled))
            )
        distance = 1 - cosine_similarity(outputs, targets).mean()
        squared_error = (outputs - targets).square().mean() / targets.square().mean()
        optimizer.step(distance + NORM_LOSS_WEIGHT * squared_error + config.task_weight * task_loss)
        if progress.save_if_due() or step % 200 == 0:
            bar.set_postfix(distance=distance.item(), task_loss=task_loss.item(), refresh=False)
    weights = {key: value.detach().cpu() for key, value in student.get_named_weights().items()}
    weights[f"{PROJECTION_PREFIX}.bias"] += mean.cpu()
    return weights


def _compute_task_loss(student: _Student, model: Bert, batch: _LabeledBatch) -> Tensor:
    states = list(model.run_layers(batch.token_ids))[-2]
    mask = batch.token_ids != PADDING_ID
    padded = states.new_zeros(*mask.shape, states.shape[-1]).masked_scatter(mask[..., None], states)
    means = nn.functional.dropout(padded.sum(1) / mask.sum(1, keepdim=True), 0.1)
    intents, types, tags = student.utterance_head(means).float().split(student.head_sizes, -1)
    tag_losses = binary_cross_entropy_with_logits(tags, batch.tags.clamp(min=0), reduction="none")
    losses = (
        cross_entropy(intents, batch.intents, reduction="sum", label_smoothing=0.02),
        cross_entropy(types, batch.question_types, reduction="sum", label_smoothing=0.02),
        (tag_losses * (batch.tags != IGNORED)).sum(),
        0.3
        * cross_entropy(student.token_head(states).float(), batch.word_classes, reduction="sum"),
    )
    return torch.stack(losses).sum() / len(mask)


def _batch_sequences(
    sequences: Sequence[list[int]], tokens_per_batch: int, rng: random.Random
) -> list[Tensor]:
    def split_by_length() -> Iterator[list[list[int]]]:
        batch: list[list[int]] = []
        for sequence in sorted(sequences, key=lambda ids: len(ids) * rng.uniform(0.85, 1.15)):
            batch.append(sequence)
            if len(batch) * len(sequence) >= tokens_per_batch:
                yield batch
                batch = []
        yield from [batch] if batch else []

    batches = list(map(_pad_sequences, split_by_length()))
    return rng.sample(batches, len(batches))


def _batch_utterances(
    utterances: Sequence[Utterance], tokenizer: Tokenizer, config: EncoderConfig, rng: random.Random
) -> list[_LabeledBatch]:
    shuffled, batches = rng.sample(utterances, len(utterances)), []
    for start in range(0, len(shuffled), UTTERANCES_PER_BATCH):
        items = shuffled[start : start + UTTERANCES_PER_BATCH]
        prefixes = [format_prefix(config, item.speaker, item.is_query) for item in items]
        encodings = tokenizer.encode_batch(
            [p + i.text for p, i in zip(prefixes, items, strict=True)]
        )
        word_classes = [
            item.get_word_class(token_start - len(prefix))
            if token_start >= len(prefix)
            else IGNORED
            for item, prefix, encoding in zip(items, prefixes, encodings, strict=True)
            for token_start, _ in encoding.offsets
        ]
        batches.append(
            _LabeledBatch(
                _pad_sequences([encoding.ids for encoding in encodings]),
                torch.tensor([item.intent_index for item in items]),
                torch.tensor([item.question_type_index for item in items]),
                torch.tensor([item.tag_targets for item in items]),
                torch.tensor(word_classes),
            )
        )
    return batches


def _pad_sequences(sequences: Sequence[list[int]]) -> Tensor:
    padded = np.full((len(sequences), max(map(len, sequences))), PADDING_ID, np.int64)
    for row, sequence in zip(padded, sequences, strict=True):
        row[: len(sequence)] = sequence
    return torch.from_numpy(padded)
