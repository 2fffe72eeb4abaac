"""`memchat eval` and `memchat sample`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import click

from memchat.cli import render
from memchat.cli.options import Settings, combine_decorators, with_json, with_model
lazy from memchat.research.evaluation.babi import evaluate_babi
lazy from memchat.research.evaluation.locomo import evaluate_locomo
lazy from memchat.research.evaluation.longmemeval import evaluate_longmemeval
lazy from memchat.research.evaluation.qaconv import evaluate_qaconv
lazy from memchat.research.evaluation.runner import ModelSpec
lazy from memchat.research.training.papers.language_model import TextGenerator, read_words

EXISTING_DIRECTORY = click.Path(exists=True, file_okay=False, path_type=Path)

with_seed = click.option("--seed", default=0, show_default=True, type=click.IntRange(0, 2**32))
_with_directory = click.argument("directory", metavar="DIR", type=EXISTING_DIRECTORY)
_with_model_spec = combine_decorators(
    click.option(
        "--without",
        "ablation",
        type=click.Choice(["hops", "write-time", "adapter"]),
        help="Ablate this part of the default network.",
    ),
    with_model,
)
_with_retrieval_options = combine_decorators(
    click.argument("path", type=Path),
    click.option("--baselines", is_flag=True, help="Also evaluate BM25 and one vector per turn."),
    _with_model_spec,
)


@click.group("eval")
def evaluate_network() -> None:
    """Evaluate a network on a public benchmark."""


@evaluate_network.command("locomo")
@_with_retrieval_options
def run_locomo(settings: Settings, path: Path, baselines: bool, ablation: str | None) -> None:
    """Turn recall and answer F1 on a LoCoMo file."""
    print_metrics(settings, evaluate_locomo(path, ModelSpec(settings.model, ablation), baselines))


@evaluate_network.command("longmemeval")
@click.option(
    "--questions", "question_count", type=click.IntRange(1), metavar="N", help="Only the first N."
)
@_with_retrieval_options
def run_longmemeval(
    settings: Settings,
    path: Path,
    baselines: bool,
    ablation: str | None,
    question_count: int | None,
) -> None:
    """Turn recall on a LongMemEval file."""
    spec = ModelSpec(settings.model, ablation)
    print_metrics(settings, evaluate_longmemeval(path, spec, baselines, question_count))


@evaluate_network.command("qaconv")
@click.argument("path", type=Path)
@click.option(
    "--segments",
    "segment_count",
    default=300,
    show_default=True,
    type=click.IntRange(1),
    metavar="N",
    help="Only the first N.",
)
@_with_model_spec
def run_qaconv(settings: Settings, path: Path, segment_count: int, ablation: str | None) -> None:
    """Answer F1 on a file of QAConv segments, all stored in one chat."""
    print_metrics(
        settings, evaluate_qaconv(path, ModelSpec(settings.model, ablation), segment_count)
    )


@evaluate_network.command("babi")
@_with_directory
@click.option(
    "--stories",
    "story_count",
    type=click.IntRange(1),
    metavar="N",
    help="Only each task's first N.",
)
@_with_model_spec
def run_babi(
    settings: Settings, directory: Path, story_count: int | None, ablation: str | None
) -> None:
    """Accuracy on bAbI tasks 1 to 14 as chat, with unseen people, places and things."""
    print_metrics(
        settings, evaluate_babi(directory, ModelSpec(settings.model, ablation), story_count)
    )


@evaluate_network.command("perplexity")
@_with_directory
@click.argument("text", type=Path)
@with_json
def print_perplexity(settings: Settings, directory: Path, text: Path) -> None:
    """The perplexity of the language model in DIR on TEXT."""
    perplexity = TextGenerator.load(directory).compute_perplexity(read_words(text))
    print_metrics(settings, {"perplexity": round(perplexity, 1)})


@click.command("sample")
@_with_directory
@click.argument("prompt", default="")
@click.option(
    "--words", "word_count", default=100, show_default=True, type=click.IntRange(1, 100_000)
)
@with_seed
@with_json
def sample_text(
    settings: Settings, directory: Path, prompt: str, word_count: int, seed: int
) -> None:
    """Continue PROMPT with the language model in DIR."""
    text = TextGenerator.load(directory).sample_text(prompt, word_count, seed)
    lines = map(render.escape_control_characters, text.split("\n"))
    render.print_result({"text": text}, lines, settings.as_json)


def print_metrics(settings: Settings, metrics: Mapping[str, Any]) -> None:
    rows: dict[str, str] = {}
    for name, value in metrics.items():
        breakdown = value if isinstance(value, dict) else {"": value}
        rows |= {f"{name} {group}".strip(): str(number) for group, number in breakdown.items()}
    render.print_result(metrics, render.format_table(rows), settings.as_json)
