"""Wang et al., "FreeMatch: Self-adaptive Thresholding for Semi-supervised Learning", ICLR 2023."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

from fedbench import Batch, Choice, LogUniform, option

from .fixmatch import WeakToStrong, confident_one_hot


def adaptive_thresholds(confidence: Tensor, mean_probabilities: Tensor) -> Tensor:
    """A threshold for each class: the mean confidence, scaled by how likely that class is beside the likeliest."""
    return confidence * (mean_probabilities / mean_probabilities.max())


def balance(probabilities: Tensor, histogram: Tensor) -> Tensor:
    """Each class's probability over its share of the predictions, scaled to sum to 1. An unpredicted class has 0."""
    return F.normalize(probabilities * (histogram > 0) / histogram.clamp_min(1e-12), p=1, dim=0)


class FreeMatch(WeakToStrong):
    """FixMatch with thresholds that follow the client's own mean confidence, and a term for fairness among classes."""

    name = "freematch"
    tiny_run = {"threshold_decay": 0.5}

    @dataclass(frozen=True)
    class Options(WeakToStrong.Options):
        threshold_decay: float = option(
            0.999,
            "Share of itself that a moving average keeps in a step.",
            at_least=0,
            below=1,
            search=Choice((0.9, 0.99, 0.999)),
        )
        fairness_weight: float = option(1e-3, "Weight of the fairness term.", at_least=0, search=LogUniform(1e-4, 0.1))

    options: Options

    def setup(self) -> None:
        super().setup()
        # Each client's moving averages over its weak views.
        self.confidence = torch.full((len(self.clients),), 1 / self.classes)  # τ
        self.probabilities = torch.full((len(self.clients), self.classes), 1 / self.classes)  # p̃
        self.histogram = self.probabilities.clone()  # h̃, of the likeliest classes

    def targets(self, local: Tensor, unlabeled: Batch) -> Tensor:
        assert unlabeled.client
        own, step = unlabeled.client.index, 1 - self.options.threshold_decay
        self.confidence[own].lerp_(local.amax(1).mean(), step)
        self.probabilities[own].lerp_(local.mean(0), step)
        self.histogram[own].lerp_(confident_one_hot(local, 0).mean(0), step)
        thresholds = adaptive_thresholds(self.confidence[own], self.probabilities[own])
        self.log("threshold", thresholds.mean())
        return confident_one_hot(local, thresholds)

    def unlabeled_loss(self, targets: Tensor, logits: Tensor, unlabeled: Batch) -> Tensor:
        assert unlabeled.client
        own, is_accepted, strong = unlabeled.client.index, targets.sum(1), logits.float().softmax(1)
        expected = balance(self.probabilities[own], self.histogram[own])
        found = balance(is_accepted @ strong, is_accepted @ confident_one_hot(strong, 0))
        fairness = (expected * (found + 1e-12).log()).sum() * is_accepted.amax()
        return self.consistency(targets, logits) + self.options.fairness_weight * fairness
