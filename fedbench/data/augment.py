"""Views: random transforms of a whole batch, with a separate draw for every sample."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor

from fedbench.data import image_ops as ops


@dataclass(frozen=True)
class Dice:
    """The randomness of a view. Draws are made on the CPU, so every device sees the same ones."""

    generator: torch.Generator
    augment: bool = True
    mirror: bool = True

    def uniform(self, count: int, low: float = 0, high: float = 1) -> Tensor:
        return low + (high - low) * torch.rand(count, generator=self.generator)

    def integers(self, count: int, below: int) -> Tensor:
        return torch.randint(below, (count,), generator=self.generator)

    def chance(self, count: int, probability: float) -> Tensor:
        return self.uniform(count) < probability

    def flips(self, count: int) -> Tensor:
        return self.chance(count, 0.5 if self.mirror else 0)


# Takes (N, C, H, W) in [0, 1], and leaves it unchanged. Returns images, or any other tensor with an entry for each.
View = Callable[[Tensor, Dice], Tensor]


def plain(images: Tensor, dice: Dice) -> Tensor:
    return images


@dataclass(frozen=True)
class Noise:
    """Not an image: `size` standard normal values for each sample."""

    size: int

    def __call__(self, images: Tensor, dice: Dice) -> Tensor:
        return torch.randn(len(images), self.size, generator=dice.generator).to(images.device, non_blocking=True)


@dataclass(frozen=True)
class Lots:
    """Not an image: a uniform whole number from 0 to `below` - 1 for each sample."""

    below: int

    def __call__(self, images: Tensor, dice: Dice) -> Tensor:
        return dice.integers(len(images), self.below).to(images.device, non_blocking=True)


@dataclass(frozen=True)
class Beta:
    """Not an image: a draw from Beta(a, a) for each sample."""

    concentration: float

    def __call__(self, images: Tensor, dice: Dice) -> Tensor:
        pairs = torch._sample_dirichlet(torch.full((len(images), 2), self.concentration), dice.generator)
        return pairs[:, 0].to(images.device, non_blocking=True)


def weak(images: Tensor, dice: Dice) -> Tensor:
    """A shift by up to an eighth of the image, with reflected borders, and a flip. `augment: false` turns it off."""
    if not dice.augment:
        return images
    count, _, height, width = images.shape
    rows, columns = _shifted(count, height, dice), _shifted(count, width, dice)
    columns = torch.where(dice.flips(count)[:, None], columns.flip(1), columns)
    rows, columns = (each.to(images.device, non_blocking=True) for each in (rows, columns))
    return ops.rearrange(images, (rows[:, :, None] * width + columns[:, None, :]).flatten(1))


def _shifted(count: int, size: int, dice: Dice) -> Tensor:
    """(count, size): where each position reads from."""
    reach = size // 8
    source = torch.arange(size) + dice.integers(count, 2 * reach + 1)[:, None] - reach
    return (size - 1) - ((size - 1) - source.abs()).abs()


def _apply_to(chosen: Tensor, images: Tensor, operation: Callable[..., Tensor], *amounts: Tensor) -> None:
    """Transforms the samples where `chosen` (N,) is true, in place."""
    if chosen.any():
        index = chosen.nonzero().squeeze(1).to(images.device, non_blocking=True)
        changed = operation(images.index_select(0, index), *(amount[chosen] for amount in amounts))
        images.index_copy_(0, index, changed)


def _skew(row: int, column: int, scale: float, images: Tensor, level: Tensor) -> Tensor:
    """A shear or a translation: one entry of the identity warp changes."""
    matrix = torch.eye(2, 3).repeat(len(level), 1, 1)
    matrix[:, row, column] = scale * level
    return ops.warp(images, matrix)


def _rotate(images: Tensor, level: Tensor) -> Tensor:
    angle, aspect = math.radians(30) * level, images.shape[3] / images.shape[2]
    cos, sin, zero = angle.cos(), angle.sin(), torch.zeros_like(angle)
    return ops.warp(images, torch.stack([cos, -sin / aspect, zero, sin * aspect, cos, zero], 1).view(-1, 2, 3))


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
    """Cubuk et al., 2020: after the view `first`, each sample gets its own `operations` out of 14."""

    operations: int = 2
    magnitude: float | None = 9  # out of 30; None draws one for each operation, as FixMatch does
    first: View = weak
    chance: float = 1  # that a drawn operation is applied
    cutout: float = 0  # the side of a grey patch at the end, as a share of the image's

    def __call__(self, images: Tensor, dice: Dice) -> Tensor:
        images = self.first(images, dice).clone()
        for _ in range(self.operations):
            picks = dice.integers(len(images), len(_RANDAUGMENT))
            sign = torch.where(dice.chance(len(images), 0.5), 1, -1)
            level = sign * (dice.uniform(len(images), 0, 30) if self.magnitude is None else self.magnitude) / 30
            if self.chance < 1:
                picks *= dice.chance(len(images), self.chance)  # The first operation does nothing.
            for number, operation in enumerate(_RANDAUGMENT[1:], 1):
                _apply_to(picks == number, images, operation, level)
        return _cut_out(images, self.cutout, dice) if self.cutout else images


def _cut_out(images: Tensor, share: float, dice: Dice) -> Tensor:
    """In place. The patch's centre is uniform, so a border may clip it."""
    spans = [(torch.arange(side) + 0.5) / side - dice.uniform(len(images))[:, None] for side in images.shape[2:]]
    rows, columns = ((span.abs() < share / 2).to(images, non_blocking=True) for span in spans)
    inside = rows[:, None, :, None] * columns[:, None, None, :]
    return images.mul_(1 - inside).add_(inside, alpha=0.5)


