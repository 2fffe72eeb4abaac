"""Creates the bot that a benchmark evaluates, with a temporary store."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from memchat.bot import MemChat
from memchat.networks.checkpoint import Checkpoint
from memchat.networks.loading import SHIPPED_WEIGHTS
from memchat.research.evaluation.ablations import ABLATIONS


class ModelSpec(NamedTuple):
    directory: Path | None = None  # None: the shipped network
    ablation: str | None = None  # a key of ABLATIONS


@contextmanager
def create_temporary_bot(spec: ModelSpec) -> Iterator[MemChat]:
    model, network = spec.directory, None
    if spec.ablation:
        model, network = None, ABLATIONS[spec.ablation](Checkpoint(model or SHIPPED_WEIGHTS))
    with (
        tempfile.TemporaryDirectory() as directory,
        MemChat(Path(directory, "eval.db"), model, network=network) as bot,
    ):
        bot.warm_up()
        yield bot
