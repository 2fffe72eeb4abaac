"""LoCoMo's long conversations (Maharana et al. 2024). For evaluation only."""

import re
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

from dateutil.parser import parse

from memchat.errors import MemChatError
from memchat.research.datasets.files import read_records
from memchat.types import Message


@dataclass(frozen=True)
class LocomoQuestion:
    text: str
    category: int
    answer: str
    evidence: frozenset[str]  # the keys of turns


@dataclass(frozen=True)
class LocomoConversation:
    turns: list[Message]
    questions: list[LocomoQuestion]


def read_locomo(path: Path) -> list[LocomoConversation]:
    conversations = read_records(path, _parse_conversation, "LoCoMo")
    if not any(conversation.turns and conversation.questions for conversation in conversations):
        raise MemChatError(f"{path} contains no conversation with questions")
    return conversations


def _parse_conversation(sample: dict[str, Any]) -> LocomoConversation:
    fields = sample["conversation"]
    turns = [
        _parse_turn(turn, parse(fields[f"{name}_date_time"]))
        for name, session in fields.items()
        if re.fullmatch(r"session_\d+", name)
        for turn in session
    ]
    keys = {turn.key for turn in turns}
    questions = [
        LocomoQuestion(
            item["question"],
            int(item["category"]),
            str(item.get("answer", "")),
            frozenset(key for key in re.findall(r"D\d+:\d+", str(item["evidence"])) if key in keys),
        )
        for item in sample["qa"]
    ]
    return LocomoConversation(turns, questions)


def _parse_turn(turn: dict[str, Any], at: datetime) -> Message:
    photo = f" [photo: {turn['blip_caption']}]" if turn.get("blip_caption") else ""
    return Message(turn["text"] + photo, speaker=turn["speaker"], at=at, key=turn["dia_id"])