@dataclass(frozen=True)
class Contrastive:
    """SimCLR's view (Chen et al., 2020): a resized crop, a flip, colour jitter, grey, blur and solarization."""

    min_area: float = 0.08
    jitter: tuple[float, float, float, float] = (0.4, 0.4, 0.4, 0.1)  # brightness, contrast, saturation, hue
    jitter_chance: float = 0.8
    grey_chance: float = 0.2
    blur_chance: float = 0
    solarize_chance: float = 0

    def __call__(self, images: Tensor, dice: Dice) -> Tensor:
        count = len(images)
        images = ops.warp(images, self._crops(count, dice), padding="border")
        amounts = [dice.uniform(count, -reach, reach) for reach in self.jitter]
        _apply_to(dice.chance(count, self.jitter_chance), images, _jitter, *amounts)
        _apply_to(dice.chance(count, self.grey_chance), images, lambda chosen: ops.grey(chosen).expand_as(chosen))
        if self.blur_chance:
            _apply_to(dice.chance(count, self.blur_chance), images, ops.blur, dice.uniform(count, 0.1, 2))
        if self.solarize_chance:
            _apply_to(dice.chance(count, self.solarize_chance), images, ops.solarize, torch.full((count,), 0.5))
        return images

    def _crops(self, count: int, dice: Dice) -> Tensor:
        area = dice.uniform(count, self.min_area, 1)
        # The aspect ratio is log-uniform within 3:4 to 4:3, narrowed so that the crop fits.
        log_aspect = dice.uniform(count, -1, 1) * (-area.log()).clamp_max(math.log(4 / 3))
        width, height = (area * log_aspect.exp()).sqrt(), (area / log_aspect.exp()).sqrt()
        matrix = torch.zeros(count, 2, 3)
        matrix[:, 0, 0] = torch.where(dice.flips(count), -width, width)
        matrix[:, 1, 1] = height
        matrix[:, 0, 2] = dice.uniform(count, -1, 1) * (1 - width)
        matrix[:, 1, 2] = dice.uniform(count, -1, 1) * (1 - height)
        return matrix


def _jitter(images: Tensor, brightness: Tensor, contrast: Tensor, saturation: Tensor, hue: Tensor) -> Tensor:
    images = ops.contrast(ops.brightness(images, 1 + brightness), 1 + contrast)
    return ops.hue(ops.saturation(images, 1 + saturation), hue)
