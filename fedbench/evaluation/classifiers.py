"""Scores the models of a method that makes classifiers."""

import hashlib
from collections.abc import Iterable
from statistics import fmean
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from fedbench.cell import Cell
from fedbench.core.errors import Diverged
from fedbench.data.arrays import Indices, Split
from fedbench.data.scenario import Scenario, Shard, fixed_subset
from fedbench.method.base import Method
from fedbench.store import CellFolder, Metrics
from fedbench.training.inference import infer

CURVE_IMAGES = 1000


class Evaluator:
    """Scores a method whose predictors are classifiers."""

    def __init__(self, cell: Cell, data: Scenario, device: torch.device) -> None:
        self.cell, self.data, self.device = cell, data, device
        self.curve_data = fixed_subset(data.scored, CURVE_IMAGES)
        self.fitted: list[nn.Module] = []  # the probes that `final` fitted, if the row is a probe's own

    def curve(self, method: Method) -> Metrics:
        scores = evaluate(predictors(method), self.data, self.curve_data, self.device)
        return {f"curve_{name}": score for name, score in scores.items()}

    def final(self, method: Method) -> dict[str, Any]:
        return evaluate(predictors(method), self.data, self.data.scored, self.device)

    def illustrate(self, method: Method, folder: CellFolder) -> None:
        """Stores what figures need beyond the metrics."""


def predictors(method: Method) -> list[nn.Module]:
    return [method.predictor(client) for client in method.clients]


def evaluate(models: list[nn.Module], scenario: Scenario, split: Split, device: torch.device) -> Metrics:
    """`accuracy` and `local_accuracy` in percent, each a mean over clients. `models` has one per client."""
    images = torch.from_numpy(split.images).to(device)
    hits = {}
    for client, model in enumerate(models):
        if model not in hits:
            hits[model] = class_hits(infer(model, images), split, scenario.classes, f"the model of client {client}")
    shards = zip(models, scenario.shards, strict=True)
    local = [score for model, shard in shards for score in local_accuracy(hits[model], split, shard)]
    scores = {"accuracy": fmean(accuracy(hits[model], split) for model in models)}
    return scores | ({"local_accuracy": fmean(local)} if local else {})


def class_hits(scores: Tensor, split: Split, classes: int, owner: str) -> Indices:
    """The number of correct predictions in each class."""
    if not scores.isfinite().all():
        raise Diverged(f"{owner} predicts values that are not finite")
    right = scores.argmax(1).cpu().numpy() == split.labels
    return np.bincount(split.labels[right], minlength=classes)


def accuracy(hits: Indices, split: Split) -> float:
    return 100 * int(hits.sum()) / len(split)


def local_accuracy(hits: Indices, split: Split, shard: Shard) -> list[float]:
    """The accuracy weighted by the shard's class distribution, in a list.

    The list is empty if `split` has none of the shard's classes.
    """
    class_sizes = np.bincount(split.labels, minlength=len(hits))
    scored = class_sizes > 0
    mix = shard.class_counts(len(hits))[scored]
    return [100 * float(np.average(hits[scored] / class_sizes[scored], weights=mix))] if mix.any() else []


def weights_hash(models: Iterable[nn.Module]) -> str:
    """A hash of the models' tensors. It depends on their values alone, not on names or memory layout."""
    digest = hashlib.sha256()
    for model in models:
        for tensor in model.state_dict().values():
            if isinstance(tensor, Tensor):
                digest.update(tensor.cpu().reshape(-1).view(torch.uint8).numpy().tobytes())
    return digest.hexdigest()[:16]
