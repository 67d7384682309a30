"""Lubana et al., "Orchestra: Unsupervised Federated Learning via Globally Consistent Clustering", ICML 2022."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import repeat

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from fedbench import Batch, Client, Draw, Lots, Optimizer, Phase, Update, follow, frozen_copy, option, turn

from .f_byol import FBYOL
from .f_simclr import FSimCLR
from .self_supervised import BLURRED, SOLARIZED, Projected, SelfSupervised, mlp

WIDTH = 512  # of a projection
LOCAL_CLUSTERING_STEPS = 5
GLOBAL_CLUSTERING_OPTIMIZER = Optimizer("sgd", lr=0.01, momentum=0.9, weight_decay=1e-4)


def sinkhorn_knopp(scores: Tensor, iterations: int) -> Tensor:
    """Soft assignments of N rows to J clusters of equal size: rows sum to 1, and columns approach N / J."""
    rows, clusters = scores.shape
    kernel = (25 * scores).softmax(1)
    v = kernel.new_full((rows,), 1 / rows)
    to_columns, to_rows = clusters * kernel.T, rows * kernel
    for _ in range(iterations):
        u = to_columns.mv(v).reciprocal_()
        v = to_rows.mv(u).reciprocal_()
    return rows * v[:, None] * kernel * u


def cluster_locally(shuffled: Tensor, count: int) -> Tensor:
    """Unit centroids of `count` equal clusters of the rows. As those are shuffled, any of them is a random one."""
    centroids = shuffled[:count]
    for step in range(1, LOCAL_CLUSTERING_STEPS + 1):
        nearest = sinkhorn_knopp(shuffled @ centroids.T, iterations=10).argmax(1)
        members = F.one_hot(nearest, len(centroids)).T.to(shuffled.dtype)  # (clusters, rows)
        spares = shuffled.roll(-step * count, 0)[:count]
        centroids = F.normalize(torch.where(members.any(1, keepdim=True), members @ shuffled, spares), dim=1)
    return centroids


def cluster_loss(online_scores: Tensor, target_scores: Tensor, temperature: float) -> Tensor:
    return F.cross_entropy(online_scores / temperature, (target_scores.detach() / temperature).softmax(1))


class ClientModel(nn.Module):
    memory: Tensor  # the latest target projections, newest first; rows not yet filled are zero

    def __init__(self, online: Projected, centroids: nn.Linear, memory_size: int) -> None:
        super().__init__()
        self.averaged = nn.ModuleDict(
            {"online": online, "target": frozen_copy(online), "rotation": nn.Linear(WIDTH, 4)}
        )
        self.centroids = frozen_copy(centroids)
        self.register_buffer("memory", torch.zeros(memory_size, WIDTH))

    def remember(self, images: Tensor) -> Tensor:
        """The images' unit target projections, which also enter the memory."""
        projections = F.normalize(self.averaged["target"](images), dim=1)
        self.memory.copy_(torch.cat([projections, self.memory])[: len(self.memory)])
        return projections


class Orchestra(SelfSupervised):
    """Two views must fall into the same global cluster. The server finds those among the clients' local centroids."""

    name = "orchestra"
    cost = 4
    needs_pixels = True  # It predicts rotations.
    tiny_run = {"clustering_steps": 10}
    views = (BLURRED, SOLARIZED, BLURRED, Lots(4))

    @dataclass(frozen=True)
    class Options(FBYOL.Options, FSimCLR.Options):
        global_clusters: int = option(128, "G, the centroids that all clients share.", at_least=2)
        local_clusters: int = option(16, "L, the centroids that a client uploads.", at_least=1)
        memory_size: int = option(128, "M, the latest projections that a client clusters.", at_least=1)
        clustering_steps: int = option(500, "Steps of the server's clustering in each round.", at_least=1)

    options: Options

    def setup(self) -> None:
        self.encoder = backbone = self.new_backbone()
        online = Projected(backbone, mlp(backbone.width, WIDTH, WIDTH, normalize_output=True))
        centroids = nn.Linear(WIDTH, self.options.global_clusters, bias=False)  # a row for each
        self.to_unit_rows(centroids)
        self.global_model: ClientModel = ClientModel(online, centroids, self.options.memory_size)
        phase = Phase(self.global_clustering_loss, after=self.to_unit_rows)
        self.clusterer = self.server_learner("clustering", centroids, phase, optimizer=GLOBAL_CLUSTERING_OPTIMIZER)

    def preparation(self) -> Sequence[Callable[[], None]]:
        return [self.round_zero]

    def round_zero(self) -> None:
        """Clusters the projections of the untrained network, on copies, so that BatchNorm's statistics stay."""
        uploads = []
        for client in filter(len, self.clients):
            self.channel.down(self.global_model.averaged["target"])
            model = frozen_copy(self.global_model)
            steps = math.ceil(min(self.options.memory_size, len(client)) / self.settings.batch_size)
            for batch in client.batches(Draw(client.unlabeled, (BLURRED,)), steps=steps):
                model.remember(batch.x)
            uploads.append(self.local_centroids(client, model))
        self.cluster_globally(torch.cat(uploads))

    def round(self, clients: Sequence[Client]) -> None:
        self.channel.down(self.global_model.averaged, receivers=len(clients))
        self.channel.down(self.global_model.centroids, receivers=len(clients))
        uploads: list[Tensor] = []

        def updates() -> Iterator[Update]:
            for client, model in self.train_copies(self.global_model, clients, self.batches, self.local_phase()):
                uploads.append(self.local_centroids(client, model))
                yield Update(client, self.channel.up(model.averaged), self.weight(client))

        self.aggregate(self.global_model.averaged, updates())
        self.cluster_globally(torch.cat(uploads))

    def loss(self, model: ClientModel, batch: Batch) -> Tensor:
        first, second, third, quarter_turns = batch.views
        online, target, rotation_head = model.averaged.values()
        follow(target, online, self.options.ema)
        target_scores = model.centroids(model.remember(first))
        online_scores = model.centroids(F.normalize(online(second), dim=1))
        clustering = cluster_loss(online_scores, target_scores, self.options.temperature)
        rotation = F.cross_entropy(rotation_head(online(turn(third, quarter_turns))), quarter_turns)
        self.log("rotation_loss", rotation)
        return clustering + rotation

    def local_centroids(self, client: Client, model: ClientModel) -> Tensor:
        memory = model.memory[self.permutation(len(model.memory), "local clusters", client)]
        return self.channel.up(cluster_locally(memory[memory.any(1)], self.options.local_clusters))

    def cluster_globally(self, local_centroids: Tensor) -> None:
        self.clusterer.reset_optimizer()
        self.clusterer.fit(repeat(Batch((local_centroids,), local_centroids), self.options.clustering_steps))
        self.global_model.centroids.load_state_dict(self.clusterer.model.state_dict())

    def global_clustering_loss(self, centroids: nn.Linear, local: Batch) -> Tensor:
        scores = centroids(local.x)
        balanced = sinkhorn_knopp(scores.detach(), iterations=100)
        return -F.cosine_similarity(balanced, (scores / self.options.temperature).softmax(1)).mean()

    @staticmethod
    def to_unit_rows(centroids: nn.Linear) -> None:
        weight = centroids.weight.detach()
        weight.copy_(F.normalize(weight, dim=1))
