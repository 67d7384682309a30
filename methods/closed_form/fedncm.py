"""Legate et al., "Guiding The Last Layer in Federated Learning with Pre-Trained Models", NeurIPS 2023."""

from torch import Tensor
from torch.nn import functional as F

from .one_shot import OneShot


class FedNCM(OneShot):
    """The head's row for a class is the mean of that class's features, scaled to length 1."""

    name = "fedncm"

    def solve(self, *sums: Tensor) -> tuple[Tensor, Tensor]:
        (by_class,) = sums
        return F.normalize(by_class[:, :-1], dim=1), by_class.new_zeros(self.classes)
