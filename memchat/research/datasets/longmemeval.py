"""LongMemEval's questions, each with a history of its own (Wu et al. 2025)."""

from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

from dateutil.parser import parse

from memchat.research.datasets.files import read_records
from memchat.types import Message


@dataclass(frozen=True)
class History:
    turns: list[Message]
    question: str
    kind: str
    at: datetime
    evidence: frozenset[str]  # the keys of turns


def read_longmemeval(path: Path) -> list[History]:
    return read_records(path, _parse_history, "LongMemEval")


def _parse_history(record: dict[str, Any]) -> History:
    turns, evidence = [], set()
    sessions = zip(record["haystack_dates"], record["haystack_sessions"], strict=True)
    for session_index, (date, session) in enumerate(sessions):
        for turn_index, turn in enumerate(session):
            key = f"{session_index}:{turn_index}"  # the file's own ids would leak the labels
            if turn["content"].strip():
                turns.append(
                    Message(turn["content"], role=turn["role"], at=_parse_time(date), key=key)
                )
                if turn.get("has_answer"):
                    evidence.add(key)
    asked_at = _parse_time(record["question_date"])
    return History(
        turns, record["question"], record["question_type"], asked_at, frozenset(evidence)
    )


def _parse_time(text: str) -> datetime:
    return parse(text, fuzzy=True)  # "2023/05/30 (Tue) 03:57"
