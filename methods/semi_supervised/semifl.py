"""Diao et al., "SemiFL: Semi-Supervised Federated Learning for Unlabeled Clients with Alternate Training", 2022."""

import math
from abc import abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from torch import Tensor, nn
from torch.nn import functional as F

from fedbench import (
    UNLABELED,
    Batch,
    Beta,
    Client,
    Draw,
    LogUniform,
    RandAugment,
    Samples,
    Uniform,
    Update,
    infer,
    option,
    weak,
)

from ..supervised.server_only import ServerOnly
from .server_momentum import ServerMomentum

STRONG = RandAugment(magnitude=30, chance=0.5, invert=True)


class Alternating(ServerMomentum, ServerOnly):
    """The clients train on pseudo-labels, the server takes their mean with momentum, and then trains on its labels."""

    def round(self, clients: Sequence[Client]) -> None:
        self.channel.down(self.global_model, receivers=len(clients))
        self.train_clients(clients)
        super().round(clients)

    @abstractmethod
    def train_clients(self, clients: Sequence[Client]) -> None:
        """Trains those that have accepted a pseudo-label, and aggregates their models."""


class SemiFL(Alternating):
    """Clients train on images that the global model labeled once. The server then trains on its labels."""

    name = "semifl"
    cost = 2.5
    tiny_run = {"confidence": 0.15}

    @dataclass(frozen=True)
    class Options(Alternating.Options):
        confidence: float = option(
            0.95, "Probability from which an unlabeled image counts.", at_least=0, search=Uniform(0.5, 1)
        )
        mix_weight: float = option(1.0, "Weight of the mixup loss.", at_least=0, search=LogUniform(0.1, 10))
        mix_concentration: float = option(0.75, "The a of the Beta(a, a) that mixes two images.", above=0)

    options: Options

    def train_clients(self, clients: Sequence[Client]) -> None:
        guesses = {client: self.label(client) for client in clients}
        active = [client for client, (_, is_confident) in guesses.items() if is_confident.any()]
        if active:
            trained = self.train_copies(self.global_model, active, lambda c: self.batches(c, *guesses[c]), self.loss)
            self.aggregate(self.global_model, (Update(client, self.channel.up(model)) for client, model in trained))

    def label(self, client: Client) -> tuple[Tensor, Tensor]:
        """The likeliest class of a weak view of each image, and whether it is confident."""
        probability, labels = infer(self.global_model, client.viewed(weak)).softmax(1).max(1)
        is_confident = probability >= self.options.confidence
        self.log_pseudo_labels(client, labels.where(is_confident, UNLABELED))
        return labels, is_confident

    def batches(self, client: Client, labels: Tensor, is_confident: Tensor) -> Iterable[Batch]:
        guessed = Samples(client.images, labels)
        fix = guessed[is_confident]
        size = max(2, min(self.settings.batch_size, len(fix)))  # of a batch of `fix`
        steps = self.settings.local_epochs * math.ceil(len(fix) / size)
        partners = guessed[self.integers(steps * size, len(client), "mix set", client)]  # a new draw for each use
        views = (weak, STRONG, Beta(self.options.mix_concentration))
        return client.batches(Draw(fix, views), Draw(partners, batch_size=size), steps)

    def loss(self, model: nn.Module, fix: Batch) -> Tensor:
        (on_weak, on_strong, shares), mix = fix.views, fix.unlabeled
        assert mix
        share = shares[0]  # λ, one for the batch
        mixed = model(share * on_weak + (1 - share) * mix.x)
        mix_loss = share * F.cross_entropy(mixed, fix.y) + (1 - share) * F.cross_entropy(mixed, mix.y)
        return F.cross_entropy(model(on_strong), fix.y) + self.options.mix_weight * mix_loss
