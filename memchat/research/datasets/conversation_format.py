"""Parses the text format of labelled conversations that corpora/README.md describes."""

import re
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

from memchat.errors import MemChatError
from memchat.research.datasets.conversations import (
    CLOSED_ANSWERS,
    CONTINUATION,
    Conversation,
    LabeledQuestion,
    QuestionTemplate,
    Term,
)
from memchat.research.datasets.files import read_text
from memchat.research.datasets.labels import (
    QUESTION,
    MarkedText,
    OperandLabel,
    ProgramLabel,
    ProgramParser,
    find_time,
    parse_time_marks,
)
from memchat.research.datasets.timeline import FIELD_COUNTS, Annotation
from memchat.response.arithmetic import get_term_value
from memchat.types import Message

KINDS = frozenset(
    "fact paraphrase verbatim update previous chain pronoun speaker when yesno list count unknown "
    "terse correction reply explain sum duration shift compare about forget".split()
)
TEMPLATE_KINDS = frozenset(
    "agenda free todo log-count log-sum log-value log-yesno log-last log-first".split()
)
SECOND_QUESTION = " && "


def read_conversations(path: Path) -> list[Conversation]:
    parsers: list[_ConversationParser] = []
    for line_number, line in enumerate(map(str.strip, read_text(path).splitlines()), 1):
        try:
            if line.startswith("=="):
                parsers.append(_ConversationParser(line[2:].strip()))
            elif line and not parsers:
                raise ValueError("a conversation starts with '== name'")
            elif line:
                parsers[-1].parse_line(line)
        except ValueError as error:
            raise MemChatError(f"{path}, line {line_number}: {error}") from None
    return [parser.conversation for parser in parsers]


