"""I for the default network: encodes messages as slots, and questions as queries."""

from collections.abc import Iterator, Sequence
from itertools import batched, islice

import numpy as np
import torch
from torch import Tensor

from memchat.generalization.event_index import compute_event_terms
from memchat.generalization.inverted_index import compute_terms
from memchat.generalization.quantizer import binarize_embeddings
from memchat.input.embeddings import EncodedText
from memchat.input.question import Passage, Question
from memchat.input.sentences import find_passages
from memchat.input.slot import Slot
from memchat.input.tagging import DirectedMention
from memchat.input.time.mentions import find_time_mentions, resolve_window
from memchat.input.time.period import Period
from memchat.networks.default.components import Components
from memchat.output.features import Query
from memchat.storage.records import ID_TYPE
from memchat.storage.timestamps import to_epoch_microseconds
from memchat.types import Memory

PASSAGES_PER_BATCH = 1024  # bounds the memory that a batch of long messages takes


def encode_memories(components: Components, memories: Sequence[Memory]) -> list[list[Slot]]:
    indexed_passages = [
        (index, Passage(memory, *span))
        for index, memory in enumerate(memories)
        for span in find_passages(memory.text)
    ]
    slots: list[list[Slot]] = [[] for _ in memories]
    for batch in batched(indexed_passages, PASSAGES_PER_BATCH, strict=False):
        indices, passages = zip(*batch, strict=True)
        for index, slot in zip(indices, _encode_passages(components, passages), strict=True):
            slots[index].append(slot)
    return slots


def encode_questions(components: Components, texts: Sequence[str]) -> list[list[EncodedText]]:
    """Returns the encoded passages of each text."""
    groups = [[text[start:stop] for start, stop in find_passages(text)] for text in texts]
    passages = [passage for group in groups for passage in group]
    encoded = iter(components.word_encoder.encode_queries(passages))
    return [list(islice(encoded, len(group))) for group in groups]


def find_windows(
    components: Components, question: Question, passages: Sequence[EncodedText]
) -> tuple[Period, ...]:
    """The periods that a question names."""
    windows = []
    for span, encoded in zip(find_passages(question.text), passages, strict=True):
        text = question.text[slice(*span)]
        if components.tagger:
            mentions = components.tagger.select_time_mentions(text, encoded)
        else:  # without context, "sat" and "wed" are more often verbs
            mentions = [
                DirectedMention(m, "past") for m in find_time_mentions(text) if m.stop - m.start > 3
            ]
        windows += [
            resolve_window(text, mention, question.at.date(), side) for mention, side in mentions
        ]
    return tuple(
        window
        for window in windows
        if window and 1900 < window.first.year <= window.last.year < 2200
    )


def build_query(components: Components, question: Question, texts: Sequence[EncodedText]) -> Query:
    return Query(
        words=np.concatenate([text.word_ids for text in texts]),
        vectors=_normalize_embeddings(components, texts),
        asker_id=question.speaker_id,
        date_ranges=[
            (to_epoch_microseconds(start), to_epoch_microseconds(end))
            for start, end in (window.get_bounds(question.at.tzinfo) for window in question.windows)
        ],
    )


def _encode_passages(components: Components, passages: Sequence[Passage]) -> Iterator[Slot]:
    texts = components.word_encoder.encode_passages(
        [passage.text for passage in passages], [passage.memory.speaker for passage in passages]
    )
    embeddings = _normalize_embeddings(components, texts)
    boundaries = np.cumsum([len(text.word_ids) for text in texts])[:-1]
    clusters = np.split(components.quantizer.assign_clusters(embeddings), boundaries)
    binary_embeddings = np.split(binarize_embeddings(embeddings), boundaries)
    classifier = components.intent_classifier
    features = [text.sentence_features for text in texts]
    intent_probabilities = classifier(torch.cat(features)).split([*map(len, features)])
    for index, (passage, text) in enumerate(zip(passages, texts, strict=True)):
        memory = passage.memory
        terms = compute_terms(text.word_ids, clusters[index], memory.speaker, memory.speaker_id)
        if components.tagger:
            tags = components.tagger.predict_tags(text)
            event_terms = compute_event_terms(passage.text, memory.at.date(), tags)
            terms = np.union1d(terms, np.fromiter(event_terms, ID_TYPE)) if event_terms else terms
        yield Slot(
            passage.start,
            passage.stop,
            text.word_ids,
            terms,
            binary_embeddings[index].tobytes(),
            *classifier.aggregate_intents(intent_probabilities[index]),
        )


def _normalize_embeddings(components: Components, texts: Sequence[EncodedText]) -> Tensor:
    normalize = components.quantizer.center_and_normalize
    return torch.cat(
        [normalize(text.word_ids, text.embeddings, text.unknown_mask) for text in texts]
    )
