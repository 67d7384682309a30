"""Small networks for laptops."""

import math
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from fedbench.data.arrays import Shape
from fedbench.models.base import Backbone, standardize

MAX_MAP_SIZE = 4
FEATURE_LENGTH = 4


def _convolutions(shape: Shape, widths: tuple[int, ...]) -> tuple[nn.Sequential, list[int]]:
    """The layers, and the height and width of their last map."""
    channels, *size = shape
    layers = nn.Sequential()
    for inputs, outputs in pairwise((channels, *widths)):
        stride = 2 if max(size) > 2 else 1  # Tiny images keep a 2x2 map.
        size = [math.ceil(side / stride) for side in size]
        layers.append(nn.Conv2d(inputs, outputs, 3, stride, padding=1, bias=False))
        layers.extend([nn.BatchNorm2d(outputs), nn.ReLU(inplace=True)])
    return layers, size


class Cnn(Backbone):
    """Three 3x3 convolutions of 32, 64 and 128 channels, each with stride 2, BatchNorm and ReLU."""

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.layers, size = _convolutions(shape, (32, 64, 128))
        height, width = (min(side, MAX_MAP_SIZE) for side in size)
        if max(size) > MAX_MAP_SIZE:
            self.layers.append(nn.AdaptiveAvgPool2d((height, width)))
        self.width = 128 * height * width
        self.to(memory_format=torch.channels_last)

    def forward(self, images: Tensor) -> Tensor:
        maps: Tensor = self.layers(standardize(images))
        features = maps.permute(0, 2, 3, 1).flatten(1)  # In memory order, so nothing is copied.
        # Without normalization, thousands of positive features would make each Adam step shift all the logits too far.
        return F.layer_norm(features, (self.width,)) * (FEATURE_LENGTH / math.sqrt(self.width))


class PooledCnn(Backbone):
    """`cnn` with a fourth convolution of 256 channels, averaged over the map as in a ResNet."""

    width = 256

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.layers, _ = _convolutions(shape, (32, 64, 128, self.width))
        self.to(memory_format=torch.channels_last)

    def forward(self, images: Tensor) -> Tensor:
        maps: Tensor = self.layers(standardize(images))
        return maps.mean((2, 3))
