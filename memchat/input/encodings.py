"""Sentence embeddings from word embeddings, for every network (Sukhbaatar et al. 2015, 4.1)."""

import torch
from torch import Tensor


def encode_bag_of_words(embeddings: Tensor, mask: Tensor) -> Tensor:
    """`embeddings` is [..., words, d]. `mask` is [..., words], and selects the words."""
    return (mask.to(embeddings.dtype).unsqueeze(-2) @ embeddings).squeeze(-2)


def encode_with_positions(embeddings: Tensor, mask: Tensor) -> Tensor:
    intercepts, slopes = compute_position_weights(mask)
    return encode_bag_of_words(embeddings, intercepts) + compute_dimension_fractions(
        embeddings
    ) * encode_bag_of_words(embeddings, slopes)


def compute_position_weights(mask: Tensor, width: int | None = None) -> tuple[Tensor, Tensor]:
    """Word j of J has the weight l_kj = intercept_j + fraction_k * slope_j in dimension k of d.

    The paper prints l_kj = (1 - j/J) - (k/d)(1 - 2j/J). Its results come from the authors' code,
    whose weights center on 1, and whose J is a fixed `width` rather than the sentence's length.
    """
    mask = mask.float()
    positions = mask.cumsum(-1)
    if width:
        centered = mask * (4 * positions.clamp(max=width) - 2 * (width + 1)) / width
        return mask - centered / 2, centered
    positions = mask * positions / mask.sum(-1, keepdim=True).clamp(min=1)
    return mask - positions, 2 * positions - mask


def compute_dimension_fractions(embeddings: Tensor) -> Tensor:
    """Returns k/d for each dimension k."""
    d = embeddings.shape[-1]
    return torch.arange(1, d + 1, dtype=embeddings.dtype, device=embeddings.device) / d
