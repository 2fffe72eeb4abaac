"""Loads the pretrained models, in the precision that suits the CPU."""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from safetensors import safe_open
from sentencepiece import SentencePieceProcessor
from tokenizers import Tokenizer
from torch import Tensor

from memchat.errors import MemChatError
from memchat.inference.bert import Bert
from memchat.inference.config import EncoderConfig, PretrainedModel, ReaderConfig
from memchat.inference.downloads import locate_models
from memchat.inference.t5 import T5, AdapterMismatchError, Weights

PRECISION_VARIABLE = "MEMCHAT_PRECISION"
PRECISIONS = {"bfloat16": torch.bfloat16, "int8": torch.int8, "float32": torch.float32}
# A chat uses few rows of the embedding matrices, so they are not read into memory.
MEMORY_MAPPED_KEYS = {"shared.weight", "lm_head.weight", "embeddings.word_embeddings.weight"}


def get_precision() -> torch.dtype:
    fastest = "int8" if torch.cpu.get_capabilities().get("avx2") else "float32"
    name = os.environ.get(PRECISION_VARIABLE) or fastest
    if name not in PRECISIONS:
        raise MemChatError(f"{PRECISION_VARIABLE} is {name!r}, not one of {', '.join(PRECISIONS)}")
    return PRECISIONS[name]


def get_training_precision() -> torch.dtype:
    """bfloat16 is several times faster on a CPU that supports it, and far slower on others."""
    if get_precision().is_floating_point:
        return get_precision()
    return torch.bfloat16 if torch.cpu.get_capabilities().get("avx512_bf16") else torch.float32


def load_bert(
    config: EncoderConfig, dtype: torch.dtype, student_weights: Weights | None = None
) -> Bert:
    """Without `student_weights`, the whole pretrained model."""
    with _open_model(config.model) as directory:
        architecture = _read_architecture(directory)
        weights, head_count = _LazyWeights(directory), architecture["num_attention_heads"]
        if student_weights is None or config.student_layers is None:
            return Bert(weights, architecture["num_hidden_layers"], head_count, dtype)
        embeddings = {key: weights[key] for key in weights if key.startswith("embeddings.")}
    return Bert(embeddings | dict(student_weights), config.student_layers, head_count, dtype)


def read_bert_weights(config: EncoderConfig) -> tuple[Weights, int, int]:
    """For training. Also returns the numbers of layers and of attention heads."""
    with _open_model(config.model) as directory:
        architecture = _read_architecture(directory)
        counts = architecture["num_hidden_layers"], architecture["num_attention_heads"]
        return _LazyWeights(directory), *counts


def load_encoder_tokenizer(config: EncoderConfig) -> Tokenizer:
    with _open_model(config.model) as directory:
        return Tokenizer.from_file(str(directory / "tokenizer.json"))


def load_t5(config: ReaderConfig, dtype: torch.dtype, adapter: Weights | None = None) -> T5:
    with _open_model(config.model) as directory:
        layer_count = _read_architecture(directory)["num_layers"]
        weights = _LazyWeights(directory)
        return T5(weights, layer_count, dtype, config.frozen_encoder_layers, adapter)


def load_reader_tokenizer(config: ReaderConfig) -> SentencePieceProcessor:
    with _open_model(config.model) as directory:
        return SentencePieceProcessor(model_file=str(directory / "spiece.model"))


@contextmanager
def _open_model(model: PretrainedModel) -> Iterator[Path]:
    """Yields the model's directory, and reports any failure to load it as a corrupted download."""
    directory = locate_models([model])[model]
    try:
        yield directory
    except AdapterMismatchError:
        raise
    except Exception as error:  # tokenizers raises nothing narrower
        raise MemChatError(
            f"cannot load the model in {directory} ({error}); "
            "delete that directory and download it again"
        ) from error


def _read_architecture(directory: Path) -> Any:
    return json.loads((directory / "config.json").read_bytes())


class _LazyWeights(Mapping[str, Tensor]):
    """Reads each tensor on access, so that the whole model is never held in float32."""

    def __init__(self, directory: Path) -> None:
        self._file = safe_open(directory / "model.safetensors", "pt", backend="pread")
        self._mapped_file = safe_open(directory / "model.safetensors", "pt")

    def __getitem__(self, key: str) -> Tensor:
        file = self._mapped_file if key in MEMORY_MAPPED_KEYS else self._file
        tensor: Tensor = file.get_tensor(key)
        return tensor

    def __contains__(self, key: object) -> bool:
        return key in self._file.keys()  # noqa: SIM118 (it is not a dict)

    def __iter__(self) -> Iterator[str]:
        yield from self._file.keys()

    def __len__(self) -> int:
        return len(self._file.keys())
