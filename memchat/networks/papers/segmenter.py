"""Splits an unpunctuated stream of words into memories (Weston et al. 2014, section 3.2)."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from memchat.input.words import Span, find_words, split_plain_words


class Segmenter(nn.Module):
    """seg(c) = W·UΦ(c), for the bag of words c since the last boundary."""

    def __init__(self, words: Sequence[str], dimensions: int) -> None:
        super().__init__()
        self.words = list(words)
        self._word_ids = {word: index for index, word in enumerate(words, 1)}
        self.U = nn.Embedding(1 + len(words), dimensions, padding_idx=0)
        self.W = nn.Parameter(0.1 * torch.randn(dimensions))
        self.threshold = nn.Parameter(torch.tensor(5.0))  # fixed in the paper

    def encode_words(self, words: Sequence[str]) -> Tensor:
        return torch.tensor([self._word_ids.get(word, 0) for word in words], device=self.W.device)

    def forward(self, word_ids: Tensor) -> Tensor:
        """Returns each word's contribution to the score."""
        word_scores: Tensor = self.U(word_ids) @ self.W
        return word_scores

    @torch.no_grad()
    def find_segments(self, text: str) -> list[Span]:
        """The spans cover the text. A segment ends as soon as its score exceeds the threshold,
        unless the last word would then be a segment by itself."""
        boundaries, score = [], 0.0
        word_scores = self(self.encode_words(split_plain_words(text))).tolist()
        for word_score, (next_start, _) in zip(word_scores, find_words(text)[1:-1], strict=False):
            score += word_score
            if score > self.threshold:
                boundaries.append(next_start)
                score = 0.0
        return list(zip([0, *boundaries], [*boundaries, len(text)], strict=True))
