"""Grill et al., "Bootstrap Your Own Latent", NeurIPS 2020, under FedAvg."""

from dataclasses import dataclass, replace

from torch import Tensor, nn

from fedbench import Batch, Choice, follow, frozen_copy, option

from .f_simsiam import crossed_cosine_loss
from .self_supervised import BLURRED, SOLARIZED, Projected, SelfSupervised, mlp


class FBYOL(SelfSupervised):
    """Each view predicts what a slowly moving copy of the network makes of the other."""

    name = "f_byol"
    cost = 4.5
    views = (replace(BLURRED, blur_chance=1), SOLARIZED)

    @dataclass(frozen=True)
    class Options(SelfSupervised.Options):
        ema: float = option(
            0.996, "Share of itself that the target keeps in a step.", at_least=0, at_most=1, search=Choice((0.9, 0.99))
        )

    options: Options

    def setup(self) -> None:
        self.encoder = backbone = self.new_backbone()
        online = Projected(backbone, mlp(backbone.width, 1024, 512))
        self.global_model = nn.ModuleDict(
            {"online": online, "predictor": mlp(512, 1024, 512), "target": frozen_copy(online)}
        )

    def loss(self, model: nn.ModuleDict, batch: Batch) -> Tensor:
        predictions = [model["predictor"](model["online"](view)) for view in batch.views]
        return crossed_cosine_loss(predictions, [model["target"](view) for view in batch.views])

    def after_step(self, model: nn.ModuleDict) -> None:
        follow(model["target"], model["online"], self.options.ema)
