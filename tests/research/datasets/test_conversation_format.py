import random
from datetime import UTC, date, datetime

import pytest

from memchat import MemChatError
from memchat.input.time.mentions import find_time_mentions, resolve_window
from memchat.input.time.period import Period
from memchat.research.datasets.conversation_format import read_conversations
from memchat.research.datasets.labels import LITERAL, QUESTION
from memchat.research.datasets.timeline import Timeline
from memchat.research.training import templates

# 10 March 2021 is a Wednesday.
DIARY = """== diary
@ 2021-03-10 09:00
1 Gus: vet {>friday}, choir {>every tuesday}, must post the form {>by monday}
+ event vet | vet | friday
+ event choir | choir | every tuesday
+ task form | post the form | by monday
2 Gus: lent Ivy £35, swam 30 lengths {<yesterday}
+ log swim | 30 lengths | yesterday
3 Gus: vet moved to {>the 17th}, no choir {>on the 16th}
+ move vet | the 17th
+ skip choir | on the 16th
4 Gus: form posted, got 20 back, swam 24 lengths
+ end form
+ log swim | 24 lengths | -
"""
NEXT_LINE_NUMBER = DIARY.count("\n") + 1


@pytest.fixture
def parse(tmp_path):
    def parse_text(text):
        (tmp_path / "chat.txt").write_text(text)
        (conversation,) = read_conversations(tmp_path / "chat.txt")
        return conversation

    return parse_text


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("Gus: hello", "expected 'NUMBER Speaker: text'"),
        ("4 Gus: hello", "message 4 is numbered twice"),
        ("@ 2021-03-09 09:00", "is before the previous message"),
        ("@ soon", "soon"),
        ("+ cancel vet", "expected one of event"),
        ("+ end vet | friday", "expected one of event"),
        ("+ end dentist", "no earlier annotation has the id 'dentist'"),
        ("+ task milk | buy milk | -", "'buy milk' does not occur verbatim"),
        ("+ move vet | friday", "not inside a marked time expression"),
        ("? agenda | Gus | what is on", "expected '. kind . asker . question . ids'"),
        ("? agenda | Gus | what is on | gym", "the id 'gym'"),
        ("? fact | Gus | who | Ivy", "answer . supports"),
        ("? riddle | Gus | who | Ivy | 2", "'riddle' is not a kind"),
        ("? fact | Gus | who | Ivy | 9", "support 9 is not an earlier message"),
        ("? fact | Gus | who | - | 2", "go together"),
        ("? fact && fact | Gus | who | Ivy | 2", "'&&' must divide"),
        ("? count | Gus | how many | two | 2", "written in digits"),
        ("? count | Gus | how many | 3 = Ivy + 1 | 2", "evaluates to 2, not 3"),
        ("? sum | Gus | how much | £35 - Ivy | 2", "'Ivy' is not an amount"),
        ("? sum | Gus | how much | £35 - £3 | 2", "'£3' is not, letter for letter"),
        ("? duration | Gus | how long | eons: now -> friday | 1", "the unit 'eons'"),
        ("? duration | Gus | how long | friday | 1", "expected 'UNIT: FROM -> TO'"),
        ("? when | Gus | when | @2 | 1", "@2 is not one of the supports"),
        ("? compare | Gus | which | vet = friday | 1", "expected 'min: label"),
    ],
)
def test_an_error_names_the_line_and_the_cause(parse, line, cause):
    with pytest.raises(MemChatError, match=f"chat.txt, line {NEXT_LINE_NUMBER}: .*{cause}"):
        parse(DIARY + line)


@pytest.mark.parametrize(
    ("text", "cause"), [("1 Gus: hi", "starts with '== name'"), ("== a\n1 Gus: hi", "no '@ time'")]
)
def test_a_message_needs_a_conversation_and_a_time(parse, text, cause):
    with pytest.raises(MemChatError, match=cause):
        parse(text)


