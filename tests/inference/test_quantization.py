import pytest
import torch

from memchat.inference import quantization
from memchat.inference.quantization import Int8Linear


@pytest.mark.skipif(not torch.cpu.get_capabilities().get("avx2"), reason="int8 is for x86")
@pytest.mark.parametrize("use_convolution", [False, True])
def test_outlier_channels_and_rows_do_not_reduce_precision(monkeypatch, use_convolution):
    monkeypatch.setattr(quantization, "USE_CONVOLUTION", use_convolution)
    torch.manual_seed(0)
    weight, x = torch.randn(300, 256), torch.randn(2, 5, 256)
    x[..., 7] *= 20
    x[0, 0] *= 1000
    x[1, 1] = 0
    weight[:, 7] = 0
    weight[3], bias = 0, torch.randn(300)
    errors = (Int8Linear(weight, bias)(x) - bias - x @ weight.T).norm(dim=-1)
    assert (errors <= 0.1 * (x @ weight.T).norm(dim=-1) + 1e-9).all()
