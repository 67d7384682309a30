"""Lee et al., "(FL)²: Overcoming Few Labels in Federated Semi-Supervised Learning", NeurIPS 2024."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from fedbench import (
    UNLABELED,
    Batch,
    Client,
    Draw,
    LogUniform,
    Samples,
    Uniform,
    Update,
    fit_statistics,
    infer,
    kl_divergence,
    masked_mean,
    option,
    weak,
)

from .freematch import adaptive_thresholds
from .semifl import STRONG, Alternating


def worst_shift(weights: Mapping[str, Tensor], gradients: Sequence[Tensor], radius: float) -> list[Tensor]:
    """ε = ρ T² g / ‖T g‖, the adaptive sharpness-aware step, with T = |w| + 0.01, or 1 for a bias."""
    scales = [1 if name.endswith("bias") else weight.detach().abs() + 0.01 for name, weight in weights.items()]
    scaled = [scale * gradient for scale, gradient in zip(scales, gradients, strict=True)]
    length = torch.stack([each.norm() for each in scaled]).norm().clamp_min(1e-12)
    return [scale * each * (radius / length) for scale, each in zip(scales, scaled, strict=True)]


class FL2(Alternating):
    """SemiFL's loop, with each client's own thresholds, a sharpness-aware loss, and more weight for unsure clients."""

    name = "fl2"
    allows_recomputation = False
    cost = 2.5
    tiny_run = {"confidence": 0.15, "warm_up_epochs": 2}

    @dataclass(frozen=True)
    class Options(Alternating.Options):
        confidence: float = option(
            0.95, "Probability from which an image enters the sharpness term.", at_least=0, search=Uniform(0.5, 1)
        )
        radius: float = option(0.1, "The paper's ρ: the size of the shift.", at_least=0, search=LogUniform(0.01, 1))
        warm_up_epochs: int = option(50, "Epochs on the server's labels before round 1.", at_least=0)

    options: Options

    def preparation(self) -> Sequence[Callable[[], None]]:
        return [self.warm_up] if self.options.warm_up_epochs else []

    def warm_up(self) -> None:
        draw = Draw(self.server_labeled, batch_size=self.settings.server_batch_size)
        self.server.fit(self.server_batches(draw, self.options.warm_up_epochs))
        fit_statistics(self.global_model, self.server_labeled.images)

    def train_clients(self, clients: Sequence[Client]) -> None:
        guesses = {client: self.label(client) for client in clients}
        trained = self.train_copies(self.global_model, clients, lambda c: self.batches(c, guesses[c][0]), self.loss)
        # A client that is sure of every image still counts a little, so that the weights never sum to 0.
        weights = {client: max(1 - float(self.channel.up(tau)), 1e-6) for client, (_, tau) in guesses.items()}
        self.aggregate(self.global_model, (Update(c, self.channel.up(model), weights[c]) for c, model in trained))

    def label(self, client: Client) -> tuple[Tensor, Tensor]:
        """For each image, its accepted class and whether that reaches `confidence` (N, 2). Then the client's τ."""
        probabilities = infer(self.global_model, client.viewed(weak)).softmax(1)
        highest, labels = probabilities.max(1)
        tau = highest.mean().minimum(highest.max())  # Rounding must not lift a mean above all its values.
        labels = labels.where(highest >= adaptive_thresholds(tau, probabilities.mean(0))[labels], UNLABELED)
        self.log_pseudo_labels(client, labels)
        self.log("threshold", tau)
        return torch.stack([labels, (highest >= self.options.confidence).long()], dim=1), tau

    def batches(self, client: Client, guesses: Tensor) -> Iterable[Batch]:
        accepted = Samples(client.images, guesses)[guesses[:, 0] != UNLABELED]
        steps = self.settings.local_epochs * math.ceil(len(accepted) / self.settings.batch_size)
        return client.batches(Draw(accepted, (STRONG,)), steps=steps)

    def loss(self, model: nn.Module, batch: Batch) -> Tensor:
        labels, is_sure = batch.y.unbind(1)
        logits = model(batch.x).float()
        errors = F.cross_entropy(logits, labels, reduction="none")

        weights = {name: weight for name, weight in model.named_parameters() if weight.requires_grad}
        sure_loss = masked_mean(errors, is_sure)
        gradients = torch.autograd.grad(sure_loss, [*weights.values()], retain_graph=True, materialize_grads=True)
        shifts = worst_shift(weights, gradients, self.options.radius)
        shifted = {name: weight + shift for (name, weight), shift in zip(weights.items(), shifts, strict=True)}
        shifted_logits = torch.func.functional_call(model, shifted, batch.x).float()
        sharpness = kl_divergence(logits.detach().softmax(1), shifted_logits)
        self.log("confident", 100 * is_sure.float().mean())
        return errors.mean() + (sharpness * is_sure).mean()
