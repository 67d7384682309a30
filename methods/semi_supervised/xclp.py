"""Scott et al., "Cross-client Label Propagation for Transductive and Semi-Supervised Federated Learning", TMLR 2023."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from fedbench import (
    UNLABELED,
    Batch,
    Choice,
    Classifier,
    Client,
    Draw,
    Samples,
    Uniform,
    Update,
    infer,
    option,
    product,
)

from .warm_up import WarmedUp

_COSINES_AT_ONCE = 2**22


def nearest_by_hash(signs: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """For hashes (N, bits) of ±1: each one's estimated cosines to its `count` nearest others, and which those are."""
    found = []
    for rows in torch.arange(len(signs), device=signs.device).split(max(1, _COSINES_AT_ONCE // len(signs))):
        agreement = product(signs[rows], signs).scatter_(1, rows[:, None], -torch.inf) / signs.shape[1]
        found.append(agreement.topk(min(count, len(signs) - 1)))
    agreements, neighbors = map(torch.cat, zip(*found, strict=True))
    return torch.cos(math.pi * (1 - agreements) / 2), neighbors


def propagate(edges: Tensor, neighbors: Tensor, labels: Tensor, classes: int, spread: float) -> Tensor:
    """F = (I - α D^-½ A D^-½)⁻¹ Y, where A = B + Bᵀ, and row i of B has `edges[i]` at `neighbors[i]`."""
    from scipy import sparse  # It is slow to import.
    from threadpoolctl import threadpool_limits

    count, degree = neighbors.shape
    entries = (edges.double().cpu().numpy().ravel(), neighbors.cpu().numpy().ravel(), degree * np.arange(count + 1))
    graph = sparse.csr_array(entries, shape=(count, count))
    graph += graph.T
    scale = sparse.diags_array(np.maximum(graph.sum(1), 1e-12) ** -0.5)
    system = sparse.eye_array(count) - spread * scale @ graph @ scale
    seeds = F.normalize(F.one_hot(labels + 1, classes + 1)[:, 1:].double(), p=1, dim=0)  # Y
    with threadpool_limits(1):  # Sums must not depend on the number of cores.
        columns = [sparse.linalg.cg(system, column, rtol=1e-10)[0] for column in seeds.T.cpu().numpy()]
    return torch.from_numpy(np.stack(columns, 1)).clamp_min(0).to(edges)


def weighted_targets(scores: Tensor, labels: Tensor) -> Tensor:
    """A one-hot row for each image, scaled by its certainty and by the inverse of its class's frequency."""
    count, classes = scores.shape
    entropy = torch.special.entr(F.normalize(scores, p=1, dim=1, eps=torch.finfo(scores.dtype).tiny)).sum(1)
    certainty = (1 - entropy / math.log(classes)).clamp_min(0) * scores.any(1)  # No label may have reached it.
    certainty = torch.where(labels == UNLABELED, certainty / certainty.max().clamp_min(1e-12), 1)
    chosen = F.one_hot(labels.where(labels != UNLABELED, scores.argmax(1)), classes) * (certainty > 0)[:, None]
    targets: Tensor = chosen * certainty[:, None] * count / classes / chosen.sum(0).clamp_min(1)
    return targets


class XCLP(WarmedUp):
    """Labels spread over a graph of all the participants' images, which the server builds from hashed features."""

    name = "xclp"
    cost = 2.0
    tiny_run = {"hash_bits": 256}

    @dataclass(frozen=True)
    class Options(WarmedUp.Options):
        graph_neighbors: int = option(10, "Edges from each image.", at_least=1, search=Choice((3, 10, 30)))
        spread: float = option(
            0.99, "The paper's α: how far labels spread.", above=0, below=1, search=Uniform(0.5, 0.99)
        )
        hash_bits: int = option(4096, "Length of an image's hash.", at_least=8)

    options: Options
    global_model: Classifier

    def semi_supervised_round(self, clients: Sequence[Client]) -> None:
        if not any(client.label_count for client in clients):
            return
        self.channel.down(self.global_model, receivers=len(clients))
        targets = dict(zip(clients, self.label(clients), strict=True))
        phase = replace(self.local_phase(), loss=self.weighted_loss)
        trained = self.train_copies(self.global_model, clients, lambda c: self.paired(c, targets[c]), phase)
        self.aggregate(self.global_model, (Update(client, self.channel.up(model)) for client, model in trained))

    def label(self, clients: Sequence[Client]) -> Sequence[Tensor]:
        encoder, options = self.global_model.backbone, self.options
        planes = self.normal((options.hash_bits, encoder.width), "hyperplanes")  # from a seed that the clients share
        bits = torch.cat([product(infer(encoder, client.images), planes) > 0 for client in clients])
        labels = torch.cat([(client.labeled + client.unlabeled).targets for client in clients])
        cosines, neighbors = nearest_by_hash(2 * bits.float() - 1, options.graph_neighbors)
        scores = propagate(cosines.clamp_min(0) ** 3, neighbors, labels, self.classes, options.spread)
        targets: Sequence[Tensor] = weighted_targets(scores, labels).split([len(client) for client in clients])

        self.channel.up(bits[:, ::8])  # A byte holds eight bits.
        for client, own in zip(clients, targets, strict=True):
            if client.label_count:  # It gets its labeled images' columns of the inverse, and returns its part of F.
                self.channel.down(scores[:, :1].expand(-1, client.label_count))
                self.channel.up(scores)
            weight, guess = self.channel.down(own)[client.label_count :].max(1)
            self.log_pseudo_labels(client, guess.where(weight > 0, UNLABELED))
        return targets

    def paired(self, client: Client, targets: Tensor) -> Iterable[Batch]:
        shard, known = Samples(client.images, targets), client.label_count
        return client.batches(Draw(shard[:known], may_be_empty=True), Draw(shard[known:]))

    def weighted_loss(self, model: nn.Module, batch: Batch) -> Tensor:
        parts = [batch, batch.unlabeled] if batch.unlabeled else [batch]
        return F.cross_entropy(model(torch.cat([each.x for each in parts])), torch.cat([each.y for each in parts]))
