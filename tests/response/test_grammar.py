"""Every operator's round trip: segments, tokens, a path in the trie, a program, and its result."""

from datetime import UTC, date, datetime, timedelta

import pytest

from memchat import Memory
from memchat.inference import pretrained
from memchat.inference.config import ReaderConfig
from memchat.input.question import Passage, Question
from memchat.input.time.period import Period
from memchat.response import markers
from memchat.response.executor import execute_program
from memchat.response.grammar import Answer, AnswerGrammar, AnswerSegment
from memchat.response.program import build_program
from memchat.response.prompt import Prompt
from memchat.response.syntax import OPERATORS

SUNDAY = datetime(2030, 5, 5, tzinfo=UTC)
TEXTS = (
    "code is {Ñ<~}🔑 now",
    "sent oats to a.b@c.example yesterday",
    "vet friday 3pm costs £40 , lasts 6 weeks",
    "choir every tuesday , not 7 May , costs £15",
)
VET, FRIDAY, FORTY = ("span", 2, 0, 0), ("future", 2, 1, 2), ("span", 2, 4, 5)
CHOIR, TUESDAYS, FIFTEEN = ("span", 3, 0, 0), ("future", 3, 1, 2), ("span", 3, 9, 10)
NOW, YESTERDAY = ("passage", len(TEXTS)), ("past", 1, 4, 4)
PRICES = [VET, "is", FORTY, "and", CHOIR, "is", FIFTEEN]
BASIC_CASES = [
    ("list", [("span", 0, 2, 7)], "{Ñ<~}🔑"),
    ("list", [("span", 1, 1, 1), "and", ("span", 1, 3, 3)], "oats, a.b@c.example"),
    ("list", [("speaker", 0)], "Zoë"),
    ("date", [YESTERDAY], "4 May 2030"),
    ("date", [("passage", 0)], "5 May 2030"),
    ("closed", [("closed", 0)], None),
    ("count", [("number", 12), "minus", ("span", 1, 1, 1)], "11"),
    ("count", [("speaker", 0), "plus", ("number", 3)], "4"),
]
COMPUTED_CASES = [
    ("total", [FORTY, "minus", FIFTEEN, "times", ("number", 2), "over", ("number", 3)], "£30"),
    ("tally", [("passage", 0), "and", ("passage", 3)], "2"),
    ("select", [("passage", 1)], TEXTS[1]),
    ("shift", [FRIDAY, "plus", ("span", 2, 8, 9)], "21 June 2030"),
    ("min", PRICES, "choir"),
    ("max", PRICES, "vet"),
    ("events", [], "nothing"),
    (
        "events",
        [CHOIR, "on", TUESDAYS, "except", ("future", 3, 5, 6)],
        "choir, Tuesday 14 May and 3 more times",
    ),
    ("free", [VET, "on", FRIDAY], "no: vet, Friday 10 May at 3pm"),
    ("tasks", [CHOIR, "and", VET, "on", FRIDAY], "choir; vet (due Friday 10 May)"),
    ("days", [YESTERDAY, "to", FRIDAY], "6 days"),
    ("weeks", [NOW, "to", FRIDAY], "5 days"),
    ("months", [NOW, "to", FRIDAY], "5 days"),
    ("years", [NOW, "to", FRIDAY], "5 days"),
    ("hours", [NOW, "to", FRIDAY], "135 hours"),
    ("any", [NOW, "to", FRIDAY], "in 5 days"),
]


@pytest.fixture(scope="module")
def tokenizer():
    return pretrained.load_reader_tokenizer(ReaderConfig())


def create_prompt(tokenizer, texts, has_markers, at=SUNDAY, windows=()):
    passages = [
        Passage(Memory(index, text, "Zoë", "z", "user", SUNDAY, ""), 0, len(text))
        for index, text in enumerate(texts, 1)
    ]
    return Prompt(tokenizer, Question("what?", at, windows=windows), passages, has_markers)


def test_the_cases_cover_every_operator():
    assert {case[0] for case in BASIC_CASES + COMPUTED_CASES} == {"closed", *OPERATORS}


@pytest.mark.parametrize(
    ("has_markers", "operator", "fields", "expected"),
    [(False, *case) for case in BASIC_CASES]
    + [(True, *case) for case in BASIC_CASES + COMPUTED_CASES],
)
def test_each_answer_is_reachable_and_executes_exactly(
    tokenizer, has_markers, operator, fields, expected
):
    segments = tuple(
        AnswerSegment(*operand, connector=connector)
        for connector, operand in zip(["", *fields[1::2]], fields[::2], strict=False)
    )
    answer, prompt = Answer(operator, segments), create_prompt(tokenizer, TEXTS, has_markers)
    grammar = AnswerGrammar(prompt)
    node = grammar.create_root()
    for token_id in grammar.tokenize_answer(answer):
        node = node.children[token_id]
    assert node.answer == answer
    assert execute_program(build_program(node.answer, prompt), prompt.question) == expected


@pytest.mark.parametrize("has_markers", [False, True])
def test_only_a_reader_with_markers_can_start_a_computed_program(tokenizer, has_markers):
    root = AnswerGrammar(create_prompt(tokenizer, TEXTS, has_markers)).create_root()
    assert (markers.PROGRAM_TOKEN_ID in root.children) == has_markers


@pytest.mark.parametrize(
    ("elapsed_days", "window_day", "expected"),
    [
        (0, None, [markers.AHEAD_TOKEN_ID]),
        (2, None, [markers.BEHIND_TOKEN_ID]),
        (0, 6, [markers.OUTSIDE_TOKEN_ID, markers.INSIDE_TOKEN_ID]),
        (0, 5, [markers.INSIDE_TOKEN_ID, markers.OUTSIDE_TOKEN_ID]),
    ],
)
def test_time_markers_are_computed_and_never_copied(tokenizer, elapsed_days, window_day, expected):
    windows = (Period.from_day(date(2030, 5, window_day)),) if window_day else ()
    at = SUNDAY + timedelta(elapsed_days)
    prompt = create_prompt(tokenizer, ["vet tomorrow dabei ohne Zukunft"], True, at, windows)
    time_markers = {markers.INSIDE_TOKEN_ID, markers.OUTSIDE_TOKEN_ID}
    time_markers |= {markers.AHEAD_TOKEN_ID, markers.BEHIND_TOKEN_ID}
    assert [token_id for token_id in prompt.token_ids if token_id in time_markers] == expected
