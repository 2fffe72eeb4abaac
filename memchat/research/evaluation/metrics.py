"""Token F1, recall@k, and their averages."""

import string
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from statistics import mean

import Stemmer
from tqdm import tqdm

Scores = Mapping[str, float]

_STEMMER = Stemmer.Stemmer("porter")  # part of the metric, whichever stemmer memchat uses
_REMOVE_PUNCTUATION = str.maketrans("", "", string.punctuation)


def average_scores(title: str, question_count: int, scores: Iterable[Scores]) -> dict[str, float]:
    """Returns each metric as a percentage, averaged over the questions that have it."""
    columns: dict[str, list[float]] = defaultdict(list)
    for question_scores in tqdm(scores, title, question_count, unit="question", disable=None):
        for name, value in question_scores.items():
            columns[name].append(value)
    return {"questions": question_count} | {
        name: round(100 * mean(values), 1) for name, values in sorted(columns.items())
    }


def compute_recall(evidence: frozenset[str], rankings: Mapping[str, Sequence[str]]) -> Scores:
    """`rankings` has each system's keys, best first. The result is empty if `evidence` is."""
    return {
        f"{system} recall@{k}".strip(): len(evidence.intersection(keys[:k])) / len(evidence)
        for system, keys in rankings.items()
        for k in (5, 10)
        if evidence
    }


def compute_token_f1(answer: str, gold: str) -> float:
    """LoCoMo's definition."""
    actual, expected = _count_tokens(answer), _count_tokens(gold)
    shared_count = (actual & expected).total()
    return 2 * shared_count / (actual.total() + expected.total()) if shared_count else 0.0


def _count_tokens(text: str) -> Counter[str]:
    words = text.lower().translate(_REMOVE_PUNCTUATION).split()
    return Counter(
        _STEMMER.stemWord(word) for word in words if word not in ("a", "an", "the", "and")
    )
