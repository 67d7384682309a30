"""Zhuang et al., "Divergence-aware Federated Self-Supervised Learning", ICLR 2022."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from fedbench import (
    Batch,
    Choice,
    Client,
    Contrastive,
    Draw,
    Method,
    Phase,
    Uniform,
    Update,
    copy_weights,
    follow,
    frozen_copy,
    option,
    squared_distance,
)

from .f_simsiam import crossed_cosine_loss
from .self_supervised import Projected, mlp

VIEW = Contrastive(jitter=(0.8, 0.8, 0.8, 0.2))


class FedEMA(Method):
    """BYOL with a target that stays on the client. The further a client has drifted, the more of itself it keeps."""

    name = "fedema"
    uses_labels = False
    cost = 5.0
    tiny_run = {"hidden_size": 64, "projection_size": 32}

    @dataclass(frozen=True)
    class Options(Method.Options):
        first_share: float = option(
            0.7, "The paper's τ: what a client keeps of itself at first.", at_least=0, at_most=1, search=Uniform(0, 1)
        )
        scaler: float | None = option(None, "A fixed λ in place of the one that τ sets. 0 is FedBYOL.", at_least=0)
        ema: float = option(
            0.99, "Share of itself that the target keeps in a step.", at_least=0, at_most=1, search=Choice((0.9, 0.996))
        )
        hidden_size: int = option(4096, "Width within the projector and the predictor.", at_least=1)
        projection_size: int = option(2048, "Length of their outputs.", at_least=1)

    options: Options

    def setup(self) -> None:
        self.encoder = backbone = self.new_backbone()
        hidden, output = self.options.hidden_size, self.options.projection_size
        online = Projected(backbone, mlp(backbone.width, hidden, output))
        self.global_model = nn.ModuleDict({"online": online, "predictor": mlp(output, hidden, output)})
        start = nn.ModuleDict({"shared": self.global_model, "target": frozen_copy(online)})
        self.learners = self.client_learners(start, Phase(self.loss, after=self.move_target))
        self.scalers: dict[int, Tensor] = {}  # λ_k
        self.last_clients: list[int] = []

    def round(self, clients: Sequence[Client]) -> None:
        for client in clients:
            self.download(client)
        self.learners.fit(clients, lambda client: client.batches(Draw(client.unlabeled, (VIEW, VIEW))))

        uploads = {client: self.channel.up(self.learners[client].model["shared"]) for client in clients}
        self.aggregate(self.global_model, [Update(client, model, len(client)) for client, model in uploads.items()])
        for client in clients:
            if client.index not in self.scalers:
                self.scalers[client.index] = self.options.first_share / self.divergence(client).clamp_min(1e-12)
        self.last_clients = [client.index for client in clients]

    def download(self, client: Client) -> None:
        learner, received = self.learners[client], self.channel.down(self.global_model)
        own = learner.model["shared"]
        if client.index in self.last_clients:
            scaler = self.scalers[client.index] if self.options.scaler is None else self.options.scaler
            kept = (scaler * self.divergence(client)).clamp_max(1)  # μ
            self.log("kept_share", kept)
            mixed = frozen_copy(received)  # It keeps the global BatchNorm statistics.
            for weight, local in zip(mixed.parameters(), own.parameters(), strict=True):
                weight.lerp_(local.detach(), kept)
            copy_weights(own, mixed)
        else:
            copy_weights(own, received)
            copy_weights(learner.model["target"], received["online"])
        learner.reset_optimizer()

    @torch.no_grad()
    def divergence(self, client: Client) -> Tensor:
        """‖W_g - W_k‖, over the online network."""
        own = self.learners[client].model.get_submodule("shared.online")
        return squared_distance(own, self.global_model["online"]).sqrt()

    def loss(self, model: nn.ModuleDict, batch: Batch) -> Tensor:
        """2 - 2 cos, summed over the two directions."""
        online, predictor = model["shared"].children()
        predictions = [predictor(online(view)) for view in batch.views]
        return 4 + 4 * crossed_cosine_loss(predictions, [model["target"](view) for view in batch.views])

    def move_target(self, model: nn.ModuleDict) -> None:
        follow(model["target"], model.get_submodule("shared.online"), self.options.ema)

    def predictor(self, client: Client) -> nn.Module:
        return self.encoder
