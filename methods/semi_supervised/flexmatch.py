"""Zhang et al., "FlexMatch: Boosting Semi-Supervised Learning with Curriculum Pseudo Labeling", NeurIPS 2021."""

import torch
from torch import Tensor
from torch.nn import functional as F

from fedbench import UNLABELED, Batch

from .fixmatch import Thresholded, confident_one_hot


def class_thresholds(remembered: Tensor, classes: int, confidence: float) -> Tensor:
    """τ β / (2 - β), where β is a class's count over the largest. Images never remembered count as a class too."""
    counts = F.one_hot(remembered + 1, classes + 1).sum(0)
    learned = counts[1:] / counts.max()  # β
    return confidence * learned / (2 - learned)


class FlexMatch(Thresholded):
    """FixMatch with a lower threshold for the classes of which the client has so far been sure of few images."""

    name = "flexmatch"
    tiny_run = {"confidence": 0.2, "local_epochs": 2}

    def setup(self) -> None:
        super().setup()
        # For each image, the last class that reached `confidence`. A client reads and writes only its own.
        self.remembered = torch.full((sum(map(len, self.clients)),), UNLABELED)

    def targets(self, local: Tensor, unlabeled: Batch) -> Tensor:
        assert unlabeled.client and unlabeled.ids is not None
        thresholds = class_thresholds(self.remembered[unlabeled.client.ids], self.classes, self.options.confidence)
        self.log("threshold", thresholds.mean())
        highest, label = local.max(1)
        self.remembered[unlabeled.ids] = label.where(highest >= self.options.confidence, self.remembered[unlabeled.ids])
        return confident_one_hot(local, thresholds)
