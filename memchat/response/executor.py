"""Executes answer programs. The reader chooses operands, and all computation happens here."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from memchat.input.question import Question
from memchat.response import arithmetic, dates, schedule
from memchat.response.grammar import UNANSWERABLE
from memchat.response.program import Program
from memchat.response.syntax import DURATION_OPERATORS
from memchat.types import Candidate

_SIGNS = {"plus": "+", "minus": "-", "times": "×", "over": "÷", "and": ",", "is": "="}


@dataclass(frozen=True)
class ExecutedProgram:
    program: Program
    text: str | None  # None: "I don't know"
    score: float

    def to_candidate(self) -> Candidate:
        expression = _format_expression(self.program) if self.text else None
        return Candidate(self.text, self.score, self.program.source_ids, expression)


def execute_program(program: Program, question: Question) -> str | None:
    """Returns None for "I don't know", and where the operands do not allow a result."""
    return _EXECUTORS[program.operator](program, question)


def _format_expression(program: Program) -> str | None:
    """How a computed answer came about. None for an answer that is only quoted."""
    if program.operator in ("closed", "list", "date", "select", "events", "free", "tasks"):
        return None
    terms = (
        f"{_SIGNS.get(operand.connector, operand.connector)} {dates.describe_operand(operand)}"
        for operand in program.operands
    )
    return f"{program.operator}({' '.join(terms).strip().replace(' ,', ',')})"


def _get_closed_answer(program: Program, question: Question) -> str | None:
    text = program.operands[0].text
    return None if text == UNANSWERABLE else text


def _join_items(program: Program, question: Question) -> str:
    return ", ".join({item.text.casefold(): item.text for item in program.operands}.values())


def _quote_messages(program: Program, question: Question) -> str:
    return "\n".join(dict.fromkeys(item.memory.text for item in program.operands if item.memory))


_EXECUTORS: dict[str, Callable[[Program, Question], str | None]] = {
    "closed": _get_closed_answer,
    "list": _join_items,
    "select": _quote_messages,
    "count": arithmetic.count_terms,
    "tally": arithmetic.count_messages,
    "total": arithmetic.compute_total,
    "min": partial(arithmetic.select_extreme, min),
    "max": partial(arithmetic.select_extreme, max),
    "date": dates.resolve_date,
    "shift": dates.shift_date,
    "events": schedule.format_events,
    "free": schedule.format_availability,
    "tasks": schedule.format_tasks,
    **dict.fromkeys(DURATION_OPERATORS, dates.compute_duration),
}
