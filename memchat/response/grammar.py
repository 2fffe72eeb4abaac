"""The answers that one prompt allows, as a token trie that is expanded on demand.

An answer is a closed word, or an operator of `syntax.py` with its operands. Spans are copied by
offset, so they are exact even where tokenization is lossy.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import Literal, NamedTuple

from memchat.inference.interface import END_TOKEN_ID
from memchat.input.time.period import Direction
from memchat.response.markers import PROGRAM_TOKEN_ID
from memchat.response.prompt import Prompt, TokenIds, WordSpan
from memchat.response.syntax import (
    BASIC_OPERATORS,
    COMPUTED_OPERATORS,
    CONNECTOR_WORDS,
    END,
    FIRST,
    OPERATORS,
    OperandType,
)

UNANSWERABLE = "unanswerable"  # the word that flan-t5 was trained to use
CLOSED_ANSWERS = (UNANSWERABLE, "yes", "no", "maybe", "nothing", *map(str, range(21)))
DIRECTION_WORDS: dict[Direction, str] = {"past": "before", "future": "after"}
MAX_NUMBER = 99
MAX_SPAN_WORDS = 64
MAX_VALUE_WORDS = 14  # of an amount or a time
MAX_SEGMENTS = 32
MAX_STATES_PER_NODE = 128  # a word that occurs many times would multiply the parses of a list


class AnswerSegment(NamedTuple):
    kind: Literal["closed", "span", "speaker", "passage", "past", "future", "number"]
    source: int  # the index of a prompt's source or of a closed answer, or the number itself
    first_word: int = 0
    last_word: int = 0  # inclusive
    connector: str = FIRST


class Answer(NamedTuple):
    operator: str  # "closed", or a key of OPERATORS
    segments: tuple[AnswerSegment, ...] = ()


class ParseState(NamedTuple):
    """One parse of the tokens so far."""

    answer: Answer
    pending_token_ids: TokenIds  # must be consumed before the next choice
    phase: Literal["before_operand", "in_span", "after_operand"]
    connector: str = FIRST  # of the operand to come


Opening = tuple[AnswerSegment, TokenIds]


class AnswerGrammar:
    def __init__(self, prompt: Prompt) -> None:
        self.prompt = prompt
        self._connectors = {FIRST: (), END: (END_TOKEN_ID,)} | {
            connector: prompt.tokenize_text(word, is_attached=word == ",")
            for connector, word in CONNECTOR_WORDS.items()
        }
        self._openings: dict[OperandType, list[Opening]] = {}

    def create_root(self) -> TrieNode:
        closed = (
            Answer("closed", (AnswerSegment("closed", index),))
            for index in range(len(CLOSED_ANSWERS))
        )
        states = [
            ParseState(answer, self.tokenize_answer(answer), "after_operand") for answer in closed
        ]
        for operator in OPERATORS if self.prompt.has_markers else BASIC_OPERATORS:
            keyword = self._tokenize_keyword(operator)
            states.append(ParseState(Answer(operator), keyword, "before_operand"))
            if OPERATORS[operator].may_be_empty:
                states.append(
                    ParseState(Answer(operator), (*keyword, END_TOKEN_ID), "after_operand")
                )
        return TrieNode(self, states)

    def expand_state(self, state: ParseState) -> Iterator[ParseState]:
        """A span's next word comes first, for speculative decoding."""
        if state.pending_token_ids:
            yield state
        elif state.phase == "before_operand":
            yield from self._start_operand(state.answer, state.connector)
        elif state.phase == "in_span":
            yield from self._continue_span(state.answer)
        else:
            yield from self._finish_operand(state.answer, ())

    def tokenize_answer(self, answer: Answer) -> TokenIds:
        """Returns the path from the root to `answer`."""
        if answer.operator == "closed":
            closed = CLOSED_ANSWERS[answer.segments[0].source]
            return (*self.prompt.tokenize_text(closed), END_TOKEN_ID)
        token_ids = self._tokenize_keyword(answer.operator)
        for segment in answer.segments:
            operand_type = _get_operand_type(answer.operator, segment.connector)
            token_ids += self._connectors[segment.connector] + self._tokenize_body(segment)
            token_ids += self._tokenize_suffix(segment, operand_type)
        return (*token_ids, END_TOKEN_ID)

    def _start_operand(self, answer: Answer, connector: str) -> Iterator[ParseState]:
        operand_type = _get_operand_type(answer.operator, connector)
        for segment, token_ids in self._get_openings(operand_type):
            if answer.operator == "list" and any(
                _starts_within(segment, previous) for previous in answer.segments
            ):
                continue
            segments = (*answer.segments, segment._replace(connector=connector))
            phase: Literal["in_span", "after_operand"]
            phase = "in_span" if segment.kind == "span" else "after_operand"
            yield ParseState(Answer(answer.operator, segments), token_ids, phase)

    def _continue_span(self, answer: Answer) -> Iterator[ParseState]:
        *previous, last = answer.segments
        operand_type = _get_operand_type(answer.operator, last.connector)
        words, next_word = self.prompt.sources[last.source].words, last.last_word + 1
        is_value = operand_type in ("amount", "time", "value")
        max_words = MAX_VALUE_WORDS if is_value else MAX_SPAN_WORDS
        if next_word < len(words) and next_word - last.first_word < max_words:
            extended = Answer(answer.operator, (*previous, last._replace(last_word=next_word)))
            yield ParseState(extended, words[next_word].continuation_token_ids, "in_span")
        endings = [] if operand_type == "time" else [last]
        if operand_type in ("time", "value"):
            endings += [last._replace(kind=direction) for direction in DIRECTION_WORDS]
        for segment in endings:
            suffix = self._tokenize_suffix(segment, operand_type)
            yield from self._finish_operand(Answer(answer.operator, (*previous, segment)), suffix)

    def _finish_operand(self, answer: Answer, suffix: TokenIds) -> Iterator[ParseState]:
        _, connectors = OPERATORS[answer.operator].transitions[answer.segments[-1].connector]
        for connector in connectors:
            token_ids = suffix + self._connectors[connector]
            if connector == END:
                yield ParseState(answer, token_ids, "after_operand")
            elif len(answer.segments) < MAX_SEGMENTS or END not in connectors:
                yield ParseState(answer, token_ids, "before_operand", connector)

    def _get_openings(self, operand_type: OperandType) -> list[Opening]:
        """Each operand's first tokens: a span's first word, or the whole of any other operand."""
        if operand_type not in self._openings:
            self._openings[operand_type] = [
                (segment, self._tokenize_body(segment) + suffix)
                for segment in self._list_first_segments(operand_type)
                for suffix in [
                    () if segment.kind == "span" else self._tokenize_suffix(segment, operand_type)
                ]
            ]
        return self._openings[operand_type]

    def _list_first_segments(self, operand_type: OperandType) -> Iterator[AnswerSegment]:
        may_cite_question = operand_type not in ("words", "term", "message")
        prompt = self.prompt
        sources = prompt.sources if may_cite_question and prompt.has_markers else prompt.supports
        if operand_type in ("term", "amount"):
            yield from (AnswerSegment("number", number) for number in range(MAX_NUMBER + 1))
        for index, source in enumerate(sources):
            if operand_type != "message":
                for word_index in range(len(source.words)):
                    if _can_start_span(source.words, word_index):
                        yield AnswerSegment("span", index, word_index, word_index)
            if operand_type in ("time", "value", "message"):
                yield AnswerSegment("passage", index)
        if operand_type in ("words", "term", "cited"):
            yield from (AnswerSegment("speaker", index) for index in range(len(sources)))

    def _tokenize_keyword(self, operator: str) -> TokenIds:
        keyword = OPERATORS[operator].keyword
        token_ids = self.prompt.tokenize_text(keyword) if keyword else ()
        return (PROGRAM_TOKEN_ID, *token_ids) if operator in COMPUTED_OPERATORS else token_ids

    def _tokenize_body(self, segment: AnswerSegment) -> TokenIds:
        if segment.kind == "number":
            return self.prompt.tokenize_text(str(segment.source))
        source = self.prompt.sources[segment.source]
        if segment.kind == "speaker":
            return source.speaker_token_ids
        if segment.kind == "passage":
            return source.reference_token_ids
        first, *rest = source.words[segment.first_word : segment.last_word + 1]
        return sum((word.continuation_token_ids for word in rest), first.initial_token_ids)

    def _tokenize_suffix(self, segment: AnswerSegment, operand_type: OperandType) -> TokenIds:
        if segment.kind in ("number", "passage") or operand_type in ("words", "term"):
            return ()
        reference = self.prompt.sources[segment.source].reference_token_ids
        if segment.kind == "past" or segment.kind == "future":
            return self.prompt.tokenize_text(DIRECTION_WORDS[segment.kind]) + reference
        return reference


