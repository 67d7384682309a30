"""The matrix product that the CPU path is built on."""

import torch
from torch import Tensor

from fedbench.core.hardware import processor
from fedbench.core.torch_internals import onednn_product

# torch's own product is MKL's, which is the faster on Intel's processors and runs at half speed on AMD's.
_USES_ONEDNN = torch.backends.mkldnn.is_available() and "AMD" in processor().replace("AMD64", "")


def product(a: Tensor, b: Tensor) -> Tensor:
    """The matrix product a @ b.T, with the kernel that is fastest on this processor."""
    needs_gradient = torch.is_grad_enabled() and (a.requires_grad or b.requires_grad)
    if _USES_ONEDNN and a.is_cpu and a.dtype == torch.float32 and not needs_gradient:
        return onednn_product(a, _dense(b))
    return a @ b.T


def _dense(matrix: Tensor) -> Tensor:
    """The matrix with dense strides. On any other, oneDNN falls back to code that is a hundred times slower."""
    rows, columns = matrix.shape
    if matrix.stride() == (1, rows):
        return matrix
    return matrix.contiguous().view(-1).view(rows, columns)  # A side of length 1 can have any stride.
