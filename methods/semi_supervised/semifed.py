"""Lin et al., "SemiFed: Semi-supervised Federated Learning with Consistency and Pseudo-Labeling", arXiv 2108.09412."""

import copy
from collections.abc import Iterable, Iterator, Sequence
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
    RandAugment,
    Samples,
    Uniform,
    Update,
    infer,
    kl_divergence,
    masked_cross_entropy,
    option,
    plain,
)

from ..supervised.fedavg import FedAvg

PAPER_ROUNDS = 300
PAPER_LABELING_ROUNDS = (50, 100, 200)


def vote(models: Sequence[nn.Module], images: Tensor, classes: int, confidence: float, needed: int) -> Tensor:
    """For each image, the class that at least `needed` confident models give it, else UNLABELED."""
    votes = images.new_zeros((len(images), classes), dtype=torch.long)
    for asked, model in enumerate(models):
        # An image that the remaining models cannot carry is not shown to them.
        open_cases = votes.amax(1) + len(models) - asked >= needed
        if open_cases.any():
            probability, label = infer(model, images[open_cases]).softmax(1).max(1)
            votes[open_cases] += F.one_hot(label, classes) * (probability >= confidence)[:, None]
    count, label = votes.max(1)
    return torch.where(count >= needed, label, UNLABELED)


class SemiFed(FedAvg):
    """FedAvg with a consistency loss. Three times in a run, all the models vote on labels that then stay."""

    name = "semifed"
    cost = 2.5
    tiny_run = {"confidence": 0.1, "agreement": 0.5}

    @dataclass(frozen=True)
    class Options(FedAvg.Options):
        consistency_weight: float = option(
            1.0, "Weight of the KL term on unlabeled images.", at_least=0, search=LogUniform(0.1, 10)
        )
        confidence: float | tuple[float, float, float] = option(
            0.98, "Probability that a vote needs: one, or one per labeling round.", at_least=0, search=Uniform(0.5, 1)
        )
        agreement: float = option(1.0, "Share of the models that must vote for a label.", above=0, at_most=1)

    options: Options

    def setup(self) -> None:
        super().setup()
        self.pseudo_labels = [client.unlabeled.targets.clone() for client in self.clients]

    def round(self, clients: Sequence[Client]) -> None:
        confidence = self.labeling_rounds().get(self.round_number)
        uploads: list[nn.Module] = []

        def updates() -> Iterator[Update]:
            for client, model in self.local_models(clients):
                if confidence is not None:
                    uploads.append(copy.deepcopy(model))
                yield Update(client, model)

        self.aggregate(self.global_model, updates())

        for client in clients:
            if confidence is not None and uploads:
                self.label(client, [self.global_model, *uploads], confidence)
            self.log_pseudo_labels(client, self.pseudo_labels[client.index])

    def labeling_rounds(self) -> dict[int, float]:
        """Round -> confidence, at the same fractions of the run as in the paper."""
        given = self.options.confidence
        thresholds = given if isinstance(given, tuple) else (given,) * len(PAPER_LABELING_ROUNDS)
        rounds = [max(1, round(number * self.settings.rounds / PAPER_ROUNDS)) for number in PAPER_LABELING_ROUNDS]
        return dict(zip(rounds, thresholds, strict=True))

    def label(self, client: Client, voters: list[nn.Module], confidence: float) -> None:
        # The models have one size, and the client holds one of them already.
        self.channel.down(self.global_model, receivers=len(voters) - 1)
        labels = self.pseudo_labels[client.index]
        waiting = labels == UNLABELED
        needed = max(1, round(self.options.agreement * len(voters)))
        labels[waiting] = vote(voters, client.unlabeled.images[waiting], self.classes, confidence, needed)

    def batches(self, client: Client) -> Iterable[Batch]:
        pool = Samples(client.unlabeled.images, self.pseudo_labels[client.index])
        moved = pool.targets != UNLABELED
        labeled = Draw(client.labeled + pool[moved], may_be_empty=True)
        return client.batches(labeled, Draw(pool[~moved], views=(plain, RandAugment())))

    def loss(self, model: nn.Module, batch: Batch) -> Tensor:
        if batch.unlabeled is None:
            return super().loss(model, batch)
        clean, augmented = batch.unlabeled.views
        with torch.no_grad():
            target = model(clean).softmax(1)
        logits, augmented_logits = model(torch.cat([batch.x, augmented])).split([len(batch.x), len(augmented)])
        consistency = kl_divergence(target, augmented_logits).mean()
        return masked_cross_entropy(logits, batch.y) + self.options.consistency_weight * consistency

    def weight(self, client: Client) -> float:
        return 1
