"""Reference implementations of MemN2N and its language model, directly from the formulas.

The tests check the fast paths against these, and speed.py times them.
"""

import torch
from torch import Tensor, nn
from torch.nn.functional import embedding

from memchat.networks.papers.language_model import QUERY_VALUE, LanguageModel
from memchat.networks.papers.memn2n import MemN2N


def _copy_parameter(weights: Tensor) -> nn.Parameter:
    return nn.Parameter(weights.detach().clone())


class ReferenceMemN2N(nn.Module):
    def __init__(self, model: MemN2N, restart: int) -> None:
        super().__init__()
        self.config = config = model.config
        tables = model.tables[restart]
        self.temporal_tables = nn.ParameterList(
            map(_copy_parameter, tables[:, : config.memory_size])
        )
        self.word_tables = nn.ParameterList(map(_copy_parameter, tables[:, config.memory_size :]))
        self.H = None if model.H is None else _copy_parameter(model.H[restart])

    def forward(self, question: Tensor, memories: Tensor, answers: Tensor) -> Tensor:
        config = self.config
        weights, is_filled = self._compute_position_weights(memories), memories[..., :1] != 0
        encoded = [
            ((embedding(memories, words) * weights).sum(2) + times[: memories.shape[1]]) * is_filled
            for words, times in zip(self.word_tables, self.temporal_tables, strict=True)
        ]
        u = (
            embedding(question, self.word_tables[0]) * self._compute_position_weights(question)
        ).sum(1)
        for hop in range(config.hops):
            m, c = encoded[hop : hop + 2] if self.H is None else encoded[1:3]
            scores = (m @ u[..., None])[..., 0]
            p = nn.functional.pad(scores, (0, config.memory_size - m.shape[1])).softmax(1)
            u = (p[:, None, : m.shape[1]] @ c)[:, 0] + (u if self.H is None else u @ self.H)
            u = u.relu() if config.relu else u
        return u @ (embedding(answers, self.word_tables[-1]) * (answers != 0)[..., None]).sum(1).T

    def _compute_position_weights(self, token_ids: Tensor) -> Tensor:
        mask, d = (token_ids != 0)[..., None], self.config.dimensions
        j, k = torch.arange(1, token_ids.shape[-1] + 1)[:, None], torch.arange(1, d + 1)
        if self.config.encoding == "position":
            width = self.config.sentence_width
            return mask * (1 + 4 * (k - d / 2) * (j - (width + 1) / 2) / (d * width))
        if self.config.encoding == "position as printed":
            length = mask.sum(-2, keepdim=True).clamp(min=1)
            return mask * ((1 - j / length) - (k / d) * (1 - 2 * j / length))
        return mask


class ReferenceLanguageModel(nn.Module):
    def __init__(self, model: LanguageModel) -> None:
        super().__init__()
        self.config = model.config
        self.weights = nn.ParameterDict(
            {key: _copy_parameter(parameter) for key, parameter in model.named_parameters()}
        )

    def forward(self, windows: Tensor) -> Tensor:
        """Returns the logits of the word after each window of N."""
        w, half = self.weights, self.config.dimensions // 2
        m, c = embedding(windows, w["A"]) + w["T_A"], embedding(windows, w["C"]) + w["T_C"]
        u = torch.full((len(windows), self.config.dimensions), QUERY_VALUE)
        for _ in range(self.config.hops):
            p = (m @ u[..., None]).softmax(1)
            u = u @ w["H"] + (p.mT @ c)[:, 0]
            u = torch.cat([u[:, :half], u[:, half:].relu()], 1)
        logits: Tensor = u @ w["W"].T
        return logits
