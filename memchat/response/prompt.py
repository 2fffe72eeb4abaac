"""The reader's input: the supports and the question as tokens, with the offset of every word."""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from itertools import cycle
from typing import NamedTuple

import regex
from sentencepiece import SentencePieceProcessor

from memchat.inference.interface import END_TOKEN_ID
from memchat.input.question import Passage, Question
from memchat.input.time.formatting import format_day, format_distance
from memchat.input.time.period import Period
from memchat.input.words import LETTER, strip_accents
from memchat.response import markers
from memchat.types import Memory

TokenIds = tuple[int, ...]

# Attention takes memory quadratic in the token count, and a limit in characters does not bound
# that: the tokenizer's NFKC normalization expands one character to as many as 18.
MAX_PROMPT_TOKENS = 2048
MAX_QUESTION_TOKENS = 512
MAX_PASSAGE_TOKENS = 512
MAX_NAME_TOKENS = 48
HEADER_TOKEN_ALLOWANCE = 12  # for a passage's day, markers and punctuation
MAX_NAME_CHARACTERS = 40
ANONYMOUS_LABEL, ANONYMOUS_ANSWER = "Me", "you"
# The reader would take Jo, Jo 2 and Joanna for one person, so similar names are replaced.
SPEAKER_ALIASES = ("Wren", "Ulric", "Xenia", "Quill", "Yorick", "Vesna")

# An answer never starts or ends inside a match, so a code or an address stays whole.
_URL = r"https?://[^\s<>\"]*[^\s<>\".,:;!?'’”)\]]"
_CODE = rf"{LETTER}+(?:(?:[\-_.@+#&%$!*^~=]+|(?<=\d)[:,/](?=\d)){LETTER}+)*"
_WORD_OR_SYMBOL = regex.compile(rf"(?V1)(?P<word>{_URL}|{_CODE})|\S\p{{M}}*")


class WordSpan(NamedTuple):
    """A word or a symbol in a passage."""

    start: int
    stop: int
    initial_token_ids: TokenIds  # at the start of an answer
    continuation_token_ids: TokenIds  # after the previous word
    is_word: bool
    is_attached: bool  # no space precedes it


@dataclass(frozen=True)
class Source:
    """A passage, or the question, as text that an answer can quote."""

    passage: Passage
    words: list[WordSpan]
    speaker_token_ids: TokenIds
    speaker_name: str
    reference_token_ids: TokenIds  # how an answer cites it: by a marker, or else by its date


