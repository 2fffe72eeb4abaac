"""flan-t5's forward pass, with a low-rank adapter.

R scores a tree of candidates in one pass, which takes attention masks and positions that the
stock decoder does not accept. Fusing the projections also makes training much faster on a CPU.
Frozen weights are non-persistent buffers: `to(device)` moves them, and `state_dict` omits them.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import torch
from torch import Tensor, nn
from torch.nn.functional import gelu, linear, rms_norm, scaled_dot_product_attention

from memchat.inference.interface import DecoderInput
from memchat.inference.quantization import Int8Linear

Weights = Mapping[str, Tensor]
HEAD_SIZE = 64
MASK_LOGIT = -1e9


class AdapterMismatchError(ValueError):
    """An adapter's keys or shapes are not those that the model expects."""


class Projection(nn.Module):
    """A frozen matrix W, and LoRA's trained update to it (Hu et al. 2021)."""

    def __init__(self, prefix: str, *names: str) -> None:
        super().__init__()
        self._keys = [f"{prefix}.{name}.weight" for name in names]
        self.lora_a: nn.Parameter | None = None
        self.lora_b: nn.Parameter | None = None
        self._int8_linear: Int8Linear | None = None

    def load_weights(
        self, weights: Weights, dtype: torch.dtype, update: tuple[Tensor, Tensor] | None
    ) -> None:
        """Merges the LoRA `update` before rounding to `dtype`, so that small changes survive."""
        matrices = [weights[key] for key in self._keys]
        # T5's matrices differ in magnitude a hundredfold. Scaling lets one learning rate suit all.
        scales = [matrix[:16].std().expand(len(matrix), 1) for matrix in matrices]
        self._lora_scale: Tensor = _freeze_tensor(torch.cat(scales))
        weight = torch.cat(matrices) if matrices[1:] else matrices[0]
        if update:
            lora_a, lora_b = update
            rank = lora_a.shape[:1]
            if (lora_a.shape, lora_b.shape) != ((*rank, weight.shape[1]), (len(weight), *rank)):
                raise AdapterMismatchError(
                    f"shapes {[*lora_b.shape]} and {[*lora_a.shape]} do not multiply to "
                    f"{[*weight.shape]}, the shape of {self._keys[0]}"
                )
            weight.addmm_(lora_b.float() * self._lora_scale, lora_a.float())
        if dtype == torch.int8:  # its inputs and outputs stay in float32
            self._int8_linear, weight, dtype = Int8Linear(weight), torch.empty(0), torch.float32
        self.weight: Tensor = _freeze_tensor(weight.to(dtype))

    def add_adapter(self, rank: int) -> None:
        output_size, input_size = self.weight.shape
        device = self.weight.device
        self.lora_a = nn.Parameter(torch.randn(rank, input_size, device=device) * 0.1)
        self.lora_b = nn.Parameter(torch.zeros(output_size, rank, device=device))

    def forward(self, x: Tensor) -> Tensor:
        if self._int8_linear:
            return self._int8_linear(x)
        if self.lora_a is None or self.lora_b is None:
            return linear(x, self.weight)
        rows = x.flatten(0, -2)
        low_rank = rows @ self.lora_a.to(x.dtype).T
        lora_b = (self.lora_b * self._lora_scale).to(x.dtype)
        return (rows @ self.weight.T).addmm_(low_rank, lora_b.T).view(*x.shape[:-1], -1)


@dataclass
class KeyValueCache:
    """Each decoder layer's keys and values, for the prompt and for the tokens decoded so far."""

    cross_attention: list[list[Tensor]]
    prompt_mask: Tensor | None
    self_attention: dict[int, list[Tensor]] = field(default_factory=dict)

    def pack_sequences(self, sequence_ids: Tensor) -> KeyValueCache:
        """Concatenates the batch. Decoder token n attends only to prompt `sequence_ids[n]`."""
        keys = self.cross_attention[0][0]
        batch_size, _, length, _ = keys.shape
        is_other_prompt = sequence_ids[:, None] != torch.arange(batch_size, device=keys.device)
        sequence_mask = is_other_prompt[..., None].to(keys.dtype) * MASK_LOGIT
        padding_mask = keys.new_zeros(length) if self.prompt_mask is None else self.prompt_mask
        mask = (sequence_mask + padding_mask.view(-1, length)).flatten(1)[None, None]
        packed = [
            [tensor.transpose(0, 1).flatten(1, 2)[None] for tensor in key_value]
            for key_value in self.cross_attention
        ]
        return KeyValueCache(packed, mask)


