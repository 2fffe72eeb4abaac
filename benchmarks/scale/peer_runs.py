"""Builds and times the peers' stores, each in a subprocess."""

import json
import subprocess
from collections.abc import Iterable, Sequence
from itertools import pairwise
from pathlib import Path

from benchmarks.scale.haystack import Haystack
from benchmarks.scale.peers import PEERS
from benchmarks.scale.timing import Metrics
from memchat import Message


class Peers:
    def __init__(self, python: str, directory: Path) -> None:
        self._python, self._directory = python, directory

    def build_stores(self, haystack: Haystack, sizes: Sequence[int]) -> None:
        job = {
            "messages": _convert_to_rows(haystack.generate_messages(0, sizes[-1])),
            "unstored": _convert_to_rows(haystack.unstored),
            "questions": [
                (question.text, sorted(question.evidence)) for question in haystack.questions
            ],
        }
        self._directory.mkdir(exist_ok=True)
        (self._directory / "job.json").write_text(json.dumps(job))
        for name in PEERS:
            for start, size in pairwise([0, *sizes]):
                if not (store := self._directory / f"{name} {size}").exists():
                    self._run_step("fill", name, start, size)
                    (self._directory / f"{name} partial").rename(store)

    def measure_store(self, name: str, size: int) -> Metrics:
        return dict(json.loads(self._run_step("measure", name, size).splitlines()[-1]))

    def _run_step(self, step: str, name: str, *numbers: int) -> bytes:
        arguments = map(str, (step, name, self._directory, *numbers))
        return subprocess.check_output([self._python, "-m", "benchmarks.scale.peers", *arguments])


def _convert_to_rows(messages: Iterable[Message]) -> list[tuple[str | None, str]]:
    return [(message.key, f"{message.speaker}: {message.text}") for message in messages]
