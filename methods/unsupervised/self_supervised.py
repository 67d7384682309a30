"""What the self-supervised methods share, after the code of Lubana et al., "Orchestra", ICML 2022."""

from abc import abstractmethod
from collections.abc import Iterable
from dataclasses import replace
from itertools import pairwise
from typing import ClassVar

from torch import Tensor, nn

from fedbench import Batch, Client, Contrastive, Draw, View

from ..supervised.fedavg import FedAvg

BLURRED = Contrastive(min_area=0.5, jitter=(0.4, 0.4, 0.2, 0.1), blur_chance=0.5)
SOLARIZED = replace(BLURRED, blur_chance=0.1, solarize_chance=0.2)


def mlp(*widths: int, normalize_output: bool = False) -> nn.Sequential:
    """Each hidden layer is linear, BatchNorm, ReLU. `normalize_output` ends it with a BatchNorm that learns nothing."""
    layers = nn.Sequential()
    for inputs, outputs in pairwise(widths[:-1]):
        layers.extend([nn.Linear(inputs, outputs, bias=False), nn.BatchNorm1d(outputs), nn.ReLU(inplace=True)])
    layers.append(nn.Linear(widths[-2], widths[-1], bias=not normalize_output))
    return layers.append(nn.BatchNorm1d(widths[-1], affine=False)) if normalize_output else layers


class Projected(nn.Module):
    """A backbone f and a projector g. Losses see g(f(x)), and probes see f(x)."""

    def __init__(self, backbone: nn.Module, projector: nn.Module) -> None:
        super().__init__()
        self.backbone, self.projector = backbone, projector

    def forward(self, images: Tensor) -> Tensor:
        projection: Tensor = self.projector(self.backbone(images))
        return projection


class SelfSupervised(FedAvg):
    """FedAvg of a whole model, heads included, on a loss over views of unlabeled images."""

    uses_labels = False
    cost = 3.0
    views: ClassVar[tuple[View, ...]]

    @abstractmethod
    def setup(self) -> None:
        """Sets `global_model`, and `encoder`, which is the part of it that is probed."""
        self.encoder: nn.Module

    def batches(self, client: Client) -> Iterable[Batch]:
        return client.batches(Draw(client.unlabeled, self.views))

    def weight(self, client: Client) -> float:
        return len(client)

    def predictor(self, client: Client) -> nn.Module:
        return self.encoder