class _ConversationParser:
    def __init__(self, name: str) -> None:
        self.conversation = Conversation(name)
        self._current_time: datetime | None = None
        self._is_time_fresh = False  # an '@' line stands after the last message
        self._indices_by_number: dict[str, int] = {}
        self._marked_messages: list[MarkedText] = []

    def parse_line(self, line: str) -> None:
        fields = [value.strip() for value in f"{line[1:]} ".split(" | ")]
        if line.startswith("@"):
            self._set_time(datetime.fromisoformat(fields[0]).replace(tzinfo=UTC))
        elif line.startswith("+"):
            self._add_annotation(fields)
        elif line.startswith("?") and fields[0] in TEMPLATE_KINDS:
            self._add_template(fields)
        elif line.startswith("?"):
            self._add_questions(fields)
        else:
            self._add_message(line)

    def _set_time(self, time: datetime) -> None:
        if self._current_time and time < self._current_time.replace(second=0):
            raise ValueError(f"the time {time:%Y-%m-%d %H:%M} is before the previous message")
        self._current_time, self._is_time_fresh = max(time, self._current_time or time), True

    def _add_message(self, line: str) -> None:
        match = re.fullmatch(r"(\d+) ([^:]+): (.+)", line)
        if not match:
            raise ValueError("expected 'NUMBER Speaker: text'")
        if self._current_time is None:
            raise ValueError("no '@ time' line comes before this message")
        number, speaker, source = match.groups()
        if number in self._indices_by_number:
            raise ValueError(f"message {number} is numbered twice")
        marked = self._parse_text(source)._replace(speaker=speaker)
        self._indices_by_number[number] = len(self._marked_messages)
        self._marked_messages.append(marked)
        self.conversation.messages.append(
            Message(marked.text, speaker=speaker, at=self._current_time)
        )
        self._current_time += timedelta(seconds=1)
        self._is_time_fresh = False

    def _add_annotation(self, fields: list[str]) -> None:
        action, _, id_ = fields[0].partition(" ")
        if FIELD_COUNTS.get(action) != len(fields) or not self._marked_messages:
            raise ValueError(f"expected one of {', '.join(FIELD_COUNTS)} with its fields")
        index, marked = len(self._marked_messages) - 1, self._marked_messages[-1]
        words = fields[1] if len(fields) == 3 else ""
        if words not in marked.text:
            raise ValueError(f"{words!r} does not occur verbatim in the message")
        if not words:
            self._check_ids([id_])
        has_time = len(fields) > 1 and fields[-1] != "-"
        time = find_time(fields[-1], {index: marked}) if has_time else None
        self.conversation.annotations.append(Annotation(index, action, id_, words, time))

    def _add_template(self, fields: list[str]) -> None:
        if len(fields) != 4:
            raise ValueError("expected '? kind | asker | question | ids'")
        kind, asker, phrasings, ids = fields
        self._check_ids([id_ for id_ in ids.split() if id_ != "*"])
        position = len(self._marked_messages)
        self.conversation.templates.append(
            QuestionTemplate(
                kind,
                tuple(phrasings.split(" // ")),
                tuple(ids.split()),
                position,
                _parse_asker(asker),
            )
        )

    def _add_questions(self, fields: list[str]) -> None:
        """Of two questions in a line, the second is labelled as a continuation of the first."""
        if len(fields) != 5:
            raise ValueError("expected '? kind | asker | question | answer | supports'")
        kinds, answers = (fields[index].split(SECOND_QUESTION) for index in (0, 3))
        support_lists = [numbers.split() for numbers in fields[4].split("&&")]
        phrasings = [source.split(SECOND_QUESTION) for source in fields[2].split(" // ")]
        if {len(answers), len(support_lists), *map(len, phrasings)} != {len(kinds)}:
            raise ValueError(
                "'&&' must divide the kind, each phrasing, the answer and the supports"
            )
        for count, label in enumerate(zip(kinds, answers, support_lists, strict=True), 1):
            texts = [self._parse_text(CONTINUATION.join(parts[:count])) for parts in phrasings]
            question = self._parse_question(texts, *label)
            self.conversation.questions.append(replace(question, asker=_parse_asker(fields[1])))

    def _parse_question(
        self, texts: list[MarkedText], kind: str, answer: str, numbers: list[str]
    ) -> LabeledQuestion:
        if kind not in KINDS:
            raise ValueError(f"{kind!r} is not a kind of question")
        if (kind in ("unknown", "about", "forget")) != (answer == "-"):
            raise ValueError("the answer '-' and the kinds unknown, about and forget go together")
        if missing := [number for number in numbers if number not in self._indices_by_number]:
            raise ValueError(f"support {missing[0]} is not an earlier message")
        supports = tuple(self._indices_by_number[number] for number in numbers)
        sources = {index: self._marked_messages[index] for index in supports}
        question = LabeledQuestion(
            kind,
            phrasings=tuple(marked.text for marked in texts),
            answer=(),
            supports=supports,
            position=len(self._marked_messages),
            at=self._current_time if self._is_time_fresh else None,
        )
        if kind == "when" and " = " in answer:
            return replace(question, program=self._parse_dated_answer(answer, supports))
        parser = ProgramParser(sources | {QUESTION: texts[0]}, self._indices_by_number)
        if (program := parser.parse_program(kind, answer)) or answer == "-":
            return replace(question, program=program)
        words, _, expression = answer.partition(" = ") if kind == "count" else (answer, "", "")
        question = replace(
            question, answer=tuple(words.split(" ; ")), expression=_parse_expression(expression)
        )
        _check_answer(question, list(sources.values()))
        return question

    def _parse_dated_answer(self, answer: str, supports: tuple[int, ...]) -> ProgramLabel:
        """In a corpus without time marks, the ISO date gives the direction."""
        words, _, iso_date = answer.partition(" = ")
        if not re.fullmatch(r"\d{4}(-\d\d){0,2}", iso_date) or not supports:
            raise ValueError("a dated answer is 'words = YYYY[-MM[-DD]]', and has a support")
        if words == "@":
            return ProgramLabel("date", (OperandLabel(supports[0]),))
        for index in reversed(supports):
            message = self.conversation.messages[index]
            if words in message.text and message.at:
                is_future = iso_date > message.at.isoformat()[: len(iso_date)]
                operand = OperandLabel(index, words, "future" if is_future else "past")
                return ProgramLabel("date", (operand,))
        raise ValueError(f"{words!r} does not occur verbatim in a support")

    def _parse_text(self, source: str) -> MarkedText:
        marked = parse_time_marks(source)
        self.conversation.time_marks[marked.text] = marked.marks
        return marked

    def _check_ids(self, ids: list[str]) -> None:
        if unknown := set(ids) - {annotation.id for annotation in self.conversation.annotations}:
            raise ValueError(f"no earlier annotation has the id {min(unknown)!r}")


def _parse_asker(field: str) -> str | None:
    return None if field == "-" else field


def _parse_expression(expression: str) -> tuple[Term, ...]:
    tokens = ["+", *re.split(r" ([+-]) ", expression)] if expression else []
    pairs = zip(tokens[::2], tokens[1::2], strict=True)
    return tuple(Term(text, 1 if sign == "+" else -1) for sign, text in pairs)


def _check_answer(question: LabeledQuestion, supports: list[MarkedText]) -> None:
    copied_items = [item for item in question.answer if item not in CLOSED_ANSWERS]
    if question.kind == "count":
        if not question.answer[0].isdigit():
            raise ValueError("a count is written in digits")
        total = sum(sign * get_term_value(text) for text, sign in question.expression)
        if question.expression and total != int(question.answer[0]):
            raise ValueError(f"the expression evaluates to {total}, not {question.answer[0]}")
        copied_items = [term.text for term in question.expression if not term.text.isdigit()]
    for item in copied_items:
        if not any(item in support.text or item == support.speaker for support in supports):
            raise ValueError(f"{item!r} does not occur verbatim in a support")
