"""Trains the heads on the frozen encoder: intent, question type and tagger."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import mean
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy
from torch.nn.utils.rnn import pad_sequence

from memchat.input.embeddings import EncodedText, WordEncoder, format_prefix
from memchat.input.intent import IntentClassifier
from memchat.input.question_type import QuestionTypeClassifier
from memchat.input.tagging import Tag, Tagger
from memchat.input.words import find_words
from memchat.research.training import intent
from memchat.research.training.optimization import minimize_loss
from memchat.research.training.parallel import map_in_parallel
from memchat.research.training.utterances import IGNORED, Utterance

MAX_SENTENCES = 4  # a longer utterance would multiply a batch's padding
UNMARKED_WORD_FRACTION = 0.25  # of the words outside time expressions, which are most words


class EncodedUtterance(NamedTuple):
    utterance: Utterance
    sentence_features: np.ndarray
    word_features: np.ndarray  # of the words that have a class
    word_classes: list[int]
    role_embeddings: np.ndarray


def encode_utterances(
    encoder: WordEncoder, utterances: Sequence[Utterance]
) -> list[EncodedUtterance]:
    def encode_chunk(chunk: Sequence[Utterance]) -> list[EncodedUtterance]:
        prefixes = [format_prefix(encoder.config, item.speaker, item.is_query) for item in chunk]
        texts = encoder.encode_texts(prefixes, [item.text for item in chunk])
        return list(map(_select_features, chunk, texts, strict=True))

    return map_in_parallel(encode_chunk, utterances, "Encoding utterances", chunk_size=256)


def fit_intent_classifier(
    classifier: IntentClassifier,
    examples: Sequence[EncodedUtterance],
    step_count: int,
    device: torch.device,
) -> None:
    features = [
        torch.from_numpy(item.sentence_features) for item in examples if item.utterance.intent
    ]
    intents = [item.utterance.intent for item in examples if item.utterance.intent]
    intent.fit_classifier(classifier, features, intents, step_count, device)


def fit_question_classifier(
    classifier: QuestionTypeClassifier,
    examples: Sequence[EncodedUtterance],
    step_count: int,
    device: torch.device,
) -> None:
    typed = [item for item in examples if item.utterance.question_type]
    features = np.stack([item.sentence_features[-1] for item in typed])
    types = [classifier.types.index(item.utterance.question_type) for item in typed]
    _fit_head(classifier.type_head, features, types, step_count, device)
    embeddings = np.concatenate([item.role_embeddings for item in typed])
    roles = [role for item in typed for role in item.utterance.word_roles]
    _fit_head(classifier.role_head, embeddings, roles, step_count, device)


def fit_tagger(
    tagger: Tagger, examples: Sequence[EncodedUtterance], step_count: int, device: torch.device
) -> None:
    tagged = [item for item in examples if item.utterance.tags]
    sentences = _pad_sentences(tagged, device)
    targets = torch.tensor([item.utterance.tag_targets for item in tagged], device=device)

    def compute_loss(rows: Tensor) -> Tensor:
        features = sentences[rows].float()
        logits = tagger.sentence_head(features).masked_fill(~features.any(-1, True), -1e4).amax(1)
        is_known = (targets[rows] != IGNORED).float()
        return binary_cross_entropy_with_logits(logits, targets[rows].clamp(min=0), is_known)

    minimize_loss(tagger.sentence_head, compute_loss, len(tagged), step_count, device)
    features = np.concatenate([item.word_features for item in examples])
    classes = [word_class for item in examples for word_class in item.word_classes]
    _fit_head(tagger.word_head, features, classes, step_count, device)


@torch.no_grad()
def compute_accuracies(
    intent_classifier: IntentClassifier,
    question_classifier: QuestionTypeClassifier,
    tagger: Tagger,
    examples: Sequence[EncodedUtterance],
) -> dict[str, dict[str, float]]:
    """Percent correct for each true label."""
    results: dict[str, dict[str, list[bool]]] = defaultdict(lambda: defaultdict(list))
    for utterance, sentences, words, word_classes, _ in examples:
        features = torch.from_numpy(sentences).float()
        if utterance.intent:
            prediction = intent_classifier.aggregate_intents(intent_classifier(features))
            results["intents"][utterance.intent].append(prediction.intent == utterance.intent)
        if expected_type := utterance.question_type:
            actual_type, _ = question_classifier.predict_type(features[-1])
            results["question types"][expected_type].append(actual_type == expected_type)
        logits = tagger.sentence_head(features).amax(0).tolist()
        for tag, is_present in (utterance.tags or {}).items():
            name = f"{'' if is_present else 'not '}{Tag(tag).name.lower()}"
            results["tags"][name].append((logits[tag] > 0) == is_present)
        actual_classes = tagger.word_head(torch.from_numpy(words).float()).argmax(-1).tolist()
        for expected, actual in zip(word_classes, actual_classes, strict=True):
            results["word classes"][str(expected)].append(expected == actual)
    return {
        head: {label: round(100 * mean(flags), 1) for label, flags in sorted(by_label.items())}
        for head, by_label in results.items()
    }


def _select_features(utterance: Utterance, text: EncodedText) -> EncodedUtterance:
    classes = np.array([utterance.get_word_class(start) for start, _ in find_words(utterance.text)])
    is_sampled = text.word_ids % 100 < 100 * UNMARKED_WORD_FRACTION
    is_lookalike = [
        utterance.is_in_time_candidate(start) for start, _ in find_words(utterance.text)
    ]
    rows = (classes > 0) | ((classes == 0) & (is_sampled | is_lookalike | utterance.is_query))
    return EncodedUtterance(
        utterance,
        text.sentence_features[-MAX_SENTENCES:].half().numpy(),
        text.word_features.half().numpy()[rows],
        classes[rows].tolist(),
        text.embeddings[: len(utterance.word_roles)].half().numpy(),
    )


def _pad_sentences(examples: Sequence[EncodedUtterance], device: torch.device) -> Tensor:
    sentences = [torch.from_numpy(item.sentence_features) for item in examples]
    return pad_sequence(sentences, batch_first=True).to(device)


def _fit_head(
    head: nn.Module,
    features: np.ndarray,
    classes: Sequence[int],
    step_count: int,
    device: torch.device,
) -> None:
    inputs, labels = torch.from_numpy(features).to(device), torch.tensor(classes, device=device)

    def compute_loss(rows: Tensor) -> Tensor:
        return cross_entropy(head(inputs[rows].float()), labels[rows])

    minimize_loss(head, compute_loss, len(labels), step_count, device)
