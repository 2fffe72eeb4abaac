"""Matrix multiplication for searching and indexing."""

import torch
from torch import Tensor

# torch's default BLAS does not use AVX-512 on AMD's CPUs, and takes over twice as long there.
_USE_ONEDNN = torch.backends.mkldnn.is_available() and torch.cpu.get_capabilities().get("avx512_f")
MIN_ONEDNN_MULTIPLICATIONS = 1_000_000  # below this, the call's overhead exceeds the gain


def compute_dot_products(left: Tensor, right: Tensor) -> Tensor:
    """Returns left @ right.T, with no gradient."""
    if not (_USE_ONEDNN and left.is_cpu) or len(left) * right.numel() < MIN_ONEDNN_MULTIPLICATIONS:
        return left @ right.T
    product: Tensor = torch.ops.mkldnn._linear_pointwise.default(left, right, None, "none", [], "")
    return product
