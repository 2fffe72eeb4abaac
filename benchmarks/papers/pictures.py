"""Plots MemN2N's attention and learning curve: python -m benchmarks.papers.pictures --data DIR"""

from pathlib import Path

import click
import torch
from matplotlib.figure import Figure

from memchat.networks.papers.presets import MEMN2N_PRESETS
from memchat.research.datasets.babi import find_task_file, read_stories
from memchat.research.datasets.conversations import Conversation
from memchat.research.training.papers.memn2n import MemN2NTask
from memchat.research.training.papers.stories import split_stories
from memchat.research.training.papers.trainer import Run, train_model

TASK, PRESET = 16, MEMN2N_PRESETS["pe-ls-rn"]


def plot_attention(task: MemN2NTask, story: Conversation) -> Figure:
    best, question = task.select_best_restart(), story.questions[0]
    examples = task.build_examples([story])
    memories = examples.sentences[examples.memories[:1, : question.position]]
    u, attention = task.model(examples.sentences[examples.questions[:1]], memories)
    answer = task.model.score_answers(u, task.tokenizer(task.answers))[best, 0].argmax()
    figure = Figure((5, 3.2), layout="constrained")
    axes = figure.subplots()
    figure.colorbar(
        axes.imshow(attention[best, 0].T.flip(0), "Blues", vmin=0, vmax=1, aspect="auto")
    )
    axes.set_xticks(range(3), ["hop 1", "hop 2", "hop 3"])
    axes.set_yticks(
        range(question.position), [message.text for message in story.messages[: question.position]]
    )
    axes.set_title(f"{question.phrasings[0]} {task.answers[answer]}")
    return figure


def plot_learning_curve(run: Run) -> Figure:
    figure = Figure((5, 3.2), layout="constrained")
    axes = figure.subplots(subplot_kw={"xlabel": "epoch", "ylabel": "validation error, %"})
    axes.axvspan(0, PRESET.training.linear_start_epochs, color="0.9", label="linear start")
    axes.plot([epoch.validation for epoch in run.curve], color="C0", linewidth=0.6)
    axes.set_title(f"Task {TASK}, {run.restart_count} restarts")
    axes.legend()
    return figure


@click.command()
@click.option("--data", required=True, type=Path, help="The output directory of `memchat data`.")
@click.option("--out", "output_directory", default="docs/pictures", type=Path, show_default=True)
def main(data: Path, output_directory: Path) -> None:
    training, validation = split_stories(
        read_stories(find_task_file(data / "babi/en", TASK, "train"))
    )
    run = Run(restart_count=10)
    torch.manual_seed(run.seed)
    task = MemN2NTask(training, validation, PRESET, run)
    train_model(task, PRESET.training, run)
    output_directory.mkdir(parents=True, exist_ok=True)
    plot_attention(task, validation[0]).savefig(output_directory / "attention.png")
    plot_learning_curve(run).savefig(output_directory / "learning-curve.png")


if __name__ == "__main__":
    main()
