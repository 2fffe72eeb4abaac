from dataclasses import replace
from datetime import UTC, datetime

import pytest

from memchat import Memory
from memchat.input.question import Passage, Question
from memchat.response.aggregation import PassagePage, read_pages
from memchat.response.executor import ExecutedProgram, execute_program
from memchat.response.program import Operand, Program

NOW = datetime(2030, 5, 5, tzinfo=UTC)
PAGE_SIZE = 6


class ScriptedReader:
    """Returns one of `programs` for each page in turn, each with a lower score."""

    def __init__(self, programs):
        self.programs = programs
        self.page_count = 0

    def rank_programs(self, question, passages):
        program = self.programs[self.page_count]
        self.page_count += 1
        return [ExecutedProgram(program, execute_program(program, question), 1 / self.page_count)]


def create_memory(message_id):
    return Memory(message_id, "text", None, None, "user", NOW, "")


def create_program(operator, texts_by_id):
    connector = "plus" if operator in ("total", "count") else "and"
    operands = [Operand(text, connector, create_memory(id_)) for id_, text in texts_by_id.items()]
    return Program(
        operator, (*(replace(item, connector="") for item in operands[:1]), *operands[1:])
    )


def read_scripted_pages(programs, seed_ids=None):
    """The first page has the message ids 0 to 5, the second 6 to 11, and so on."""
    pages = [
        PassagePage(
            [Passage(create_memory(PAGE_SIZE * index + row), 0, 4) for row in range(PAGE_SIZE)],
            seed_ids and frozenset(seed_ids[index]),
        )
        for index in range(len(programs))
    ]
    reader = ScriptedReader(programs)
    (result,) = read_pages(reader, Question("?", NOW), pages)
    return result, reader.page_count


@pytest.mark.parametrize(
    ("operator", "pages", "expected_text", "expected_page_count"),
    [
        ("total", [{0: "£5", 1: "£7"}, {6: "£100"}], "£12", 1),
        ("total", [{0: "£5", 5: "£7"}, {6: "£1"}, {12: "£100"}], "£13", 2),
        ("total", [{5: "£5"}, {11: "£1"}], "at least £6", 2),
        ("total", [{5: "£5"}, {6: "$1"}], None, 2),
        ("count", [{5: "3"}, {6: "Ana"}], "4", 2),
        ("tally", [{0: "", 5: ""}, {10: ""}, {12: ""}], "4", 3),
        ("list", [{5: "oats"}, {6: "oats", 7: "milk"}], "oats, milk", 2),
        ("list", [{5: "oats"}, {11: "milk"}], "oats, milk, and possibly more", 2),
        ("closed", [{5: "yes"}, {6: "no"}], "yes", 1),
    ],
)
def test_pages_are_read_until_their_tail_is_unused(
    operator, pages, expected_text, expected_page_count
):
    result, page_count = read_scripted_pages([create_program(operator, page) for page in pages])
    assert (result.text, page_count) == (expected_text, expected_page_count)


def test_a_combined_result_has_every_source_and_the_lowest_score():
    programs = [create_program("total", page) for page in ({5: "2"}, {6: "3"})]
    result, _ = read_scripted_pages(programs)
    assert (result.program.source_ids, result.score) == ((5, 6), 0.5)


def test_a_page_with_another_operator_adds_nothing():
    programs = [create_program("total", {5: "£5"}), create_program("list", {6: "£9"})]
    assert read_scripted_pages(programs)[0].text == "£5"


def test_a_task_counts_only_on_the_page_of_its_seed():
    pages = [{0: "milk", 1: "finished elsewhere"}, {}, {12: "visa"}]
    programs = [create_program("tasks", page) for page in pages]
    result, page_count = read_scripted_pages(programs, seed_ids=[{0}, {1}, {12}])
    assert (result.text, page_count) == ("milk; visa", 3)
