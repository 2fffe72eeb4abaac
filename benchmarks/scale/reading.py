"""Compares the latency of `ask` with that of transformers' `generate`, on the same prompts."""

import os
from collections.abc import Sequence
from pathlib import Path
from statistics import median
from unittest.mock import patch

import torch
lazy from transformers import T5ForConditionalGeneration

from benchmarks.scale.haystack import LAST_DAY, Haystack
from benchmarks.scale.interfaces import SAMPLE_COUNT
from benchmarks.scale.stores import CHAT
from benchmarks.scale.timing import Metrics, time_calls
from memchat import MemChat
from memchat.inference import pretrained
from memchat.inference.config import PretrainedModel
from memchat.inference.downloads import locate_models
from memchat.inference.interface import Decoder, Seq2SeqModel
from memchat.inference.quantization import Int8Linear
from memchat.networks.checkpoint import Checkpoint
from memchat.networks.default.network import DefaultNetwork
from memchat.networks.loading import SHIPPED_WEIGHTS


class _PromptRecorder:
    def __init__(self, model: Seq2SeqModel) -> None:
        self._model = model
        self.prompts: list[torch.Tensor] = []

    def prefill(self, prompt_token_ids: Sequence[int]) -> Decoder:
        self.prompts.append(torch.tensor([prompt_token_ids]))
        return self._model.prefill(prompt_token_ids)


def compare_with_generate(path: Path, haystack: Haystack) -> dict[str, Metrics]:
    texts = [question.text for question in haystack.questions[:SAMPLE_COUNT]]
    dtypes = dict.fromkeys([pretrained.get_training_precision(), torch.int8])
    names = [str(dtype).removeprefix("torch.") for dtype in dtypes]
    return {name: _measure_precision(path, texts, name) for name in names}


def _measure_precision(path: Path, texts: Sequence[str], precision: str) -> Metrics:
    with patch.dict(os.environ, {pretrained.PRECISION_VARIABLE: precision}):
        network = DefaultNetwork(Checkpoint(SHIPPED_WEIGHTS))
        network.warm_up()
    reader = network.components.reader
    reader.model = recorder = _PromptRecorder(reader.model)
    with MemChat(path, network=network) as bot:
        times = time_calls(lambda text: bot.chat(CHAT).ask(text, at=LAST_DAY), texts)
    dtype = pretrained.PRECISIONS[precision]
    generate_time = _time_generate(network.config.reader.model, recorder.prompts, dtype)
    return {"ask, ms": median(times), "generate, ms": generate_time}


def _time_generate(
    source: PretrainedModel, prompts: Sequence[torch.Tensor], dtype: torch.dtype
) -> float:
    """transformers has no int8 for a CPU, so in int8 its linear layers use memchat's."""
    float_dtype = dtype if dtype.is_floating_point else torch.float32
    model = T5ForConditionalGeneration.from_pretrained(
        locate_models([source])[source], dtype=float_dtype
    )
    for layer in model.modules():
        if dtype == torch.int8 and isinstance(layer, torch.nn.Linear):
            layer.forward = Int8Linear(layer.weight.detach())
    return median(time_calls(lambda prompt: model.generate(prompt, max_new_tokens=20), prompts))
