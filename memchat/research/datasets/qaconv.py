"""Questions that people wrote about real Slack channels, from QAConv (Wu et al. 2022).

A file is a JSON array of segments: {"id", "messages": [{"speaker", "text"}], "questions":
[{"question", "answers"}]}. A question with no answers is unanswerable.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import count
from pathlib import Path
from typing import Any

from memchat.input.words import get_word_set
from memchat.research.datasets.conversations import Conversation, LabeledQuestion
from memchat.research.datasets.files import read_records
from memchat.types import Message

FIRST_DAY = datetime(2020, 1, 1, 12, tzinfo=UTC)


def read_qaconv(path: Path) -> list[Conversation]:
    """Returns a conversation for each segment, a day apart, since the data has no timestamps.

    It has no support labels either, so they come from distant supervision. For training, apply
    `drop_unsupported_questions`.
    """
    start_times = (FIRST_DAY + timedelta(days=index) for index in count())
    return read_records(path, lambda segment: _parse_segment(segment, next(start_times)), "QAConv")


def drop_unsupported_questions(conversation: Conversation) -> Conversation:
    """Drops the answerable questions whose answer is in no message."""
    questions = [label for label in conversation.questions if label.supports or not label.answer]
    return replace(conversation, questions=questions)


def _parse_segment(segment: dict[str, Any], start: datetime) -> Conversation:
    name = str(segment["id"])
    messages = [
        Message(
            turn["text"],
            speaker=turn["speaker"],
            at=start + timedelta(seconds=index),
            conversation=name,
        )
        for index, turn in enumerate(segment["messages"])
        if turn["text"].strip()
    ]
    questions = [
        _label_question(item["question"].strip(), item["answers"], messages)
        for item in segment["questions"]
    ]
    return Conversation(name, messages, questions)


def _label_question(text: str, answers: list[str], messages: Sequence[Message]) -> LabeledQuestion:
    """The support is the message with an answer that shares the most words with the question."""
    kind = "fact" if answers else "unknown"
    label = LabeledQuestion(
        kind, (text,), tuple(answers[:1]), (), len(messages), accepted_answers=tuple(answers)
    )
    candidates = [
        replace(label, answer=(match,), supports=(index,))
        for index, message in enumerate(messages)
        for answer in answers
        if (match := _find_answer(answer.strip(), message))
    ]
    question_words = get_word_set(text)

    def count_shared_words(candidate: LabeledQuestion) -> int:
        return len(question_words & get_word_set(messages[candidate.supports[0]].text))

    return max(candidates, key=count_shared_words, default=label)


def _find_answer(answer: str, message: Message) -> str | None:
    """Returns the message's own spelling of `answer`, which R copies verbatim."""
    if answer.casefold() == (message.speaker or "").casefold():
        return message.speaker
    match = re.search(rf"(?<!\w){re.escape(answer)}(?!\w)", message.text, re.IGNORECASE)
    return match[0] if match else None
