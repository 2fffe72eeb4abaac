"""The answer field of a labelled question, as a program over words of its supports."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from memchat.input.amounts import parse_amount
from memchat.input.time.period import Direction

QUESTION = -1  # in place of a message's index: the operand is in the question
LITERAL = -2  # the operand is a small integer that no text spells out
DURATION_UNITS = ("days", "weeks", "months", "years", "hours", "any")
_ARITHMETIC = {"+": "plus", "-": "minus", "*": "times", "/": "over"}


class TimeMark(NamedTuple):
    start: int
    stop: int
    direction: Direction


class MarkedText(NamedTuple):
    text: str
    marks: tuple[TimeMark, ...] = ()
    speaker: str | None = None


class OperandLabel(NamedTuple):
    """With no `text`, the message itself, or the day on which it was sent."""

    message: int
    text: str = ""
    direction: Direction | None = None
    connector: str = ""  # what joins it to the operand before it


class ProgramLabel(NamedTuple):
    operator: str
    operands: tuple[OperandLabel, ...] = ()


def parse_time_marks(source: str, speaker: str | None = None) -> MarkedText:
    """Removes the braces of `{>next week}` and `{<yesterday}`, and records their offsets."""
    text, marks = "", []
    for index, part in enumerate(re.split(r"\{([<>][^{}]+)\}", source)):
        if index % 2:
            direction: Direction = "future" if part[0] == ">" else "past"
            marks.append(TimeMark(len(text), len(text) + len(part) - 1, direction))
        text += part[index % 2 :]
    return MarkedText(text, tuple(marks), speaker)


def find_time(words: str, sources: Mapping[int, MarkedText]) -> OperandLabel:
    """Prefers an expression that is exactly `words`, and then the latest source."""
    matches = [
        (text[mark.start : mark.stop] == words, index, mark.direction)
        for index, (text, marks, _) in sources.items()
        for mark in marks
        if words in text[mark.start : mark.stop]
        or (words in text and text[mark.start : mark.stop] in words)
    ]
    if not matches:
        raise ValueError(f"{words!r} is not inside a marked time expression of its message")
    _, index, direction = max(matches)
    return OperandLabel(index, words, direction)


class ProgramParser:
    def __init__(self, sources: Mapping[int, MarkedText], index_of_number: Mapping[str, int]):
        """`sources` holds the supports by index, and the question as QUESTION."""
        self._sources = sources
        self._index_of_number = index_of_number
        self._used: list[tuple[int, str]] = []

    def parse_program(self, kind: str, answer: str) -> ProgramLabel | None:
        """None for the kinds whose answer is plain words."""
        if kind == "when":
            return ProgramLabel("date", (self._parse_time(answer),))
        if kind in ("about", "forget"):
            supports = sorted(index for index in self._sources if index != QUESTION)
            return ProgramLabel("select", tuple(map(OperandLabel, supports))) if supports else None
        parse = {
            "sum": self._parse_sum,
            "duration": self._parse_duration,
            "shift": self._parse_shift,
            "compare": self._parse_comparison,
        }.get(kind)
        return parse(answer) if parse else None

    def _parse_sum(self, answer: str) -> ProgramLabel:
        terms = re.split(r" ([-+*/]) ", answer)
        connectors = ["", *(_ARITHMETIC[sign] for sign in terms[1::2])]
        pairs = zip(terms[::2], connectors, strict=True)
        return ProgramLabel("total", tuple(self._parse_amount(*pair) for pair in pairs))

    def _parse_duration(self, answer: str) -> ProgramLabel:
        unit, start, end = _match_groups(r"(\w+): (.+) -> (.+)", answer, "UNIT: FROM -> TO")
        if unit not in DURATION_UNITS:
            raise ValueError(f"the unit {unit!r} is not one of {', '.join(DURATION_UNITS)}")
        return ProgramLabel(unit, (self._parse_time(start), self._parse_time(end, "to")))

    def _parse_shift(self, answer: str) -> ProgramLabel:
        start, sign, length = _match_groups(r"(.+) ([-+]) (.+)", answer, "START + length")
        operands = (self._parse_time(start), self._find_words(length, _ARITHMETIC[sign]))
        return ProgramLabel("shift", operands)

    def _parse_comparison(self, answer: str) -> ProgramLabel:
        operator, items = _match_groups(r"(min|max): (.+)", answer, "min: label = value ; ...")
        operands: list[OperandLabel] = []
        for item in items.split(" ; "):
            label, value = _match_groups(r"(.+) = (.+)", item, "label = value")
            try:
                operand = self._parse_time(value, "is")
            except ValueError:
                operand = self._parse_amount(value, "is")
            connector = "and" if operands else ""
            operands += [self._find_words(label, connector, operand.message), operand]
        return ProgramLabel(operator, tuple(operands))

    def _parse_time(self, words: str, connector: str = "") -> OperandLabel:
        if words == "now":
            return OperandLabel(QUESTION, connector=connector)
        if not words.startswith("@"):
            return find_time(words, self._sources)._replace(connector=connector)
        index = self._index_of_number.get(words[1:], None if words[1:] else min(self._supports))
        if index is None or index not in self._sources:
            raise ValueError(f"{words} is not one of the supports")
        return OperandLabel(index, connector=connector)

    def _parse_amount(self, words: str, connector: str) -> OperandLabel:
        if parse_amount(words) is None:
            raise ValueError(f"{words!r} is not an amount")
        return self._find_words(words, connector)

    def _find_words(self, words: str, connector: str, preferred: int = QUESTION) -> OperandLabel:
        """Equal terms come from different messages where they can."""
        pattern = re.compile(rf"(?<![\w.]){re.escape(words)}(?!\d|[.,]\d)")
        order = [preferred] * (preferred >= 0) + [*self._supports, QUESTION]
        found = [index for index in order if pattern.search(self._sources[index].text)]
        found += [index for index in order if words == self._sources[index].speaker]
        if not found and words.isdecimal() and len(words) <= 2:
            return OperandLabel(LITERAL, words, connector=connector)
        if not found:
            raise ValueError(f"{words!r} is not, letter for letter, in a support")
        index = next((index for index in found if (index, words) not in self._used), found[0])
        self._used.append((index, words))
        return OperandLabel(index, words, connector=connector)

    @property
    def _supports(self) -> Sequence[int]:
        return [index for index in self._sources if index != QUESTION] or [QUESTION]


def _match_groups(pattern: str, text: str, expected: str) -> tuple[str, ...]:
    if not (match := re.fullmatch(pattern, text)):
        raise ValueError(f"expected '{expected}', not {text!r}")
    return match.groups()
