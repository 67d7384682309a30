"""Semi-supervised expectation-maximization for class Gaussians with one covariance, which is a classical method."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from fedbench import Backbone, Choice, Client, LogUniform, Method, infer, option

from .one_shot import NEVER

BALANCING_STEPS = 10


class Gaussians(nn.Module):
    """Class scores from z, which is the centred features on their principal axes, scaled to length 1."""

    centre: Tensor
    axes: Tensor
    weights: Tensor
    biases: Tensor

    def __init__(self, backbone: Backbone, size: int, classes: int) -> None:
        super().__init__()
        self.backbone = backbone.requires_grad_(False)
        shapes = {
            "centre": (backbone.width,),
            "axes": (backbone.width, size),
            "weights": (size, classes),
            "biases": (classes,),
        }
        for name, shape in shapes.items():
            self.register_buffer(name, torch.zeros(shape, dtype=torch.float64))

    def project(self, features: Tensor) -> Tensor:
        return F.normalize((features.double() - self.centre) @ self.axes, dim=1)

    def scores(self, z: Tensor) -> Tensor:
        return z @ self.weights + self.biases

    def forward(self, images: Tensor) -> Tensor:
        return self.scores(self.project(self.backbone(images))).float()


class GaussianEM(Method):
    """Each class is a Gaussian on frozen features. Clients send only sums, so the partition changes nothing."""

    name = "gaussian_em"
    cost = 0.2
    tiny_run = {"components": 16, "anneal_rounds": 2}

    @dataclass(frozen=True)
    class Options(Method.Options):
        components: int = option(128, "Principal axes that are kept.", at_least=1, search=Choice((32, 64, 128, 256)))
        shrinkage: float = option(
            0.1, "How far the covariance moves towards a sphere.", above=0, at_most=1, search=LogUniform(0.01, 1)
        )
        anneal_rounds: int = option(10, "Rounds over which the posteriors become sharp.", at_least=1)
        balanced: bool = option(False, "Make the classes' posterior masses equal.", search=Choice((False, True)))

    options: Options

    def setup(self) -> None:
        backbone = self.new_backbone()
        size = min(self.options.components, backbone.width)
        self.model = Gaussians(backbone, size, self.classes)
        self.moments = torch.zeros(size, size, dtype=torch.float64)  # T, the mean of z zᵀ
        self.z: dict[int, Tensor] = {}  # each client's own
        self.sums = torch.zeros(
            len(self.clients), self.classes, size + 1, dtype=torch.float64
        )  # of r z and r, last sent

    def preparation(self) -> Sequence[Callable[[], None]]:
        return [self.find_axes]

    def find_axes(self) -> None:
        model, clients = self.model, [client for client in self.clients if len(client)]
        features = {each.index: infer(model.backbone, each.images).double() for each in clients}
        padded = (F.pad(own, (0, 1), value=1) for own in features.values())
        moments = torch.stack([self.up(own.T @ own) for own in padded]).sum(0)  # It holds the sum and the count too.
        count = moments[-1, -1]
        model.centre.copy_(moments[-1, :-1] / count)
        covariance = moments[:-1, :-1] / count - model.centre.outer(model.centre)
        model.axes.copy_(torch.linalg.eigh(covariance).eigenvectors[:, -len(self.moments) :])
        self.down(model.centre, model.axes, receivers=len(clients))
        self.z = {index: model.project(own) for index, own in features.items()}
        self.moments = torch.stack([self.up(z.T @ z) for z in self.z.values()]).sum(0) / count

    def round(self, clients: Sequence[Client]) -> None:
        posteriors = self.expect(clients) if self.sums.any() else {}  # It starts once some label has been sent.
        for client in clients:
            known = F.one_hot(client.labeled.targets, self.classes).double()
            r = torch.cat([known, posteriors[client]]) if posteriors else known
            self.sums[client.index] = self.up(r.T @ F.pad(self.z[client.index][: len(r)], (0, 1), value=1))
        self.maximize(self.sums.sum(0), has_unlabeled=bool(posteriors))

    def expect(self, clients: Sequence[Client]) -> dict[Client, Tensor]:
        """The posterior of each unlabeled image."""
        self.down(self.model.weights, self.model.biases, receivers=len(clients))
        sharpness = min(1, (self.round_number - 1) / self.options.anneal_rounds)
        scores = {client: self.unlabeled_scores(client, sharpness) for client in clients}
        shift = torch.zeros_like(self.model.biases)
        for _ in range(BALANCING_STEPS * self.options.balanced):
            masses = torch.stack([self.up((own + shift).softmax(1).sum(0)) for own in scores.values()]).sum(0)
            shift -= ((masses + 1e-9) / (masses + 1e-9).mean()).log()
            self.down(shift, receivers=len(clients))
        posteriors = {client: (own + shift).softmax(1) for client, own in scores.items()}
        for client, own in posteriors.items():
            self.log_pseudo_labels(client, own.argmax(1))
        return posteriors

    def unlabeled_scores(self, client: Client, sharpness: float) -> Tensor:
        return sharpness * self.model.scores(self.z[client.index][client.label_count :])

    def maximize(self, sums: Tensor, has_unlabeled: bool) -> None:
        masses, size = sums[:, -1], len(self.moments)
        means = sums[:, :-1] / masses.clamp_min(1e-30)[:, None]
        within, shrinkage = self.moments, 1.0  # The labels alone are too few for a covariance.
        if has_unlabeled:
            within, shrinkage = within - (means.T * F.normalize(masses, p=1, dim=0)) @ means, self.options.shrinkage
        # If only some clients have sent their sums, T and those do not quite fit each other.
        variances, directions = torch.linalg.eigh(within)
        variances = variances.clamp_min(1e-12)
        variances = variances.lerp(variances.sum() / size, shrinkage)
        self.model.weights.copy_(directions / variances @ directions.T @ means.T)
        self.model.biases.copy_((-(means.T * self.model.weights).sum(0) / 2).where(masses > 0, NEVER))

    def up(self, sums: Tensor) -> Tensor:
        """Counts a message as float32. It stays in double, so that no partition shows in the rounding."""
        self.channel.up(sums.float())
        return sums

    def down(self, *tensors: Tensor, receivers: int) -> None:
        for tensor in tensors:
            self.channel.down(tensor.float(), receivers)

    def predictor(self, client: Client) -> nn.Module:
        return self.model
