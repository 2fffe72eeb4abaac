"""Trains the reader's low-rank adapter on the model's device, and resumes after an interrupt."""

import random
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy
from tqdm import tqdm

from memchat.inference.interface import START_TOKEN_ID
from memchat.inference.t5 import MASK_LOGIT, T5, Weights
from memchat.research.training.config import AdapterConfig
from memchat.research.training.optimization import ScheduledOptimizer
from memchat.research.training.progress import TrainingProgress
from memchat.research.training.reader_targets import TrainingExample

# A step is split into micro-batches. On a CPU, small ones stay in the cache.
TOKENS_PER_MICRO_BATCH = {"cpu": 1_024, "cuda": 32_768}
# The fraction of each kind's examples in an epoch, if not all. Their loss is soon near zero.
SAMPLING_RATES = {"verbatim": 0.5, "speaker": 0.7, "fact": 0.8, "follow-up": 0.6}


def fit_adapter(
    model: T5,
    examples: Sequence[TrainingExample],
    config: AdapterConfig,
    initial_adapter: Weights | None,
    progress_path: Path,
    rng: random.Random,
) -> dict[str, Tensor]:
    for projection in model.get_adapted_projections().values():
        projection.add_adapter(config.rank)
    if initial_adapter:
        model.load_state_dict(initial_adapter)
    batches = list(islice(_generate_batches(examples, config.tokens_per_batch, rng), config.steps))
    examples_per_step = sum(map(len, batches)) / config.steps
    optimizer = ScheduledOptimizer(model.parameters(), config.learning_rate, config.steps)
    progress = TrainingProgress(progress_path, model, optimizer)
    micro_batch_tokens = TOKENS_PER_MICRO_BATCH.get(model.device.type, config.tokens_per_batch)
    average_loss = torch.zeros((), device=model.device)
    for step in (bar := tqdm(progress.list_steps(), "Training the reader", mininterval=10)):
        for micro_batch in _split_by_tokens(batches[step], micro_batch_tokens):
            loss = compute_answer_loss(model, micro_batch) / examples_per_step
            loss.backward()
            average_loss += 0.01 * loss.detach()
        average_loss *= 0.99
        optimizer.apply_gradients()
        if progress.save_if_due() or step % 50 == 0:
            bar.set_postfix(loss=average_loss.item(), refresh=False)
    return dict(model.state_dict())


def compute_answer_loss(model: T5, examples: Sequence[TrainingExample]) -> Tensor:
    """Summed cross-entropy, with each softmax restricted to the tokens that the grammar allows."""
    to_tensor = partial(torch.as_tensor, dtype=torch.long, device=model.device)
    width = -(-max(len(example.prompt) for example in examples) // 8) * 8  # for fused attention
    prompts = np.zeros((len(examples), width), np.int64)
    for row, example in zip(prompts, examples, strict=True):
        row[: len(example.prompt)] = example.prompt
    # Answers differ so much in length that they are packed into one sequence, with no padding.
    answers = [example.answer for example in examples]
    decoder_inputs = np.concatenate([[START_TOKEN_ID, *ids[:-1].tolist()] for ids in answers])
    allowed_ids = np.concatenate([example.allowed_token_ids for example in examples])
    allowed_counts = np.concatenate([example.allowed_counts for example in examples])
    vocabulary, columns = np.unique(allowed_ids, return_inverse=True)
    prompt_ids, input_ids, sequence_ids, vocabulary_ids, mask_rows, mask_columns, targets = map(
        to_tensor,
        (
            prompts,
            decoder_inputs[None],
            np.repeat(np.arange(len(answers)), [*map(len, answers)]),
            vocabulary.astype(np.int64),
            np.repeat(np.arange(len(allowed_counts)), allowed_counts),
            columns,
            np.searchsorted(vocabulary, np.concatenate(answers)),
        ),
    )
    positions = torch.arange(len(sequence_ids), device=model.device)
    distances = (positions[:, None] - positions).clamp(min=-1)
    distances = distances.masked_fill(sequence_ids[:, None] != sequence_ids, -1)
    states = model.decode(
        model.encode(prompt_ids).pack_sequences(sequence_ids), input_ids, distances
    )[0]
    logits = model.compute_logits(states, vocabulary_ids)
    mask = torch.full_like(logits, MASK_LOGIT).index_put(
        (mask_rows, mask_columns), logits.new_zeros(())
    )
    return cross_entropy(logits + mask, targets, reduction="sum")


def _generate_batches(
    examples: Sequence[TrainingExample], tokens_per_batch: int, rng: random.Random
) -> Iterator[list[TrainingExample]]:
    """Yields batches indefinitely, bucketed by prompt length to minimize padding."""
    while True:
        sampled = [item for item in examples if rng.random() < SAMPLING_RATES.get(item.kind, 1)]
        sampled.sort(key=lambda example: len(example.prompt) * rng.uniform(0.95, 1.05))
        batches = list(_split_by_tokens(sampled, tokens_per_batch))
        yield from rng.sample(batches, len(batches))


def _split_by_tokens(
    examples: Sequence[TrainingExample], max_tokens: int
) -> Iterator[list[TrainingExample]]:
    """An answer token counts several times, since packed cross-attention is quadratic."""
    batch: list[TrainingExample] = []
    token_count = 0
    for example in examples:
        cost = len(example.prompt) + 8 * len(example.answer)
        if batch and token_count + cost > max_tokens:
            yield batch
            batch, token_count = [], 0
        batch.append(example)
        token_count += cost
    yield from [batch] if batch else []
