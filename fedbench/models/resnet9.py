"""The ResNet-9 of FedMatch (Jeong et al., 2021)."""

import torch
from torch import Tensor, nn

from fedbench.data.arrays import Shape
from fedbench.models.base import Backbone

_TRUNCATED_DEVIATION = 0.8796  # of a standard normal that is cut off at ±2


def _initialize(weight: Tensor) -> None:
    """A truncated normal with variance 1 / fan-in."""
    deviation = weight[0].numel() ** -0.5 / _TRUNCATED_DEVIATION
    nn.init.trunc_normal_(weight, std=deviation, a=-2 * deviation, b=2 * deviation)


def _conv(inputs: int, outputs: int) -> nn.Module:
    conv = nn.Conv2d(inputs, outputs, 3, padding=1, bias=False)
    _initialize(conv.weight)
    return nn.Sequential(conv, nn.ReLU(inplace=True))


class _Residual(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.branch = nn.Sequential(_conv(channels, channels), _conv(channels, channels))

    def forward(self, maps: Tensor) -> Tensor:
        branch: Tensor = self.branch(maps)
        return maps + branch


class ResNet9(Backbone):
    """FedMatch's network: eight 3x3 convolutions, with no normalization and no bias, on pixels from 0 to 1."""

    width = 512

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        pool = nn.MaxPool2d(2, ceil_mode=True)
        self.layers = nn.Sequential(
            _conv(shape[0], 64),
            _conv(64, 128),
            pool,
            _Residual(128),
            _conv(128, 256),
            pool,
            _conv(256, 512),
            pool,
            _Residual(512),
        )
        self.to(memory_format=torch.channels_last)

    def new_head(self, classes: int) -> nn.Linear:
        head = nn.Linear(self.width, classes, bias=False)
        _initialize(head.weight)
        return head

    def forward(self, images: Tensor) -> Tensor:
        maps: Tensor = self.layers(images.contiguous(memory_format=torch.channels_last))
        return maps.amax((2, 3))  # Adaptive pooling has no deterministic gradient on a GPU.
