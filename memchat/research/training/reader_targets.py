"""Locates a label in a prompt, which gives its path through the answer grammar."""

import io
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from memchat.input.time.mentions import find_time_mentions
from memchat.research.datasets.conversations import LabeledQuestion, Term
from memchat.research.datasets.labels import LITERAL, QUESTION, OperandLabel
from memchat.response.grammar import (
    CLOSED_ANSWERS,
    MAX_NUMBER,
    UNANSWERABLE,
    Answer,
    AnswerGrammar,
    AnswerSegment,
)
from memchat.response.prompt import Prompt, Source
from memchat.response.syntax import FIRST
from memchat.types import Memory


class TrainingExample(NamedTuple):
    prompt: NDArray[np.int16]
    answer: NDArray[np.int16]
    allowed_token_ids: NDArray[np.int16]  # for each token of the answer in turn
    allowed_counts: NDArray[np.int16]
    kind: str


def serialize_examples(examples: Sequence[TrainingExample]) -> bytes:
    *columns, kinds = zip(*examples, strict=True)
    lengths = np.array([[len(array) for array in column] for column in columns])
    buffer = io.BytesIO()
    np.savez(buffer, *map(np.concatenate, columns), lengths, np.array(kinds))
    return buffer.getvalue()


def read_examples(path: Path) -> list[TrainingExample]:
    with np.load(path) as file:
        *columns, lengths, kinds = file.values()
    rows = (
        np.split(column, ends[:-1]) for column, ends in zip(columns, lengths.cumsum(1), strict=True)
    )
    return list(map(TrainingExample._make, zip(*rows, kinds.tolist(), strict=True)))


def build_example(prompt: Prompt, answer: Answer, kind: str) -> TrainingExample | None:
    """Returns None if the grammar cannot produce `answer`."""
    grammar = AnswerGrammar(prompt)
    token_ids, node, allowed = grammar.tokenize_answer(answer), grammar.create_root(), []
    for token_id in token_ids:
        if token_id not in node.children:
            return None
        allowed.append(list(node.children))
        node = node.children[token_id]
    while len(allowed) > 1 and len(allowed[-1]) == 1:  # a forced token has zero loss
        allowed.pop()
    columns = (prompt.token_ids, token_ids[: len(allowed)], sum(allowed, []), [*map(len, allowed)])
    prompt_ids, answer_ids, allowed_ids, counts = (np.array(ids, np.int16) for ids in columns)
    return TrainingExample(prompt_ids, answer_ids, allowed_ids, counts, kind)


def build_target_answer(
    label: LabeledQuestion, gold: Mapping[int, Memory], prompt: Prompt
) -> Answer | None:
    """`gold` has the supports by message index. Returns None if an operand is not in `prompt`."""
    segments: Sequence[AnswerSegment | None]
    memories = list(gold.values())[::-1]
    if label.program:
        operator = label.program.operator
        segments = [_locate_operand(operand, gold, prompt) for operand in label.program.operands]
    elif label.kind == "count" and label.answer:
        operator = "count"
        segments = [
            _locate_term(term, memories, prompt)
            for term in label.expression or [Term(label.answer[0])]
        ]
    elif len(label.answer) <= 1 and (word := (*label.answer, UNANSWERABLE)[0]) in CLOSED_ANSWERS:
        return Answer("closed", (AnswerSegment("closed", CLOSED_ANSWERS.index(word)),))
    else:
        operator = "list"
        segments = [_locate_words(item, memories, prompt) for item in label.answer]
    located = [segment for segment in segments if segment]
    if len(located) < len(segments):
        return None
    if operator == "list":
        located.sort(
            key=lambda item: (prompt.sources[item.source].passage.sort_key, item.first_word)
        )
    if operator in ("list", "select"):
        located = [segment._replace(connector="and") for segment in located]
    return Answer(
        operator, (*(first._replace(connector=FIRST) for first in located[:1]), *located[1:])
    )


def _locate_term(term: Term, memories: Sequence[Memory], prompt: Prompt) -> AnswerSegment | None:
    is_number = term.text.isdecimal() and int(term.text) <= MAX_NUMBER
    segment = (
        AnswerSegment("number", int(term.text))
        if is_number
        else _locate_words(term.text, memories, prompt)
    )
    return segment and segment._replace(connector="plus" if term.sign > 0 else "minus")


def _locate_operand(
    operand: OperandLabel, gold: Mapping[int, Memory], prompt: Prompt
) -> AnswerSegment | None:
    if operand.message == LITERAL:
        return AnswerSegment("number", int(operand.text), connector=operand.connector)
    is_question = operand.message == QUESTION
    memory = prompt.sources[-1].passage.memory if is_question else gold[operand.message]
    if not operand.text:
        indices = (
            index for index, source in enumerate(prompt.sources) if source.passage.memory == memory
        )
        return next(
            (AnswerSegment("passage", index, connector=operand.connector) for index in indices),
            None,
        )
    segment = _locate_words(operand.text, [memory], prompt, is_time=operand.direction is not None)
    return segment and segment._replace(
        kind=operand.direction or segment.kind, connector=operand.connector
    )


def _locate_words(
    words: str, memories: Sequence[Memory], prompt: Prompt, is_time: bool = False
) -> AnswerSegment | None:
    sources = [
        (index, source)
        for memory in memories
        for index, source in enumerate(prompt.sources)
        if source.passage.memory == memory
    ]
    for pattern in (rf"(?<![\w.,]){re.escape(words)}(?!\w|[.,]\d)", rf"(?<!\w){re.escape(words)}"):
        for index, source in sources:
            if match := re.search(pattern, source.passage.text):
                start, stop = (
                    _align_with_mentions(source, *match.span()) if is_time else match.span()
                )
                inside = [
                    n
                    for n, word in enumerate(source.words)
                    if word.start < stop and word.stop > start
                ]
                if inside and source.words[inside[-1]].stop >= stop:  # else it was truncated
                    return AnswerSegment("span", index, inside[0], inside[-1])
        if speakers := [index for index, source in sources if source.speaker_name == words]:
            return AnswerSegment("speaker", speakers[0])
    return None


def _align_with_mentions(source: Source, start: int, stop: int) -> tuple[int, int]:
    """Labels differ in whether they include "on" or "by". The grammar's spans are consistent."""
    mentions = [
        item
        for item in find_time_mentions(source.passage.text)
        if item.start < stop and item.stop > start
    ]
    return (mentions[0].start, mentions[-1].stop) if mentions else (start, stop)
