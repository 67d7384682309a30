"""Vectors as data: their scale, and the counterpart of an augmentation."""

from typing import TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

Vectors = TypeVar("Vectors", Tensor, NDArray[np.float32])

DEVIATION = 0.25  # That of pixels, so that a reconstruction error means about the same for both.
WEAK_SHARE = 0.2  # of a strong view's dropout


def scaled(vectors: Vectors) -> Vectors:
    """Scales each row to a root mean square of DEVIATION. That needs no statistic of another client's data."""
    result: Vectors = DEVIATION * vectors / ((vectors**2).mean(1)[:, None] ** 0.5).clip(min=1e-30)
    return result


def dropped(vectors: Tensor, share: float, generator: torch.Generator) -> Tensor:
    """Sets each entry to zero with this probability, and scales the rest so that the mean is unchanged."""
    kept = torch.rand(vectors.shape, generator=generator).ge_(share).div_(1 - share)
    return vectors * kept.to(vectors.device, non_blocking=True)
