"""Tiny networks that memchat 0.1.0 wrote. The expected values are that release's outputs."""

import shutil
from pathlib import Path

import pytest

from memchat import MemChat
from memchat.research.training.papers.language_model import TextGenerator


@pytest.fixture(scope="module")
def networks(tmp_path_factory):
    directory = tmp_path_factory.mktemp("networks")
    shutil.unpack_archive(Path(__file__).with_name("release-networks.tar.xz"), directory)
    return directory


@pytest.mark.parametrize(
    ("name", "second_answer", "second_score"),
    [
        ("memn2n", "red", 1.074553e-4),
        ("memnn", None, 3.023267e-33),
        ("stream", "cup", 2.188704e-10),
    ],
)
def test_a_release_network_gives_the_same_answers(networks, db, name, second_answer, second_score):
    with MemChat(db, model=networks / name) as bot:
        chat = bot.chat("a")
        support = chat.remember("The cup is blue.")
        chat.remember("The van is red.")
        reply = chat.say("What colour is the cup?")
    assert (reply.answer, reply.evidence) == ("blue", [support])
    assert reply.candidates[1].text == second_answer
    assert reply.candidates[1].score == pytest.approx(second_score, rel=1e-3, abs=0)


def test_a_release_language_model_has_the_same_perplexity(networks):
    generator = TextGenerator.load(networks / "language")
    perplexity = generator.compute_perplexity("the tide comes in again".split())
    assert perplexity == pytest.approx(7.732858, rel=1e-5)
