"""`memchat train`."""

import os
from pathlib import Path
from typing import Any

import click

from memchat.cli.evaluate import EXISTING_DIRECTORY, print_metrics, with_seed
from memchat.cli.options import Settings, combine_decorators, with_json
from memchat.errors import MemChatError
lazy from memchat.research.training.default import train_default
lazy from memchat.research.training.papers.language_model import train_language_model
lazy from memchat.research.training.papers.stories import train_on_stories
lazy from memchat.research.training.papers.trainer import check_device

# The tensor file that identifies each kind of network.
_MARKER_FILES = {"default": "space", "memnn": "memnn", "memn2n": "memn2n", "language": "language"}

_with_common_options = combine_decorators(
    click.option(
        "--device", default="cpu", show_default=True, help="A torch device, such as cuda."
    ),
    click.option(
        "--out",
        "output_directory",
        required=True,
        type=Path,
        metavar="DIR",
        help="The output directory.",
    ),
    with_seed,
    with_json,
)
_with_epochs = click.option("--epochs", type=click.IntRange(1), help="Overrides the preset's.")
_PRESET_HELP = "The model and training configuration."
_with_story_options = combine_decorators(
    click.argument("corpus_path", metavar="[CORPUS]", required=False, type=Path),
    click.option("--preset", default="chat", show_default=True, help=_PRESET_HELP),
    click.option(
        "--restarts",
        default=1,
        type=click.IntRange(1, 100),
        metavar="N",
        help="Keep the best of N.",
    ),
    _with_epochs,
    _with_common_options,
)


@click.group("train")
def train_network() -> None:
    """Train a network, for use with --model."""


@train_network.command("default")
@click.option(
    "--corpora",
    "corpora_directory",
    default="corpora",
    type=EXISTING_DIRECTORY,
    help="The project's corpora/ directory.",
)
@click.option(
    "--data",
    "data_directory",
    required=True,
    type=EXISTING_DIRECTORY,
    help="The directory of the public data sets.",
)
@click.option(
    "--recipe", "recipe_path", type=Path, metavar="FILE", help="Instead of the shipped one."
)
@click.option(
    "--until",
    "last_component",
    type=click.Choice(["encoder", "tagger", "scorer", "adapter"]),
    help="Stop once this component is trained.",
)
@click.option(
    "--steps", "step_count", type=click.IntRange(1), help="Of the adapter, instead of the recipe's."
)
@click.option(
    "--from",
    "initial_directory",
    type=EXISTING_DIRECTORY,
    help="Initialize the adapter from this network's.",
)
@_with_common_options
def train_default_network(settings: Settings, **options: Any) -> None:
    """Retrain the default network. Run it again to resume after an interrupt."""
    check_device(options["device"])
    _prepare_directory(options["output_directory"], "default")
    print_metrics(settings, train_default(**options))


@train_network.command("memn2n")
@_with_story_options
def train_memn2n(settings: Settings, **options: Any) -> None:
    """Train an End-To-End Memory Network on stories in bAbI's format, or on simulated ones."""
    _prepare_directory(options["output_directory"], "memn2n")
    print_metrics(settings, train_on_stories("memn2n", **options))


@train_network.command("memnn")
@_with_story_options
def train_memnn(settings: Settings, **options: Any) -> None:
    """Train a Memory Network on stories with supporting facts, or on simulated ones."""
    _prepare_directory(options["output_directory"], "memnn")
    print_metrics(settings, train_on_stories("memnn", **options))


@train_network.command("language")
@click.argument("text_path", metavar="TEXT", type=Path)
@click.option(
    "--validation",
    "validation_path",
    type=Path,
    metavar="FILE",
    help="By default, the text's last tenth.",
)
@click.option("--preset", default="6-hops", show_default=True, help=_PRESET_HELP)
@_with_epochs
@_with_common_options
def train_language(settings: Settings, **options: Any) -> None:
    """Train MemN2N as a language model, on a text whose words are separated by spaces."""
    _prepare_directory(options["output_directory"], "language")
    print_metrics(settings, train_language_model(**options))


def _prepare_directory(directory: Path, kind: str) -> None:
    """Fails before training, not after it."""
    directory.mkdir(parents=True, exist_ok=True)
    if not os.access(directory, os.W_OK):
        raise MemChatError(f"cannot write to {directory}")
    for other_kind, name in _MARKER_FILES.items():
        if other_kind != kind and (directory / f"{name}.safetensors").exists():
            raise MemChatError(
                f"{directory} contains a network of another kind; choose another --out"
            )
