"""Which pretrained models a network builds on, and how it calls them."""

from dataclasses import dataclass


@dataclass(frozen=True)
class PretrainedModel:
    repository: str
    revision: str  # a network's weights are valid for exactly one revision
    files: tuple[str, ...]
    megabytes: int

    @property
    def name(self) -> str:
        return self.repository.partition("/")[2]


E5_SMALL = PretrainedModel(
    "intfloat/e5-small-v2",
    "ffb93f3bd4047442299a41ebb6fa998a38507c52",
    ("config.json", "tokenizer.json", "model.safetensors"),
    134,
)
FLAN_T5_BASE = PretrainedModel(
    "google/flan-t5-base",
    "7bcac572ce56db69c1ea7c8af255c5d7c9672fc2",
    ("config.json", "spiece.model", "model.safetensors"),
    991,
)


@dataclass(frozen=True)
class EncoderConfig:
    model: PretrainedModel = E5_SMALL
    dimensions: int = 384
    max_tokens: int = 512
    query_prefix: str = "query: "
    passage_prefix: str = "passage: "
    # The last layer encodes a sentence's topic. This one still encodes whether it is a question.
    classifier_layer: int = 6
    student_layers: int | None = None  # if set, the checkpoint has layers distilled from the model

    @property
    def classifier_dimensions(self) -> int:
        """The classifiers' input is the last layer concatenated with `classifier_layer`."""
        return 2 * self.dimensions


@dataclass(frozen=True)
class ReaderConfig:
    model: PretrainedModel = FLAN_T5_BASE
    frozen_encoder_layers: int = 3  # the lowest layers have no adapter, to shorten backpropagation
    has_markers: bool = False  # trained on time markers, and on the computed operators
