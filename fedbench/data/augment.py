"""Views: random transforms of a whole batch, with a separate draw for every sample."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from fedbench.core.torch_internals import sample_dirichlet
from fedbench.data import image_ops as ops
from fedbench.data import vectors


@dataclass(frozen=True)
class AugmentRng:
    """The random number generator that a view draws from. It runs on the CPU, so every device gets the same numbers."""

    generator: torch.Generator
    augment: bool = True
    mirror: bool = True
    dropout: float = 0.5  # the share of a vector that a strong view drops

    def uniform(self, count: int, low: float = 0, high: float = 1) -> Tensor:
        """So many numbers from `low` to `high`."""
        return low + (high - low) * torch.rand(count, generator=self.generator)

    def integers(self, count: int, below: int) -> Tensor:
        """So many whole numbers from 0 to `below` - 1."""
        return torch.randint(below, (count,), generator=self.generator)

    def chance(self, count: int, probability: float) -> Tensor:
        """So many flags, each true with this probability."""
        return self.uniform(count) < probability

    def flips(self, count: int) -> Tensor:
        """Which images to flip: half of them, or none if the dataset does not allow it."""
        return self.chance(count, 0.5 if self.mirror else 0)


# An augmentation. From images (N, C, H, W) in [0, 1], which it leaves unchanged, it makes a tensor with N entries.
View = Callable[[Tensor, AugmentRng], Tensor]


def plain(images: Tensor, rng: AugmentRng) -> Tensor:
    """The view that leaves the images as they are."""
    return images


@dataclass(frozen=True)
class Noise:
    """A view that gives no image, but `size` standard normal values for each sample."""

    size: int

    def __call__(self, images: Tensor, rng: AugmentRng) -> Tensor:
        return torch.randn(len(images), self.size, generator=rng.generator).to(images.device, non_blocking=True)


@dataclass(frozen=True)
class Lots:
    """A view that gives no image, but a whole number from 0 to `below` - 1 for each sample."""

    below: int

    def __call__(self, images: Tensor, rng: AugmentRng) -> Tensor:
        return rng.integers(len(images), self.below).to(images.device, non_blocking=True)


@dataclass(frozen=True)
class Beta:
    """A view that gives no image, but a draw from Beta(a, a) for each sample."""

    concentration: float

    def __call__(self, images: Tensor, rng: AugmentRng) -> Tensor:
        pairs = sample_dirichlet(torch.full((len(images), 2), self.concentration), rng.generator)
        return pairs[:, 0].to(images.device, non_blocking=True)


def weak(images: Tensor, rng: AugmentRng) -> Tensor:
    """The view that shifts by up to an eighth of the image, and flips it. `augment: false` turns it off."""
    if not rng.augment:
        return images
    if images.ndim == 2:
        return vectors.dropped(images, vectors.WEAK_SHARE * rng.dropout, rng.generator)
    count, _, height, width = images.shape
    rows, columns = _shifted(count, height, rng), _shifted(count, width, rng)
    columns = torch.where(rng.flips(count)[:, None], columns.flip(1), columns)
    rows, columns = (each.to(images.device, non_blocking=True) for each in (rows, columns))
    return ops.rearrange(images, (rows[:, :, None] * width + columns[:, None, :]).flatten(1))


def _shifted(count: int, size: int, rng: AugmentRng) -> Tensor:
    """Source indices (count, size) for a random shift along one axis, reflected at the borders."""
    reach = size // 8
    source = torch.arange(size) + rng.integers(count, 2 * reach + 1)[:, None] - reach
    return (size - 1) - ((size - 1) - source.abs()).abs()


def apply_to(chosen: Tensor, images: Tensor, operation: Callable[..., Tensor], *amounts: Tensor) -> None:
    """Transforms the samples where `chosen` (N,) is true, in place."""
    if chosen.any():
        index = chosen.nonzero().squeeze(1).to(images.device, non_blocking=True)
        changed = operation(images.index_select(0, index), *(amount[chosen] for amount in amounts))
        images.index_copy_(0, index, changed)
