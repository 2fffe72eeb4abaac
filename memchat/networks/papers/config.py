"""The training settings of the papers' networks."""

from dataclasses import dataclass, replace
from typing import Literal, NamedTuple


@dataclass(frozen=True)
class TrainingConfig:
    epochs: int
    learning_rate: float
    batch_size: int = 32
    steps_per_epoch: int | None = None  # None: the example count divided by `batch_size`
    optimizer: Literal["sgd", "adam"] = "sgd"
    weight_decay: float = 0.0
    # "step" halves the rate every `halving_epochs`; "plateau" lowers it when validation stalls.
    lr_schedule: Literal["step", "plateau", "linear"] = "linear"
    halving_epochs: int = 0
    max_gradient_norm: float | None = None
    clip_per_matrix: bool = False
    linear_start_epochs: int = 0  # MemN2N; they precede `epochs`
    empty_memory_fraction: float = 0.0  # MemN2N's random noise
    word_dropout: float = 0.0  # MemNN: the probability that a word is treated as unseen


class Preset[ModelConfig](NamedTuple):
    model: ModelConfig
    training: TrainingConfig

    def with_epochs(self, epochs: int | None) -> Preset[ModelConfig]:
        return self._replace(training=replace(self.training, epochs=epochs or self.training.epochs))