class TrieNode:
    """All the parses of one token sequence."""

    def __init__(self, grammar: AnswerGrammar, states: list[ParseState]) -> None:
        self._grammar = grammar
        self.states = states

    @cached_property
    def children(self) -> dict[int, TrieNode]:
        children: dict[int, TrieNode] = {}
        for state in self.states:
            for successor in self._grammar.expand_state(state):
                pending = successor.pending_token_ids
                if pending[0] not in children:
                    children[pending[0]] = TrieNode(self._grammar, [])
                child = children[pending[0]]
                if len(child.states) < MAX_STATES_PER_NODE:
                    child.states.append(successor._replace(pending_token_ids=pending[1:]))
        return children

    @property
    def answer(self) -> Answer:
        """At a leaf: the parse with the fewest segments, from the earliest hop."""
        return min((state.answer for state in self.states), key=_rank_parse)


def _rank_parse(answer: Answer) -> tuple[int, bool]:
    """A number that a passage has is better quoted, since it then has a source."""
    return len(answer.segments), answer.operator == "closed" and CLOSED_ANSWERS[
        answer.segments[0].source
    ].isdigit()


def _get_operand_type(operator: str, connector: str) -> OperandType:
    return OPERATORS[operator].transitions[connector][0]


def _can_start_span(words: list[WordSpan], index: int) -> bool:
    """True for a word, and for a symbol that prefixes one, as in "£40" or "#4417"."""
    return words[index].is_word or (index + 1 < len(words) and words[index + 1].is_attached)


def _starts_within(segment: AnswerSegment, other: AnswerSegment) -> bool:
    is_same_source = (segment.kind, segment.source) == (other.kind, other.source)
    return is_same_source and other.first_word <= segment.first_word <= other.last_word
