"""What FedNCM and Fed3R share."""

from abc import abstractmethod
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from fedbench import Client, Method, infer

NEVER = -1e30  # the score of a class that has no label


class OneShot(Method):
    """Each client sends sums over its labeled features, the first time that it takes part. They give a linear head."""

    cost = 0.05

    def setup(self) -> None:
        self.backbone = self.new_backbone().requires_grad_(False)
        self.model = nn.Sequential(self.backbone, nn.Linear(self.backbone.width, self.classes).requires_grad_(False))
        self.sums: list[Tensor] = []
        self.has_sent = [False] * len(self.clients)

    def round(self, clients: Sequence[Client]) -> None:
        for client in (client for client in clients if client.label_count and not self.has_sent[client.index]):
            labeled, self.has_sent[client.index] = client.labeled, True
            features = F.pad(infer(self.backbone, labeled.images).double(), (0, 1), value=1)
            own = self.statistics(features, F.one_hot(labeled.targets, self.classes).double())
            for each in own:
                self.channel.up(each.float())  # The sums stay in double here, so that no partition shows in them.
            self.sums = [*map(torch.add, own, self.sums)] if self.sums else own
        if self.sums:
            weights, biases = self.solve(*self.sums)
            self.model[1].get_parameter("weight").copy_(weights)
            self.model[1].get_parameter("bias").copy_(biases.where(self.sums[0][:, -1] > 0, NEVER))

    def statistics(self, features: Tensor, one_hot: Tensor) -> list[Tensor]:
        """From features that end in a 1. The first holds each class's sum, and so ends in its count."""
        return [one_hot.T @ features]

    @abstractmethod
    def solve(self, *sums: Tensor) -> tuple[Tensor, Tensor]:
        """The head's weights and biases."""

    def predictor(self, client: Client) -> nn.Module:
        return self.model
