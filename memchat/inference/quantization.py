"""A frozen int8 linear layer: the fastest matrix product on x86, in a quarter of the memory.

Transformers have a few outlier channels, which would take the whole quantization range. Rotating
both weights and activations by a Hadamard matrix spreads the outliers and preserves the product.
"""

from functools import reduce
from typing import cast

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from memchat.inference.matmul import compute_dot_products

HADAMARD_MATRIX = reduce(torch.kron, [torch.tensor([[1.0, 1.0], [1.0, -1.0]])] * 5) / 32**0.5
MAX_WEIGHT = 63  # AVX2 adds pairs of products in 16 bits, so one operand is limited to 7 bits
MAX_ACTIVATION, ZERO_POINT = 127, 128
ROWS_PER_CHUNK = 128  # small chunks reuse their buffers, and allocation dominates loading time
_WEIGHT_ZERO_POINTS = torch.zeros(1, dtype=torch.long)
_OUTPUT_ARGUMENTS: tuple[object, ...] = (1.0, 0, torch.float32, "none", [], "")  # no activation
_CONVOLUTION_ARGUMENTS = ([1, 1], [0, 0], [1, 1], 1)  # stride, padding, dilation, groups
# On plain AVX2, oneDNN's matrix product repacks its weights at every call, and its 1x1 convolution
# does not. With newer instructions the reverse holds.
USE_CONVOLUTION = not any(map(torch.cpu.get_capabilities().get, ["avx512_f", "avx_vnni"]))


class Int8Linear:
    def __init__(self, weight: Tensor, bias: Tensor | None = None) -> None:
        chunks = map(_quantize_weights, weight.split(ROWS_PER_CHUNK))
        quantized, row_sums, row_maxima = map(torch.cat, zip(*chunks, strict=True))
        self._scales = row_maxima / (MAX_WEIGHT * MAX_ACTIVATION)
        self._zero_point_correction = -ZERO_POINT * self._scales * row_sums
        self._bias = bias
        self._offsets = torch.full(weight.shape[1:], ZERO_POINT + 0.5)  # 0.5 makes the cast round
        if USE_CONVOLUTION:
            self._packed_weights = torch.ops.onednn.qconv_prepack(
                *(quantized[..., None, None], self._scales, 1.0, 0, *_CONVOLUTION_ARGUMENTS),
                [1, weight.shape[1], 1, 16],
            )
        else:
            self._packed_weights = torch.ops.onednn.qlinear_prepack(quantized, None)

    def __call__(self, x: Tensor) -> Tensor:
        rotated, row_maxima = _rotate_rows(x)
        torch.addcdiv(self._offsets, rotated, row_maxima, value=MAX_ACTIVATION, out=rotated)
        # numpy's cast is six times as fast as torch's.
        output = self._multiply_quantized(rotated.numpy().astype(np.uint8))
        if self._bias is None:
            output.mul_(row_maxima)
        else:
            torch.addcmul(self._bias, output, row_maxima, out=output)
        return output.view(*x.shape[:-1], -1)

    def _multiply_quantized(self, activations: NDArray[np.uint8]) -> Tensor:
        weights = (self._packed_weights, self._scales, _WEIGHT_ZERO_POINTS)
        arguments = (1.0, 0, *weights, self._zero_point_correction)
        if USE_CONVOLUTION:
            nchw_input = torch.from_numpy(activations[None, None].transpose(0, 3, 1, 2))
            product = torch.ops.onednn.qconv_pointwise.default(
                nchw_input, *arguments, *_CONVOLUTION_ARGUMENTS, *_OUTPUT_ARGUMENTS
            )[0, :, 0].T
        else:
            product = torch.ops.onednn.qlinear_pointwise.default(
                torch.from_numpy(activations), *arguments, *_OUTPUT_ARGUMENTS
            )
        return cast(Tensor, product)


def _quantize_weights(weight: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Returns the int8 weights, each row's sum, and each row's absolute maximum before rounding."""
    rotated, row_maxima = _rotate_rows(weight)
    rounded = rotated.mul_(MAX_WEIGHT / row_maxima).round_()
    return torch.from_numpy(rounded.numpy().astype(np.int8)), rounded.sum(1), row_maxima.flatten()


def _rotate_rows(rows: Tensor) -> tuple[Tensor, Tensor]:
    """Returns the rotated rows and their absolute maxima, clamped above 0."""
    rotated = compute_dot_products(rows.reshape(-1, 32), HADAMARD_MATRIX).view(-1, rows.shape[-1])
    return rotated, rotated.abs().amax(1, keepdim=True).clamp_(min=1e-20)