class Prompt:
    """`supports` keeps O's order, and `token_ids` has them in time order.

    Where the passages exceed MAX_PROMPT_TOKENS, those that O ranked last are truncated or dropped.
    With `has_markers`, days are relative to the question, and `markers.py` annotates every time.
    """

    def __init__(
        self,
        tokenizer: SentencePieceProcessor,
        question: Question,
        passages: Sequence[Passage],
        has_markers: bool,
    ) -> None:
        self.question = question
        self.has_markers = has_markers
        self._tokenizer = tokenizer
        self._space_token_id = tokenizer.piece_to_id("▁")
        self._colon = self.tokenize_text(":", is_attached=True)
        self._names, self._labels = _assign_speaker_labels(question, passages)
        question_source = self._build_question_source()
        question_token_ids = self._tokenize_question(question_source)
        token_budget = MAX_PROMPT_TOKENS - len(question_token_ids)
        self.supports = self._build_supports(
            passages[: len(markers.REFERENCE_TOKEN_IDS)], token_budget
        )
        self.sources = [*self.supports, question_source]
        self.token_ids = [*self._concatenate_supports()][:token_budget] + [*question_token_ids]

    def tokenize_text(self, text: str, is_attached: bool = False) -> TokenIds:
        token_ids = self._tokenizer.encode(text)
        if self._tokenizer.unk_id() in token_ids:
            token_ids = self._tokenizer.encode(strip_accents(text).replace("’", "'"))
        if is_attached and len(token_ids) > 1 and token_ids[0] == self._space_token_id:
            del token_ids[0]
        unknown_id = self._tokenizer.unk_id()
        masked = (unknown_id if id_ in markers.RESERVED_TOKEN_IDS else id_ for id_ in token_ids)
        return tuple(masked) or (unknown_id,)

    def _build_question_source(self) -> Source:
        question = self.question
        memory = Memory(
            0, question.text, question.speaker, question.speaker_id, "user", question.at, ""
        )
        passage = Passage(memory, 0, len(question.text))
        words, token_budget = [], MAX_QUESTION_TOKENS
        # A long text ends with its question, so it is truncated at the start.
        for word in reversed(self._tokenize_words(question.text, sys.maxsize)):
            if (token_budget := token_budget - len(word.continuation_token_ids)) < 0:
                break
            words.append(word)
        words.reverse()
        return self._build_source(passage, words, (markers.QUESTION_TOKEN_ID,))

    def _tokenize_question(self, source: Source) -> TokenIds:
        day = self.tokenize_text(f"{format_day(self.question.at)}.")
        return (
            *(source.reference_token_ids if self.has_markers else day),
            *self.tokenize_text("Question from"),
            *source.speaker_token_ids,
            *self._colon,
            *(token_id for word in source.words for token_id in word.continuation_token_ids),
            END_TOKEN_ID,
        )

    def _build_supports(self, passages: Sequence[Passage], token_budget: int) -> list[Source]:
        chronological = sorted(passages, key=lambda passage: passage.sort_key)
        supports = []
        for passage in passages:
            token_budget -= HEADER_TOKEN_ALLOWANCE
            if token_budget <= 0:
                break
            words = self._tokenize_words(passage.text, min(token_budget, MAX_PASSAGE_TOKENS))
            reference = (
                (markers.REFERENCE_TOKEN_IDS[chronological.index(passage)],)
                if self.has_markers
                else self.tokenize_text(format_day(passage.memory.at))
            )
            supports.append(self._build_source(passage, words, reference))
            token_budget -= sum(len(word.continuation_token_ids) for word in words)
            token_budget -= len(supports[-1].speaker_token_ids)
        return supports

    def _build_source(self, passage: Passage, words: list[WordSpan], reference: TokenIds) -> Source:
        speaker_id = passage.memory.speaker_id
        label = self.tokenize_text(self._labels[speaker_id])[:MAX_NAME_TOKENS]
        return Source(passage, words, label, self._names[speaker_id] or ANONYMOUS_ANSWER, reference)

    def _tokenize_words(self, text: str, token_budget: int) -> list[WordSpan]:
        words: list[WordSpan] = []
        for match in _WORD_OR_SYMBOL.finditer(text):
            if token_budget <= 0:
                break
            is_attached = bool(words) and words[-1].stop == match.start()
            word_text = "'" if match[0] == "’" else match[0]
            initial = self.tokenize_text(word_text)
            continuation = self.tokenize_text(word_text, is_attached) if is_attached else initial
            initial, continuation = initial[:token_budget], continuation[:token_budget]
            token_budget -= len(continuation)
            is_word = bool(match["word"]) or match[0][0].isalnum()
            words.append(WordSpan(*match.span(), initial, continuation, is_word, is_attached))
        return words

    def _concatenate_supports(self) -> Iterator[int]:
        previous_day = None
        for support in sorted(self.supports, key=lambda support: support.passage.sort_key):
            day = support.passage.memory.at.date()
            if day != previous_day:
                previous_day = day
                yield from self.tokenize_text(f"{self._format_sending_day(day)}.")
            pending_markers = []
            if self.has_markers:
                yield from support.reference_token_ids
                yield from markers.mark_sending_day(day, self.question)
                pending_markers = list(markers.mark_time_mentions(support.passage, self.question))
            yield from support.speaker_token_ids + self._colon
            for word in support.words:
                yield from word.continuation_token_ids
                while pending_markers and pending_markers[0][0] <= word.stop:
                    yield pending_markers.pop(0)[1]
            yield from self.tokenize_text("|")

    def _format_sending_day(self, day: date) -> str:
        if not self.has_markers:
            return format_day(day)
        return format_distance(Period.from_day(day), self.question.at.date(), with_day_count=False)


def _assign_speaker_labels(
    question: Question, passages: Sequence[Passage]
) -> tuple[dict[str | None, str | None], dict[str | None, str]]:
    """Returns, by speaker id, the latest name and a label that is unique in the prompt."""
    names = {question.speaker_id: question.speaker}
    for passage in sorted(passages, key=lambda passage: passage.sort_key, reverse=True):
        if not names.get(passage.memory.speaker_id):
            names[passage.memory.speaker_id] = passage.memory.speaker
    labels: dict[str | None, str] = {}
    aliases = cycle(SPEAKER_ALIASES)
    for speaker_id, name in names.items():
        label = (name or ANONYMOUS_LABEL)[:MAX_NAME_CHARACTERS]
        labels[speaker_id] = next(aliases) if label in labels.values() else label
    asker = labels[question.speaker_id]
    if any(
        _is_name_prefix(asker, label) or _is_name_prefix(label, asker) for label in labels.values()
    ):
        labels[question.speaker_id] = next(aliases)  # safe, since the question calls the asker "I"
    return names, labels


def _is_name_prefix(prefix: str, name: str) -> bool:
    return prefix not in (name, ANONYMOUS_LABEL) and name.startswith(prefix)
