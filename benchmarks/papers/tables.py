"""Regenerates a table of bAbI test errors: python -m benchmarks.papers.tables TABLE --data DIR

published.csv has the error rates of Weston et al. 2015, table 3, and of Sukhbaatar et al. 2015,
tables 1 and 3. Finished runs are kept in --keep, so the command resumes after an interrupt.
"""

import csv
import json
import random
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import mean, median
from typing import Any

import click
import torch

from memchat.research.datasets.babi import find_task_file, read_stories, substitute_entities
from memchat.research.datasets.conversations import Conversation
from memchat.research.evaluation.babi import UNSEEN_ENTITIES
from memchat.research.training.papers.stories import PRESETS, Kind, split_stories, train_task
from memchat.research.training.papers.trainer import Run

DIRECTORIES = {"1k": "babi/en", "10k": "babi/en-10k"}


@dataclass(frozen=True)
class Table:
    kind: Kind
    presets: tuple[str, ...]
    size: str = "1k"
    tasks: Sequence[int] = range(1, 21)
    unseen_words: bool = False


TABLES = {
    "memn2n": Table("memn2n", ("pe-ls-rn", "joint-rn")),
    "memn2n-10k": Table("memn2n", ("pe-ls-rn",), "10k"),
    "encodings": Table("memn2n", ("bow", "pe")),
    "hops": Table("memn2n", ("joint-1-hop", "joint-2-hops", "joint-3-hops")),
    "memnn": Table("memnn", ("am-ng-nl", "links")),
    "extensions": Table("memnn", ("2014", "am", "am-ng", "am-nl", "am-multilinear")),
    "unseen": Table("memnn", ("am", "unseen"), tasks=(1, 2, 3), unseen_words=True),
    "stream": Table("memnn", ("stream",), tasks=(1, 2)),
}


def run_experiment(
    table: Table, preset: str, tasks: Sequence[int], data: Path, run: Run
) -> dict[str, Any]:
    """Trains the restarts jointly on `tasks`. The test files do not affect model selection."""
    directory, started = data / DIRECTORIES[table.size], time.process_time()
    splits = [
        split_stories(read_stories(find_task_file(directory, task, "train"))) for task in tasks
    ]
    training, validation = ([story for split in splits for story in split[side]] for side in (0, 1))
    training_task = train_task(table.kind, training, validation, PRESETS[table.kind][preset], run)
    return {
        "best": training_task.select_best_restart(),
        "seconds": time.process_time() - started,
        "errors": {
            str(task): training_task.compute_error_rates(_read_test_stories(table, directory, task))
            for task in tasks
        },
        "curve": [epoch._asdict() for epoch in run.curve],
    }


def _read_test_stories(table: Table, directory: Path, task: int) -> list[Conversation]:
    stories, rng = read_stories(find_task_file(directory, task, "test")), random.Random(task)
    return [
        substitute_entities(story, rng, UNSEEN_ENTITIES) if table.unseen_words else story
        for story in stories
    ]


def load_results(
    table: Table,
    preset: str,
    tasks: Sequence[int],
    data: Path,
    cache_directory: Path,
    **settings: Any,
) -> Iterator[dict[str, Any]]:
    fingerprint = repr((PRESETS[table.kind][preset], settings["restart_count"]))
    for group in [tasks] if preset.startswith("joint") else [[task] for task in tasks]:
        name = f"{table.kind} {preset} {table.size}{' unseen' * table.unseen_words} "
        name += "all" if group[1:] else str(group[0])
        path = cache_directory / f"{name}.json"
        if not path.exists() or json.loads(path.read_text()).get("fingerprint") != fingerprint:
            result = run_experiment(table, preset, group, data, Run(title=name, **settings))
            path.write_text(json.dumps(result | {"fingerprint": fingerprint}))
        yield json.loads(path.read_text())


def format_markdown(tasks: Sequence[int], columns: dict[str, list[float]]) -> str:
    rows: list[list[object]] = [["Task", *columns], ["---"] * (1 + len(columns))]
    for task, *errors in zip(tasks, *columns.values(), strict=True):
        rows.append([task, *(f"{error:.1f}" for error in errors)])
    rows.append(["**Mean**", *(f"**{mean(values):.1f}**" for values in columns.values())])
    rows.append(["Over 5%", *(sum(error > 5 for error in values) for values in columns.values())])
    return "\n".join("| " + " | ".join(map(str, row)) + " |" for row in rows)


@click.command()
@click.argument("name", type=click.Choice(list(TABLES)))
@click.option("--data", required=True, type=Path, help="The output directory of `memchat data`.")
@click.option("--keep", "cache_directory", default="build/papers", type=Path, show_default=True)
@click.option("--restarts", "restart_count", default=10, show_default=True)
@click.option(
    "--threads", default=1, show_default=True, help="More threads gain little at this size."
)
@click.option("--device", default="cpu", show_default=True)
def main(name: str, data: Path, cache_directory: Path, threads: int, **settings: Any) -> None:
    table = TABLES[name]
    torch.set_num_threads(threads)
    cache_directory.mkdir(parents=True, exist_ok=True)
    directory = data / DIRECTORIES[table.size]
    tasks = [task for task in table.tasks if find_task_file(directory, task, "train").exists()]
    if not tasks:
        raise click.UsageError(f"{directory} contains no bAbI tasks; run `memchat data babi`")
    with Path(__file__).with_name("published.csv").open() as file:
        published = {
            row["column"]: [float(row[str(task)]) for task in tasks]
            for row in csv.DictReader(file)
            if row["size"] == table.size and len(table.tasks) == 20
        }
    columns = {"LSTM, paper": published["lstm"]} if published else {}
    minutes = {}
    for preset in table.presets:
        runs = list(load_results(table, preset, tasks, data, cache_directory, **settings))
        if f"{table.kind} {preset}" in published:
            columns[f"{preset}, paper"] = published[f"{table.kind} {preset}"]
        errors = [(values, run["best"]) for run in runs for values in run["errors"].values()]
        columns[f"{preset}, best"] = [values[best] for values, best in errors]
        columns[f"{preset}, median"] = [median(values) for values, _ in errors]
        minutes[preset] = sum(run["seconds"] for run in runs) / 60
    click.echo(format_markdown(tasks, columns))
    click.echo(
        "\nCPU minutes: " + ", ".join(f"{key} {value:.1f}" for key, value in minutes.items())
    )


if __name__ == "__main__":
    main()
