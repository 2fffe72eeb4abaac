"""k-means over word embeddings, for the inverted index's cluster terms."""

import random
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize
from tqdm import trange

from memchat.input.embeddings import WordEncoder
from memchat.research.training.parallel import map_in_parallel
from memchat.research.training.sources import Sources
from memchat.storage.records import Ids
from memchat.types import Message

MESSAGE_COUNT = 20_000
MAX_OCCURRENCES_PER_WORD = 25  # or "the" would take hundreds of clusters
ITERATION_COUNT = 10


def fit_quantizer(
    encoder: WordEncoder, sources: Sources, cluster_count: int, rng: random.Random
) -> dict[str, Tensor]:
    conversations = sources.training.everyday + sources.training.long + sources.training.life
    messages = sources.small_talk + [
        message for conversation in conversations for message in conversation.messages
    ]
    messages = rng.sample(messages, min(MESSAGE_COUNT, len(messages)))

    def encode_chunk(chunk: Sequence[Message]) -> list[tuple[Ids, np.ndarray]]:
        texts = encoder.encode_passages(
            [item.text for item in chunk], [item.speaker for item in chunk]
        )
        return [(text.word_ids, text.embeddings.numpy()) for text in texts]

    word_ids, vectors = zip(
        *map_in_parallel(encode_chunk, messages, "Encoding words", 256), strict=True
    )
    embeddings = torch.from_numpy(np.concatenate(vectors))
    rows_by_word: dict[int, list[int]] = {}
    for row, word_id in enumerate(np.concatenate(word_ids).tolist()):
        rows_by_word.setdefault(word_id, []).append(row)
    sampled_rows = [
        row for rows in rows_by_word.values() for row in rows[:MAX_OCCURRENCES_PER_WORD]
    ]
    mean = embeddings.mean(0)
    centroids = compute_spherical_kmeans(normalize(embeddings[sampled_rows] - mean), cluster_count)
    row_maxima = centroids.abs().amax(1, keepdim=True)
    return {"mean": mean, "centroids": (127 * centroids / row_maxima).round().to(torch.int8)}


def compute_spherical_kmeans(points: Tensor, cluster_count: int) -> Tensor:
    centroids = points[
        torch.randperm(max(len(points), cluster_count))[:cluster_count] % len(points)
    ]
    for _ in trange(ITERATION_COUNT, desc="Clustering words", disable=None):
        assignments = torch.cat([(chunk @ centroids.T).argmax(1) for chunk in points.split(2048)])
        centroids = normalize((1e-3 * centroids).index_add(0, assignments, points))
    return centroids
