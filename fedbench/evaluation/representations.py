"""Scores the encoders of an unsupervised method through a probe, and watches them for collapse."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from statistics import fmean
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from fedbench.cell import Cell
from fedbench.core.errors import Diverged, InputError
from fedbench.core.seeding import stream
from fedbench.data.arrays import Indices, Split
from fedbench.data.partition import stratified_split
from fedbench.data.scenario import Scenario, Shard
from fedbench.evaluation import embeddings
from fedbench.evaluation.classifiers import Evaluator
from fedbench.evaluation.predictions import Predictions
from fedbench.evaluation.scores import Accuracies, AllScores
from fedbench.method.base import Method
from fedbench.method.state import MethodState
from fedbench.models import NearestNeighbors
from fedbench.plugins import registry
from fedbench.store import CellFolder, Metrics
from fedbench.training.batches import Client, as_float
from fedbench.training.federation import Federation
from fedbench.training.inference import evaluating, infer
from fedbench.training.metrics import SCORE_NAMES
from fedbench.training.runtime import Runtime

CURVE_BANK = 2000  # labeled training images that the probe is fitted on at each point of the curve


def embedding_spread(features: Tensor) -> float:
    """The root mean square distance of the unit features from their mean: 0 if collapsed, and at most 1."""
    return float(F.normalize(features, dim=1).var(0, correction=0).sum().sqrt())


class ProbeEvaluator(Evaluator):
    """Scores encoders with a probe.

    The probe is fitted on all clients' labeled images for `accuracy` and the scores like it. For a client's own scores,
    such as its local accuracy, it is fitted on that client's labeled images.
    """

    def __init__(self, cell: Cell, data: Scenario, device: torch.device) -> None:
        super().__init__(cell, data, device)
        self._labels = np.concatenate([shard.given for shard in data.shards])
        chosen, _ = stratified_split(self._labels, min(CURVE_BANK, len(self._labels)), stream(cell.seed, "curve bank"))
        self._bank = Split(np.concatenate([own.images for own in self._labeled()])[chosen], self._labels[chosen])

    def curve(self, method: Method) -> Metrics:
        scores: dict[str, list[float]] = defaultdict(list)  # a value for each client
        scored = self.curve_data
        for encoder, clients in _clients_by_encoder(method).items():
            bank, features = (self._features(encoder, split, clients[0]) for split in (self._bank, scored))
            probe, _ = self._fit(bank, self._bank.labels)
            neighbors = NearestNeighbors(bank, torch.from_numpy(self._bank.labels).to(self.device), self.data.classes)
            own = {
                "curve_accuracy": self._predictions(probe, features, scored).accuracy(),
                "knn_accuracy": self._predictions(neighbors, features, scored).accuracy(),
                "embedding_spread": embedding_spread(features),
            }
            if decoder := method.decoder(clients[0]):
                images = as_float(torch.from_numpy(scored.images).to(self.device))
                own["curve_reconstruction_error"] = float(F.mse_loss(_apply(decoder, features), images))
            for name, value in own.items():
                scores[name] += [value] * len(clients)
        return {name: fmean(values) for name, values in scores.items()}

    def final(self, method: Method) -> dict[str, Any]:
        scores: dict[str, Accuracies] = defaultdict(lambda: Accuracies(self.data), {"": AllScores(self.data)})
        logs: dict[str, list[float]] = defaultdict(list)
        scored, self.fitted = self.data.scored, []
        sizes = [shard.labeled for shard in self.data.shards]
        for encoder, clients in _clients_by_encoder(method).items():
            training = torch.cat([self._features(encoder, own, clients[0]) for own in self._labeled()])
            features = self._features(encoder, scored, clients[0])
            for prefix, head in _heads_by_prefix(method, clients[0]).items():
                read_training, read_features = _apply(head, training), _apply(head, features)
                probe, logged = self._fit(read_training, self._labels)
                self.fitted += [probe] * self.cell.is_probe_row
                scores[prefix].add(self._predictions(probe, read_features, scored), len(clients))
                for name, value in logged.items():
                    logs[prefix + name] += [value] * len(clients)
                shards = read_training.split(sizes)
                for index in (client.index for client in clients if sizes[client.index]):
                    probe, _ = self._fit(shards[index], self.data.shards[index].given)
                    scores[prefix].add_local(self._predictions(probe, read_features, scored), index)
        return (
            {name: fmean(values) for name, values in logs.items()}
            | {prefix + name: value for prefix, own in scores.items() for name, value in own.summary().items()}
            | {"readouts": list(method.readouts(method.clients[0]))}
        )

    def illustrate(self, method: Method, folder: CellFolder) -> None:
        """Stores a t-SNE map and any reconstructions, made with the first client's models."""
        client = method.clients[0]
        features = self._features(method.predictor(client), self.curve_data, client)
        name, head = next(iter(method.readouts(client).items()), ("features", nn.Identity()))
        points = embeddings.tsne(_apply(head, features).cpu().numpy(), self.cell.seed)
        folder.write_embedding({"of": name, "points": points, "labels": self.curve_data.labels.tolist()})
        if (decoder := method.decoder(client)) and not self.cell.data.has_vectors:
            images = as_float(torch.from_numpy(self.curve_data.images))
            embeddings.save_pairs(images, _apply(decoder, features).cpu(), folder.reconstructions)

    def _labeled(self) -> Iterator[Split]:
        return (shard.data[: shard.labeled] for shard in self.data.shards if shard.labeled)

    def _features(self, encoder: nn.Module, split: Split, client: Client) -> Tensor:
        features = infer(encoder, torch.from_numpy(split.images).to(self.device)).flatten(1)
        if not features.isfinite().all():
            raise Diverged(f"the encoder of client {client.index} gives values that are not finite")
        return features

    def _fit(self, features: Tensor, labels: Indices) -> tuple[nn.Module, Metrics]:
        """Runs the probe as a federation of one client. Returns its model, and what it logged."""
        cell = self.cell
        assert cell.probe
        only = Split(features.cpu().numpy(), labels)
        scenario = Scenario(self.data.classes, [Shard.of(only, len(only))], only[:0], None)
        federation = Federation(
            replace(cell.settings, clients=1, rounds=1, server_optimizer="average"),
            cell.seed,
            scenario,
            cell.data,
            registry.model(cell.settings.model),
            Runtime(self.device),
        )
        probe = MethodState(registry.method(cell.probe), federation, cell.options_of_probe).method
        federation.begin(1)
        probe.round(probe.clients)
        return probe.predictor(probe.clients[0]), federation.end()

    def _predictions(self, probe: nn.Module, features: Tensor, split: Split) -> Predictions:
        return Predictions(_apply(probe, features), split.labels, self.data.classes, "the probe")


def _heads_by_prefix(method: Method, client: Client) -> dict[str, nn.Module]:
    """What the probe reads the features through, by the prefix of its scores' names."""
    heads: dict[str, nn.Module] = {"": nn.Identity()}
    for name, head in method.readouts(client).items():
        if f"{name}_accuracy" in SCORE_NAMES:
            raise InputError(f"rename the readout '{name}', because `{name}_accuracy` is one of FedBench's own scores")
        heads[f"{name}_"] = head
    return heads


def _clients_by_encoder(method: Method) -> dict[nn.Module, list[Client]]:
    groups = defaultdict(list)
    for client in method.clients:
        groups[method.predictor(client)].append(client)
    return groups


def _apply(model: nn.Module, features: Tensor) -> Tensor:
    with torch.no_grad(), evaluating(model):
        outputs: Tensor = model(features)
    return outputs
