import pytest
import torch

from memchat.inference.matmul import compute_dot_products


@pytest.mark.parametrize("row_count", [1, 700])
def test_small_and_large_products_match_torch(row_count):
    torch.manual_seed(0)
    left, right = torch.randn(64, row_count).T, torch.randn(200, 128)[:, ::2]
    torch.testing.assert_close(compute_dot_products(left, right), left @ right.T, atol=1e-4, rtol=0)
