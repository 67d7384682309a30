"""The residual networks of the modern semi-supervised papers."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from fedbench.data.arrays import Shape
from fedbench.models.base import Backbone, standardize


def _conv(inputs: int, outputs: int, size: int = 3, stride: int = 1) -> nn.Conv2d:
    conv = nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False)
    nn.init.kaiming_normal_(conv.weight, mode="fan_out", nonlinearity="relu")
    return conv


class _Pooled(Backbone):
    def __init__(self, *layers: nn.Module) -> None:
        super().__init__()
        self.layers = nn.Sequential(*layers).to(memory_format=torch.channels_last)

    def forward(self, images: Tensor) -> Tensor:
        maps: Tensor = self.layers(standardize(images))
        return maps.mean((2, 3))


class _Block(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        super().__init__()
        first = [_conv(inputs, outputs, stride=stride), nn.BatchNorm2d(outputs), nn.ReLU(inplace=True)]
        self.branch = nn.Sequential(*first, _conv(outputs, outputs), nn.BatchNorm2d(outputs))
        projection = [_conv(inputs, outputs, 1, stride), nn.BatchNorm2d(outputs)] if inputs != outputs else []
        self.shortcut = nn.Sequential(*projection)

    def forward(self, maps: Tensor) -> Tensor:
        return F.relu(self.branch(maps) + self.shortcut(maps))


class ResNet8(_Pooled):
    """SAGE's and ProxyFL's network: a 3x3 convolution, then one residual block each of 64, 128 and 256 channels."""

    width = 256

    def __init__(self, shape: Shape) -> None:
        stem = (_conv(shape[0], 64), nn.BatchNorm2d(64), nn.ReLU(inplace=True))
        super().__init__(*stem, _Block(64, 64, 1), _Block(64, 128, 2), _Block(128, 256, 2))


class _PreActivatedBlock(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        super().__init__()
        self.activation = nn.Sequential(nn.BatchNorm2d(inputs), nn.ReLU(inplace=True))
        self.branch = nn.Sequential(
            _conv(inputs, outputs, stride=stride),
            nn.BatchNorm2d(outputs),
            nn.ReLU(inplace=True),
            _conv(outputs, outputs),
        )
        self.projection = _conv(inputs, outputs, 1, stride) if inputs != outputs else None

    def forward(self, maps: Tensor) -> Tensor:
        activated = self.activation(maps)
        summed: Tensor = self.branch(activated) + (self.projection(activated) if self.projection else maps)
        return summed


class WideResNet2(_Pooled):
    """WRN-28-2 (Zagoruyko and Komodakis, 2016), which SemiFL uses on CIFAR-10."""

    width = 128

    def __init__(self, shape: Shape) -> None:
        layers: list[nn.Module] = [_conv(shape[0], 16)]
        inputs = 16
        for outputs, stride in ((self.width // 4, 1), (self.width // 2, 2), (self.width, 2)):
            layers += [_PreActivatedBlock(inputs, outputs, stride)]
            layers += [_PreActivatedBlock(outputs, outputs, 1) for _ in range(3)]
            inputs = outputs
        super().__init__(*layers, nn.BatchNorm2d(self.width), nn.ReLU(inplace=True))


class WideResNet8(WideResNet2):
    """WRN-28-8, which SemiFL uses on CIFAR-100."""

    width = 512
