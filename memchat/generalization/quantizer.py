"""Centers word embeddings, assigns them to k-means clusters, and binarizes them for storage."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn.functional import embedding, normalize

from memchat.inference.matmul import compute_dot_products
from memchat.storage.records import Ids

_SIGNS_OF_BYTE = torch.from_numpy(
    np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], 1) * 2.0 - 1
)
_SIGNS_OF_BYTE = _SIGNS_OF_BYTE.float()


class EmbeddingQuantizer(nn.Module):
    mean: Tensor
    centroids: Tensor

    def __init__(self, dimensions: int, clusters: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(dimensions))
        self.register_buffer("centroids", torch.zeros(clusters, dimensions))

    def center_and_normalize(self, words: Ids, vectors: Tensor, unknown: Tensor) -> Tensor:
        centered = vectors - self.mean
        # The encoder maps all unknown words to one vector, so each gets a seeded random one.
        for index in unknown.nonzero().flatten().tolist():
            seeded = np.random.RandomState(words[index])  # its stream is frozen across versions
            centered[index] = torch.from_numpy(seeded.standard_normal(len(self.mean)))
        return normalize(centered, dim=-1)

    def assign_clusters(self, vectors: Tensor) -> NDArray[np.int64]:
        parts = (compute_dot_products(rows, self.centroids) for rows in vectors.split(256))
        return np.concatenate([cosines.numpy().argmax(1) for cosines in parts])

    def find_nearest_clusters(self, vectors: Tensor, count: int) -> tuple[Tensor, Tensor]:
        """The cosines and indices of the `count` nearest clusters of each vector."""
        return compute_dot_products(vectors, self.centroids).topk(count)


def binarize_embeddings(vectors: Tensor) -> NDArray[np.uint8]:
    """One bit per dimension."""
    return np.packbits(vectors.numpy() > 0, axis=-1)


def unpack_binary_embeddings(packed: Tensor) -> Tensor:
    """Unit vectors."""
    return embedding(
        packed.int(), _SIGNS_OF_BYTE.to(packed.device) / (8 * packed.shape[-1]) ** 0.5
    ).flatten(-2)
