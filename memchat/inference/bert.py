"""BERT's forward pass (Devlin et al. 2019). Importing a library for it takes three seconds."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import gelu, linear, scaled_dot_product_attention
from torch.nn.utils.rnn import pad_sequence

from memchat.inference.quantization import Int8Linear

LAYER_NORM_EPSILON = 1e-12
PADDING_ID = -1  # not the id of [PAD], which a text can contain
PROJECTION_PREFIX = "projection"  # a student's map into its teacher's space

Operation = Callable[[Tensor], Tensor]


class _Layer(NamedTuple):
    attention_qkv: Operation
    attention_out: Operation
    attention_norm: Operation
    up_proj: Operation
    down_proj: Operation
    output_norm: Operation


class Bert:
    """A `TextEncoder`."""

    def __init__(
        self, weights: Mapping[str, Tensor], layer_count: int, head_count: int, dtype: torch.dtype
    ) -> None:
        float_dtype = dtype if dtype.is_floating_point else torch.float32

        def load_parameters(prefix: str, *names: str) -> list[Tensor]:
            """Returns the weight and the bias, each concatenated over `names`."""
            return [
                torch.cat([weights[f"{prefix}.{name}.{kind}".lstrip(".")] for name in names]).to(
                    float_dtype
                )
                for kind in ("weight", "bias")
            ]

        def load_linear(prefix: str, *names: str) -> Operation:
            weight, bias = load_parameters(prefix, *names)
            if dtype == torch.int8:
                return Int8Linear(weight, bias)
            return partial(linear, weight=weight, bias=bias)

        def load_norm(prefix: str) -> Operation:
            weight, bias = load_parameters(prefix, "LayerNorm")
            return lambda x: torch.layer_norm(x, weight.shape, weight, bias, LAYER_NORM_EPSILON)

        self._head_count = head_count
        self._token_embeddings, position_embeddings, segment_embeddings = (
            weights[f"embeddings.{name}_embeddings.weight"].to(float_dtype)
            for name in ("word", "position", "token_type")
        )
        self._position_embeddings = position_embeddings + segment_embeddings[0]
        self._embedding_norm = load_norm("embeddings")
        self._layers = [
            _Layer(
                load_linear(f"{prefix}.attention.self", "query", "key", "value"),
                load_linear(prefix, "attention.output.dense"),
                load_norm(f"{prefix}.attention.output"),
                load_linear(prefix, "intermediate.dense"),
                load_linear(prefix, "output.dense"),
                load_norm(f"{prefix}.output"),
            )
            for prefix in (f"encoder.layer.{index}" for index in range(layer_count))
        ]
        is_student = f"{PROJECTION_PREFIX}.weight" in weights
        self._projection = load_linear("", PROJECTION_PREFIX) if is_student else None

    def compute_hidden_states(
        self, sequences: Sequence[Sequence[int]], layers: Sequence[int]
    ) -> list[Tensor]:
        device = self._token_embeddings.device
        token_ids = pad_sequence([torch.tensor(ids) for ids in sequences], True, PADDING_ID)
        states = list(self.run_layers(token_ids.to(device)))
        return [states[layer].float() for layer in layers]

    def run_layers(self, token_ids: Tensor) -> Iterator[Tensor]:
        """Yields the embeddings of padded [B, L] `token_ids`, each layer's output, and a student's
        projection of the first and last of those.

        Each is [tokens, d], unpadded. Only attention operates on the padded layout.
        """
        token_mask = token_ids != PADDING_ID
        attention_mask = None if token_mask.all() else token_mask[:, None, None]
        pad_indices = token_mask.flatten().cumsum(0) - 1
        (unpad_indices,) = token_mask.flatten().nonzero().T

        def apply_attention(qkv: Tensor) -> Tensor:
            padded = qkv if attention_mask is None else qkv.index_select(0, pad_indices)
            heads = padded.view(*token_ids.shape, 3, self._head_count, -1)
            query, key, value = heads.permute(2, 0, 3, 1, 4)
            output = scaled_dot_product_attention(query, key, value, attention_mask)
            output = output.transpose(1, 2).reshape(len(padded), -1)
            return output if attention_mask is None else output.index_select(0, unpad_indices)

        x = self._token_embeddings[token_ids] + self._position_embeddings[: token_ids.shape[1]]
        x = embeddings = self._embedding_norm(x[token_mask])
        yield x
        for layer in self._layers:
            attention_output = layer.attention_out(apply_attention(layer.attention_qkv(x)))
            x = layer.attention_norm(attention_output.add_(x))
            x = layer.output_norm(layer.down_proj(gelu(layer.up_proj(x))).add_(x))
            yield x
        if self._projection:
            yield self._projection(torch.cat([x, embeddings], -1))
