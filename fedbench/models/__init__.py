"""The networks. Each takes images (N, C, H, W) in [0, 1] and scales them itself."""

from collections.abc import Callable

from fedbench.data.arrays import Shape
from fedbench.models.base import Backbone, Classifier
from fedbench.models.cnn import Cnn
from fedbench.models.decoder import Decoder
from fedbench.models.resnet import ResNet18
from fedbench.models.resnet9 import ResNet9

BACKBONES: dict[str, Callable[[Shape], Backbone]] = {"cnn": Cnn, "resnet9": ResNet9, "resnet18": ResNet18}

__all__ = ["BACKBONES", "Backbone", "Classifier", "Decoder"]
