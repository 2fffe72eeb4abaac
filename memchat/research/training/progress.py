"""Saves a training run at intervals, so that it resumes after an interruption."""

import time
from pathlib import Path

import torch
from torch import nn

from memchat.research.training.optimization import ScheduledOptimizer

SAVE_INTERVAL_SECONDS = 60.0


class TrainingProgress:
    """Restores `model` and `optimizer` from `path`, if that exists."""

    def __init__(self, path: Path, model: nn.Module, optimizer: ScheduledOptimizer) -> None:
        self._path, self._model, self._optimizer = path, model, optimizer
        self._saved_at = time.monotonic()
        if path.exists():
            state = torch.load(path, map_location="cpu", weights_only=True)
            model.load_state_dict(state["model"])
            optimizer.load_state_dict(state["optimizer"])

    def list_steps(self) -> range:
        """The steps that remain."""
        return range(self._optimizer.completed_steps, self._optimizer.total_steps)

    def save_if_due(self) -> bool:
        if time.monotonic() - self._saved_at < SAVE_INTERVAL_SECONDS:
            return False
        self._path.parent.mkdir(parents=True, exist_ok=True)
        partial_path = self._path.with_suffix(".partial")
        state = {"model": self._model.state_dict(), "optimizer": self._optimizer.state_dict()}
        torch.save(state, partial_path)
        partial_path.replace(self._path)
        self._saved_at = time.monotonic()
        return True
