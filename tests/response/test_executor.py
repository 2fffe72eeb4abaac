"""A program is written as its operands and connectors in turn, separated by " | "."""

from datetime import UTC, date, datetime, timedelta

import pytest

from memchat import Memory
from memchat.input.question import Question
from memchat.input.time.mentions import resolve_span
from memchat.input.time.period import Period
from memchat.response.executor import ExecutedProgram, execute_program
from memchat.response.program import Operand, Program
from memchat.response.schedule import list_events, list_tasks

WEDNESDAY = datetime(2021, 3, 10, 9, 30, tzinfo=UTC)
SIGNS = {"+": "plus", "-": "minus", "*": "times", "/": "over"}


def create_memory(text, at=WEDNESDAY, message_id=1):
    return Memory(message_id, text, "Zoë", "z", "user", at, "")


def create_operand(source, connector, at):
    """`>words` and `<words` are times, `now` is the question's day, and `@` the message's."""
    day, memory = at.date(), create_memory(source, at)
    if source in ("now", "@"):
        return Operand("", connector, memory if source == "@" else None, day, Period.from_day(day))
    if source[0] not in "<>":
        return Operand(source, connector, memory)
    text, direction = source[1:], "future" if source[0] == ">" else "past"
    return Operand(text, connector, memory, day, resolve_span(text, 0, len(text), day, direction))


def create_program(operator, source, at=WEDNESDAY):
    fields = ["", *source.split(" | ")] if source else []
    pairs = zip(fields[::2], fields[1::2], strict=True)
    return Program(operator, tuple(create_operand(text, name, at) for name, text in pairs))


def create_question(window=None):
    windows = (resolve_span(window, 0, len(window), WEDNESDAY.date(), "future"),) if window else ()
    return Question("?", WEDNESDAY, windows=windows)


def execute(operator, source, window=None):
    return execute_program(create_program(operator, source), create_question(window))


