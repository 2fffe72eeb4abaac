"""Loads a network from its directory. Importing this module does not import torch."""

import threading
from functools import cache
from pathlib import Path
from typing import Any

lazy from memchat.networks.checkpoint import Checkpoint
lazy from memchat.networks.default.network import DefaultNetwork
lazy from memchat.networks.interface import Network
lazy from memchat.networks.papers.memn2n_network import MemN2NNetwork
lazy from memchat.networks.papers.memnn_network import MemNNNetwork

SHIPPED_WEIGHTS = Path(__file__).parent / "weights"

_lock = threading.Lock()


def load_network(directory: Path | None) -> Network[Any]:
    with _lock:
        return _load_shipped_network() if directory is None else _load_checkpoint(directory)


@cache  # a gigabyte, which every MemChat in the process can share
def _load_shipped_network() -> Network[Any]:
    return _load_checkpoint(SHIPPED_WEIGHTS)


def _load_checkpoint(directory: Path) -> Network[Any]:
    checkpoint = Checkpoint(directory)
    kind = checkpoint.read_config().get("network")
    if kind == "default":
        return DefaultNetwork(checkpoint)
    if kind == "memn2n":
        return MemN2NNetwork(checkpoint)
    if kind == "memnn":
        return MemNNNetwork(checkpoint)
    raise checkpoint.create_error(f"config.json names the network {kind!r}, which cannot chat")
