"""Sohn et al., "FixMatch", NeurIPS 2020, under FedAvg, with the recipe of the code of SAGE and ProxyFL."""

from abc import abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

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
    Uniform,
    evaluating,
    kl_divergence,
    masked_cross_entropy,
    option,
    weak,
)

from ..supervised.fedavg import FedAvg

STRONG = RandAugment(magnitude=None, chance=0.5, cutout=0.5)


def confident_one_hot(probabilities: Tensor, confidence: float | Tensor) -> Tensor:
    """A one-hot row for each sample's most likely class, or zeros if that falls short of its class's `confidence`."""
    highest, label = probabilities.max(1)
    threshold = confidence[label] if isinstance(confidence, Tensor) else confidence
    return F.one_hot(label, probabilities.shape[1]) * (highest >= threshold)[:, None].to(probabilities.dtype)


class WeakToStrong(FedAvg):
    """A weak view's pseudo-label is the target of a strong view. Subclasses say how the pseudo-label is made."""

    cost = 6.0

    @dataclass(frozen=True)
    class Options(FedAvg.Options):
        consistency_weight: float = option(
            1.0, "Weight of the term on unlabeled images.", at_least=0, search=LogUniform(0.1, 10)
        )
        unlabeled_ratio: int = option(2, "Unlabeled images in a batch, as a multiple of batch_size.", at_least=1)

    options: Options

    def batches(self, client: Client) -> Iterable[Batch]:
        size = self.options.unlabeled_ratio * self.settings.batch_size
        labeled = Draw(client.labeled, may_be_empty=True)
        return client.batches(labeled, Draw(client.without_labels, (weak, STRONG), size))

    def loss(self, model: nn.Module, batch: Batch) -> Tensor:
        assert batch.unlabeled
        views = (batch.x, *batch.unlabeled.views)
        labeled, on_weak, on_strong = model(torch.cat(views)).split([len(view) for view in views])
        targets = self.targets(on_weak.detach().float().softmax(1), batch.unlabeled)
        self.log_targets(batch.unlabeled, targets)
        return masked_cross_entropy(labeled, batch.y) + self.unlabeled_loss(targets, on_strong, batch.unlabeled)

    @abstractmethod
    def targets(self, local: Tensor, unlabeled: Batch) -> Tensor:
        """From the local probabilities on weak views: a distribution for each, or zeros to leave it out."""

    def unlabeled_loss(self, targets: Tensor, logits: Tensor, unlabeled: Batch) -> Tensor:
        return self.consistency(targets, logits)

    def consistency(self, targets: Tensor, logits: Tensor) -> Tensor:
        """The mean is over the whole batch, so the term grows as more images count."""
        self.log("confident", 100 * targets.sum(1).mean())
        return self.options.consistency_weight * kl_divergence(targets, logits).mean()

    def log_targets(self, unlabeled: Batch, targets: Tensor) -> None:
        """A soft target is scored by its likeliest class."""
        highest, label = targets.max(1)
        self.log_pseudo_labels(unlabeled, label.where(highest > 0, UNLABELED))

    def global_probabilities(self, images: Tensor) -> Tensor:
        with torch.no_grad(), evaluating(self.global_model):
            return F.softmax(self.global_model(images), dim=1)

    def weight(self, client: Client) -> float:
        return len(client)


class Thresholded(WeakToStrong):
    """An image counts once a probability reaches a set threshold."""

    tiny_run = {"confidence": 0.12}

    @dataclass(frozen=True)
    class Options(WeakToStrong.Options):
        confidence: float = option(
            0.95, "Probability from which an unlabeled image counts.", at_least=0, search=Uniform(0.5, 1)
        )

    options: Options

    def targets(self, local: Tensor, unlabeled: Batch) -> Tensor:
        return confident_one_hot(local, self.options.confidence)


class FixMatch(Thresholded):
    """A teacher's confident class on a weak view is the target on a strong one."""

    name = "fixmatch"

    @dataclass(frozen=True)
    class Options(Thresholded.Options):
        teacher: Literal["local", "global"] = option("local", "The model in training, or the round's global one.")

    options: Options

    def targets(self, local: Tensor, unlabeled: Batch) -> Tensor:
        teacher = local if self.options.teacher == "local" else self.global_probabilities(unlabeled.x)
        return super().targets(teacher, unlabeled)
