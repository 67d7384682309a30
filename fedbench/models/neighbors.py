"""The weighted nearest-neighbour classifier, which is both a probe and the monitor of collapse."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from fedbench.models.cpu.kernels import product

_COSINES_AT_ONCE = 2**22


class NearestNeighbors(nn.Module):
    """Maps features to class votes.

    The nearest neighbours in the bank, by cosine similarity, vote with weight exp(cosine / temperature).
    """

    bank: Tensor
    labels: Tensor

    def __init__(
        self, bank: Tensor, labels: Tensor, classes: int, neighbors: int = 200, temperature: float = 0.1
    ) -> None:
        super().__init__()
        self.register_buffer("bank", F.normalize(bank, dim=1))
        self.register_buffer("labels", labels)
        self.classes, self.neighbors, self.temperature = classes, min(neighbors, len(bank)), temperature

    def forward(self, features: Tensor) -> Tensor:
        chunks = F.normalize(features, dim=1).split(max(1, _COSINES_AT_ONCE // len(self.bank)))
        return torch.cat([self._votes(chunk) for chunk in chunks])

    def _votes(self, unit_features: Tensor) -> Tensor:
        cosines, nearest = product(unit_features, self.bank).topk(self.neighbors, sorted=False)
        votes = cosines.new_zeros(len(cosines), self.classes)
        return votes.scatter_add_(1, self.labels[nearest], (cosines / self.temperature).softmax(1))
