"""Han et al., "FedX: Unsupervised Federated Learning with Cross Knowledge Distillation", ECCV 2022."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from fedbench import Batch, Client, Contrastive, Draw, LogUniform, evaluating, nt_xent, option

from .self_supervised import Projected, SelfSupervised

HEAD_WIDTH = 256


def head(inputs: int) -> nn.Module:
    return nn.Sequential(nn.Linear(inputs, HEAD_WIDTH), nn.ReLU(inplace=True), nn.Linear(HEAD_WIDTH, HEAD_WIDTH))


def relational_loss(first: Tensor, second: Tensor, others: Tensor, temperature: float) -> Tensor:
    """½ KL(m ‖ s₁) + ½ KL(m ‖ s₂), where s is a view's softmax over its cosines to `others`, and m their mean."""
    cosines = F.normalize(torch.stack([first, second]), dim=2) @ F.normalize(others, dim=1).T
    log_s = (cosines.float() / temperature).log_softmax(2)  # (2, B, others)
    log_m = log_s.logsumexp(0) - math.log(2)
    return (log_m.exp() * (log_m - log_s)).sum(2).mean()


class FedX(SelfSupervised):
    """SimCLR, plus distillation: two views must relate alike to random images, locally and under the global model."""

    name = "fedx"
    cost = 5.5
    views = (Contrastive(), Contrastive())

    @dataclass(frozen=True)
    class Options(SelfSupervised.Options):
        temperature: float = option(0.1, "Divides the cosines before a softmax.", above=0, search=LogUniform(0.05, 1))

    options: Options
    global_model: nn.ModuleDict

    def setup(self) -> None:
        self.encoder = backbone = self.new_backbone()
        online = Projected(backbone, head(backbone.width))
        self.global_model = nn.ModuleDict({"online": online, "predictor": head(HEAD_WIDTH)})

    def batches(self, client: Client) -> Iterable[Batch]:
        """Two views of a batch, and one view of a second, random batch."""
        return client.batches(Draw(client.unlabeled, self.views), Draw(client.unlabeled, self.views[:1]))

    def loss(self, model: nn.ModuleDict, batch: Batch) -> Tensor:
        assert batch.unlabeled
        images, temperature = torch.cat([*batch.views, batch.unlabeled.x]), self.options.temperature
        z1, z2, z_random = model["online"](images).chunk(3)
        h1, h2 = model["predictor"](z1), model["predictor"](z2)
        with torch.no_grad(), evaluating(self.global_model):
            global_z2, global_random = self.global_model["online"](images[len(z1) :]).chunk(2)

        local = nt_xent(z1, z2, temperature) + relational_loss(z1, z2, z_random, temperature)
        return local + nt_xent(h1, global_z2, temperature) + relational_loss(h1, h2, global_random, temperature)
