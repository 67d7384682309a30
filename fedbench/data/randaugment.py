"""The strong view of the semi-supervised methods."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor

from fedbench.data import image_ops as ops
from fedbench.data import vectors
from fedbench.data.augment import AugmentRng, View, apply_to, weak


def _skew(row: int, column: int, scale: float, images: Tensor, level: Tensor) -> Tensor:
    """A shear or a translation: one entry of the identity warp changes."""
    matrix = torch.eye(2, 3).repeat(len(level), 1, 1)
    matrix[:, row, column] = scale * level
    return ops.warp(images, matrix)


def _rotate(images: Tensor, level: Tensor) -> Tensor:
    angle, aspect = math.radians(30) * level, images.shape[3] / images.shape[2]
    cos, sin, zero = angle.cos(), angle.sin(), torch.zeros_like(angle)
    return ops.warp(images, torch.stack([cos, -sin / aspect, zero, sin * aspect, cos, zero], 1).view(-1, 2, 3))


def _invert(images: Tensor, level: Tensor) -> Tensor:
    return 1 - images


# Each takes a level (N,) from -1 to 1. The ranges are those of torchvision's RandAugment.
_RANDAUGMENT: tuple[Callable[[Tensor, Tensor], Tensor], ...] = (
    lambda images, level: images,
    partial(_skew, 0, 1, 0.3),
    partial(_skew, 1, 0, 0.3),
    partial(_skew, 0, 2, 2 * 150 / 331),
    partial(_skew, 1, 2, 2 * 150 / 331),
    _rotate,
    lambda images, level: ops.brightness(images, 1 + 0.9 * level),
    lambda images, level: ops.saturation(images, 1 + 0.9 * level),
    lambda images, level: ops.contrast(images, 1 + 0.9 * level),
    lambda images, level: ops.sharpness(images, 1 + 0.9 * level),
    lambda images, level: ops.posterize(images, 8 - (4 * level.abs()).round()),
    lambda images, level: ops.solarize(images, 1 - level.abs()),
    lambda images, level: ops.autocontrast(images),
    lambda images, level: ops.equalize(images),
)


@dataclass(frozen=True)
class RandAugment:
    """Cubuk et al., 2020: applies the view `first`, then `operations` random operations out of 14 to each sample."""

    operations: int = 2
    magnitude: float | None = 9  # out of 30; None draws one for each operation, as FixMatch does
    first: View = weak
    chance: float = 1  # the probability that a drawn operation is applied
    cutout: float = 0  # the side of a final Cutout patch, as a share of the image's side
    invert: bool = False  # whether the negative image is a 15th operation

    def __call__(self, images: Tensor, rng: AugmentRng) -> Tensor:
        if images.ndim == 2:
            return vectors.dropped(images, rng.dropout, rng.generator)
        images = self.first(images, rng).clone()
        pool = (*_RANDAUGMENT, _invert) if self.invert else _RANDAUGMENT
        for _ in range(self.operations):
            picks = rng.integers(len(images), len(pool))
            sign = torch.where(rng.chance(len(images), 0.5), 1, -1)
            level = sign * (rng.uniform(len(images), 0, 30) if self.magnitude is None else self.magnitude) / 30
            if self.chance < 1:
                picks *= rng.chance(len(images), self.chance)  # The first operation does nothing.
            for number, operation in enumerate(pool[1:], 1):
                apply_to(picks == number, images, operation, level)
        return _cut_out(images, self.cutout, rng) if self.cutout else images


def _cut_out(images: Tensor, share: float, rng: AugmentRng) -> Tensor:
    """Applies Cutout in place. The patch's centre is uniform, so a border may clip it."""
    spans = [(torch.arange(side) + 0.5) / side - rng.uniform(len(images))[:, None] for side in images.shape[2:]]
    rows, columns = ((span.abs() < share / 2).to(images, non_blocking=True) for span in spans)
    inside = rows[:, None, :, None] * columns[:, None, None, :]
    return images.mul_(1 - inside).add_(inside, alpha=0.5)
