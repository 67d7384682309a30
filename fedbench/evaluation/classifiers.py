"""Scores the models of a method that makes classifiers."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn

from fedbench.cell import Cell
from fedbench.data.arrays import Split
from fedbench.data.scenario import Scenario, fixed_subset
from fedbench.evaluation.predictions import Predictions
from fedbench.evaluation.scores import Accuracies, AllScores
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
        return evaluate(predictors(method), self.data, self.data.scored, self.device, AllScores)

    def illustrate(self, method: Method, folder: CellFolder) -> None:
        """Stores what figures need beyond the metrics."""


def predictors(method: Method) -> list[nn.Module]:
    return [method.predictor(client) for client in method.clients]


def evaluate(
    models: list[nn.Module], scenario: Scenario, split: Split, device: torch.device, kind: type[Accuracies] = Accuracies
) -> dict[str, Any]:
    """The scores that `kind` gathers. `models` has one per client."""
    images, scores = torch.from_numpy(split.images).to(device), kind(scenario)
    clients_by_model = defaultdict(list)
    for client, model in enumerate(models):
        clients_by_model[model].append(client)
    for model, clients in clients_by_model.items():
        owner = f"the model of client {clients[0]}"
        predictions = Predictions(infer(model, images), split.labels, scenario.classes, owner)
        scores.add(predictions, len(clients))
        for client in clients:
            scores.add_local(predictions, client)
    return scores.summary()


def weights_hash(models: Iterable[nn.Module]) -> str:
    """A hash of the models' tensors. It depends on their values alone, not on names or memory layout."""
    digest = hashlib.sha256()
    for model in models:
        for tensor in model.state_dict().values():
            if isinstance(tensor, Tensor):
                digest.update(tensor.cpu().reshape(-1).view(torch.uint8).numpy().tobytes())
    return digest.hexdigest()[:16]
