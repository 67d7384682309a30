"""Gupta, "Semi Supervised Federated Learning with pseudo-labeling", M.Tech thesis, IIIT Delhi, 2024, section 3.1."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

from fedbench import UNLABELED, Client, Uniform, infer, option

from .pure_fssl import PureFSSL


def label_by_centroid(labeled: Tensor, labels: Tensor, unlabeled: Tensor, tau: float) -> Tensor:
    """For each unlabeled latent, the class of the nearest centroid if that is closer than tau, else UNLABELED."""
    classes = labels.unique()  # A class with no label on this client has no centroid.
    centroids = torch.stack([labeled[labels == label].mean(0) for label in classes])
    distance, nearest = torch.cdist(unlabeled, centroids, compute_mode="donot_use_mm_for_euclid_dist").min(1)
    return torch.where(distance < tau, classes[nearest], UNLABELED)


class PseudoFSSL(PureFSSL):
    """Pure-FSSL, where each round starts by labeling the images whose latents lie near a class centroid."""

    name = "pseudo_fssl"
    tiny_run = {"tau": 0.6}

    @dataclass(frozen=True)
    class Options(PureFSSL.Options):
        tau: float = option(
            0.165, "Distance to a centroid below which an image is labeled.", at_least=0, search=Uniform(0.05, 0.8)
        )
        unit_latents: bool = option(True, "Scale latents to length 1 before taking centroids and distances.")

    options: Options

    def pseudo_labels(self, client: Client) -> Tensor:
        labels = client.unlabeled.targets
        if client.labeled and client.unlabeled:
            latents = infer(self.learners[client].model.encoder, client.images)
            if self.options.unit_latents:
                latents = F.normalize(latents, dim=1)
            known = len(client.labeled)
            labels = label_by_centroid(latents[:known], client.labeled.targets, latents[known:], self.options.tau)
        self.log_pseudo_labels(client, labels)
        return labels
