"""The training loop of MemNN, MemN2N and the language model. It resumes after an interrupt."""

import json
import random
import time
from dataclasses import dataclass, field
from hashlib import sha256
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple, Protocol

import torch
from torch import Tensor, nn
from tqdm import tqdm

from memchat.errors import MemChatError
from memchat.networks.checkpoint import Checkpoint
from memchat.networks.papers.config import TrainingConfig

CHECKPOINT_INTERVAL_SECONDS = 10
PLATEAU_DIVISOR = 1.5
MIN_LEARNING_RATE_FACTOR = 1e-3  # training stops below this fraction of the initial rate


class TrainingTask(Protocol):
    """A model and its examples. All randomness comes from torch's generator."""

    @property
    def model(self) -> nn.Module: ...

    @property
    def example_count(self) -> int: ...

    def compute_loss(self, linear_start: bool) -> Tensor:
        """Returns each restart's loss, summed over a random batch."""

    def compute_validation_metric(self, linear_start: bool) -> Tensor | None:
        """Returns each restart's metric. Lower is better."""


class EpochMetrics(NamedTuple):
    """One value for each restart."""

    loss: list[float]  # per example
    validation: list[float]


@dataclass(frozen=True)
class Run:
    seed: int = 0
    restart_count: int = 1
    device: str = "cpu"
    progress_path: Path | None = None
    fingerprint: str = ""  # of the corpus and settings, so that only the same run resumes
    title: str = "Training"
    curve: list[EpochMetrics] = field(default_factory=list)  # `train_model` appends to it


def create_run(
    output_directory: Path, settings: object, seed: int, restart_count: int, device: str
) -> Run:
    """Returns a run that saves its progress in `output_directory`."""
    check_device(device)
    fingerprint = sha256(repr((settings, restart_count, seed)).encode()).hexdigest()
    return Run(seed, restart_count, device, output_directory / "training.unfinished", fingerprint)


def finish_run(run: Run, checkpoint: Checkpoint) -> None:
    """Writes the learning curve and deletes the progress file. Call it after saving the network."""
    curve = [epoch._asdict() for epoch in run.curve]
    checkpoint.write_bytes("curve.json", json.dumps(curve).encode())
    if run.progress_path:
        run.progress_path.unlink(missing_ok=True)


def check_device(name: str) -> None:
    try:
        torch.zeros(1, device=name).item()
    except (RuntimeError, AssertionError, ImportError) as error:
        cause = str(error).partition("\n")[0].partition(". ")[0]
        raise MemChatError(f"cannot train on the device {name!r}: {cause}") from None


def train_model(task: TrainingTask, config: TrainingConfig, run: Run) -> None:
    model, curve = task.model, run.curve
    parameters = list(model.parameters())
    optimizer_class = torch.optim.AdamW if config.optimizer == "adam" else torch.optim.SGD
    optimizer = optimizer_class(
        parameters, config.learning_rate, weight_decay=config.weight_decay, fused=True
    )
    _load_progress(run, model, optimizer)
    step_count = config.steps_per_epoch or max(1, task.example_count // config.batch_size)
    epoch_count, saved_at = config.linear_start_epochs + config.epochs, time.monotonic()
    total_steps, completed_steps = epoch_count * step_count, len(curve) * step_count
    with tqdm(
        None, run.title, total_steps, initial=completed_steps, disable=None, leave=False
    ) as bar:
        while len(curve) < epoch_count:
            factor = _compute_learning_rate_factor(config, curve)
            if factor < MIN_LEARNING_RATE_FACTOR:
                break
            torch.manual_seed(random.Random(f"{run.seed} {len(curve)}").getrandbits(63))
            optimizer.param_groups[0]["lr"] = config.learning_rate * factor
            linear_start, total_loss = len(curve) < config.linear_start_epochs, torch.zeros(())
            model.train()
            for _ in range(step_count):
                loss = task.compute_loss(linear_start)
                loss.sum().backward()
                _clip_gradients(parameters, config)
                optimizer.step()
                optimizer.zero_grad()
                total_loss = total_loss + loss.detach()
                bar.update()
            model.eval()
            with torch.no_grad():
                metric = task.compute_validation_metric(linear_start)
            mean_loss = total_loss / (step_count * config.batch_size)
            curve.append(
                EpochMetrics(mean_loss.tolist(), [] if metric is None else metric.tolist())
            )
            bar.set_postfix(loss=min(curve[-1].loss))
            if time.monotonic() - saved_at >= CHECKPOINT_INTERVAL_SECONDS:
                _save_progress(run, model, optimizer)
                saved_at = time.monotonic()
    model.eval().requires_grad_(False)


def extract_restart(model: nn.Module, restart: int) -> dict[str, Tensor]:
    return {key: tensor[restart : restart + 1].cpu() for key, tensor in model.state_dict().items()}


def _save_progress(run: Run, model: nn.Module, optimizer: torch.optim.Optimizer) -> None:
    if not run.progress_path:
        return
    state = {
        "fingerprint": run.fingerprint,
        "model": model.state_dict(),
        "optimizer": optimizer.state_dict(),
        "curve": [*map(tuple, run.curve)],
    }
    run.progress_path.parent.mkdir(parents=True, exist_ok=True)
    temporary_path = run.progress_path.with_suffix(".partial")
    torch.save(state, temporary_path)
    temporary_path.replace(run.progress_path)


def _load_progress(run: Run, model: nn.Module, optimizer: torch.optim.Optimizer) -> None:
    if not (run.progress_path and run.progress_path.exists()):
        return
    state = torch.load(run.progress_path, run.device, weights_only=True)
    if state.get("fingerprint") == run.fingerprint:
        model.load_state_dict(state["model"])
        optimizer.load_state_dict(state["optimizer"])
        run.curve[:] = [EpochMetrics(*epoch) for epoch in state["curve"]]


def _compute_learning_rate_factor(config: TrainingConfig, curve: list[EpochMetrics]) -> float:
    completed_epochs = max(0, len(curve) - config.linear_start_epochs)
    if config.lr_schedule == "linear":
        return 1 - completed_epochs / config.epochs
    if config.lr_schedule == "step":
        return 0.5 ** (completed_epochs // config.halving_epochs)
    metrics = [min(epoch.validation) for epoch in curve]
    plateau_count = sum(current > 0.9999 * previous for previous, current in pairwise(metrics))
    return float(PLATEAU_DIVISOR**-plateau_count)


def _clip_gradients(parameters: list[nn.Parameter], config: TrainingConfig) -> None:
    if config.max_gradient_norm and config.clip_per_matrix:
        for parameter in parameters:
            if parameter.grad is not None:
                norms = torch.linalg.vector_norm(parameter.grad, dim=(-2, -1), keepdim=True)
                parameter.grad *= (config.max_gradient_norm / norms).clamp(max=1)
    elif config.max_gradient_norm:
        nn.utils.clip_grad_norm_(parameters, config.max_gradient_norm)
