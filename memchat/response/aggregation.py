"""Map and reduce: R reads many passages a page at a time, and code combines the pages' programs."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from memchat.input.question import Passage, Question
from memchat.response.executor import ExecutedProgram, execute_program
from memchat.response.program import Operand, Program
from memchat.response.reader import Reader
from memchat.response.syntax import FIRST, SCHEDULE_OPERATORS

# The connector that joins one page's operands to those of the pages before it.
_PAGE_CONNECTORS = {"total": "plus", "count": "plus"} | dict.fromkeys(
    ("tally", "list", "select", "min", "max", *SCHEDULE_OPERATORS), "and"
)
TAIL_LENGTH = 3  # if R uses one of a page's lowest-ranked passages, the next page may have more


class PassagePage(NamedTuple):
    passages: Sequence[Passage]
    seed_message_ids: frozenset[int] | None  # None where pages continue one ranking


def read_pages(
    reader: Reader, question: Question, pages: Sequence[PassagePage]
) -> list[ExecutedProgram]:
    """Returns the candidates, best first. Only the best of the first page is extended."""
    first_results = reader.rank_programs(question, pages[0].passages)
    if len(pages) == 1 or not first_results:
        return first_results
    best = first_results[0]
    operator, score = best.program.operator, best.score
    if operator not in _PAGE_CONNECTORS:
        return first_results
    program, operands = best.program, _select_own_operands(best.program, pages[0])
    for previous, page in zip(pages, pages[1:], strict=False):
        if previous.seed_message_ids is None and not _is_saturated(program, previous):
            break
        results = reader.rank_programs(question, page.passages)
        program = next(
            (r.program for r in results[:1] if r.program.operator == operator), Program(operator)
        )
        operands += _select_own_operands(program, page)
        score = min(score, results[0].score if results else score)
    if operands == best.program.operands:
        return first_results
    combined = Program(operator, _connect_operands(operands, _PAGE_CONNECTORS[operator]))
    text = execute_program(combined, question)
    if (
        text
        and page.seed_message_ids is None
        and page is pages[-1]
        and _is_saturated(program, page)
    ):
        text = f"{text}, and possibly more" if operator == "list" else f"at least {text}"
    return [ExecutedProgram(combined, text, score)]


def _is_saturated(program: Program, page: PassagePage) -> bool:
    return any(passage.memory.id in program.source_ids for passage in page.passages[-TAIL_LENGTH:])


def _select_own_operands(program: Program, page: PassagePage) -> tuple[Operand, ...]:
    """An event or task counts on the page of its seed, which has the messages that could end it."""
    if page.seed_message_ids is None or program.operator not in SCHEDULE_OPERATORS:
        return program.operands
    entries: list[list[Operand]] = []
    for operand in program.operands:
        if operand.connector in (FIRST, "and"):
            entries.append([])
        entries[-1].append(operand)
    return tuple(
        operand
        for entry in entries
        if any(item.memory and item.memory.id in page.seed_message_ids for item in entry)
        for operand in entry
    )


def _connect_operands(operands: Sequence[Operand], connector: str) -> tuple[Operand, ...]:
    return tuple(
        replace(operand, connector=(operand.connector or connector) if position else FIRST)
        for position, operand in enumerate(operands)
    )
