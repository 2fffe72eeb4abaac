"""End-To-End Memory Networks (Sukhbaatar et al. 2015), sections 2 and 4.

A memory's key is a sum of table rows, m = Ax, so its score is u·m = (uA)·x: the state is projected
onto the vocabulary, and no memory is ever embedded. The bags x are the same for every restart, so
ten restarts, batched in one set of tensors, cost little more than one.
"""

from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor, nn

from memchat.input.encodings import compute_dimension_fractions, compute_position_weights
from memchat.networks.papers.tokenizer import PADDING_ID


@dataclass(frozen=True)
class MemN2NConfig:
    dimensions: int = 20
    hops: int = 3
    encoding: Literal["bag", "position", "position as printed"] = "position"
    tying: Literal["adjacent", "layer-wise"] = "adjacent"
    temporal: bool = True
    relu: bool = False
    memory_size: int = 50
    token_count: int = 0  # set from the corpus
    sentence_width: int = 0  # set from the corpus: its longest sentence's length plus one


class MemN2N(nn.Module):
    """Every parameter's first axis is the restart."""

    def __init__(self, config: MemN2NConfig, restart_count: int = 1) -> None:
        super().__init__()
        self.config = config
        # Adjacent: table k is hop k's A and hop k-1's C. Layer-wise: the tables are B, A, C and W.
        is_adjacent, d = config.tying == "adjacent", config.dimensions
        self._table_indices = [(k, k + 1) if is_adjacent else (1, 2) for k in range(config.hops)]
        table_count = config.hops + 1 if is_adjacent else 4
        row_count = config.memory_size + config.token_count  # the temporal rows, then the words'
        self.tables = nn.Parameter(0.1 * torch.randn(restart_count, table_count, row_count, d))
        self.H = None if is_adjacent else nn.Parameter(0.1 * torch.randn(restart_count, d, d))

    def forward(
        self, question: Tensor, memories: Tensor, ages: Tensor | None = None, linear: bool = False
    ) -> tuple[Tensor, Tensor]:
        """From token ids [B, J] and [B, N, J], latest first, to u [R, B, d] and p [R, B, hops, N].

        `ages` selects each memory's temporal row. `linear` omits the softmax.
        """
        is_filled = memories[..., 0] != PADDING_ID
        used_ids = torch.cat([question.flatten(), memories.flatten()]).bincount().nonzero()[:, 0]
        x = self._build_bags(memories, used_ids, ages)
        tables = self._select_table_rows(used_ids)
        question_bag = self._build_bags(question[:, None], used_ids, with_ages=False)[:, 0]
        u = question_bag @ tables[0]
        # As in the authors' code, empty slots score 0 and receive attention.
        empty_logit = (self.config.memory_size - is_filled.sum(1)).log()[:, None, None]
        mask = torch.where(is_filled, 0.0, -torch.inf)[:, None]
        attention = []
        for key_table, value_table in self._table_indices:
            p = (u @ tables[key_table].mT).transpose(0, 1) @ x.mT  # [B, R, N]
            if not linear:
                p = torch.cat([p + mask, empty_logit.expand(-1, len(u), 1)], -1)
                p = p.softmax(-1)[..., :-1]
            o = (p @ x).transpose(0, 1) @ tables[value_table]
            u = o + (u if self.H is None else u @ self.H)
            u = u.relu() if self.config.relu else u
            attention.append(p.detach())
        return u, torch.stack(attention, 2).transpose(0, 1)

    def score_answers(self, u: Tensor, answers: Tensor) -> Tensor:
        """[R, B, answers]. W's row for an answer is the sum of its tokens' rows."""
        bags = u.new_zeros(len(answers), self.config.token_count)
        bags.scatter_add_(1, answers, (answers != PADDING_ID).float())
        return u @ (bags @ self.tables[:, -1, self.config.memory_size :]).mT

    def _select_table_rows(self, used_ids: Tensor) -> tuple[Tensor, ...]:
        """Returns the rows that match the columns of `_build_bags`."""
        temporal_rows, word_rows = self.tables.split(
            [self.config.memory_size, self.config.token_count], 2
        )
        word_rows = word_rows.index_select(2, used_ids)
        slope_rows = (
            []
            if self.config.encoding == "bag"
            else [word_rows * compute_dimension_fractions(word_rows)]
        )
        return torch.cat([temporal_rows, word_rows, *slope_rows], 2).unbind(1)

    def _build_bags(
        self,
        sentences: Tensor,
        used_ids: Tensor,
        ages: Tensor | None = None,
        with_ages: bool = True,
    ) -> Tensor:
        """Returns [B, N, columns]: each sentence's one-hot age, and its weight for each token."""
        config, token_mask = self.config, sentences != PADDING_ID
        weights: tuple[Tensor, ...] = (token_mask.float(),)
        if config.encoding != "bag":
            weights = compute_position_weights(
                token_mask, config.sentence_width * (config.encoding == "position")
            )
        x = weights[0].new_zeros(
            *sentences.shape[:2], config.memory_size + len(weights) * len(used_ids)
        )
        token_columns = used_ids.new_zeros(config.token_count)
        token_columns[used_ids] = config.memory_size + torch.arange(
            len(used_ids), device=used_ids.device
        )
        columns = token_columns[sentences]
        for index, weight in enumerate(weights):
            x.scatter_add_(2, columns + index * len(used_ids), weight)
        if with_ages and config.temporal:
            if ages is None:
                ages = torch.arange(x.shape[1], device=x.device).expand(x.shape[:2])
            x.scatter_(2, ages[..., None], token_mask[..., :1].float())
        return x