@pytest.mark.parametrize(
    ("label", "operator", "expected"),
    [
        (
            "sum | Gus | owed | £35 - 20 / 2 | 2 4",
            "total",
            [(1, "£35", None, ""), (3, "20", None, "minus"), (LITERAL, "2", None, "over")],
        ),
        (
            "duration | Gus | how long | days: now -> the 17th | 1 3",
            "days",
            [(QUESTION, "", None, ""), (2, "the 17th", "future", "to")],
        ),
        ("when | Gus | when | yesterday | 2", "date", [(1, "yesterday", "past", "")]),
        ("forget | Gus | forget it | - | 4 2", "select", [(1, "", None, ""), (3, "", None, "")]),
    ],
)
def test_an_answer_becomes_a_program(parse, label, operator, expected):
    (question,) = parse(f"{DIARY}? {label}").questions
    assert (question.program.operator, list(question.program.operands)) == (operator, expected)


def test_time_marks_are_removed_and_recorded(parse):
    conversation = parse(DIARY)
    text = conversation.messages[1].text
    assert text == "lent Ivy £35, swam 30 lengths yesterday"
    assert conversation.time_marks[text] == ((30, 39, "past"),)


@pytest.mark.parametrize(
    ("message_count", "day", "expected"),
    [
        (2, 12, ["vet"]),
        (2, 16, ["choir"]),
        (4, 12, []),
        (4, 16, []),
        (4, 17, ["vet"]),
        (4, 23, ["choir"]),
    ],
)
def test_a_timeline_applies_the_annotations_so_far(parse, message_count, day, expected):
    conversation, window = parse(DIARY), Period.from_day(date(2021, 3, day))
    timeline = Timeline(conversation.messages[:message_count], conversation.annotations)
    assert [event.id for event in timeline.events if event.is_on_during(window)] == expected
    assert [task.has_ended for task in timeline.tasks] == [message_count == 4]


@pytest.mark.parametrize(
    ("template", "message_count", "expected", "expected_supports"),
    [
        ("agenda | Gus | plans {>friday} | *", 2, ("events", ["vet", "friday"]), (0,)),
        ("agenda | Gus | plans {>friday} | *", 4, ("events", []), (0, 2)),
        ("free | Gus | free {>next week} | vet", 4, ("free", ["vet", "the 17th"]), (0, 2)),
        (
            "agenda | Gus | choir dates | choir",
            4,
            ("events", ["choir", "every tuesday", "on the 16th"]),
            (0, 2),
        ),
        ("todo | Gus | jobs | *", 2, ("tasks", ["post the form", "by monday"]), (0,)),
        ("todo | Gus | due {>tomorrow} | *", 2, ("tasks", []), (0,)),
        ("todo | Gus | jobs | *", 4, ("tasks", []), (0, 3)),
        ("log-sum | Gus | total | swim", 4, ("total", ["30 lengths", "24 lengths"]), (1, 3)),
        ("log-count | Gus | swims {<yesterday} | swim", 4, ("tally", [""]), (1,)),
        ("log-first | Gus | first swim | swim", 4, ("date", ["yesterday"]), (1, 3)),
        ("log-last | Gus | last swim | swim", 4, ("date", [""]), (3, 1)),
        ("log-value | Gus | lengths {<today} | swim", 4, ("24 lengths",), (3,)),
        ("log-yesno | Gus | swam {<yesterday} | swim", 4, ("yes",), (1,)),
        ("log-yesno | Gus | swam {<last week} | swim", 4, (), (1, 3)),
    ],
)
def test_a_template_gets_its_answer_from_the_timeline(
    parse, monkeypatch, template, message_count, expected, expected_supports
):
    at = datetime(2021, 3, 10, 12, tzinfo=UTC)
    monkeypatch.setattr(templates, "_choose_position", lambda *_: (message_count, at))
    monkeypatch.setattr(templates, "NONEMPTY_FRACTION", 0)
    conversation = parse(f"{DIARY}? {template}")
    ((question, _),) = templates.instantiate_templates(conversation, 1, random.Random(0))
    program = question.program
    label = (program.operator, [item.text for item in program.operands]) if program else None
    assert (label or question.answer, question.supports) == (expected, expected_supports)


def test_every_generated_window_is_marked_and_resolves(parse):
    conversation = parse(
        f"{DIARY}? agenda | Gus | plans {{when}} | *\n? log-count | Gus | swims {{when}} | swim"
    )
    instances = templates.instantiate_templates(conversation, 150, random.Random(0))
    assert len({marked.text for _, marked in instances}) > 40
    for question, marked in instances:
        (mark,), (mention,) = marked.marks, find_time_mentions(marked.text)
        assert resolve_window(marked.text, mention, question.at.date(), mark.direction), marked.text
        assert all(index < question.position for index in question.supports)