class Block(nn.Module):
    def __init__(self, weights: Weights, prefix: str, is_decoder: bool) -> None:
        super().__init__()
        layers = [f"{prefix}.layer.{index}" for index in range(3 if is_decoder else 2)]
        norm_weights = [weights[f"{layer}.layer_norm.weight"] for layer in layers]
        self.norm_weights = _freeze_tensor(torch.stack(norm_weights))
        self.self_attn_qkv = Projection(f"{layers[0]}.SelfAttention", "q", "k", "v")
        self.self_attn_out = Projection(f"{layers[0]}.SelfAttention", "o")
        if is_decoder:
            self.cross_attn_q = Projection(f"{layers[1]}.EncDecAttention", "q")
            self.cross_attn_kv = Projection(f"{layers[1]}.EncDecAttention", "k", "v")
            self.cross_attn_out = Projection(f"{layers[1]}.EncDecAttention", "o")
        self.gate_proj = Projection(f"{layers[-1]}.DenseReluDense", "wi_0")
        self.up_proj = Projection(f"{layers[-1]}.DenseReluDense", "wi_1")
        self.down_proj = Projection(f"{layers[-1]}.DenseReluDense", "wo")

    def forward(
        self, x: Tensor, bias: Tensor, cache: KeyValueCache | None = None, layer: int = 0
    ) -> Tensor:
        dtype = self.self_attn_qkv.weight.dtype  # x stays in float32: T5's activations grow large
        normalized = _apply_norm(x, self.norm_weights[0], dtype)
        query, *key_value = _split_heads(self.self_attn_qkv(normalized), 3)
        if cache:
            if past := cache.self_attention.get(layer):
                key_value = [torch.cat(pair, 2) for pair in zip(past, key_value, strict=True)]
            cache.self_attention[layer] = key_value
        x = x + self.self_attn_out(_apply_attention(query, key_value, bias))
        if cache:
            normalized = _apply_norm(x, self.norm_weights[1], dtype)
            (query,) = _split_heads(self.cross_attn_q(normalized), 1)
            context = _apply_attention(query, cache.cross_attention[layer], cache.prompt_mask)
            x = x + self.cross_attn_out(context)
        normalized = _apply_norm(x, self.norm_weights[-1], dtype)
        hidden = gelu(self.gate_proj(normalized), approximate="tanh") * self.up_proj(normalized)
        return torch.add(x, self.down_proj(hidden))


class T5(nn.Module):
    """A `Seq2SeqModel`. An `adapter` must have exactly the keys of `get_adapted_projections`."""

    def __init__(
        self,
        weights: Weights,
        layer_count: int,
        dtype: torch.dtype,
        frozen_encoder_layers: int,
        adapter: Weights | None = None,
    ) -> None:
        super().__init__()
        self._token_embeddings = _freeze_tensor(weights["shared.weight"])
        self._lm_head = _freeze_tensor(weights["lm_head.weight"])
        self.encoder, self.decoder = (
            nn.ModuleList(
                Block(weights, f"{stack}.block.{index}", is_decoder=stack == "decoder")
                for index in range(layer_count)
            )
            for stack in ("encoder", "decoder")
        )
        bias_key = "block.0.layer.0.SelfAttention.relative_attention_bias.weight"
        self._encoder_bias = _freeze_tensor(weights[f"encoder.{bias_key}"])
        self._decoder_bias = _freeze_tensor(weights[f"decoder.{bias_key}"])
        self._encoder_norm = _freeze_tensor(weights["encoder.final_layer_norm.weight"])
        self._decoder_norm = _freeze_tensor(weights["decoder.final_layer_norm.weight"])
        self._dtype = dtype if dtype.is_floating_point else torch.float32
        self._frozen_encoder_layers = frozen_encoder_layers
        updates = {} if adapter is None else self._group_adapter_weights(adapter)
        for name, module in self.named_modules():
            if isinstance(module, Projection):
                module.load_weights(weights, dtype, updates.get(name))

    @property
    def device(self) -> torch.device:
        return self._token_embeddings.device

    def get_adapted_projections(self) -> dict[str, Projection]:
        frozen_prefixes = tuple(f"encoder.{index}." for index in range(self._frozen_encoder_layers))
        return {
            name: module
            for name, module in self.named_modules()
            if isinstance(module, Projection) and not name.startswith(frozen_prefixes)
        }

    def prefill(self, prompt_token_ids: Sequence[int]) -> TreeDecoder:
        return TreeDecoder(self, self.encode(torch.tensor([prompt_token_ids], device=self.device)))

    def encode(self, token_ids: Tensor) -> KeyValueCache:
        """`token_ids` is [B, L], padded with 0."""
        positions = torch.arange(token_ids.shape[1], device=self.device)
        offsets = positions - positions[:, None]
        buckets = _compute_position_buckets(offsets.abs(), 16) + 16 * (offsets > 0)
        bias = self._encoder_bias[buckets].permute(2, 0, 1)[None].to(self._dtype).contiguous()
        mask = None
        if not token_ids.all():
            mask = ((token_ids == 0) * MASK_LOGIT)[:, None, None].to(self._dtype)
            bias = bias + mask
        x = self._token_embeddings[token_ids]
        for block in self.encoder:
            x = block(x, bias)
        x = _apply_norm(x, self._encoder_norm, self._dtype)
        key_values = [block.get_submodule("cross_attn_kv")(x) for block in self.decoder]
        return KeyValueCache([_split_heads(key_value, 2) for key_value in key_values], mask)

    def decode(self, cache: KeyValueCache, token_ids: Tensor, distances: Tensor) -> Tensor:
        """Appends [B, N] `token_ids` to `cache`, and returns their hidden states.

        `distances` is [N, tokens in the cache]: the relative positions, or -1 where masked.
        """
        bias = self._decoder_bias[_compute_position_buckets(distances.clamp(min=0), 32)]
        bias = bias.permute(2, 0, 1).masked_fill(distances < 0, MASK_LOGIT)[None].to(self._dtype)
        x = self._token_embeddings[token_ids]
        for layer, block in enumerate(self.decoder):
            x = block(x, bias.contiguous(), cache, layer)
        return _apply_norm(x, self._decoder_norm, torch.float32)

    def compute_logits(self, hidden_states: Tensor, token_ids: Tensor) -> Tensor:
        """For `token_ids` only, not for the whole vocabulary."""
        return linear(hidden_states, self._lm_head[token_ids])

    def _group_adapter_weights(self, adapter: Weights) -> dict[str, tuple[Tensor, Tensor]]:
        names = self.get_adapted_projections()
        expected_keys = {f"{name}.{matrix}" for name in names for matrix in ("lora_a", "lora_b")}
        if missing_keys := expected_keys - adapter.keys():
            raise AdapterMismatchError(f"missing key {min(missing_keys)}")
        if unexpected_keys := adapter.keys() - expected_keys:
            raise AdapterMismatchError(f"unexpected key {min(unexpected_keys)}")
        return {name: (adapter[f"{name}.lora_a"], adapter[f"{name}.lora_b"]) for name in names}


