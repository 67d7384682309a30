"""The view of the self-supervised methods."""

from dataclasses import dataclass

import torch
from torch import Tensor

from fedbench.data import image_ops as ops
from fedbench.data import vectors
from fedbench.data.augment import AugmentRng, apply_to

_ATTEMPTS = 10  # to sample a crop that fits; if all fail, the crop is the whole image


@dataclass(frozen=True)
class Contrastive:
    """SimCLR's view (Chen et al., 2020): a resized crop, a flip, colour jitter, grey, blur and solarization."""

    min_area: float = 0.08
    jitter: tuple[float, float, float, float] = (0.4, 0.4, 0.4, 0.1)  # brightness, contrast, saturation, hue
    jitter_chance: float = 0.8
    grey_chance: float = 0.2
    blur_chance: float = 0
    solarize_chance: float = 0

    def __call__(self, images: Tensor, rng: AugmentRng) -> Tensor:
        if images.ndim == 2:
            return vectors.dropped(images, rng.dropout, rng.generator)
        count = len(images)
        images = ops.warp(images, self._crops(count, rng), padding="border")
        amounts = [rng.uniform(count, -reach, reach) for reach in self.jitter]
        apply_to(rng.chance(count, self.jitter_chance), images, _jitter, *amounts)
        apply_to(rng.chance(count, self.grey_chance), images, lambda chosen: ops.grey(chosen).expand_as(chosen))
        if self.blur_chance:
            apply_to(rng.chance(count, self.blur_chance), images, ops.blur, rng.uniform(count, 0.1, 2))
        if self.solarize_chance:
            apply_to(rng.chance(count, self.solarize_chance), images, ops.solarize, torch.full((count,), 0.5))
        return images

    def _crops(self, count: int, rng: AugmentRng) -> Tensor:
        width, height = crop_sizes(count, self.min_area, rng)
        matrix = torch.zeros(count, 2, 3)
        matrix[:, 0, 0] = torch.where(rng.flips(count), -width, width)
        matrix[:, 1, 1] = height
        matrix[:, 0, 2] = rng.uniform(count, -1, 1) * (1 - width)
        matrix[:, 1, 2] = rng.uniform(count, -1, 1) * (1 - height)
        return matrix


def crop_sizes(count: int, min_area: float, rng: AugmentRng) -> tuple[Tensor, Tensor]:
    """Widths and heights, as shares of the image's. As in torchvision, a crop that does not fit is drawn again."""
    area = rng.uniform(count * _ATTEMPTS, min_area, 1).view(count, _ATTEMPTS)
    aspect = (4 / 3) ** rng.uniform(count * _ATTEMPTS, -1, 1).view(count, _ATTEMPTS)
    sizes = torch.stack([area * aspect, area / aspect]).sqrt()  # (2, count, attempts)
    fits, first = (sizes <= 1).all(0).max(1)
    width, height = sizes[:, torch.arange(count), first].where(fits, 1)
    return width, height


def _jitter(images: Tensor, brightness: Tensor, contrast: Tensor, saturation: Tensor, hue: Tensor) -> Tensor:
    images = ops.contrast(ops.brightness(images, 1 + brightness), 1 + contrast)
    return ops.hue(ops.saturation(images, 1 + saturation), hue)
