"""Li et al., "Class Balanced Adaptive Pseudo Labeling for Federated Semi-Supervised Learning", CVPR 2023."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn

from fedbench import (
    UNLABELED,
    Average,
    Batch,
    Client,
    Draw,
    Samples,
    Uniform,
    Update,
    copy_weights,
    frozen_copy,
    infer,
    option,
    plain,
    weak,
)

from .warm_up import WarmedUp

CLIENT_ANCHOR_SHARE, SERVER_ANCHOR_SHARE = 0.8, 0.5


def balanced_thresholds(counts: Tensor, base: float, cap: float) -> tuple[Tensor, Tensor]:
    """From the counts of labels and pseudo-labels: each class's threshold, and its share, scaled to a mean of 0.1."""
    shares = counts / counts.sum().clamp_min(1) * len(counts) / 10
    return (shares + base - shares.std()).clamp_max(cap), shares


def pseudo_labels(probabilities: Tensor, thresholds: Tensor, is_tail: Tensor) -> Tensor:
    """The likeliest class if it passes its threshold, or else the second if that is a tail class."""
    top, classes = probabilities.topk(2)
    first, second = classes.unbind(1)
    return first.where(top[:, 0] > thresholds[first], second.where(is_tail[second], UNLABELED))


def connect(model: nn.Module, anchor: nn.Module, anchor_share: float) -> None:
    """The residual weight connection: the model and its anchor both become a mix of the two."""
    mix = Average()
    mix.add(anchor, anchor_share)
    mix.add(model, 1 - anchor_share)
    mix.write_to(model)
    mix.write_to(anchor)


class CBAFed(WarmedUp):
    """Unlabeled clients label once a round, with lower thresholds for rare classes. Weights fall back to an anchor."""

    name = "cbafed"
    needs_unlabeled_clients = True
    cost = 1.5
    tiny_run = {
        "labeled_clients": 1,
        "labeled": 1,
        "confidence": 0.05,
        "tail_share": 0.08,
        "skip": 1,
        "labeled_epochs": 2,
    }

    @dataclass(frozen=True)
    class Options(WarmedUp.Options):
        confidence: float = option(0.84, "The base τ of the thresholds.", at_least=0, search=Uniform(0.5, 1))
        max_confidence: float = option(0.95, "No threshold is higher.", at_least=0)
        tail_share: float = option(0.03, "A class with a smaller scaled share is a tail class.", at_least=0)
        labeled_epochs: int = option(11, "Epochs on a labeled client in each round.", at_least=1)
        skip: int = option(5, "Epochs, and rounds, between residual connections.", at_least=1)
        unlabeled_lr_share: float = option(2 / 3, "An unlabeled client's learning rate, as a multiple of lr.", above=0)

    options: Options

    def setup(self) -> None:
        super().setup()
        self.learners = self.client_learners(self.global_model, self.local_phase())
        self.anchor = frozen_copy(self.global_model)
        self.counts = torch.zeros(len(self.clients), self.classes)  # what each client last trained on

    def semi_supervised_round(self, clients: Sequence[Client]) -> None:
        if self.rounds_since_warm_up == 1:
            copy_weights(self.anchor, self.global_model)
            for client in (client for client in self.clients if client.label_count):
                self.report(client, client.labeled.targets)
        self.channel.down(self.global_model, receivers=len(clients))
        self.aggregate(self.global_model, self.updates(clients))
        if self.round_number == 1:  # With no warm-up, the anchor would be the random start.
            copy_weights(self.anchor, self.global_model)

    def updates(self, clients: Sequence[Client]) -> Iterator[Update]:
        for client in (client for client in clients if client.label_count):
            yield Update(client, self.channel.up(self.train_on_labels(client)), client.label_count)

        options, kept = self.options, dict[Client, Tensor]()
        thresholds, shares = balanced_thresholds(self.counts.sum(0), options.confidence, options.max_confidence)

        def batches(client: Client) -> Iterable[Batch]:
            images = client.viewed(weak)  # It trains on the same views that it labels.
            probabilities = infer(self.global_model, images).softmax(1)
            labels = pseudo_labels(
                probabilities, self.channel.down(thresholds), self.channel.down(shares < options.tail_share)
            )
            self.log_pseudo_labels(client, labels)
            accepted = Samples(images, labels)[labels != UNLABELED]
            kept[client] = accepted.targets
            return client.batches(
                Draw(accepted, (plain,)), steps=self.settings.local_epochs * self.epoch(len(accepted))
            )

        optimizer = replace(self.optimizer, lr=options.unlabeled_lr_share * self.settings.lr)
        unlabeled = [client for client in clients if not client.label_count]
        trained = self.train_copies(self.global_model, unlabeled, batches, self.local_phase(), optimizer=optimizer)
        for client, model in trained:
            self.report(client, kept[client])
            if len(kept[client]):
                yield Update(client, self.channel.up(model), len(kept[client]))

    def train_on_labels(self, client: Client) -> nn.Module:
        learner = self.learners[client]
        learner.load(self.global_model)
        for epoch in range(self.options.labeled_epochs):
            self.learners.fit([client], lambda own: own.batches(Draw(own.labeled), steps=self.epoch(own.label_count)))
            if epoch == 0:
                anchor = frozen_copy(learner.model)
            elif epoch % self.options.skip == 0:
                connect(learner.model, anchor, CLIENT_ANCHOR_SHARE)
        return learner.model

    def epoch(self, images: int) -> int:
        return math.ceil(images / self.settings.batch_size)

    def report(self, client: Client, labels: Tensor) -> None:
        self.counts[client.index] = self.channel.up(labels.bincount(minlength=self.classes).float())

    def aggregate(self, model: nn.Module, updates: Iterable[Update]) -> None:
        super().aggregate(model, updates)
        if self.rounds_since_warm_up > 1 and (self.rounds_since_warm_up - 1) % self.options.skip == 0:
            connect(model, self.anchor, SERVER_ANCHOR_SHARE)
