from pathlib import Path

import pytest

from memchat import MemChatError
from memchat.research.datasets.babi import read_stories
from memchat.research.datasets.conversation_format import read_conversations

CORPORA = Path(__file__).parents[3] / "corpora"
STORY = "1 Gus went home.\n2 Where is Gus?\thome\t1\n3 Gus took tea.\n4 What has Gus?\ttea\t3\n"


@pytest.mark.parametrize(
    ("corpus", "min_file_count"), [("everyday", 200), ("long", 40), ("life", 100)]
)
def test_every_conversation_in_the_corpora_is_well_formed(corpus, min_file_count):
    paths = list((CORPORA / corpus).glob("*.txt"))
    assert len(paths) >= min_file_count
    for path in paths:
        assert all(conversation.messages for conversation in read_conversations(path))


def test_a_label_must_be_in_its_support(tmp_path):
    path = tmp_path / "bad.txt"
    path.write_text(
        "== a\n@ 2030-01-01 10:00\n1 Gus: my van is red\n? fact | Gus | van? | blue | 1"
    )
    with pytest.raises(MemChatError, match="bad.txt, line 4: 'blue' does not occur"):
        read_conversations(path)


@pytest.mark.parametrize("content", [STORY, "\ufeff" + STORY.replace("\n", " \r\n\r\n")])
def test_a_bom_and_crlf_are_accepted(tmp_path, content):
    path = tmp_path / "stories.txt"
    path.write_bytes(content.encode())
    (story,) = read_stories(path)
    assert [message.text for message in story.messages] == ["Gus went home.", "Gus took tea."]
    assert [(label.answer, label.supports, label.position) for label in story.questions] == [
        (("home",), (0,), 1),
        (("tea",), (1,), 2),
    ]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (STORY.replace("\t", " ").encode(), "line 2: a question needs a tab"),
        (STORY.replace("\t3", "\t9").encode(), "line 4: support 9"),
        (b"Gus went home.", "line 1: expected a line number"),
        (STORY.encode("utf-16"), "not UTF-8"),
        (b"", "no questions"),
    ],
)
def test_malformed_stories_name_the_cause(tmp_path, content, cause):
    path = tmp_path / "stories.txt"
    path.write_bytes(content)
    with pytest.raises(MemChatError, match=cause):
        read_stories(path)
