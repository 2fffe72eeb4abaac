"""Fits the confidence model on the validation split, and computes the validation metrics."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from statistics import mean
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from memchat.input.question import Passage
from memchat.input.words import get_word_set
from memchat.research.training.reader_examples import ReaderInput
from memchat.research.training.reader_targets import build_target_answer
from memchat.response.aggregation import read_pages
from memchat.response.confidence import (
    Calibration,
    compute_confidence_features,
    get_best_answer,
    select_answer,
)
from memchat.response.executor import ExecutedProgram, execute_program
from memchat.response.program import build_program
from memchat.response.prompt import Prompt
from memchat.response.reader import Reader
from memchat.response.syntax import SCHEDULE_OPERATORS

MAX_EXTRA_WORDS = 3


class Prediction(NamedTuple):
    """The match flags describe the best result that is an answer."""

    kind: str
    results: list[ExecutedProgram]
    is_exact_match: bool
    is_partial_match: bool
    is_answerable: bool


def predict_answer(reader: Reader, reader_input: ReaderInput) -> Prediction:
    label, pages = reader_input.label, reader_input.pages
    results = read_pages(reader, reader_input.question, pages) if pages else []
    best, is_exact, is_partial = get_best_answer(results), False, False
    if best and best.text and label.program:
        is_exact = is_partial = _matches_program(best, reader, reader_input)
    elif best and best.text:
        is_exact = _is_exact_match(best.text, label.answer)
        # Part of a span is of some use. Part of a list is a wrong list.
        overlap = get_word_set(best.text) & get_word_set(" ".join(label.answer) or "?")
        is_partial = is_exact or bool(overlap and len(label.answer) == 1)
    return Prediction(label.kind, results, is_exact, is_partial, label.is_answerable)


def _matches_program(actual: ExecutedProgram, reader: Reader, reader_input: ReaderInput) -> bool:
    """Compares results, so another program with the same value is correct."""
    question, gold = reader_input.question, reader_input.gold
    passages = [Passage(memory, 0, len(memory.text)) for memory in gold.values()]
    prompt = Prompt(reader.tokenizer, question, passages, reader.has_markers)
    if not (target := build_target_answer(reader_input.label, gold, prompt)):
        return False
    expected = build_program(target, prompt)
    if expected.operator == "select":
        return set(expected.source_ids) == set(actual.program.source_ids)
    actual_text, expected_text = actual.text or "", execute_program(expected, question) or "?"
    if expected.operator in SCHEDULE_OPERATORS:
        actual_items, expected_items = (text.split("; ") for text in (actual_text, expected_text))
        return len(actual_items) == len(expected_items) and all(
            any(_have_same_name(item, other) for other in actual_items) for item in expected_items
        )
    if expected.operator in ("min", "max"):
        return _have_same_name(actual_text, expected_text)
    if expected.operator in ("date", "shift"):
        return actual_text.partition(" at ")[0] == expected_text.partition(" at ")[0]
    actual_numbers, expected_numbers = (
        re.findall(r"\d[\d,.]*", text) for text in (actual_text, expected_text)
    )
    return actual_text == expected_text or not set(actual_numbers).isdisjoint(expected_numbers[:1])


def _have_same_name(first: str, second: str) -> bool:
    first_words, second_words = (
        get_word_set(re.split(r", | \(due", text)[0]) for text in (first, second)
    )
    return 2 * len(first_words & second_words) >= min(len(first_words), len(second_words))


def _is_exact_match(answer: str, items: Sequence[str]) -> bool:
    """True if `answer` contains every item and few other words, ignoring articles."""
    actual, expected = get_word_set(answer), get_word_set(" ".join(items))
    if len(items) == 1 and len(expected) > 2 and actual <= expected:  # a label can be too long
        return 2 * len(actual) >= len(expected)
    max_extra_words = 1 if len(items) > 1 else MAX_EXTRA_WORDS
    return bool(items) and expected <= actual and len(actual - expected) <= max_extra_words


def fit_calibration(predictions: Sequence[Prediction], threshold: float) -> Calibration:
    rows = [
        (compute_confidence_features(candidates, best), is_exact, is_partial)
        for _, candidates, is_exact, is_partial, _ in predictions
        if (best := get_best_answer(candidates))
    ]
    features, exact, partial = (torch.tensor(column).float() for column in zip(*rows, strict=True))
    return Calibration(
        _fit_logistic_regression(features, exact),
        _fit_logistic_regression(features, partial),
        threshold,
    )


def _fit_logistic_regression(features: Tensor, targets: Tensor) -> list[float]:
    weights = torch.zeros(features.shape[1], requires_grad=True)
    optimizer = torch.optim.LBFGS([weights], max_iter=200, line_search_fn="strong_wolfe")

    def compute_loss() -> Tensor:
        optimizer.zero_grad()
        loss = binary_cross_entropy_with_logits(features @ weights, targets)
        loss = loss + 1e-3 * weights.square().sum()
        loss.backward()
        return loss

    optimizer.step(compute_loss)
    return [round(weight, 4) for weight in weights.tolist()]


def compute_metrics(
    predictions: Sequence[Prediction], calibration: Calibration
) -> dict[str, object]:
    correct_by_kind: dict[str, list[bool]] = defaultdict(list)
    errors, answers, unthresholded_answers = [], [], []
    for kind, candidates, is_exact, _, is_answerable in predictions:
        response = select_answer(candidates, calibration)
        is_answered = response.answer is not None
        correct_by_kind[kind].append(is_exact if is_answered else not is_answerable)
        errors.append(is_answered and not is_exact)
        if is_answered:
            answers.append((response.confidence, is_exact))
        response = select_answer(candidates, replace(calibration, threshold=0))
        if response.answer is not None:
            unthresholded_answers.append((response.confidence, is_exact))
    return {
        "questions": len(predictions),
        "right": round(100 * mean(flag for flags in correct_by_kind.values() for flag in flags), 1),
        "wrong": round(100 * mean(errors), 1),
        "kinds": {
            kind: round(100 * mean(flags)) for kind, flags in sorted(correct_by_kind.items())
        },
        "confidence": compute_calibration_metrics(answers),
        "confidence with no threshold": compute_calibration_metrics(unthresholded_answers),
    }


def compute_calibration_metrics(answers: Sequence[tuple[float, bool]]) -> dict[str, float]:
    """Returns the expected calibration error over ten equal-width bins, and AUROC."""
    correct = torch.tensor([confidence for confidence, is_correct in answers if is_correct])
    incorrect = torch.tensor([confidence for confidence, is_correct in answers if not is_correct])
    if not (len(correct) and len(incorrect)):
        return {}
    bin_errors: dict[int, float] = defaultdict(float)
    for confidence, is_correct in answers:
        bin_errors[int(confidence * 10)] += confidence - is_correct
    return {
        "error": round(sum(map(abs, bin_errors.values())) / len(answers), 3),
        "AUROC": round(float((correct[:, None] - incorrect).sign().mean() + 1) / 2, 3),
    }
