"""MemN2N as a language model (Sukhbaatar et al. 2015, section 5): one word per slot, no question.

Adjacent positions have almost the same memory, so a sequence of T positions embeds N + T - 1 words
once, and uses banded attention over them.
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, dropout, embedding, linear, pad

QUERY_VALUE = 0.1  # every component of the constant query
COPY_GATE_BIAS = 6.0  # suppresses copying early in training, so that the other layers learn


@dataclass(frozen=True)
class LanguageModelConfig:
    dimensions: int = 150
    hops: int = 6
    memory_size: int = 100
    word_count: int = 0  # set from the corpus
    # The rest are not in the paper.
    dropout: float = 0.0
    tied: bool = False  # the output matrix is C
    use_copying: bool = False  # one more hop, whose attention is a distribution over next words
    use_position_bias: bool = False  # each hop has a learned attention bias for each slot
    gate_size: int = 0  # the width of a gated layer between the last hop and the output
    shortlist_size: int = 0  # less frequent words get a second softmax, which most steps skip


class LanguageModel(nn.Module):
    def __init__(self, config: LanguageModelConfig) -> None:
        super().__init__()
        self.config = config

        def create_matrix(row_count: int) -> nn.Parameter:
            return nn.Parameter(0.05 * torch.randn(row_count, config.dimensions))

        self.A, self.C = create_matrix(config.word_count), create_matrix(config.word_count)
        self.T_A = create_matrix(config.memory_size)  # oldest first
        self.T_C = create_matrix(config.memory_size)
        self.H = create_matrix(config.dimensions)
        self.W = None if config.tied else create_matrix(config.word_count)
        if config.tied:
            self.bias = nn.Parameter(torch.zeros(config.word_count))
        self.pointer = (
            nn.Linear(config.dimensions, config.dimensions + 2) if config.use_copying else None
        )
        self.position_bias = (
            nn.Parameter(_initialize_position_bias(config)) if config.use_position_bias else None
        )
        self.gated_layer = _build_gated_layer(config) if config.gate_size else None
        # Word ids are in order of frequency. The shortlist's last class stands for the whole tail.
        shortlist_size = min(config.shortlist_size or config.word_count, config.word_count)
        self._shortlist, self._tail = slice(0, shortlist_size), slice(shortlist_size - 1, None)

    def forward(self, word_ids: Tensor, targets: Tensor) -> Tensor:
        """Returns the log probabilities of [B, T] `targets`, given [B, N + T - 1] `word_ids`."""
        u, copy_log_probs = self._run_hops(word_ids)
        log_probs = self._compute_vocabulary_log_probs(u.flatten(0, 1), targets.flatten())
        log_probs = log_probs.view_as(targets)
        if copy_log_probs is None:
            return log_probs
        is_target = word_ids.unfold(1, self.config.memory_size, 1) == targets[..., None]
        components = torch.cat([torch.where(is_target, 0, -1e4), log_probs[..., None]], -1)
        return (copy_log_probs + components).logsumexp(-1)

    def predict_next_word(self, word_ids: Tensor) -> Tensor:
        """Returns the distribution over the vocabulary, given [N] `word_ids`."""
        u, copy_log_probs = self._run_hops(word_ids[None])
        shortlist = self._compute_logits(u[0, 0], self._shortlist).softmax(0)
        tail = self._compute_logits(u[0, 0], self._tail).softmax(0)
        probabilities = torch.cat([shortlist[:-1], shortlist[-1] * tail])
        if copy_log_probs is None:
            return probabilities
        copy_probabilities = copy_log_probs[0, 0].exp()
        return (probabilities * copy_probabilities[-1]).index_add(
            0, word_ids, copy_probabilities[:-1]
        )

    def _run_hops(self, word_ids: Tensor) -> tuple[Tensor, Tensor | None]:
        """Returns the last state, and the log probabilities of copying each slot or, last, none."""
        config = self.config
        keys, values = (
            self._apply_dropout(embedding(word_ids, table)) for table in (self.A, self.C)
        )
        position_count = word_ids.shape[1] - config.memory_size + 1
        u = keys.new_full((len(word_ids), position_count, config.dimensions), QUERY_VALUE)
        lower_bounds = torch.zeros_like(u[0, 0])
        lower_bounds[: config.dimensions // 2] = -torch.inf  # the ReLU leaves these units linear
        for hop in range(config.hops):
            scores = _extract_band(u @ keys.mT) + u @ self.T_A.T
            if self.position_bias is not None:
                scores = scores + self.position_bias[hop]
            p = scores.softmax(-1)
            u = (u @ self.H + _expand_band(p) @ values + p @ self.T_C).clamp(min=lower_bounds)
        u = self._apply_dropout(u if self.gated_layer is None else u + self.gated_layer(u))
        if self.pointer is None:
            return u, None
        query, bigram_weight, no_copy_logit = self.pointer(u).split([config.dimensions, 1, 1], -1)
        slots = word_ids.unfold(1, config.memory_size, 1)
        follows_last_word = pad(slots[..., :-1] == slots[..., -1:], (1, 0))
        scores = _extract_band(query @ values.mT) + query @ self.T_C.T
        scores = scores + bigram_weight * follows_last_word
        return u, torch.cat([scores, no_copy_logit + COPY_GATE_BIAS], -1).log_softmax(-1)

    def _compute_vocabulary_log_probs(self, u: Tensor, targets: Tensor) -> Tensor:
        shortlist, tail = self._shortlist, self._tail
        logits = self._compute_logits(u, shortlist)
        log_probs = -cross_entropy(logits, targets.clamp(max=tail.start), reduction="none")
        if shortlist.stop >= self.config.word_count:
            return log_probs
        (rows,) = (targets >= tail.start).nonzero(as_tuple=True)
        logits = self._compute_logits(u[rows], tail)
        tail_log_probs = -cross_entropy(logits, targets[rows] - tail.start, reduction="none")
        return log_probs.index_add(0, rows, tail_log_probs)

    def _compute_logits(self, u: Tensor, word_ids: slice) -> Tensor:
        if self.W is not None:
            return u @ self.W[word_ids].T
        return linear(u, self.C[word_ids], self.bias[word_ids])

    def _apply_dropout(self, x: Tensor) -> Tensor:
        return dropout(x, self.config.dropout, self.training)


def _build_gated_layer(config: LanguageModelConfig) -> nn.Module:
    return nn.Sequential(
        nn.Linear(config.dimensions, 2 * config.gate_size),
        nn.GLU(),
        nn.GELU(),
        nn.Linear(config.gate_size, config.dimensions),
    )


def _initialize_position_bias(config: LanguageModelConfig) -> Tensor:
    """The hops attend to the last few words in order, and the last hop to the whole memory."""
    ages = torch.arange(config.memory_size).flip(0)
    target_ages = torch.arange(config.hops - 1).flip(0)[:, None]
    return torch.cat([-4 * (ages - target_ages).abs().log1p(), -ages.log1p()[None]])


def _extract_band(scores: Tensor) -> Tensor:
    """[B, T, N + T - 1] to [B, T, N]: row t keeps the N columns from t on."""
    row_count, width = scores.shape[1:]
    shifted: Tensor = pad(scores.flatten(1), (0, row_count)).unflatten(1, (row_count, width + 1))
    return shifted[..., : width - row_count + 1]


def _expand_band(band: Tensor) -> Tensor:
    """The inverse of `_extract_band`, with zeros outside the band."""
    row_count = band.shape[1]
    return torch.unflatten(pad(band, (0, row_count)).flatten(1)[:, :-row_count], 1, (row_count, -1))
