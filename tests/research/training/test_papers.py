import json
import random
from dataclasses import replace

import pytest

from memchat import MemChatError
from memchat.research.datasets.simulator import simulate_stories
from memchat.research.training.papers import trainer
from memchat.research.training.papers.memn2n import MemN2NTask
from memchat.research.training.papers.stories import (
    PRESETS,
    split_stories,
    train_on_stories,
    train_task,
)

STORY = "1 The hat is red.\n2 The cup is blue.\n3 What colour is the hat?\tred\t1\n"


@pytest.fixture
def corpus(tmp_path):
    path = tmp_path / "stories.txt"
    path.write_text(STORY * 4)
    return path


@pytest.mark.parametrize(
    ("kind", "name"), [(kind, name) for kind in PRESETS for name in PRESETS[kind]]
)
def test_every_preset_reduces_the_loss(kind, name):
    preset = PRESETS[kind][name]
    linear_epochs = min(1, preset.training.linear_start_epochs)
    config = replace(
        preset.training,
        epochs=3,
        linear_start_epochs=linear_epochs,
        steps_per_epoch=6,
        word_dropout=0,
    )
    run = trainer.Run(restart_count=2)
    training, validation = split_stories(simulate_stories(12, random.Random(0)))
    task = train_task(kind, training, validation, preset._replace(training=config), run)
    assert sum(run.curve[-1].loss) < sum(run.curve[0].loss)
    assert len(task.compute_error_rates(validation)) == 2


def test_a_resumed_run_matches_an_uninterrupted_run(corpus, tmp_path, monkeypatch):
    def train_weights(name):
        train_on_stories("memn2n", corpus, tmp_path / name, epochs=3)
        return (tmp_path / name / "memn2n.safetensors").read_bytes()

    expected, compute_loss, steps = train_weights("uninterrupted"), MemN2NTask.compute_loss, []

    def compute_loss_or_interrupt(task, linear_start):
        steps.append(None)
        if len(steps) == 250:
            raise KeyboardInterrupt
        return compute_loss(task, linear_start)

    monkeypatch.setattr(trainer, "CHECKPOINT_INTERVAL_SECONDS", 0)
    monkeypatch.setattr(MemN2NTask, "compute_loss", compute_loss_or_interrupt)
    with pytest.raises(KeyboardInterrupt):
        train_weights("interrupted")
    assert train_weights("interrupted") == expected
    assert len(steps) == 350


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        (STORY + "4 Where is it?\n", {}, r"stories.txt, line 4: a question needs a tab"),
        (STORY, {}, "at least two stories"),
        (STORY.replace("\t1", "") * 2, {}, "needs the supporting lines"),
        (STORY * 2, {"preset": "best"}, "no preset 'best'; choose from chat, "),
        (STORY * 2, {"device": "abacus"}, "cannot train on the device 'abacus'"),
    ],
)
def test_invalid_input_reports_its_cause(corpus, tmp_path, text, options, cause):
    corpus.write_text(text)
    with pytest.raises(MemChatError, match=cause):
        train_on_stories("memnn", corpus, tmp_path / "net", **options)


def test_the_language_model_learns_and_samples_a_rhyme(memchat, tmp_path):
    text, output_directory = tmp_path / "rhyme.txt", tmp_path / "net"
    text.write_text("the tide comes in\nand gulls go out\n" * 1200)
    memchat("train", "language", text, "--out", output_directory, "--preset", "copying")
    metrics = json.loads(memchat("eval", "perplexity", output_directory, text, "--json").stdout)
    assert metrics["perplexity"] < 1.3
    output = memchat("sample", output_directory, "the tide", "--words", 6).stdout
    assert output.splitlines() == ["the tide comes in", "and gulls go"]
