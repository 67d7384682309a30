"""Zhuang et al., "Divergence-aware Federated Self-Supervised Learning", ICLR 2022."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from fedbench import Client, Uniform, copy_weights, frozen_copy, option, squared_distance

from .local_target import LocalTarget


class FedEMA(LocalTarget):
    """BYOL with a target that stays on the client. The further a client has drifted, the more of itself it keeps."""

    name = "fedema"

    @dataclass(frozen=True)
    class Options(LocalTarget.Options):
        first_share: float = option(
            0.7, "The paper's τ: what a client keeps of itself at first.", at_least=0, at_most=1, search=Uniform(0, 1)
        )
        scaler: float | None = option(None, "A fixed λ in place of the one that τ sets. 0 is FedBYOL.", at_least=0)

    options: Options

    def setup(self) -> None:
        super().setup()
        self.scalers: dict[int, Tensor] = {}  # λ_k
        self.last_clients: list[int] = []

    def round(self, clients: Sequence[Client]) -> None:
        super().round(clients)
        for client in clients:
            if client.index not in self.scalers:
                self.scalers[client.index] = self.options.first_share / self.divergence(client).clamp_min(1e-12)
        self.last_clients = [client.index for client in clients]

    def receive(self, client: Client, received: nn.ModuleDict) -> None:
        if client.index not in self.last_clients:
            self.start_afresh(client, received)
            return
        scaler = self.scalers[client.index] if self.options.scaler is None else self.options.scaler
        kept = (scaler * self.divergence(client)).clamp_max(1)  # μ
        self.log("kept_share", kept)
        own, mixed = self.learners[client].model["shared"], frozen_copy(received)  # It keeps the global statistics.
        for weight, local in zip(mixed.parameters(), own.parameters(), strict=True):
            weight.lerp_(local.detach(), kept)
        copy_weights(own, mixed)

    @torch.no_grad()
    def divergence(self, client: Client) -> Tensor:
        """‖W_g - W_k‖, over the online network."""
        own = self.learners[client].model.get_submodule("shared.online")
        return squared_distance(own, self.global_model["online"]).sqrt()
