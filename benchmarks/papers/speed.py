"""Times training against plain PyTorch loops: python -m benchmarks.papers.speed --data DIR"""

import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import click
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from benchmarks.papers.reference import ReferenceLanguageModel, ReferenceMemN2N
from memchat.networks.papers.config import TrainingConfig
from memchat.networks.papers.presets import LANGUAGE_MODEL_PRESETS, MEMN2N_PRESETS
from memchat.research.datasets.babi import find_task_file, read_stories
from memchat.research.training.papers.language_model import LanguageModelTask, read_words
from memchat.research.training.papers.memn2n import MemN2NTask
from memchat.research.training.papers.stories import split_stories
from memchat.research.training.papers.trainer import Run, train_model

RESTART_COUNT = 10


def measure_cpu_seconds(function: Callable[[], object]) -> float:
    started = time.process_time()
    function()
    return time.process_time() - started


def train_reference(
    model: nn.Module, compute_loss: Callable[[], Tensor], config: TrainingConfig, steps: int
) -> None:
    optimizer = torch.optim.SGD(model.parameters(), config.learning_rate)
    for _ in range(steps):
        compute_loss().backward()
        nn.utils.clip_grad_norm_(model.parameters(), config.max_gradient_norm or torch.inf)
        optimizer.step()
        optimizer.zero_grad()


def time_memn2n(path: Path, steps: int) -> tuple[float, float]:
    preset, run = MEMN2N_PRESETS["pe"], Run(restart_count=RESTART_COUNT)
    training, validation = split_stories(read_stories(path))
    task = MemN2NTask(training, validation, preset, run)
    sentences, questions, memories, labels = task.build_examples(training)
    answers = task.tokenizer(task.answers)

    def compute_loss(model: ReferenceMemN2N) -> Tensor:
        rows = torch.randint(task.example_count, (preset.training.batch_size,))
        slots = memories[rows][:, memories[rows].any(0)]
        scores = model(sentences[questions[rows]], sentences[slots], answers)
        return cross_entropy(scores, labels[rows], reduction="sum")

    models = [ReferenceMemN2N(task.model, restart) for restart in range(RESTART_COUNT)]
    reference_seconds = sum(
        measure_cpu_seconds(
            partial(train_reference, model, partial(compute_loss, model), preset.training, steps)
        )
        for model in models
    )
    config = replace(preset.training, epochs=1, steps_per_epoch=steps)
    return reference_seconds, measure_cpu_seconds(partial(train_model, task, config, run))


def time_language_model(path: Path, steps: int) -> tuple[float, float]:
    preset, words = LANGUAGE_MODEL_PRESETS["6-hops"], read_words(path)
    task = LanguageModelTask(words, words[:16], preset, "cpu")
    windows = task.generator.encode_words(words).unfold(0, preset.model.memory_size + 1, 1)
    model = ReferenceLanguageModel(task.model)

    def compute_loss() -> Tensor:
        batch = windows[torch.randint(len(windows), (preset.training.batch_size,))]
        return cross_entropy(model(batch[:, :-1]), batch[:, -1], reduction="sum")

    reference_seconds = measure_cpu_seconds(
        partial(train_reference, model, compute_loss, preset.training, steps)
    )
    config = replace(preset.training, epochs=1, steps_per_epoch=steps)
    return reference_seconds, measure_cpu_seconds(partial(train_model, task, config, Run()))


@click.command()
@click.option("--data", required=True, type=Path, help="The output directory of `memchat data`.")
@click.option("--steps", default=100, show_default=True, help="Timed, for each task and for PTB.")
@click.option("--threads", default=1, show_default=True)
def main(data: Path, steps: int, threads: int) -> None:
    torch.set_num_threads(threads)
    paths = [find_task_file(data / "babi/en", task, "train") for task in range(1, 21)]
    time_memn2n(paths[0], 2)  # torch loads much of itself on first use
    timings = [time_memn2n(path, steps) for path in paths]
    rows = {
        "bAbI, ten restarts, mean of 20 tasks": [
            sum(column) / 20 for column in zip(*timings, strict=True)
        ],
        "PTB": list(time_language_model(data / "ptb/ptb.train.txt", steps)),
    }
    click.echo("| A step of | Plain loop, ms | memchat, ms | Speedup |\n" + "| --- " * 4 + "|")
    for name, seconds in rows.items():
        reference, optimized = (1000 * value / steps for value in seconds)
        click.echo(f"| {name} | {reference:.1f} | {optimized:.1f} | {reference / optimized:.1f} |")


if __name__ == "__main__":
    main()
