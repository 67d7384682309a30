"""Gathers the scores of the clients' models into those of a cell."""

from collections import defaultdict
from collections.abc import Mapping
from statistics import fmean
from typing import Any

import numpy as np

from fedbench.data.scenario import Scenario
from fedbench.evaluation.predictions import Predictions

_LIST_DECIMALS = 2


class Accuracies:
    """`accuracy` and `local_accuracy`, each a mean over clients."""

    def __init__(self, data: Scenario) -> None:
        self._data = data
        self._scores: dict[str, list[float]] = defaultdict(list)  # a value for each client
        self._local: dict[int, float] = {}

    def add(self, predictions: Predictions, clients: int) -> None:
        """Scores a model that so many clients share."""
        self._scores["accuracy"] += [predictions.accuracy()] * clients

    def add_local(self, predictions: Predictions, client: int) -> None:
        """Scores a model on one client's distribution."""
        if (score := predictions.local_accuracy(self._data.shards[client])) is not None:
            self._local[client] = score

    def summary(self) -> dict[str, Any]:
        means = {name: fmean(values) for name, values in self._scores.items()}
        return means | ({"local_accuracy": fmean(self._local.values())} if self._local else {})


class AllScores(Accuracies):
    """Every score of a finished cell. The predictions must be of the scenario's `scored` images."""

    def __init__(self, data: Scenario) -> None:
        super().__init__(data)
        self._by_class: dict[int, list[float]] = defaultdict(list)
        self._own_test: dict[int, float] = {}

    def add(self, predictions: Predictions, clients: int) -> None:
        super().add(predictions, clients)
        self._scores["balanced_accuracy"] += [predictions.balanced_accuracy()] * clients
        self._scores["macro_f1"] += [predictions.macro_f1()] * clients
        self._scores["ece"] += [predictions.ece()] * clients
        for label, score in predictions.class_accuracy().items():
            self._by_class[label] += [score] * clients

    def add_local(self, predictions: Predictions, client: int) -> None:
        super().add_local(predictions, client)
        if self._data.scored_owners is not None and len(own := np.flatnonzero(self._data.scored_owners == client)):
            self._own_test[client] = predictions.accuracy(own)

    def summary(self) -> dict[str, Any]:
        scores, clients = super().summary(), len(self._data.shards)
        if self._local:
            scores["worst_client"] = min(self._local.values())
        by_class = {label: fmean(values) for label, values in self._by_class.items()}
        scores["class_accuracy"] = _listed(by_class, self._data.classes)
        scores["client_accuracy"] = _listed(self._local, clients)
        if self._own_test:
            scores["own_test_accuracy"] = fmean(self._own_test.values())
            scores["client_own_test_accuracy"] = _listed(self._own_test, clients)
        return scores


def _listed(scores: Mapping[int, float], length: int) -> list[float | None]:
    return [round(scores[index], _LIST_DECIMALS) if index in scores else None for index in range(length)]
