import json
import shutil

import pytest

from memchat import MemChat, MemChatError, Message
from memchat.research.training.papers.stories import train_on_stories


@pytest.fixture(scope="module")
def memnn_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("memnn")
    train_on_stories("memnn", None, directory, epochs=15)
    return directory


def test_memn2n_chats_through_the_public_api(small_bot):
    chat = small_bot.chat("a")
    for line in ["Rosa went to the attic.", "Omar walked to the barn.", "Rosa moved to the gym."]:
        assert chat.say(line).kind == "noted"
    reply = chat.say("Where is Rosa?")
    assert reply.answer == "gym"
    assert "Rosa moved to the gym." in [memory.text for memory in reply.evidence]
    assert len(reply.hops) == 3
    assert chat.say("Where is Yuki?").kind == "unknown"


@pytest.mark.parametrize("locations", [("Cove", "Lighthouse"), ("Lighthouse", "Cove")])
def test_memnn_answers_about_unseen_words(memnn_directory, db, locations):
    with MemChat(db, model=memnn_directory) as bot:
        chat = bot.chat("a")
        statements = [f"Thandiwe went to the {locations[0]}.", "Thandiwe picked up the oar."]
        statements += [f"Thandiwe walked to the {locations[1]}.", "Ruaridh went to the smithy."]
        assert {chat.say(line).kind for line in statements} == {"noted"}
        chat.remember_many([Message("Omar went to the barn.")] * 300)
        reply = chat.say("Where is the oar?")
        assert reply.answer == locations[1]
        assert [memory.text for memory in reply.evidence] == statements[1:3]
        assert [hop[0] for hop in reply.hops] == list(reply.evidence)
        assert chat.say("Where is Ignatius?").kind == "unknown"


def test_a_stream_with_no_punctuation_is_segmented(tmp_path, db):
    train_on_stories("memnn", None, tmp_path, preset="stream", epochs=15)
    with MemChat(db, model=tmp_path) as bot:
        reply = bot.chat("a").say(
            "rosa went to the attic then omar walked to the barn and rosa took the lamp "
            "after that rosa moved to the gym where is the lamp"
        )
    assert reply.answer == "gym"


@pytest.mark.parametrize("kind", ["memn2n", "memnn"])
def test_it_trains_on_a_users_stories(memchat, tmp_path, kind):
    story = "1 The {0} is {1}.\n2 What color is the {0}?\t{1}\t1\n"
    pairs = [(thing, color) for thing in ("hat", "cup", "van") for color in ("red", "blue")]
    corpus, output_directory = tmp_path / "stories.txt", tmp_path / "net"
    corpus.write_text("".join(story.format(*pair) for pair in pairs * 5))
    result = memchat(
        "train", kind, corpus, "--out", output_directory, "--epochs", 3, "--restarts", 2, "--json"
    )
    assert json.loads(result.stdout) == {"questions": 3, "right": 100}
    replies = memchat(
        "--model", output_directory, stdin=b"The cup is blue.\nWhat color is the cup?\n"
    )
    assert replies.stdout.splitlines()[:2] == ["Noted.", "blue"]


@pytest.mark.parametrize("name", ["config.json", "pieces.model", "memn2n.safetensors"])
def test_a_corrupted_network_is_reported(small_model, tmp_path, db, name):
    directory = shutil.copytree(small_model, tmp_path / "copy")
    (directory / name).write_bytes((directory / name).read_bytes()[:25])
    with MemChat(db, model=directory) as bot:
        with pytest.raises(MemChatError, match="not a usable memchat network"):
            bot.chat("a").say("Rosa went to the attic.")
        assert bot.chats() == []