class TreeDecoder:
    """A `Decoder` that scores all the branches in one pass, under a tree attention mask."""

    def __init__(self, model: T5, cache: KeyValueCache) -> None:
        self._model = model
        self._cache = cache
        self._parent_indices: list[int | None] = []

    def decode_step(self, inputs: Sequence[DecoderInput]) -> list[list[float]]:
        model, device = self._model, self._model.device
        start = len(self._parent_indices)
        self._parent_indices += [node.parent_index for node in inputs]
        distances = [self._compute_distances(index) for index in range(start, start + len(inputs))]
        token_ids = torch.tensor([[node.token_id for node in inputs]], device=device)
        states = model.decode(self._cache, token_ids, torch.tensor(distances, device=device))[0]
        logits = (
            model.compute_logits(state, torch.tensor(node.allowed_token_ids, device=device))
            for node, state in zip(inputs, states, strict=True)
        )
        return [row.softmax(-1).tolist() for row in logits]

    def _compute_distances(self, index: int) -> list[int]:
        """Returns the distance to each ancestor, and -1 for every other token."""
        distances = [-1] * len(self._parent_indices)
        ancestor: int | None = index
        distance = 0
        while ancestor is not None:
            distances[ancestor] = distance
            ancestor, distance = self._parent_indices[ancestor], distance + 1
        return distances


def _freeze_tensor(tensor: Tensor) -> Tensor:
    return nn.Buffer(tensor, persistent=False)


def _apply_norm(x: Tensor, weight: Tensor, dtype: torch.dtype) -> Tensor:
    return rms_norm(x, weight.shape, weight, eps=1e-6).to(dtype)


def _split_heads(x: Tensor, chunk_count: int) -> list[Tensor]:
    chunks = x.chunk(chunk_count, -1)
    return [chunk.unflatten(-1, (-1, HEAD_SIZE)).transpose(1, 2) for chunk in chunks]


def _apply_attention(query: Tensor, key_value: list[Tensor], bias: Tensor | None) -> Tensor:
    key, value = key_value
    if query.requires_grad and query.is_cpu:  # the fused kernel's backward pass is slower there
        scores = query @ key.mT
        output = (scores if bias is None else scores + bias).softmax(-1) @ value
    else:
        output = scaled_dot_product_attention(query, key, value, bias, scale=1.0)
    return output.transpose(1, 2).flatten(2)


def _compute_position_buckets(distances: Tensor, bucket_count: int) -> Tensor:
    """T5's relative positions: exact for short distances, then logarithmic up to 128."""
    max_exact = bucket_count // 2
    log_ratio = (distances.clamp(min=1) / max_exact).log() / math.log(128 / max_exact)
    log_buckets = max_exact + (log_ratio * (bucket_count - max_exact)).long()
    return torch.where(distances < max_exact, distances, log_buckets.clamp(max=bucket_count - 1))