@pytest.mark.parametrize(
    ("operator", "source", "expected"),
    [
        ("closed", "yes", "yes"),
        ("closed", "unanswerable", None),
        ("list", "oats | and | Milk | and | Oats", "Oats, Milk"),
        ("select", "van is red | and | van is old | and | van is red", "van is red\nvan is old"),
        ("count", "Ana | plus | Bo | plus | 1,200 | minus | 2", "1200"),
        ("count", "1 | minus | 3", "0"),
        ("tally", "@ | and | @ | and | @", "3"),
        ("min", "Aldi | is | £9.50 | and | Lidl | is | a tenner", "Aldi"),
        ("max", "Ana | is | 5 miles | and | Bo | is | 7 km", "Ana"),
        ("max", "Ana | is | 5k | and | Bo | is | 5,000 m", "Ana and Bo"),
        ("max", "Ana | is | 18 months | and | Bo | is | 2 years", "Bo"),
        ("min", "Ana | is | 24:30 | and | Bo | is | 1:02:03", "Ana"),
        ("min", "Oslo | is | -5 | and | Rome | is | 3", "Oslo"),
        ("min", "Ana | is | <3 May 1990 | and | Bo | is | <9 June 1984", "Bo"),
        ("min", "vet | is | >friday at 3 | and | gym | is | >friday at 9", "gym"),
        ("max", "Ana | is | £5 | and | Bo | is | $9", None),
        ("max", f"Ana | is | £{'9' * 40} | and | Bo | is | $9", None),
        ("max", "Ana | is | lots | and | Bo | is | 9", None),
        ("max", "Ana | is | >friday | and | Bo | is | 9", None),
    ],
)
def test_operators_on_words_and_values(operator, source, expected):
    assert execute(operator, source) == expected


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("£1,200 - 450 - a tenner", "£740"),
        ("$0.10 + $0.20", "$0.30"),
        ("£20 - £35", "£15"),
        ("£2 + 50p", "£2.50"),
        ("70p + 50p", "£1.20"),
        ("€2 + 50 cents", "€2.50"),
        ("£5 + 20 pounds", "£25"),
        ("8 oz + 2 pounds", "40 oz"),
        ("82.4kg - 79", "3.4 kg"),
        ("1kg + 250g", "1.25 kg"),
        ("1h 20min + 2 hours", "200 minutes"),
        ("24:30 + 40:45", "1:05:15"),
        ("5k + 10k", "15k"),
        ("5k + 800m", "5.8 km"),
        ("5k + 3 km", "8 km"),
        ("2.4m - 900k", "1,500,000"),
        ("2 * NT$19,000", "NT$38,000"),
        ("NT$5 + $5", None),
        ("5k + 400", "5,400"),
        ("£900 + 2k", "£2,900"),
        ("30 lengths + 24", "54 lengths"),
        ("3 * $12.50", "$37.50"),
        ("3 * 5k", "15k"),
        ("6 hours * £15", "£90"),
        ("£10 + 2 * £3", "£16"),
        ("20% * £45", "£9"),
        ("£40 + 10%", "£44"),
        ("80 - 25%", "60"),
        ("60% + 15%", "75%"),
        ("€100 / 3", "€33.33"),
        ("£0.25 / 2", "£0.13"),
        ("2kg / 500g", "4"),
        ("£5 + $5", None),
        ("£5 + 20 zł", None),
        ("$5 + A$5", None),
        ("$5 + 20 pounds", None),
        ("£5 + 50 cents", None),
        ("£5 + 300 ISK", None),
        ("£5 + 3 kg", None),
        ("3 months + 2 weeks", None),
        ("£5 + plenty", None),
        ("£5 / 0", None),
        ("0 / 0", None),
        (f"{'9' * 40} + 1", None),
    ],
)
def test_totals(expression, expected):
    for sign, connector in SIGNS.items():
        expression = expression.replace(f" {sign} ", f" | {connector} | ")
    assert execute("total", expression) == expected


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("<yesterday", "9 March 2021"),
        ("<last night", "9 March 2021"),
        ("<last Friday", "5 March 2021"),
        ("<Monday", "8 March 2021"),
        (">Monday", "15 March 2021"),
        (">in two weeks", "24 March 2021"),
        (">5 June", "5 June 2021"),
        ("<5 June", "5 June 2020"),
        ("<the 21st", "21 February 2021"),
        (">the 3rd", "3 April 2021"),
        ("<2020-04-03", "3 April 2020"),
        ("<03/04/2020", "03/04/2020"),
        ("<last month", "February 2021"),
        ("<three years ago", "2018"),
        ("<last week", "the week before 10 March 2021"),
        (">after the thaw", "after the thaw, as of 10 March 2021"),
        (">Friday at 3", "12 March 2021 at 3"),
        (">14-18 july", "14 July 2021 to 18 July 2021"),
        (">every tuesday 7pm", "every tuesday 7pm"),
        ("@", "10 March 2021"),
    ],
)
def test_dates(source, expected):
    assert execute("date", source) == expected


@pytest.mark.parametrize(
    ("source", "elapsed_days", "expected"),
    [
        ("<yesterday", 2, "3 days ago"),
        (">tomorrow", 1, "today"),
        (">in three weeks", 0, "in 3 weeks (21 days)"),
        ("<yesterday", 20, "3 weeks ago (21 days)"),
        ("<last week", 14, "3 weeks ago"),
        ("<last month", 61, "3 months ago"),
        ("<2021", 0, "9 years ago"),
        ("<ages back", 5, "ages back, as of 13 March 2030"),
    ],
)
def test_a_distance_runs_from_the_resolved_date_to_the_question(source, elapsed_days, expected):
    sent_at = datetime(2030, 3, 13, 9, tzinfo=UTC)
    question = Question("?", sent_at + timedelta(elapsed_days), expects_duration=True)
    assert execute_program(create_program("date", source, sent_at), question) == expected


