"""The optimizer and learning-rate schedule that every trained component shares."""

from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Tensor, nn

WARMUP_FRACTION = 0.03
MAX_GRADIENT_NORM = 1.0
HEAD_BATCH_SIZE = 128


class ScheduledOptimizer:
    """AdamW with gradient clipping, linear warm-up and linear decay, on the parameters' device."""

    def __init__(
        self,
        parameters: Iterable[nn.Parameter],
        learning_rate: float,
        total_steps: int,
        weight_decay: float = 0.01,
    ) -> None:
        self._parameters = list(parameters)
        self._optimizer = torch.optim.AdamW(self._parameters, weight_decay=weight_decay, fused=True)
        self._learning_rate = learning_rate
        self.total_steps = total_steps
        self.completed_steps = 0

    def step(self, loss: Tensor) -> None:
        loss.backward()
        self.apply_gradients()

    def apply_gradients(self) -> None:
        progress = (self.completed_steps + 1) / (self.total_steps + 1)
        factor = min(progress / WARMUP_FRACTION, 1 - progress)
        self._optimizer.param_groups[0]["lr"] = self._learning_rate * factor
        nn.utils.clip_grad_norm_(self._parameters, MAX_GRADIENT_NORM)
        self._optimizer.step()
        self._optimizer.zero_grad()
        self.completed_steps += 1

    def state_dict(self) -> dict[str, Any]:
        return {"optimizer": self._optimizer.state_dict(), "completed_steps": self.completed_steps}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._optimizer.load_state_dict(state["optimizer"])
        self.completed_steps = state["completed_steps"]


def minimize_loss(
    head: nn.Module,
    compute_loss: Callable[[Tensor], Tensor],
    example_count: int,
    step_count: int,
    device: torch.device | None,
) -> None:
    """Trains a small classifier. `compute_loss` takes the indices of a batch's examples."""
    parameters = head.to(device).train().parameters()
    optimizer = ScheduledOptimizer(parameters, 1.5e-3, step_count, weight_decay=0.05)
    for _ in range(step_count):
        optimizer.step(
            compute_loss(torch.randint(example_count, (HEAD_BATCH_SIZE,), device=device))
        )
    head.cpu().eval()
