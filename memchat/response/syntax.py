"""The operators of an answer program, and the operands that each takes."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

OperandType = Literal[
    "words",  # a span or a speaker
    "term",  # words, or a small integer
    "cited",  # words, and a reference to their passage
    "amount",  # a cited span, or a small integer
    "time",  # a cited span with its direction, or the day on which a passage was sent
    "value",  # an amount or a time
    "message",  # a reference
]
FIRST, END = "", "end"  # in place of a connector: before the first operand, and after the last
CONNECTOR_WORDS = {
    "and": ",",
    "plus": "+",
    "minus": "less",  # one token, where a minus sign is two
    "times": "times",
    "over": "over",
    "to": "to",
    "is": "is",
    "on": "on",
    "except": "except",
}


class Syntax(NamedTuple):
    keyword: str
    # By connector: the type of the operand that it introduces, and the connectors allowed next.
    transitions: Mapping[str, tuple[OperandType, tuple[str, ...]]]
    may_be_empty: bool = False


def _define_sequence(keyword: str, operand_type: OperandType, *connectors: str) -> Syntax:
    return Syntax(keyword, dict.fromkeys((FIRST, *connectors), (operand_type, (END, *connectors))))


def _define_schedule(keyword: str, after_name: tuple[str, ...]) -> Syntax:
    name: tuple[OperandType, tuple[str, ...]] = ("cited", after_name)
    time: tuple[OperandType, tuple[str, ...]] = ("time", (END, "and", "except"))
    return Syntax(keyword, {FIRST: name, "and": name, "on": time, "except": time}, True)


def _define_comparison(keyword: str) -> Syntax:
    name: tuple[OperandType, tuple[str, ...]] = ("cited", ("is",))
    return Syntax(keyword, {FIRST: name, "and": name, "is": ("value", (END, "and"))})


# Every reader has these. They have no keyword but the count's "=".
BASIC_OPERATORS = {
    "list": _define_sequence("", "words", "and"),
    "date": _define_sequence("", "time"),
    "count": _define_sequence("=", "term", "plus", "minus"),
}
SCHEDULE_OPERATORS = ("events", "free", "tasks")
DURATION_OPERATORS = ("days", "weeks", "months", "years", "hours", "any")
# A reader has these if its config says so. Each starts with the program token, then its keyword.
COMPUTED_OPERATORS = {
    "total": _define_sequence("total", "amount", "plus", "minus", "times", "over"),
    "tally": _define_sequence("count", "message", "and"),
    "select": _define_sequence("select", "message", "and"),
    "shift": Syntax(
        "date",
        {FIRST: ("time", ("plus", "minus")), "plus": ("cited", (END,)), "minus": ("cited", (END,))},
    ),
    "min": _define_comparison("least"),
    "max": _define_comparison("most"),
    "events": _define_schedule("events", ("on",)),
    "free": _define_schedule("free", ("on",)),
    "tasks": _define_schedule("tasks", (END, "and", "on")),
} | {
    unit: Syntax(unit, {FIRST: ("time", ("to",)), "to": ("time", (END,))})
    for unit in DURATION_OPERATORS
}
OPERATORS = BASIC_OPERATORS | COMPUTED_OPERATORS
