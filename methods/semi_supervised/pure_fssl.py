"""Gupta, "Semi Supervised Federated Learning with pseudo-labeling", M.Tech thesis, IIIT Delhi, 2024, chapter 3."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from fedbench import (
    UNLABELED,
    Batch,
    Choice,
    Client,
    Decoder,
    Draw,
    LogUniform,
    Method,
    Plateau,
    Samples,
    Update,
    evaluating,
    masked_cross_entropy,
    option,
)


class ClientModel(nn.Module):
    """The encoder g_k, the surrogate decoder h_k, and a classifier that reads the latent."""

    def __init__(self, encoder: nn.Module, decoder: nn.Module, classifier: nn.Module) -> None:
        super().__init__()
        self.encoder, self.decoder, self.classifier = encoder, decoder, classifier

    def forward(self, images: Tensor) -> Tensor:
        logits: Tensor = self.classifier(self.encoder(images))
        return logits

    def latents_and_logits(self, to_encode: Tensor, to_classify: Tensor) -> tuple[Tensor, Tensor]:
        if to_classify is to_encode:
            z = self.encoder(to_encode)
            return z, self.classifier(z)
        z, others = self.encoder(torch.cat([to_encode, to_classify])).split([len(to_encode), len(to_classify)])
        return z, self.classifier(others)


class TwoNetworks(ClientModel):
    """The classifier is a network of its own, which reads the image."""

    def forward(self, images: Tensor) -> Tensor:
        logits: Tensor = self.classifier(images)
        return logits

    def latents_and_logits(self, to_encode: Tensor, to_classify: Tensor) -> tuple[Tensor, Tensor]:
        return self.encoder(to_encode), self.classifier(to_classify)


class PureFSSL(Method):
    """Autoencoders that close through the server, trained jointly with a classifier. Only latents travel."""

    name = "pure_fssl"
    allows_recomputation = False
    cost = 6

    @dataclass(frozen=True)
    class Options(Method.Options):
        share_weights: bool = option(False, "Also average the clients' models after each round.")
        cross_entropy: Literal["combined", "masked"] = option(
            "combined", "On a batch of the combined set, or on the part of the shard's batch that has a label."
        )
        classifier: Literal["head", "network"] = option("head", "A linear layer on z, or a network of its own.")
        latent_size: int = option(128, "Length of the latent z.", at_least=1, search=Choice((32, 64, 128, 256)))
        reconstruction_weight: float = option(
            30.0, "The thesis's a, on the reconstruction error.", at_least=0, search=LogUniform(0.1, 1000)
        )
        classification_weight: float = option(
            1.0, "The thesis's b, on the cross-entropy.", at_least=0, search=LogUniform(0.1, 10)
        )

    options: Options

    def setup(self) -> None:
        latent_size = self.options.latent_size
        optimizer = replace(self.optimizer, plateau=Plateau())
        # Every client starts from this model. With share_weights it goes on to hold their average.
        encoder, decoder = self.new_encoder(), Decoder(latent_size, self.shape)
        if self.options.classifier == "head":
            self.global_model = ClientModel(encoder, decoder, nn.Linear(latent_size, self.classes))
        else:
            self.global_model = TwoNetworks(encoder, decoder, self.new_classifier())
        self.learners = self.client_learners(self.global_model, self.client_loss, optimizer=optimizer)
        # The server's decoder h, then its surrogate encoder g.
        autoencoder = nn.Sequential(Decoder(latent_size, self.shape), self.new_encoder())
        self.server = self.server_learner("server", autoencoder, self.server_loss, optimizer=optimizer)

    def new_encoder(self) -> nn.Module:
        backbone = self.new_backbone()
        return nn.Sequential(backbone, nn.Linear(backbone.width, self.options.latent_size))

    def round(self, clients: Sequence[Client]) -> None:
        self.start_round(clients)

        for latents in self.learners.lockstep(clients, self.batches):
            z = torch.cat(latents)
            self.server.step(Batch(views=(z,), y=z))

        if self.options.share_weights:
            updates = [Update(client, self.channel.up(self.learners[client].model), len(client)) for client in clients]
            self.aggregate(self.global_model, updates)

    def start_round(self, clients: Sequence[Client]) -> None:
        if self.options.share_weights:
            for client in clients:
                self.learners[client].load(self.channel.down(self.global_model))

    def batches(self, client: Client) -> Iterable[Batch]:
        """A batch of the combined set and one of the whole shard, or else one of the shard that serves for both."""
        shard = Samples(client.images, torch.cat([client.labeled.targets, self.pseudo_labels(client)]))
        combined = shard[shard.targets != UNLABELED]
        if self.options.cross_entropy == "masked" or not combined:
            return client.batches(Draw(shard))
        return client.batches(Draw(combined), unlabeled=Draw(shard))

    def pseudo_labels(self, client: Client) -> Tensor:
        """A label for each unlabeled image. Pure-FSSL leaves them all UNLABELED."""
        return client.unlabeled.targets

    def client_loss(self, model: ClientModel, batch: Batch) -> tuple[Tensor, Tensor]:
        images = (batch.unlabeled or batch).x
        z, logits = model.latents_and_logits(images, batch.x)
        with evaluating(self.server.model):  # The reply to a latent must not depend on the rest of its batch.
            returned = self.channel.down(self.server.model(self.channel.up(z)))
        reconstruction = F.mse_loss(model.decoder(returned), images)
        classification = masked_cross_entropy(logits, batch.y)
        self.log("reconstruction_error", reconstruction)
        a, b = self.options.reconstruction_weight, self.options.classification_weight
        return a * reconstruction + b * classification, z

    def server_loss(self, autoencoder: nn.Module, latents: Batch) -> Tensor:
        return F.mse_loss(autoencoder(latents.x), latents.y)

    @classmethod
    def exposes_backbone(cls, options: Mapping[str, Any]) -> bool:
        return bool(options["classifier"] == "head")

    def predictor(self, client: Client) -> nn.Module:
        return self.global_model if self.options.share_weights else self.learners[client].model
