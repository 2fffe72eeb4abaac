"""Calibrates the reader's probabilities, and decides when to abstain."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from memchat.input.question import Passage
from memchat.input.words import get_word_set
from memchat.response.executor import ExecutedProgram
from memchat.response.program import Operand, Program
from memchat.response.syntax import SCHEDULE_OPERATORS
from memchat.types import Candidate


@dataclass(frozen=True)
class Response:
    candidates: list[Candidate]
    answer: Candidate | None  # None: "I don't know"
    confidence: float
    program: Program | None = None  # of the answer, from a reader that has programs


@dataclass(frozen=True)
class Calibration:
    """Two logistic regressions on the same features."""

    exact_match_weights: list[float]
    partial_match_weights: list[float]
    threshold: float  # the minimum probability of a partial match


def get_best_answer(results: Sequence[ExecutedProgram]) -> ExecutedProgram | None:
    return next((result for result in results if result.text is not None), None)


def compute_confidence_features(
    candidates: Sequence[ExecutedProgram], best: ExecutedProgram
) -> list[float]:
    """A long answer has many plausible boundaries, each improbable, so overlap is a feature."""
    text = best.text or ""
    words = get_word_set(text)
    answers = [(get_word_set(other.text), other.score) for other in candidates if other.text]
    # "attic" and "in the attic" are two candidates that agree.
    agreement = sum(score for other, score in answers if other <= words or words <= other)
    expected_f1 = sum(
        score * 2 * len(words & other) / (len(words) + len(other)) for other, score in answers
    ) / sum(candidate.score for candidate in candidates)
    unanswerable = sum(candidate.score for candidate in candidates if candidate.text is None)
    best_disjoint = max((score for other, score in answers if not words & other), default=0)
    source_count, operator = len(best.program.source_ids), best.program.operator
    indicators = [not source_count, source_count > 1, text.isdigit() and len(text) < 3]
    probabilities = (best.score, agreement, expected_f1, unanswerable, best_disjoint)
    features = [1.0, *indicators, math.log(len(words)), *map(_compute_log_odds, probabilities)]
    # An answer of several operands is right or wrong as a whole, so only its own score counts.
    is_whole = operator not in ("closed", "list") or len(best.program.operands) > 1
    return [
        *features,
        is_whole,
        is_whole * _compute_log_odds(best.score),
        operator in SCHEDULE_OPERATORS,
    ]


def select_answer(results: Sequence[ExecutedProgram], calibration: Calibration) -> Response:
    """An uncertain span boundary lowers the confidence, but does not cause abstention."""
    candidates, best = [result.to_candidate() for result in results], get_best_answer(results)
    if best is None:
        return Response(candidates, None, min(1.0, candidates[0].score) if candidates else 1.0)
    features = compute_confidence_features(results, best)
    exact_probability, partial_probability = (
        # A network has weights for the features that existed when it was trained.
        1 / (1 + math.exp(-sum(w * x for w, x in zip(weights, features, strict=False))))
        for weights in (calibration.exact_match_weights, calibration.partial_match_weights)
    )
    if partial_probability < calibration.threshold:
        return Response(candidates, None, 1 - exact_probability)
    return Response(candidates, best.to_candidate(), exact_probability, best.program)


def select_listing(results: Sequence[ExecutedProgram], passages: Sequence[Passage]) -> Response:
    """The statements that R selects, or all of `passages` if it selects none."""
    program = Program("select", tuple(Operand("", "and", item.memory) for item in passages))
    best = next(
        (r for r in results[:1] if r.program.operator == "select"),
        ExecutedProgram(program, "", 0.5),
    )
    return Response([], best.to_candidate(), best.score, best.program)


def _compute_log_odds(probability: float) -> float:
    clamped = min(max(probability, 0.002), 0.998)
    return math.log(clamped / (1 - clamped))
