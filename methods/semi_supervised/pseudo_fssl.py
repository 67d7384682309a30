"""Gupta, "Semi Supervised Federated Learning with pseudo-labeling", M.Tech thesis, IIIT Delhi, 2024, section 3.1."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor
from torch.nn import functional as F

from fedbench import UNLABELED, Client, LogUniform, infer, option

from .pure_fssl import PureFSSL

Distance = Literal["cosine", "raw", "unit", "scaled", "mean_square"]


def distances(latents: Tensor, centroids: Tensor, kind: Distance) -> Tensor:
    """(N, C): from each latent to each centroid. For `unit`, the latents behind both already have length 1."""
    if kind == "cosine":  # half the squared Euclidean distance between their directions
        return (1 - F.normalize(latents, dim=1) @ F.normalize(centroids, dim=1).T).clamp_min(0)
    euclidean = torch.cdist(latents, centroids, compute_mode="donot_use_mm_for_euclid_dist")
    if kind == "scaled":
        return (euclidean - euclidean.min()) / (euclidean.max() - euclidean.min()).clamp_min(1e-12)
    return euclidean.square() / latents.shape[1] if kind == "mean_square" else euclidean


def class_totals(latents: Tensor, labels: Tensor, classes: int) -> Tensor:
    """(classes, latent size + 1): the sum of each class's latents, and then their count."""
    return F.one_hot(labels, classes).T.to(latents) @ F.pad(latents, (0, 1), value=1)


def label_by_centroid(latents: Tensor, totals: Tensor, tau: float, kind: Distance) -> Tensor:
    """For each latent, the class of the nearest centroid if that is closer than tau, else UNLABELED."""
    classes = totals[:, -1].nonzero().squeeze(1)  # A class with no label has no centroid.
    centroids = totals[classes, :-1] / totals[classes, -1:]
    distance, nearest = distances(latents, centroids, kind).min(1)
    return torch.where(distance < tau, classes[nearest], UNLABELED)


class PseudoFSSL(PureFSSL):
    """Pure-FSSL, where each round starts by labeling the images whose latents lie near a class centroid."""

    name = "pseudo_fssl"
    tiny_run = {"tau": 0.1}

    @dataclass(frozen=True)
    class Options(PureFSSL.Options):
        tau: float = option(
            0.165, "Distance to a centroid below which an image is labeled.", at_least=0, search=LogUniform(1e-3, 2)
        )
        distance: Distance = option("cosine", "How that distance is scaled.")
        centroids: Literal["client", "server"] = option("client", "The client's own, or the server's mean of them.")

    options: Options

    def setup(self) -> None:
        super().setup()
        self.has_trained = [False] * len(self.clients)  # each client's encoder
        self.totals: dict[int, Tensor] = {}  # behind the centroids of each client that labels in this round

    def round(self, clients: Sequence[Client]) -> None:
        super().round(clients)
        for client in self.clients if self.options.share_weights else clients:
            self.has_trained[client.index] = True

    def start_round(self, clients: Sequence[Client]) -> None:
        super().start_round(clients)
        ready = [client for client in clients if self.has_trained[client.index]]
        self.totals = {
            client.index: class_totals(self.latents(client, labeled.images), labeled.targets, self.classes)
            for client in ready
            if (labeled := client.labeled)
        }
        if self.options.centroids == "server" and self.totals:
            pooled = torch.stack([self.channel.up(own) for own in self.totals.values()]).sum(0)
            self.totals = {client.index: self.channel.down(pooled) for client in ready}

    def pseudo_labels(self, client: Client) -> Tensor:
        labels = client.unlabeled.targets
        if client.index in self.totals and client.unlabeled:
            latents = self.latents(client, client.unlabeled.images)
            labels = label_by_centroid(latents, self.totals[client.index], self.options.tau, self.options.distance)
        self.log_pseudo_labels(client, labels)
        return labels

    def latents(self, client: Client, images: Tensor) -> Tensor:
        latents = infer(self.learners[client].model.encoder, images)
        return F.normalize(latents, dim=1) if self.options.distance == "unit" else latents
