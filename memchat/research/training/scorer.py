"""Trains O's scorer to select a missing support at each hop, or to stop if there is none."""

import random
from collections.abc import Sequence
from itertools import batched
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from tqdm import tqdm

from memchat.networks.default.components import Components
from memchat.networks.default.routing import create_search
from memchat.output.features import ScorerFeatures, collate_features
from memchat.output.scorer import Scorer
from memchat.research.training.optimization import ScheduledOptimizer
from memchat.research.training.replay import RetrievalState

BATCH_SIZE = 128
# Interpolating towards the first phase's weights generalizes better to other people's chats.
FIRST_PHASE_WEIGHT = 0.2
EXPLORATION_RATE = 0.1  # so that it learns to recover from a wrong hop
POINTWISE_LOSS_WEIGHT = 0.3


class HopExample(NamedTuple):
    features: list[np.ndarray]  # the fields of ScorerFeatures
    target_mask: np.ndarray  # the candidates that are missing supports


def collect_hops(state: RetrievalState, components: Components) -> list[HopExample]:
    if state.event.label.kind in ("agenda", "free", "todo", "about"):  # these bypass the scorer
        return []
    search, rng = create_search(components, state.resolved, state.index), state.rng
    missing_ids = [memory.id for memory in state.gold.values()]
    hops = []
    while not search.is_exhausted and len(search.supports) < search.config.max_hops:
        features, order = search.extract_features()
        message_ids = [search.candidates.slots[index].message_id for index in order]
        target_mask = np.isin(message_ids, missing_ids)
        hops.append(HopExample([tensor.numpy() for tensor in features], target_mask))
        if not target_mask.any() or state.event.is_search:
            break
        negatives = features.is_selectable.numpy() & ~target_mask
        if negatives.any() and rng.random() < EXPLORATION_RATE:
            row = int(np.where(negatives, features.slot_features[:, 0].numpy(), -1).argmax())
        else:
            available_ids = [message_id for message_id in missing_ids if message_id in message_ids]
            selected_id = available_ids[0] if rng.random() < 0.4 else rng.choice(available_ids)
            missing_ids = [message_id for message_id in missing_ids if message_id != selected_id]
            row = message_ids.index(selected_id)
        search.add_support(order[row])
    return hops


def fit_scorer(
    scorer: Scorer,
    base_hops: Sequence[HopExample],
    hard_hops: Sequence[HopExample],
    rng: random.Random,
) -> None:
    _train_epochs(scorer, base_hops, rng, epoch_count=5, learning_rate=6e-3)
    first_phase = [weight.detach().clone() for weight in scorer.parameters()]
    _train_epochs(scorer, [*base_hops, *hard_hops], rng, epoch_count=3, learning_rate=3e-3)
    for weight, first_weight in zip(scorer.parameters(), first_phase, strict=True):
        weight.detach().lerp_(first_weight, FIRST_PHASE_WEIGHT)


def _train_epochs(
    scorer: Scorer,
    hops: Sequence[HopExample],
    rng: random.Random,
    epoch_count: int,
    learning_rate: float,
) -> None:
    collated = _create_batches(hops, rng)
    batches = [batch for _ in range(epoch_count) for batch in rng.sample(collated, len(collated))]
    parameters = scorer.train().parameters()
    optimizer = ScheduledOptimizer(parameters, learning_rate, len(batches), weight_decay=0.05)
    for batch in tqdm(batches, desc="Training the scorer", mininterval=10):
        optimizer.step(compute_hop_loss(scorer, batch))
    scorer.eval()


def compute_hop_loss(scorer: Scorer, batch: HopExample) -> Tensor:
    device = next(scorer.parameters()).device
    features, target_mask = (
        ScorerFeatures(*(torch.from_numpy(a).to(device) for a in batch.features)),
        torch.from_numpy(batch.target_mask).to(device),
    )
    logits, pointwise_logits = scorer(features)
    should_stop = ~target_mask.any(1, keepdim=True)
    loss = _compute_cross_entropy(logits, torch.cat([target_mask, should_stop], 1))
    return loss + POINTWISE_LOSS_WEIGHT * _compute_cross_entropy(pointwise_logits, target_mask)


def _compute_cross_entropy(logits: Tensor, target_mask: Tensor) -> Tensor:
    log_likelihoods = (logits.log_softmax(-1) * target_mask).sum(1)
    return -(log_likelihoods / target_mask.sum(1).clamp(min=1)).mean()


def _create_batches(hops: Sequence[HopExample], rng: random.Random) -> list[HopExample]:
    """Buckets the hops by size, to minimize padding."""

    def compute_sort_key(hop: HopExample) -> tuple[int, float]:
        slot_count, word_count = hop.features[0].shape
        return slot_count // 24, word_count * rng.uniform(0.5, 1.5)

    ordered = sorted(hops, key=compute_sort_key)
    return list(map(_collate_hops, batched(ordered, BATCH_SIZE, strict=False)))


def _collate_hops(hops: Sequence[HopExample]) -> HopExample:
    features = collate_features(
        [ScorerFeatures(*map(torch.from_numpy, hop.features)) for hop in hops]
    )
    target_mask = pad_sequence([torch.from_numpy(hop.target_mask) for hop in hops], True)
    return HopExample([tensor.numpy() for tensor in features], target_mask.numpy())
