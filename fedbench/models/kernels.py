"""The matrix product that the CPU path is built on."""

import torch
from torch import Tensor

_HAS_ONEDNN = torch.backends.mkldnn.is_available()


def product(a: Tensor, b: Tensor) -> Tensor:
    """a @ b.T, without a gradient. On a CPU oneDNN computes it, because MKL runs at half speed on AMD's."""
    if _HAS_ONEDNN and a.is_cpu and a.dtype == torch.float32:
        return torch.ops.mkldnn._linear_pointwise(a, b, None, "none", [], "")  # type: ignore[no-any-return]
    return a @ b.T
