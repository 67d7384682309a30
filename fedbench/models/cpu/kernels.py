"""The matrix product that the CPU path is built on."""

import torch
from torch import Tensor

from fedbench.core.hardware import processor
from fedbench.core.torch_internals import onednn_product

# torch's own product is MKL's. It is the faster one, except that it leaves AVX-512 unused on AMD's processors.
_IS_AMD = "AMD" in processor().replace("AMD64", "")
_USES_ONEDNN = _IS_AMD and torch.backends.cpu.get_cpu_capability() == "AVX512" and torch.backends.mkldnn.is_available()


def product(a: Tensor, b: Tensor) -> Tensor:
    """The matrix product a @ b.T, with the kernel that is fastest on this processor."""
    if _USES_ONEDNN and a.is_cpu and a.dtype == b.dtype == torch.float32 and not needs_gradient(a, b):
        return onednn_product(a, _dense(b))
    return a @ b.T


def adds_in_place(dtype: torch.dtype) -> bool:
    """Whether adding products into a block of a matrix is as fast and as exact as one whole `product`."""
    return dtype == torch.float64 or (dtype == torch.float32 and not _USES_ONEDNN)


def needs_gradient(a: Tensor, b: Tensor) -> bool:
    return torch.is_grad_enabled() and (a.requires_grad or b.requires_grad)


def _dense(matrix: Tensor) -> Tensor:
    """The matrix with dense strides. On any other, oneDNN falls back to code that is a hundred times slower."""
    rows, columns = matrix.shape
    if matrix.stride() == (1, rows):
        return matrix
    return matrix.contiguous().view(-1).view(rows, columns)  # A side of length 1 can have any stride.
