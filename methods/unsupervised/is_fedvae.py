"""Shah, Goyal and Prasad, "Importance Sampling Based Unsupervised Federated Representation Learning", ICASSP 2024."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import torch
from torch import Tensor, nn

from fedbench import (
    Backbone,
    Batch,
    Choice,
    Client,
    Decoder,
    Draw,
    LogUniform,
    Method,
    Noise,
    Samples,
    fit_statistics,
    infer,
    option,
    weak,
)

PIXEL_DEVIATION = 0.25  # The authors' KL factor goes with an error on standardized pixels.
LOG_VARIANCE_RANGE = (-30, 20)  # Past it, densities leave float32.
STATISTICS_IMAGES = 512


class Gaussian(NamedTuple):
    """Diagonal. Both are (positions, latent size)."""

    mean: Tensor
    variance: Tensor

    def log_density(self, z: Tensor) -> Tensor:
        return -0.5 * ((z - self.mean).square() / self.variance + (2 * math.pi * self.variance).log()).sum(-1)

    def kl_to_prior(self) -> Tensor:
        """KL(self ‖ N(0, I)), for each dimension."""
        return 0.5 * (self.variance + self.mean.square() - 1 - self.variance.log())


def combine(posteriors: Sequence[Gaussian]) -> Gaussian:
    """q_s: at each position, the Gaussian with the moments of the clients' mixture. Shorter shards wrap."""
    position = torch.arange(max(len(q.mean) for q in posteriors), device=posteriors[0].mean.device)
    means = torch.stack([q.mean[position % len(q.mean)] for q in posteriors])
    variances = torch.stack([q.variance[position % len(q.mean)] for q in posteriors])
    return Gaussian(means.mean(0), variances.mean(0) + means.var(0, correction=0))


def without(own: Gaussian, combined: Gaussian, clients: int) -> Gaussian:
    """The other clients' mixture, which a client can work out from q_s and its own upload."""
    others = max(1, clients - 1)
    mean = (clients * combined.mean - own.mean) / others
    variance = (clients * combined.variance - own.variance) / others - (own.mean - mean).square() / clients
    return Gaussian(mean, variance.clamp_min(0))


def including(own: Gaussian, others: Gaussian, clients: int) -> Gaussian:
    """q_s again, now as a function of this client's posterior."""
    share = 1 / clients
    spread = share * (1 - share) * (own.mean - others.mean).square()
    return Gaussian(others.mean.lerp(own.mean, share), others.variance.lerp(own.variance, share) + spread)


def importance_weights(log_ratio: Tensor, kind: str, latent_size: int) -> tuple[Tensor, Tensor]:
    """A weight for each sample, from its log q_s(z) - log q_k(z), and the batch's effective sample size."""
    if kind == "tempered":
        log_weights = (log_ratio.detach() / latent_size).log_softmax(0) + math.log(len(log_ratio))
    else:
        log_weights = log_ratio if kind == "exact" else torch.zeros_like(log_ratio)
    return log_weights.exp(), 1 / log_weights.detach().softmax(0).square().sum()


class VAE(nn.Module):
    def __init__(self, backbone: Backbone, latent_size: int, decoder: Decoder) -> None:
        super().__init__()
        self.backbone, self.decoder = backbone, decoder
        self.mean, self.log_variance = (nn.Linear(backbone.width, latent_size) for _ in range(2))

    def posterior(self, features: Tensor) -> Gaussian:
        mean, log_variance = self.mean(features).float(), self.log_variance(features).float()  # at any precision
        return Gaussian(mean, log_variance.clamp(*LOG_VARIANCE_RANGE).exp())


class ISFedVAE(Method):
    """A VAE on each client, trained against a global posterior. Only posteriors travel."""

    name = "is_fedvae"
    uses_labels = False
    cost = 3.5

    @dataclass(frozen=True)
    class Options(Method.Options):
        weights: Literal["tempered", "exact", "none"] = option("tempered", "How q_s / q_k weights a reconstruction.")
        federated: bool = option(True, "Exchange posteriors. Without that, each client trains a plain VAE.")
        latent_size: int = option(256, "Length of the latent z.", at_least=1, search=Choice((32, 64, 128, 256)))
        kl_weight: float = option(0.1, "Factor of the KL term.", at_least=0, search=LogUniform(0.01, 10))

    options: Options

    def setup(self) -> None:
        latent_size = self.options.latent_size
        vae = VAE(self.new_backbone(), latent_size, Decoder(latent_size, self.shape, batch_norm=True))
        self.learners = self.client_learners(vae, self.loss)
        self.mixed = 1  # K, the number of posteriors in q_s

    def round(self, clients: Sequence[Client]) -> None:
        everyone = self.clients if self.round_number == 1 else clients
        samples = {each: self.permutation(len(each), "statistics", each)[:STATISTICS_IMAGES] for each in everyone}
        if self.round_number == 1:
            self.fit_batch_norm(self.clients, samples)
        self.mixed = len(clients) if self.options.federated else 1
        orders = {client: self.permutation(len(client), "pairing", client) for client in clients}
        if self.options.federated:
            uploads = {client: self.upload(client, orders[client]) for client in clients}
            combined = combine(list(uploads.values()))

        def batches(client: Client) -> Iterable[Batch]:
            if self.options.federated:
                received = Gaussian(*(self.channel.down(part[: len(client)]) for part in combined))
                others = torch.stack(without(uploads[client], received, self.mixed), dim=1)
            else:
                others = client.images.new_zeros((len(client), 2, 1), dtype=torch.float32)
            paired = Samples(client.images[orders[client]], others)
            return client.batches(Draw(paired, (weak, Noise(self.options.latent_size))))

        self.learners.fit(clients, batches)
        self.fit_batch_norm(clients, samples)

    def fit_batch_norm(self, clients: Sequence[Client], samples: dict[Client, Tensor]) -> None:
        """Running statistics lag behind large steps, and would give posteriors and features far from training's."""
        for client in clients:
            fit_statistics(self.predictor(client), client.images[samples[client]])

    @torch.no_grad()
    def upload(self, client: Client, order: Tensor) -> Gaussian:
        vae = self.learners[client].model
        return Gaussian(*(self.channel.up(part) for part in vae.posterior(infer(vae.backbone, client.images[order]))))

    def loss(self, vae: VAE, batch: Batch) -> Tensor:
        images, noise = batch.views
        q_k = vae.posterior(vae.backbone(images))
        q_s = including(q_k, Gaussian(*batch.y.unbind(1)), self.mixed)
        z = q_k.mean + q_k.variance.sqrt() * noise
        log_ratio = q_s.log_density(z) - q_k.log_density(z)
        weights, effective_size = importance_weights(log_ratio, self.options.weights, self.options.latent_size)
        errors: Tensor = (vae.decoder(z) - images).square().flatten(1).mean(1)
        kl = q_s.kl_to_prior().mean()

        self.log("effective_sample_size", effective_size)
        self.log("log_ratio", log_ratio.mean())
        self.log("reconstruction_error", errors.mean())
        self.log("kl", kl)
        return (weights * errors).mean() / PIXEL_DEVIATION**2 + self.options.kl_weight * kl

    def predictor(self, client: Client) -> nn.Module:
        return self.learners[client].model.backbone

    def readouts(self, client: Client) -> dict[str, nn.Module]:
        return {"mu": self.learners[client].model.mean}

    def decoder(self, client: Client) -> nn.Module:
        vae = self.learners[client].model
        return nn.Sequential(vae.mean, vae.decoder)
