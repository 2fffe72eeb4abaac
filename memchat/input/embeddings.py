"""Contextual word embeddings from a frozen text encoder."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from tokenizers import Encoding, Tokenizer
from torch import Tensor, nn

from memchat.inference import pretrained
from memchat.inference.config import EncoderConfig
from memchat.inference.interface import TextEncoder
from memchat.inference.t5 import Weights
from memchat.input.encodings import encode_bag_of_words
from memchat.input.intent import compute_sentence_features
from memchat.input.sentences import find_sentences
from memchat.input.slot import Ids
from memchat.input.words import Span, compute_word_ids, find_words

TOKENS_PER_BATCH = 512  # a larger batch would not fit the CPU's cache
MAX_NAME_CHARACTERS = 40


class EncodedText(NamedTuple):
    word_ids: Ids
    embeddings: Tensor  # [words, d]
    unknown_mask: Tensor  # [words]: out of the encoder's vocabulary, or truncated
    sentence_features: Tensor  # [sentences, features]: the classifiers' input
    word_features: Tensor  # [words, 2d]: the tagger's input


class WordEncoder:
    def __init__(self, model: TextEncoder, tokenizer: Tokenizer, config: EncoderConfig) -> None:
        self.config = config
        self._model = model
        self._tokenizer = tokenizer
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(config.max_tokens)
        self._unknown_token_id = tokenizer.token_to_id("[UNK]")

    def encode_queries(self, texts: Sequence[str]) -> list[EncodedText]:
        return self.encode_texts([self.config.query_prefix] * len(texts), texts)

    def encode_passages(
        self, texts: Sequence[str], speakers: Sequence[str | None]
    ) -> list[EncodedText]:
        return self.encode_texts([format_prefix(self.config, name) for name in speakers], texts)

    def compute_text_embeddings(self, texts: Sequence[str]) -> Tensor:
        """Returns a mean-pooled unit vector for each text, which must include its prefix."""
        means = {
            index: states[:, : self.config.dimensions].mean(0)
            for index, _, states in self._compute_token_states(texts)
        }
        return nn.functional.normalize(torch.stack([means[index] for index in range(len(texts))]))

    def encode_texts(self, prefixes: Sequence[str], texts: Sequence[str]) -> list[EncodedText]:
        prefixed_texts = [prefix + text for prefix, text in zip(prefixes, texts, strict=True)]
        encoded = {
            index: self._pool_tokens(texts[index], len(prefixes[index]), tokens, states)
            for index, tokens, states in self._compute_token_states(prefixed_texts)
        }
        return [encoded[index] for index in range(len(texts))]

    @torch.inference_mode()
    def _compute_token_states(self, texts: Sequence[str]) -> Iterator[tuple[int, Encoding, Tensor]]:
        """Yields each text's index, tokens and hidden states, shortest text first."""
        encodings = [self._tokenizer.encode(text) for text in texts]
        layers = (-1, self.config.classifier_layer)
        for batch in _batch_by_length(encodings):
            sequences = [encodings[index].ids for index in batch]
            batch_states = torch.cat(self._model.compute_hidden_states(sequences, layers), -1)
            for index, states in zip(
                batch, batch_states.split([*map(len, sequences)]), strict=True
            ):
                yield index, encodings[index], states

    def _pool_tokens(
        self, text: str, prefix_length: int, tokens: Encoding, states: Tensor
    ) -> EncodedText:
        offsets = np.array(tokens.offsets) - prefix_length
        word_spans = find_words(text)
        word_mask = _compute_overlap_mask(word_spans, offsets)
        sentence_mask = _compute_overlap_mask(find_sentences(text), offsets)
        token_counts = word_mask.sum(1, keepdim=True).clamp(min=1)
        is_unknown_token = torch.from_numpy(np.array(tokens.ids) == self._unknown_token_id)
        word_features = encode_bag_of_words(states, word_mask) / token_counts
        return EncodedText(
            word_ids=compute_word_ids(text, word_spans),
            embeddings=word_features[:, : self.config.dimensions],
            unknown_mask=(word_mask & is_unknown_token).any(1) | ~word_mask.any(1),
            sentence_features=compute_sentence_features(states, sentence_mask),
            word_features=word_features,
        )


def format_prefix(config: EncoderConfig, speaker: str | None, is_query: bool = False) -> str:
    """The speaker's name is context for a passage's words, but gets no embedding of its own."""
    label = f"{speaker[:MAX_NAME_CHARACTERS]}: " if speaker else ""
    return config.query_prefix if is_query else config.passage_prefix + label


def load_word_encoder(config: EncoderConfig, student_weights: Weights | None = None) -> WordEncoder:
    model = pretrained.load_bert(config, pretrained.get_precision(), student_weights)
    return WordEncoder(model, pretrained.load_encoder_tokenizer(config), config)


def _compute_overlap_mask(spans: Sequence[Span], token_offsets: np.ndarray) -> Tensor:
    """Returns [spans, tokens]."""
    bounds = np.array(spans)
    starts, stops = token_offsets.T
    return torch.from_numpy((starts < bounds[:, 1:]) & (stops > bounds[:, :1]))


def _batch_by_length(encodings: Sequence[Encoding]) -> Iterator[list[int]]:
    batch: list[int] = []
    token_count = 0
    for index in sorted(range(len(encodings)), key=lambda index: len(encodings[index])):
        if batch and token_count + len(encodings[index]) > TOKENS_PER_BATCH:
            yield batch
            batch, token_count = [], 0
        batch.append(index)
        token_count += len(encodings[index])
    if batch:
        yield batch
