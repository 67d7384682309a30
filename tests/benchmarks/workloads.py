"""The two FedAvg workloads on CIFAR-10, and their networks as plain PyTorch would have them."""

from dataclasses import dataclass

import numpy as np
import torch
import torchvision
from torch import nn

from fedbench.plugins import catalog

ROUNDS = 2  # The first is a warm-up.


@dataclass(frozen=True)
class Workload:
    model: str
    clients: int
    images_per_client: int
    batch_size: int
    optimizer: str
    lr: float
    own_rounds: int  # FedBench's: enough that MLflow, which starts beside them, slows down only a few

    @property
    def images(self):
        return self.clients * self.images_per_client

    def speed(self, round_seconds):
        """Images a second."""
        return self.images / float(np.median(round_seconds[1:]))

    def network(self):
        if self.model == "resnet18":
            return torchvision.models.resnet18(num_classes=10)
        layers = []
        for inputs, outputs in ((3, 32), (32, 64), (64, 128)):
            layers += [nn.Conv2d(inputs, outputs, 3, 2, 1, bias=False), nn.BatchNorm2d(outputs), nn.ReLU()]
        return nn.Sequential(*layers, nn.Flatten(), nn.LayerNorm(2048, elementwise_affine=False), nn.Linear(2048, 10))

    def shards(self, data_dir):
        train = catalog.load("cifar10", data_dir).train
        chosen = train[np.random.default_rng(0).permutation(len(train))[: self.images]]
        images, labels = torch.from_numpy(chosen.images) / 255, torch.from_numpy(chosen.labels)
        return list(zip(images.chunk(self.clients), labels.chunk(self.clients), strict=True))

    @property
    def optimizer_class(self):
        return torch.optim.Adam if self.optimizer == "adam" else torch.optim.SGD


WORKLOADS = {
    "W1": Workload(
        "resnet18", clients=10, images_per_client=240, batch_size=8, optimizer="adam", lr=1e-4, own_rounds=4
    ),
    "W2": Workload("cnn", clients=100, images_per_client=50, batch_size=10, optimizer="sgd", lr=0.01, own_rounds=10),
}
