"""Zhuang et al., "Collaborative Unsupervised Visual Representation Learning from Decentralized Data", ICCV 2021."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from fedbench import Client, LogUniform, copy_weights, option

from .local_target import LocalTarget


@torch.no_grad()
def divergence(trained: nn.Module, start: nn.Module) -> Tensor:
    """How far a layer has moved, as a mean over the layers that have a kernel or a matrix."""
    pairs = zip(trained.parameters(), start.parameters(), strict=True)
    moves = [(own - other).norm() for own, other in pairs if own.ndim > 1 and own.requires_grad]
    return torch.stack(moves).mean() if moves else torch.zeros(())


class FedU(LocalTarget):
    """BYOL with a target that stays on the client. A client that has drifted far also keeps its own predictor."""

    name = "fedu"

    @dataclass(frozen=True)
    class Options(LocalTarget.Options):
        divergence_threshold: float = option(
            0.4, "The paper's μ: below it, a client takes the global predictor.", at_least=0, search=LogUniform(0.05, 5)
        )

    options: Options

    def setup(self) -> None:
        super().setup()
        self.divergences: dict[int, float] = {}  # of each client's backbone, in its last local training

    def receive(self, client: Client, received: nn.ModuleDict) -> None:
        if client.index not in self.divergences:
            self.start_afresh(client, received)
            return
        takes_predictor = self.divergences[client.index] < self.options.divergence_threshold
        self.log("took_predictor", 100 * takes_predictor)
        for part in ("online", "predictor") if takes_predictor else ("online",):
            copy_weights(self.learners[client].model.get_submodule(f"shared.{part}"), received[part])

    def upload(self, client: Client) -> nn.Module:
        own = self.learners[client].model.get_submodule("shared.online.backbone")
        self.divergences[client.index] = float(divergence(own, self.encoder))
        self.log("divergence", self.divergences[client.index])
        return super().upload(client)
