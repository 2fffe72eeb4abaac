"""s_O([question, supports so far], memory): late interaction, with a learned stop."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize, pad, relu

from memchat.generalization.quantizer import unpack_binary_embeddings
from memchat.output.features import SLOT_FEATURES, WORD_FEATURES, ScorerFeatures

WEIGHTING_HEAD_COUNT = 3  # softmax weightings of the query's words
KERNEL_COUNT = 4  # functions of a word's similarity to a slot
MATCH_FEATURE_COUNT = 2 * (KERNEL_COUNT * (WEIGHTING_HEAD_COUNT + 1) + 1)
LISTWISE_HEAD_COUNT = 4  # each can detect a later match: by the same speaker, on the same topic...
SUMMARY_SIZE = 12
MASK_LOGIT = -1e4


class Scorer(nn.Module):
    def __init__(self, dimensions: int, hidden_size: int = 128, projection_size: int = 16) -> None:
        super().__init__()
        slot_size, listwise_size = projection_size // 2, 4 * LISTWISE_HEAD_COUNT
        # Low-rank projections: enough capacity for "a name" or "asks when", but not for topics.
        self.word_projection = nn.Linear(dimensions, projection_size)
        self.question_projection = nn.Linear(dimensions, projection_size)
        self.slot_projection = nn.Linear(dimensions, slot_size)
        self.dropout = nn.Dropout(0.1)
        self.term_weighting = _build_mlp(
            2 * projection_size + WORD_FEATURES, hidden_size, WEIGHTING_HEAD_COUNT + 1
        )
        pointwise_size = 2 * MATCH_FEATURE_COUNT + SLOT_FEATURES + projection_size + slot_size
        self.pointwise_mlp = _build_mlp(pointwise_size, hidden_size, hidden_size)
        self.summary = nn.Linear(hidden_size, SUMMARY_SIZE)
        context_size = hidden_size + 4 * SUMMARY_SIZE + listwise_size
        self.context_mlp = _build_mlp(context_size, hidden_size, hidden_size)
        self.refinement = nn.Linear(hidden_size, LISTWISE_HEAD_COUNT)
        self.output_head = _build_mlp(hidden_size + listwise_size, hidden_size // 2, 1)
        self.stop_head = _build_mlp(2 * hidden_size + projection_size, hidden_size, 1)

    def forward(self, features: ScorerFeatures) -> tuple[Tensor, Tensor]:
        """Returns [B, C + 1] logits for the slots and for stopping, and [B, C] pointwise logits."""
        words = unpack_binary_embeddings(features.word_signs)  # [B, U, d]
        question = normalize((words * features.in_question.unsqueeze(-1)).sum(1))
        question = self._project_embeddings(self.question_projection, question)
        words = self._project_embeddings(self.word_projection, words)
        term_weights = self.term_weighting(
            _concatenate_features(words, features.word_features.float(), broadcast=question)
        )
        matches = _compute_match_features(features, term_weights)  # [B, C, MATCH_FEATURE_COUNT]
        margins = matches - matches.masked_fill(~features.is_selectable.unsqueeze(-1), 0).amax(
            1, True
        )
        slots = unpack_binary_embeddings(features.slot_signs)
        slots = self._project_embeddings(self.slot_projection, slots)
        slot_features = features.slot_features.float()
        state = self.pointwise_mlp(
            _concatenate_features(matches, margins, slot_features, slots, broadcast=question)
        )

        summary = self.summary(state)
        pointwise_logits = summary[..., 0].masked_fill(~features.is_selectable, MASK_LOGIT)
        listwise = _compute_listwise_features(summary[..., :LISTWISE_HEAD_COUNT], features)
        neighbors = _gather_neighbor_summaries(summary, features.follows)
        state = state + self.context_mlp(_concatenate_features(state, *neighbors, listwise))
        refined = self.refinement(state)
        listwise = _compute_listwise_features(refined, features)
        output = self.output_head(_concatenate_features(state, listwise))
        logits = pointwise_logits + refined[..., 0] + output[..., 0]

        pooled_state = (logits.softmax(-1).unsqueeze(1) @ state)[:, 0]
        is_support = slot_features[..., -1]
        support_count = is_support.sum(-1, keepdim=True).clamp(min=1)
        support_state = (is_support.unsqueeze(1) @ state)[:, 0] / support_count
        stop_logit = self.stop_head(_concatenate_features(pooled_state, support_state, question))
        return torch.cat([logits, stop_logit], -1), pointwise_logits

    def _project_embeddings(self, projection: nn.Linear, embeddings: Tensor) -> Tensor:
        projected: Tensor = self.dropout(projection(4 * embeddings))
        return projected


def _build_mlp(*sizes: int) -> nn.Sequential:
    layers: list[nn.Module] = []
    for input_size, output_size in pairwise(sizes):
        layers += [nn.Linear(input_size, output_size), nn.SiLU()]
    return nn.Sequential(*layers[:-1])


def _concatenate_features(*tensors: Tensor, broadcast: Tensor | None = None) -> Tensor:
    """`broadcast` has one row for each question, which is repeated for every word or slot."""
    if broadcast is not None:
        tensors += (broadcast.unsqueeze(1).expand(-1, tensors[0].shape[1], -1),)
    return torch.cat(tensors, -1)


def _compute_match_features(features: ScorerFeatures, term_weights: Tensor) -> Tensor:
    """Weighted MaxSim under each kernel, for the question's words and then for the supports'."""
    similarity = features.similarity.float()
    kernels = [3 * similarity, 4 * relu(similarity - 0.3), 8 * relu(similarity - 0.5)]
    kernels.append(2 * features.exact.float())
    weightings, maxima = [], []
    for mask in (features.in_question.unsqueeze(-1), features.in_support.unsqueeze(-1)):
        gate = term_weights[..., -1:].sigmoid() * mask
        attention = term_weights[..., :-1].masked_fill(~mask, MASK_LOGIT).softmax(1) * mask
        weightings += [attention, gate / 4]
        maxima.append((kernels[1] * gate.mT).amax(-1, keepdim=True))
    weights = torch.cat(weightings, -1)
    return torch.cat([*(kernel @ weights for kernel in kernels), *maxima], -1)


def _gather_neighbor_summaries(summary: Tensor, follows_previous: Tensor) -> list[Tensor]:
    """Returns the summaries of the two turns on either side, or zeros if not candidates."""
    mask = follows_previous.unsqueeze(-1)

    def get_previous(rows: Tensor) -> Tensor:
        return pad(rows[:, :-1], (0, 0, 1, 0)) * mask

    def get_next(rows: Tensor) -> Tensor:
        return pad((rows * mask)[:, 1:], (0, 0, 0, 1))

    before, after = get_previous(summary), get_next(summary)
    return [before, get_previous(before), after, get_next(after)]


def _compute_listwise_features(logits: Tensor, features: ScorerFeatures) -> Tensor:
    """Scaled log probability of the slot, of older slots, of newer slots and of its session."""
    probabilities = logits.masked_fill(~features.is_selectable.unsqueeze(-1), MASK_LOGIT).softmax(1)
    session_ids = features.session.unsqueeze(-1).expand_as(probabilities)
    older = probabilities.cumsum(1) - probabilities
    newer = 1 - older - probabilities
    session_totals = torch.zeros_like(probabilities).scatter_add(1, session_ids, probabilities)
    totals = torch.cat([probabilities, older, newer, session_totals.gather(1, session_ids)], -1)
    return (totals.clamp(min=0) + 1e-3).log() / 3 + 1
