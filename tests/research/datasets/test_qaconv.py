import json
from datetime import timedelta

import pytest

from memchat import MemChatError
from memchat.research.datasets.qaconv import drop_unsupported_questions, read_qaconv

SEGMENT = {
    "id": "builds",
    "messages": [
        {"speaker": "Ida", "text": "I like Ninja."},
        {"speaker": "Ida", "text": " "},
        {"speaker": "Otto", "text": "The nightly build uses Ninja now."},
    ],
    "questions": [
        {"question": "What does the nightly build use?", "answers": ["the ninja tool", "ninja"]},
        {"question": "Who mentions the build?", "answers": ["Otto"]},
        {"question": "How many tools are named?", "answers": ["one"]},
        {"question": "Which compiler is used?", "answers": []},
    ],
}


def test_segments_become_conversations_with_distant_supports(tmp_path):
    path = tmp_path / "qaconv.json"
    path.write_text(json.dumps([SEGMENT, SEGMENT | {"id": "other"}]))
    first, second = read_qaconv(path)
    assert [message.speaker for message in first.messages] == ["Ida", "Otto"]
    assert {message.conversation for message in second.messages} == {"other"}
    assert second.messages[0].at - first.messages[0].at == timedelta(days=1)
    assert [(label.kind, label.answer, label.supports) for label in first.questions] == [
        ("fact", ("Ninja",), (1,)),
        ("fact", ("Otto",), (1,)),
        ("fact", ("one",), ()),
        ("unknown", (), ()),
    ]
    assert first.questions[0].accepted_answers == ("the ninja tool", "ninja")
    kept = drop_unsupported_questions(first).questions
    assert [label.answer for label in kept] == [("Ninja",), ("Otto",), ()]


def test_another_format_is_a_clear_error(tmp_path):
    path = tmp_path / "qaconv.json"
    path.write_text('[{"id": "a"}]')
    with pytest.raises(MemChatError, match="not in QAConv's format.*messages"):
        read_qaconv(path)
