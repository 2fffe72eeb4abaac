"""CLINC150's requests to an assistant (Larson et al. 2019): human wording for the classifiers."""

from collections import defaultdict
from pathlib import Path

from memchat.research.datasets.files import read_json


def read_clinc(path: Path) -> dict[str, list[str]]:
    """The training split's requests, by CLINC150's intent."""
    requests = defaultdict(list)
    for text, intent in read_json(path)["train"]:
        requests[intent].append(text)
    return requests
