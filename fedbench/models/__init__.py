"""The networks. Each takes images (N, C, H, W) in [0, 1], or vectors, and scales them itself."""

from fedbench.models.base import Backbone, Classifier
from fedbench.models.cnn import Cnn, PooledCnn
from fedbench.models.decoder import Decoder
from fedbench.models.neighbors import NearestNeighbors
from fedbench.models.resnet import ResNet18, ResNet18Cifar
from fedbench.models.resnet9 import ResNet9
from fedbench.models.small_resnets import ResNet8, WideResNet2, WideResNet8
from fedbench.models.vector_models import OneHiddenLayer, PlainVectors

BACKBONES: dict[str, type[Backbone]] = {
    "cnn": Cnn,
    "cnn_pooled": PooledCnn,
    "resnet8": ResNet8,
    "resnet9": ResNet9,
    "resnet18": ResNet18,
    "resnet18_cifar": ResNet18Cifar,
    "wrn28_2": WideResNet2,
    "wrn28_8": WideResNet8,
    "linear": PlainVectors,
    "mlp": OneHiddenLayer,
}
FOR_VECTORS = ("linear", "mlp")

__all__ = ["BACKBONES", "Backbone", "Classifier", "Decoder", "NearestNeighbors"]
