"""SAGE: "Mind the Gap: Confidence Discrepancy Can Guide Federated Semi-Supervised Learning", arXiv 2503.13227."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from fedbench import Batch, LogUniform, option

from .fixmatch import Thresholded, confident_one_hot


def softened_targets(local: Tensor, shared: Tensor, confidence: float, sensitivity: float) -> Tensor:
    """From the local and the global model's probabilities (B, C). A row of zeros leaves its sample out."""
    own_confidence = local.amax(1, keepdim=True)
    trust = torch.exp(-sensitivity * (own_confidence - shared.amax(1, keepdim=True)).abs())  # λ
    blend = trust * confident_one_hot(local, 0) + (1 - trust) * confident_one_hot(shared, 0)
    return torch.where(own_confidence >= confidence, blend, confident_one_hot(shared, confidence))


class SAGE(Thresholded):
    """FixMatch, where a local label leans towards the global one as the two models' confidences part."""

    name = "sage"

    @dataclass(frozen=True)
    class Options(Thresholded.Options):
        sensitivity: float = option(
            math.log(2) / 0.05,
            "κ. By default a gap of 0.05 halves the local label.",
            at_least=0,
            search=LogUniform(1, 50),
        )

    options: Options

    def targets(self, local: Tensor, unlabeled: Batch) -> Tensor:
        shared = self.global_probabilities(unlabeled.x)
        return softened_targets(local, shared, self.options.confidence, self.options.sensitivity)