@pytest.mark.parametrize(
    ("operator", "source", "expected"),
    [
        ("shift", ">3 june | plus | 6 weeks", "15 July 2021"),
        ("shift", "@ | plus | 18 months", "10 September 2022"),
        ("shift", "@ | plus | 5 working days", "17 March 2021"),
        ("shift", ">31 march | minus | a month", "28 February 2021"),
        ("shift", "<12 march 1984 | plus | 40", "12 March 2024"),
        ("shift", "@ | minus | 34", "1987"),
        ("shift", "@ | plus | 99999999999 years", None),
        ("shift", "@ | plus | a while", None),
        ("shift", ">31 june | plus | 2 days", None),
        ("days", "now | to | >the 15th", "5 days"),
        ("days", "now | to | >tomorrow", "1 day"),
        ("days", "now | to | <monday", "2 days ago"),
        ("days", "now | to | >every friday", "2 days"),
        ("days", "now | to | <20 march 1984", "10 days"),
        ("days", ">14-18 july | to | >14-18 july", "4 days"),
        ("days", "<1 feb 2020 | to | <1 march 2020", "29 days"),
        ("days", "now | to | >31 june", None),
        ("weeks", "now | to | >2 april", "3 weeks and 2 days"),
        ("months", "<10 jan | to | now", "2 months"),
        ("months", "<november | to | now", "4 months"),
        ("years", "<11 march 2016 | to | now", "4 years"),
        ("years", "<10 march 2016 | to | now", "5 years"),
        ("years", "<1984 | to | now", "about 37 years"),
        ("any", "now | to | >friday", "in 2 days"),
        ("any", "<monday | to | >friday", "4 days"),
        ("hours", ">friday 9am | to | >friday 5:30pm", "8 hours 30 minutes"),
        ("hours", ">friday 9-5 | to | >friday 9-5", "8 hours"),
        ("hours", "<last night at 1 | to | <today at 7am", "6 hours"),
        ("hours", "now | to | >tomorrow at noon", "26 hours 30 minutes"),
        ("hours", "now | to | >tomorrow morning", None),
        ("hours", "<monday | to | >friday", None),
    ],
)
def test_date_arithmetic(operator, source, expected):
    assert execute(operator, source) == expected


CHOIR = "choir | on | >every tuesday 7pm"


@pytest.mark.parametrize(
    ("operator", "source", "window", "expected"),
    [
        ("events", "", None, "nothing"),
        (
            "events",
            f"{CHOIR} | and | vet | on | >monday",
            "next week",
            "vet, Monday 15 March; choir, Tuesday 16 March at 7pm",
        ),
        ("events", CHOIR, None, "choir, Tuesday 16 March at 7pm and 3 more times"),
        ("events", f"{CHOIR} | except | >the 16th", "next week", "nothing"),
        ("events", "vet | on | >monday | and | Vet | on | >15 march", None, "Vet, Monday 15 March"),
        ("events", "trip | on | >in april", "2 april", "nothing"),
        ("events", "trip | on | >1-4 april", "2 april", "trip, Thursday 1 April to Sunday 4 April"),
        ("events", "vet | on | >03/04", None, "vet, 03/04"),
        ("free", CHOIR, "tuesday", "no: choir, Tuesday 16 March at 7pm"),
        ("free", CHOIR, "tuesday morning", "yes, nothing is on"),
        ("free", CHOIR, "monday", "yes, nothing is on"),
        ("free", "vet | on | >03/04", "3 april", "maybe: vet, 03/04"),
        ("tasks", "", None, "nothing"),
        ("tasks", "milk | and | visa | on | >friday", None, "milk; visa (due Friday 12 March)"),
        ("tasks", "bins | on | >every tuesday", None, "bins"),
    ],
)
def test_schedules(operator, source, window, expected):
    assert execute(operator, source, window) == expected


def test_events_and_tasks_have_their_times_and_evidence():
    program = create_program("events", "flight | on | >friday night at 1 | and | " + CHOIR)
    flight, choir, *_ = list_events(program, create_question())
    assert (flight.at, flight.last_day) == (datetime(2021, 3, 13, 1, tzinfo=UTC), date(2021, 3, 13))
    assert choir.at == datetime(2021, 3, 16, 19, tzinfo=UTC)
    assert [memory.text for memory in choir.evidence] == ["choir", ">every tuesday 7pm"]
    (task,) = list_tasks(create_program("tasks", "visa | on | >next week"))
    assert (task.text, task.due) == ("visa", date(2021, 3, 21))


@pytest.mark.parametrize(
    ("operator", "source", "expected"),
    [("total", "£35 | minus | 20", "total(£35 - 20)"), ("list", "oats", None)],
)
def test_a_computed_candidate_has_its_expression(operator, source, expected):
    result = ExecutedProgram(create_program(operator, source), execute(operator, source), 0.5)
    assert (result.to_candidate().expression, result.to_candidate().sources) == (expected, (1,))
