"""Zhu et al., "Estimating before Debiasing: A Bayesian Approach to Detaching Prior Bias in FSSL", IJCAI 2024."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from fedbench import (
    UNLABELED,
    Batch,
    Client,
    Draw,
    LogUniform,
    Samples,
    Uniform,
    Update,
    frozen_copy,
    infer,
    masked_cross_entropy,
    option,
    weak,
)

from ..supervised.fedavg import FedAvg
from .semifl import STRONG
from .server_momentum import ServerMomentum

PRIOR_MOMENTUM = 0.5


def debiased(probabilities: Tensor) -> Tensor:
    """Divides out the model's prior, which is estimated as its mean prediction on the client's unlabeled images."""
    return F.normalize(probabilities / probabilities.mean(0).clamp_min(1e-12), p=1, dim=1)


def aggregation_weights(priors: Tensor) -> Tensor:
    """Weights under which the mean of the clients' priors (K, C) is closer to uniform, by the authors' iteration."""
    clients, classes = priors.shape
    weights = priors.new_full((clients,), 1 / clients)
    for _ in range(100):
        gradient = 2 / classes * priors @ (weights @ priors - 1 / classes)  # of the mean squared error
        weights = (weights - 1.9 * (gradient + 0.9 * weights)).softmax(0)  # a first Nesterov step, with weight decay
    return weights


class FedDB(ServerMomentum, FedAvg):
    """Clients label with predictions from which the model's prior is divided out. The server balances those priors."""

    name = "feddb"
    cost = 3.0
    tiny_run = {"confidence": 0.15, "local_epochs": 3}

    @dataclass(frozen=True)
    class Options(ServerMomentum.Options):
        confidence: float = option(
            0.95, "Debiased probability from which an unlabeled image counts.", at_least=0, search=Uniform(0.5, 1)
        )
        consistency_weight: float = option(
            1.0, "Weight of the term on unlabeled images.", at_least=0, search=LogUniform(0.1, 10)
        )
        full_batch: bool = option(
            True, "Take one step an epoch, on all the images. Otherwise, the suite's usual steps."
        )

    options: Options

    def setup(self) -> None:
        super().setup()
        self.priors = torch.full((len(self.clients), self.classes), 1 / self.classes)

    def round(self, clients: Sequence[Client]) -> None:
        self.channel.down(self.global_model, receivers=len(clients))
        labels = {client: self.label(client) for client in clients}
        active = [client for client in clients if client.label_count or (labels[client] != UNLABELED).any()]
        trained = self.train_copies(self.global_model, active, lambda c: self.paired(c, labels[c]), self.local_phase())
        if uploads := {client: frozen_copy(self.channel.up(model)) for client, model in trained}:
            weights = aggregation_weights(torch.stack([self.channel.up(self.priors[each.index]) for each in active]))
            self.aggregate(self.global_model, map(Update, uploads, uploads.values(), weights.tolist()))

    def label(self, client: Client) -> Tensor:
        if not client.unlabeled:
            return client.unlabeled.targets
        probabilities = infer(self.global_model, client.viewed(weak)[client.label_count :]).softmax(1)
        self.priors[client.index] = probabilities.mean(0)
        highest, labels = debiased(probabilities).max(1)
        labels[highest < self.options.confidence] = UNLABELED
        self.log_pseudo_labels(client, labels)
        return labels

    def paired(self, client: Client, labels: Tensor) -> Iterable[Batch]:
        accepted = Samples(client.unlabeled.images, labels)[labels != UNLABELED]
        size, steps = None, client.steps
        if self.options.full_batch and accepted:
            size, steps = len(client), self.settings.local_epochs
        labeled = Draw(client.labeled, batch_size=size, may_be_empty=True)
        return client.batches(labeled, Draw(accepted, (weak, STRONG), size), steps)

    def loss(self, model: nn.Module, batch: Batch) -> Tensor:
        if batch.unlabeled is None:
            return super().loss(model, batch)
        assert batch.client
        views = (batch.x, *batch.unlabeled.views)
        labeled, on_weak, on_strong = model(torch.cat(views)).split([len(view) for view in views])
        self.priors[batch.client.index].lerp_(on_weak.detach().float().softmax(1).mean(0), 1 - PRIOR_MOMENTUM)
        consistency = F.cross_entropy(on_strong, batch.unlabeled.y)
        return masked_cross_entropy(labeled, batch.y) + self.options.consistency_weight * consistency
